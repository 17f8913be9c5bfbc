//! The kinds of object that the rules read.

/// A kind, in any version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Pod,
    Node,
    Namespace,
    Service,
    Endpoints,
    EndpointSlice,
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    Job,
    CronJob,
    Event,
    Sandbox,
    IpLease,
    /// Any kind that Kubernetes does not define.
    Custom,
}

impl Kind {
    pub(crate) const SETS: &[Self] = &[Self::Endpoints, Self::EndpointSlice];

    pub(crate) const WORKLOADS: &[Self] = &[
        Self::Deployment,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::ReplicaSet,
        Self::ReplicationController,
        Self::Job,
        Self::CronJob,
    ];

    pub(crate) fn built_in() -> impl Iterator<Item = Self> {
        let others =
            &[Self::Pod, Self::Node, Self::Namespace, Self::Service, Self::Event, Self::Sandbox, Self::IpLease];
        others.iter().chain(Self::SETS).chain(Self::WORKLOADS).copied()
    }

    /// The kind that `group` calls `name`.
    pub fn of(group: &str, name: &str) -> Self {
        Self::built_in()
            .find(|kind| kind.name() == name && (kind.group() == group || kind.other_group() == Some(group)))
            .unwrap_or(Self::Custom)
    }

    /// The API group. The core group is "".
    pub fn group(self) -> &'static str {
        match self {
            Self::EndpointSlice => "discovery.k8s.io",
            Self::Deployment | Self::StatefulSet | Self::DaemonSet | Self::ReplicaSet => "apps",
            Self::Job | Self::CronJob => "batch",
            Self::Sandbox | Self::IpLease => "podsane",
            _ => "",
        }
    }

    /// A second group that serves, or once served, the same objects.
    pub(crate) fn other_group(self) -> Option<&'static str> {
        match self {
            Self::Deployment | Self::DaemonSet | Self::ReplicaSet => Some("extensions"),
            Self::Event => Some("events.k8s.io"),
            _ => None,
        }
    }

    /// The value of an object's `kind`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pod => "Pod",
            Self::Node => "Node",
            Self::Namespace => "Namespace",
            Self::Service => "Service",
            Self::Endpoints => "Endpoints",
            Self::EndpointSlice => "EndpointSlice",
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::ReplicaSet => "ReplicaSet",
            Self::ReplicationController => "ReplicationController",
            Self::Job => "Job",
            Self::CronJob => "CronJob",
            Self::Event => "Event",
            Self::Sandbox => "Sandbox",
            Self::IpLease => "IPLease",
            Self::Custom => "custom resource",
        }
    }

    pub(crate) fn plural(self) -> String {
        match self {
            Self::Endpoints => "Endpoints".into(),
            Self::Sandbox => "Sandboxes".into(),
            _ => format!("{}s", self.name()),
        }
    }

    pub(crate) fn is_namespaced(self) -> bool {
        !matches!(self, Self::Node | Self::Namespace | Self::IpLease)
    }

    /// Whether to ask a live cluster for it. There, pods speak for ReplicaSets and ReplicationControllers.
    pub(crate) fn is_fetched(self) -> bool {
        use Kind::*;
        !matches!(self, Namespace | ReplicaSet | ReplicationController | Sandbox | IpLease | Custom)
    }
}
