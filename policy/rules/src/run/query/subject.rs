//! The object that `why` is asked about: the ways to spell it, and how it is found.

use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;

use crate::Kind;
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::model::{Meta, Object};
use crate::report::wording::{distance, is_close, listed};
use crate::rules::prerequisite::{absence, collect_command};
use crate::value::kind::KINDS;

/// kubectl's short names. Endpoints have the name of their Service, which is what the user means.
const SHORT_NAMES: &[(&str, Kind)] = &[
    ("svc", Kind::Service),
    ("ep", Kind::Service),
    ("endpoints", Kind::Service),
    ("po", Kind::Pod),
    ("no", Kind::Node),
    ("deploy", Kind::Deployment),
    ("sts", Kind::StatefulSet),
    ("ds", Kind::DaemonSet),
    ("rs", Kind::ReplicaSet),
    ("rc", Kind::ReplicationController),
    ("cj", Kind::CronJob),
    ("ro", Kind::Rollout),
    ("dc", Kind::DeploymentConfig),
    ("ing", Kind::Ingress),
];

/// An error lists at most this many names to choose from.
const MOST_CHOICES: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub(crate) kind: Kind,
    /// None if any namespace will do.
    pub(crate) namespace: Option<String>,
    pub(crate) name: String,
    /// The port, where a DNS name or a URL has one.
    pub(crate) port: Option<i64>,
    /// The first label of a pod's DNS name, as in "db-0".
    pub(crate) hostname: Option<String>,
}

impl Subject {
    /// Reads `KIND/NAME`, `KIND/NAMESPACE/NAME`, or a Service's DNS name. A namespace in `text` beats `namespace`.
    pub(crate) fn parse(text: &str, namespace: Option<String>) -> Result<Self, String> {
        let text = text.trim();
        if text.parse::<IpAddr>().is_ok() || text.parse::<SocketAddr>().is_ok() {
            return Err(format!(
                "{text} is an address; ask about it with `podsane ip {text}`"
            ));
        }
        let (kind, rest) = match (text.split_once("://"), text.split_once('/')) {
            (Some((_, url)), _) => (Kind::Service, url.split('/').next().unwrap_or(url)),
            (None, Some((kind, rest))) => (kind_named(kind)?, rest),
            (None, None) => (Kind::Service, text),
        };
        // Reports write "shop/web", and people paste that.
        let (own_namespace, name) = match rest.split_once('/') {
            Some((namespace, name)) => (Some(namespace), name),
            None if kind == Kind::Service => split_dns_name(rest),
            None => (None, rest),
        };
        if name.is_empty() {
            return Err(format!("{text:?} has no name; write it as service/web"));
        }
        let namespace = own_namespace.map(String::from).or(namespace);
        let is_dns_name = kind == Kind::Service && !rest.contains('/');
        let port = rest
            .rsplit_once(':')
            .and_then(|(_, port)| port.parse().ok());
        let hostname = rest
            .split_once(&format!(".{name}."))
            .map(|(first, _)| first);
        Ok(Self {
            port: port.filter(|_| is_dns_name),
            hostname: hostname
                .filter(|_| is_dns_name && !rest.starts_with(&format!("{name}.{name}.svc")))
                .map(String::from),
            kind,
            namespace: namespace.filter(|_| kind.is_namespaced()),
            name: name.into(),
        })
    }

