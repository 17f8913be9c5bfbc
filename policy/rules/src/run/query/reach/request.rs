//! The values of `--from` and `--port`, and the pods that they stand for.

use std::fmt;
use std::rc::Rc;

use crate::cluster::{Backend, Cluster};
use crate::model::{Meta, Object, PortRef, Workload};
use crate::run::query::inquiry::Inquiry;
use crate::run::query::subject::{Subject, kind_named};
use crate::value::kind::KINDS;
use crate::{Kind, ObjectRef};

/// The pod or workload that connects to the subject, and the port that it dials.
#[derive(Clone, Debug)]
pub struct Client {
    /// With no namespace, it is in that of the subject.
    subject: Subject,
    /// None for every port that the subject declares.
    pub(super) port: Option<WantedPort>,
}

#[derive(Clone, Debug)]
pub(super) struct WantedPort {
    pub port: PortRef,
    pub protocol: Option<&'static str>,
}

impl WantedPort {
    fn parse(text: &str) -> Option<Self> {
        let (port, protocol) = match text.split_once('/') {
            Some((port, name)) => {
                let mut protocols = ["TCP", "UDP", "SCTP"].into_iter();
                (
                    port,
                    Some(protocols.find(|it| it.eq_ignore_ascii_case(name))?),
                )
            }
            None => (text, None),
        };
        let port = match port.parse() {
            Ok(number @ 1..=65535) => PortRef::Number(number),
            _ if port.contains(char::is_alphabetic) => PortRef::Name(port.into()),
            _ => return None,
        };
        Some(Self { port, protocol })
    }
}

impl fmt::Display for WantedPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.port, self.protocol.unwrap_or("TCP"))
    }
}

impl Client {
    /// Reads `[NAMESPACE/]KIND/NAME` and `PORT[/PROTOCOL]`.
    pub(crate) fn parse(from: &str, port: Option<&str>) -> Result<Self, String> {
        let is_client = |word| {
            kind_named(word).is_ok_and(|it| it == Kind::Pod || KINDS.workloads.contains(&it))
        };
        let parts: Vec<_> = from.trim().split('/').collect();
        let (namespace, kind, name) = match parts[..] {
            [kind, name] if is_client(kind) => (None, kind, name),
            [namespace, kind, name] if is_client(kind) => (Some(namespace), kind, name),
            // This is how the subject is written.
            [kind, namespace, name] if is_client(kind) => (Some(namespace), kind, name),
            _ => {
                return Err(format!(
                    "--from {from:?} names no pod or workload; write it as pod/cart-0 or billing/deployment/ledger"
                ));
            }
        };
        let port = port.map(|text| {
            WantedPort::parse(text.trim()).ok_or_else(|| {
                format!("--port {text:?} is no port; write it as 80, 53/UDP or http")
            })
        });
        Ok(Self {
            subject: Subject::parse(&format!("{kind}/{name}"), namespace.map(String::from))?,
            port: port.transpose()?,
        })
    }

    /// None stands for the namespace of the subject.
    pub(crate) fn namespace(&self) -> Option<&str> {
        self.subject.namespace.as_deref()
    }

    /// Its name, and its pods. There is at least one.
    pub(super) fn find(
        &self,
        server: &Meta,
        inquiry: &Inquiry<'_>,
    ) -> Result<(ObjectRef, Vec<Backend>), String> {
        let cluster = inquiry.cluster;
        if self.subject.kind == Kind::Pod {
            let pod = self.find_in(&cluster.pods, server, inquiry)?;
            return Ok((pod.meta.reference(), vec![Backend::Pod(pod.clone())]));
        }
        let workload = self.find_in(&cluster.workloads, server, inquiry)?;
        Ok((workload.meta.reference(), pods_of(workload, cluster)))
    }

    fn find_in<'a, T: Object>(
        &self,
        objects: &'a [Rc<T>],
        server: &Meta,
        inquiry: &Inquiry<'_>,
    ) -> Result<&'a Rc<T>, String> {
        let mut subject = self.subject.clone();
        subject
            .namespace
            .get_or_insert_with(|| server.namespace.to_string());
        let found = subject.find(objects, inquiry.cluster, inquiry.context);
        let found = found.map_err(|error| format!("--from: {error}"))?;
        let beside = found
            .iter()
            .find(|it| it.meta().is_some_and(|meta| meta.unit == server.unit));
        match (beside, &found[..]) {
            (Some(client), _) | (None, [client]) => Ok(client),
            _ => Err(format!(
                "--from: {} manifests are called {}; pass only the folders that are deployed together",
                found.len(),
                subject.name
            )),
        }
    }
}

/// The pods that a workload runs now, ordered by name. If it has none, or is a manifest, its templates.
pub(crate) fn pods_of(workload: &Rc<Workload>, cluster: &Cluster) -> Vec<Backend> {
    let meta = &workload.meta;
    let own = meta.reference();
    let running = cluster.pods.iter().filter(|pod| {
        meta.from_cluster
            && pod.meta.namespace == meta.namespace
            && pod.is_active()
            && cluster.owners_of(&pod.meta).contains(&own)
    });
    let mut pods: Vec<_> = running.cloned().collect();
    if pods.is_empty() {
        let templates = [&workload.template].into_iter().chain(&workload.variants);
        return templates
            .map(|it| Backend::Workload(workload.clone(), it.clone()))
            .collect();
    }
    pods.sort_by(|a, b| a.meta.name.cmp(&b.meta.name));
    pods.into_iter().map(Backend::Pod).collect()
}
