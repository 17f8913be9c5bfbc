//! Questions about one thing in the input: `podsane ip` and `podsane why`.

mod address;
mod answer;
mod node;
mod periods;
mod pod;
mod publication;
mod service;
mod timeline;

use std::net::SocketAddr;
use std::rc::Rc;

pub use answer::{Answer, Fact, Section};
pub use periods::Period;
pub use timeline::Change;
use timeline::Timeline;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::Meta;
use crate::model::Object;
use crate::report::finding::MAX_RELATED;
use crate::report::wording::{distance, listed};
use crate::rules::prerequisite::absence;
use crate::value::address::Address;
use crate::value::order;
use crate::{Kind, Settings};

#[derive(Clone, Debug)]
pub enum Question {
    Address(Timeline),
    Why {
        kind: Kind,
        namespace: Option<String>,
        name: String,
    },
}

impl Question {
    /// None for a topic that the policy does not know. The error says what is wrong with the subject.
    pub fn parse(
        topic: &str,
        subject: &str,
        namespace: Option<String>,
    ) -> Result<Option<Self>, String> {
        match topic {
            "ip" => {
                // Logs show an address with its port.
                let with_port = || {
                    subject
                        .trim()
                        .parse()
                        .ok()
                        .map(|socket: SocketAddr| socket.ip().to_canonical())
                };
                let ip = Address::parse(subject.trim()).ip().or_else(with_port);
                let ip = ip.ok_or_else(|| format!("{subject:?} is not an IP address"))?;
                Ok(Some(Self::Address(Timeline::new(ip))))
            }
            "why" => {
                let usage = || format!("{subject:?} is not service/NAME, pod/NAME or node/NAME");
                let (kind, name) = subject
                    .split_once('/')
                    .filter(|(_, name)| !name.is_empty())
                    .ok_or_else(usage)?;
                let kind = match &*kind.to_ascii_lowercase() {
                    "service" | "services" | "svc" => Kind::Service,
                    "pod" | "pods" | "po" => Kind::Pod,
                    "node" | "nodes" | "no" => Kind::Node,
                    _ => return Err(usage()),
                };
                // Reports write "shop/web", and people paste that.
                let (namespace, name) = name
                    .split_once('/')
                    .map_or((namespace, name), |(own, name)| (Some(own.into()), name));
                Ok(Some(Self::Why {
                    kind,
                    namespace: namespace.filter(|_| kind.is_namespaced()),
                    name: name.into(),
                }))
            }
            _ => Ok(None),
        }
    }

    /// Takes in the time that is asked about, and the writes of a recording. `next_changes` gives the next writes of
    /// the objects that mention one of the texts, until none are left.
    pub fn look_back(
        &mut self,
        at: Option<i64>,
        settings: &Settings,
        next_changes: &mut dyn FnMut(&[String]) -> Vec<Change>,
    ) {
        let Self::Address(timeline) = self else {
            return;
        };
        timeline.at = at;
        let texts = timeline.texts();
        while let changes = next_changes(&texts)
            && !changes.is_empty()
        {
            changes
                .iter()
                .for_each(|change| timeline.add(change, settings));
        }
    }

    pub(crate) fn answer(self, cluster: &Cluster, context: &Context<'_>) -> Result<Answer, String> {
        let (kind, namespace, name) = match self {
            Self::Address(timeline) => return Ok(address::answer(timeline, cluster, context)),
            Self::Why {
                kind,
                namespace,
                name,
            } => (kind, namespace, name),
        };
        let wanted = (kind, namespace.as_deref(), &*name);
        let (mut answer, namesakes) = match kind {
            Kind::Service => find(&cluster.services, wanted, cluster)
                .map(|(it, count)| (service::answer(it, cluster, context), count)),
            Kind::Pod => find(&cluster.pods, wanted, cluster)
                .map(|(it, count)| (pod::answer(it, cluster, context), count)),
            _ => find(&cluster.nodes, wanted, cluster)
                .map(|(it, count)| (node::answer(it, cluster, context), count)),
        }?;
        if namesakes > 1 {
            answer.notes.push(
                format!("{namesakes} manifests have this name; this is the first, so give one folder for another")
                    .into(),
            );
        }
        Ok(answer)
    }
}

/// The object, and how many units have one of that name. The error names the nearest one.
fn find<'a, T: Object>(
    objects: &'a [Rc<T>],
    (kind, namespace, name): (Kind, Option<&str>, &str),
    cluster: &Cluster,
) -> Result<(&'a Rc<T>, usize), String> {
    let all = || {
        objects
            .iter()
            .filter_map(|object| Some((object.meta()?, object)))
    };
    let is_in_namespace =
        |meta: &Meta| namespace.is_none_or(|namespace| *meta.namespace == *namespace);
    let mut found: Vec<_> = all()
        .filter(|(meta, _)| *meta.name == *name && is_in_namespace(meta))
        .collect();
    order::sort_by(&mut found, |a, b| a.0.sort_key().cmp(&b.0.sort_key()));
    let mut namespaces: Vec<_> = found
        .iter()
        .map(|(meta, _)| meta.namespace.to_string())
        .collect();
    namespaces.dedup();
    if namespaces.len() > 1 {
        let more = if namespaces.len() > MAX_RELATED {
            ", among others"
        } else {
            ""
        };
        namespaces.truncate(MAX_RELATED);
        return Err(format!(
            "there is a {} {name} in {}{more}; choose one with -n",
            kind.name(),
            listed(&namespaces, "and")
        ));
    }
    if let Some((_, object)) = found.first() {
        return Ok((object, found.len()));
    }
    // A name that was cut short is nearer to its full form than its distance says.
    let nearest = all().min_by_key(|(meta, _)| {
        (
            *meta.name != *name,
            !meta.name.contains(name),
            distance(name, &meta.name),
            !is_in_namespace(meta),
            meta.sort_key(),
        )
    });
    let place = namespace
        .map(|namespace| format!(" in namespace {namespace}"))
        .unwrap_or_default();
    Err(match nearest {
        Some((meta, _)) => format!(
            "the input has no {} {name}{place}; did you mean {meta}?",
            kind.name()
        ),
        None => absence(cluster, &[kind]),
    })
}