    /// The objects of this name, one for each unit. The error says what to pass instead.
    pub(crate) fn find<'a, T: Object>(
        &self,
        objects: &'a [Rc<T>],
        cluster: &Cluster,
        context: &Context<'_>,
    ) -> Result<Vec<&'a Rc<T>>, String> {
        let with_meta = objects
            .iter()
            .filter_map(|object| Some((object.meta()?, object)));
        let of_kind = with_meta.filter(|(meta, _)| meta.kind == self.kind);
        let mut found: Vec<_> = of_kind
            .clone()
            .filter(|(meta, _)| self.names(meta))
            .collect();
        if found.is_empty() {
            return Err(self.not_found(of_kind.map(|(meta, _)| meta).collect(), cluster, context));
        }
        found.sort_by(|a, b| a.0.sort_key().cmp(&b.0.sort_key()));
        let mut namespaces: Vec<_> = found
            .iter()
            .map(|(meta, _)| meta.namespace.to_string())
            .collect();
        namespaces.dedup();
        if namespaces.len() > 1 {
            let Self { kind, name, .. } = self;
            return Err(format!(
                "there is a {} {name} in {}; choose one with -n",
                kind.name(),
                choices(namespaces)
            ));
        }
        Ok(found.into_iter().map(|(_, object)| object).collect())
    }

    fn names(&self, meta: &Meta) -> bool {
        *meta.name == *self.name && self.has_namespace_of(meta)
    }

    fn has_namespace_of(&self, meta: &Meta) -> bool {
        self.namespace
            .as_deref()
            .is_none_or(|namespace| *meta.namespace == *namespace)
    }

    /// `others` are all the objects of the kind.
    fn not_found(&self, others: Vec<&Meta>, cluster: &Cluster, context: &Context<'_>) -> String {
        let Self { kind, name, .. } = self;
        if !cluster.scope.has(*kind) {
            let kinds = [&[*kind, Kind::Pod, Kind::Service], KINDS.sets].concat();
            let command = collect_command(&kinds, self.namespace.as_deref(), context.kubectl);
            return format!(
                "{}; pass --live, or a file from `{command}`",
                absence(cluster, &[*kind])
            );
        }
        if let Some(namespace) = &self.namespace
            && cluster.scope.is_narrowed(*kind)
            && cluster.scope.covers(*kind, namespace).is_none()
        {
            return format!(
                "the {} of namespace {namespace} were not read; check that you may list them",
                kind.plural()
            );
        }
        let place = self
            .namespace
            .as_ref()
            .map(|namespace| format!(" in namespace {namespace}"));
        let missing = format!(
            "the input has no {} {name}{}",
            kind.name(),
            place.unwrap_or_default()
        );
        // A name that was cut short is close to its full form, however much is missing.
        let is_near = |meta: &&&Meta| {
            is_close(name, &meta.name) || name.len() >= 3 && meta.name.starts_with(name)
        };
        let nearest = others
            .iter()
            .filter(|meta| *meta.name == **name || is_near(meta))
            .min_by_key(|meta| {
                (
                    distance(name, &meta.name),
                    !self.has_namespace_of(meta),
                    meta.sort_key(),
                )
            });
        if let Some(nearest) = nearest {
            return format!("{missing}; did you mean {nearest}?");
        }
        let beside = others.iter().filter(|meta| self.has_namespace_of(meta));
        let mut names: Vec<_> = beside.map(|meta| meta.name.to_string()).collect();
        names.sort_by_cached_key(|other| (distance(name, other), other.clone()));
        names.dedup();
        if names.is_empty() {
            format!("{missing}; check the namespace that you passed with -n")
        } else {
            format!("{missing}; it has {}", choices(names))
        }
    }
}

pub(super) fn choices(mut names: Vec<String>) -> String {
    if names.len() > MOST_CHOICES {
        let more = names.split_off(MOST_CHOICES).len();
        names.push(format!("{more} more"));
    }
    listed(&names, "and")
}

/// Takes a kind as kubectl does: short, singular or plural, and with or without its group.
pub(super) fn kind_named(word: &str) -> Result<Kind, String> {
    let lower = word.to_ascii_lowercase();
    let (name, group) = lower.split_once('.').unwrap_or((&lower, ""));
    let is_it = |kind: &Kind| {
        let has_name =
            kind.name().eq_ignore_ascii_case(name) || kind.plural().eq_ignore_ascii_case(name);
        has_name && (group.is_empty() || group.ends_with(kind.group()))
    };
    let answered = [
        KINDS.services,
        KINDS.pods,
        KINDS.nodes,
        KINDS.workloads,
        KINDS.referrers,
    ]
    .concat();
    let short = SHORT_NAMES
        .iter()
        .find(|(short, _)| *short == name)
        .map(|(_, kind)| *kind);
    short.or_else(|| answered.into_iter().find(is_it)).ok_or_else(|| {
        format!("`why` does not know the kind {word:?}; ask about a service, pod, node, deployment, statefulset, daemonset, ingress or httproute")
    })
}

/// The namespace and the Service in a name such as `web.shop.svc.cluster.local:80`, `web.shop` or `web`.
pub(super) fn split_dns_name(host: &str) -> (Option<&str>, &str) {
    let host = host.split_once(':').map_or(host, |(host, _port)| host);
    let labels: Vec<_> = host.trim_end_matches('.').split('.').collect();
    // The name of a pod or of a port may come first, as in `db-0.db.shop.svc`.
    let end = (2..labels.len()).find(|&index| labels[index] == "svc");
    match (end, &labels[..]) {
        (Some(end), _) => (Some(labels[end - 1]), labels[end - 2]),
        (None, &[name, namespace]) => (Some(namespace), name),
        (None, _) => (None, host),
    }
}
