//! The kinds of object that the rules read. Each is declared once, in the table below.

use std::fmt;
use std::rc::Rc;

/// The table of kinds, handed to the macro `$expand`.
///
/// A block names a list in `Objects` and the model that it holds. Each line in it is a kind: its
/// variant of [`Kind`], the JSON shape that is decoded and from which its field mask comes, and how
/// the API knows it.
macro_rules! kind_table {
    ($expand:ident) => {
        $expand! {
            pods: Pod { Pod(PodJson) = namespaced("", "Pod"); }
            nodes: Node { Node(NodeJson) = cluster_scoped("", "Node"); }
            namespaces: Namespace { Namespace(NamespaceJson) = cluster_scoped("", "Namespace"); }
            services: Service { Service(ServiceJson) = namespaced("", "Service"); }
            sets: EndpointSet {
                Endpoints(EndpointsJson) = namespaced("", "Endpoints");
                EndpointSlice(SliceJson) = namespaced("discovery.k8s.io", "EndpointSlice");
            }
            events: Event { Event(EventJson) = namespaced("", "Event").also_in("events.k8s.io"); }
            workloads: Workload {
                Deployment(WorkloadJson) = namespaced("apps", "Deployment").also_in("extensions");
                StatefulSet(WorkloadJson) = namespaced("apps", "StatefulSet");
                DaemonSet(WorkloadJson) = namespaced("apps", "DaemonSet").also_in("extensions");
                ReplicaSet(WorkloadJson) = namespaced("apps", "ReplicaSet").also_in("extensions").files_only();
                ReplicationController(WorkloadJson) = namespaced("", "ReplicationController").files_only();
                Job(WorkloadJson) = namespaced("batch", "Job");
                CronJob(CronJobJson) = namespaced("batch", "CronJob");
                Rollout(RolloutJson) = namespaced("argoproj.io", "Rollout").optional();
                DeploymentConfig(WorkloadJson) = namespaced("apps.openshift.io", "DeploymentConfig").also_in("").optional();
                CloneSet(WorkloadJson) = namespaced("apps.kruise.io", "CloneSet").optional();
                KruiseStatefulSet(WorkloadJson) = namespaced("apps.kruise.io", "StatefulSet").optional();
                KruiseDaemonSet(WorkloadJson) = namespaced("apps.kruise.io", "DaemonSet").optional();
            }
            referrers: Referrer {
                Ingress(IngressJson) = namespaced("networking.k8s.io", "Ingress").also_in("extensions");
                HttpRoute(RouteJson) = namespaced("gateway.networking.k8s.io", "HTTPRoute").optional();
                GrpcRoute(RouteJson) = namespaced("gateway.networking.k8s.io", "GRPCRoute").optional();
                TcpRoute(RouteJson) = namespaced("gateway.networking.k8s.io", "TCPRoute").optional();
                TlsRoute(RouteJson) = namespaced("gateway.networking.k8s.io", "TLSRoute").optional();
                UdpRoute(RouteJson) = namespaced("gateway.networking.k8s.io", "UDPRoute").optional();
                ValidatingWebhook(WebhooksJson) = cluster_scoped("admissionregistration.k8s.io", "ValidatingWebhookConfiguration");
                MutatingWebhook(WebhooksJson) = cluster_scoped("admissionregistration.k8s.io", "MutatingWebhookConfiguration");
                ApiService(ApiServiceJson) = cluster_scoped("apiregistration.k8s.io", "APIService");
            }
            network_policies: NetworkPolicy { NetworkPolicy(NetworkPolicyJson) = namespaced("networking.k8s.io", "NetworkPolicy").also_in("extensions"); }
            plugin_policies: PluginPolicy {
                ClusterNetworkPolicy(PluginPolicyJson) = cluster_scoped("policy.networking.k8s.io", "ClusterNetworkPolicy").optional();
                AdminNetworkPolicy(PluginPolicyJson) = cluster_scoped("policy.networking.k8s.io", "AdminNetworkPolicy").optional();
                BaselineAdminNetworkPolicy(PluginPolicyJson) = cluster_scoped("policy.networking.k8s.io", "BaselineAdminNetworkPolicy").optional();
                CiliumPolicy(PluginPolicyJson) = namespaced("cilium.io", "CiliumNetworkPolicy").optional();
                CiliumClusterPolicy(PluginPolicyJson) = cluster_scoped("cilium.io", "CiliumClusterwideNetworkPolicy").optional();
                CalicoPolicy(PluginPolicyJson) = namespaced("crd.projectcalico.org", "NetworkPolicy").also_in("projectcalico.org").optional();
                CalicoClusterPolicy(PluginPolicyJson) = cluster_scoped("crd.projectcalico.org", "GlobalNetworkPolicy").also_in("projectcalico.org").optional();
                AntreaPolicy(PluginPolicyJson) = namespaced("crd.antrea.io", "NetworkPolicy").optional();
                AntreaClusterPolicy(PluginPolicyJson) = cluster_scoped("crd.antrea.io", "ClusterNetworkPolicy").optional();
            }
            monitors: Monitor { ServiceMonitor(MonitorJson) = namespaced("monitoring.coreos.com", "ServiceMonitor").optional(); }
            cilium_endpoints: CiliumEndpoint { CiliumEndpoint(CiliumEndpointJson) = namespaced("cilium.io", "CiliumEndpoint").optional(); }
            cilium_nodes: CiliumNode { CiliumNode(CiliumNodeJson) = cluster_scoped("cilium.io", "CiliumNode").optional(); }
            ipam_blocks: IpamBlock { IpamBlock(IpamBlockJson) = cluster_scoped("crd.projectcalico.org", "IPAMBlock").optional(); }
            ip_pools: IpPool { IpPool(IpPoolJson) = cluster_scoped("crd.projectcalico.org", "IPPool").also_in("projectcalico.org").optional(); }
            service_cidrs: ServiceCidr { ServiceCidr(ServiceCidrJson) = cluster_scoped("networking.k8s.io", "ServiceCIDR").optional(); }
            attachments: Attachment { Attachment(AttachmentJson) = namespaced("k8s.cni.cncf.io", "NetworkAttachmentDefinition").optional(); }
            proxy_services: ProxyService { ProxyService(ProxyServiceJson) = cluster_scoped(OWN_GROUP, "ProxyService").files_only(); }
            empty_proxies: EmptyProxy { EmptyProxy(EmptyProxyJson) = cluster_scoped(OWN_GROUP, "EmptyProxy").files_only(); }
            sandboxes: Sandbox { Sandbox(SandboxJson) = namespaced(OWN_GROUP, "Sandbox").files_only(); }
            leases: IpLease { IpLease(LeaseJson) = cluster_scoped(OWN_GROUP, "IPLease").files_only(); }
            held_addresses: HeldAddress { HeldAddress(HeldAddressJson) = namespaced(OWN_GROUP, "HeldAddress").files_only(); }
            pod_table: PodRow { PodRow(PodRowJson) = namespaced(OWN_GROUP, "PodRow").files_only(); }
            node_rows: Node { NodeRow(NodeRowJson) = cluster_scoped(OWN_GROUP, "NodeRow").files_only(); }
            service_rows: ServiceRow { ServiceRow(ServiceRowJson) = namespaced(OWN_GROUP, "ServiceRow").files_only(); }
            endpoints_rows: EndpointsRow {
                EndpointsRow(EndpointsRowJson) = namespaced(OWN_GROUP, "EndpointsRow").files_only();
                EndpointSliceRow(EndpointsRowJson) = namespaced(OWN_GROUP, "EndpointSliceRow").files_only();
            }
        }
    };
}

pub(crate) use kind_table;

/// The group of node evidence, which no API server serves.
pub(crate) const OWN_GROUP: &str = "podsane";

/// How the API knows a kind.
pub(crate) struct ApiResource {
    /// The core group is "".
    pub group: &'static str,
    pub name: &'static str,
    pub namespaced: bool,
    /// A second group that serves, or once served, the same objects.
    pub other_group: Option<&'static str>,
    /// It is read only from files. In a live cluster, pods show all that ReplicaSets would.
    pub files_only: bool,
    /// A custom resource that few clusters have.
    pub optional: bool,
}

const fn namespaced(group: &'static str, name: &'static str) -> ApiResource {
    ApiResource {
        group,
        name,
        namespaced: true,
        other_group: None,
        files_only: false,
        optional: false,
    }
}

const fn cluster_scoped(group: &'static str, name: &'static str) -> ApiResource {
    ApiResource {
        namespaced: false,
        ..namespaced(group, name)
    }
}

impl ApiResource {
    const fn also_in(self, group: &'static str) -> Self {
        Self {
            other_group: Some(group),
            ..self
        }
    }

    const fn files_only(self) -> Self {
        Self {
            files_only: true,
            ..self
        }
    }

    const fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }
}

macro_rules! declare_kinds {
    ($($list:ident: $model:ident { $($kind:ident($json:ident) = $resource:expr;)* })*) => {
        /// A kind, in any version.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Kind {
            $($($kind,)*)*
        }

        impl Kind {
            pub(crate) const ALL: &[Self] = &[$($(Self::$kind,)*)*];
            const RESOURCES: &[ApiResource] = &[$($($resource,)*)*];
        }

        /// The kinds that each list of `Objects` holds.
        pub(crate) struct KindLists {
            $(#[allow(dead_code, reason = "most lists hold one kind")] pub $list: &'static [Kind],)*
        }

        pub(crate) const KINDS: KindLists = KindLists { $($list: &[$(Kind::$kind),*],)* };
    };
}

kind_table!(declare_kinds);

impl Kind {
    /// The kind that `group` calls `name`, if the rules know it.
    pub fn of(group: &str, name: &str) -> Option<Self> {
        let is_it = |own: &ApiResource| {
            own.name == name && (own.group == group || own.other_group == Some(group))
        };
        Self::ALL
            .iter()
            .copied()
            .find(|kind| is_it(kind.resource()))
    }

    pub(crate) fn resource(self) -> &'static ApiResource {
        &Self::RESOURCES[self as usize]
    }

    /// The API group. The core group is "".
    pub fn group(self) -> &'static str {
        self.resource().group
    }

    /// The value of an object's `kind`.
    pub fn name(self) -> &'static str {
        self.resource().name
    }

    pub(crate) fn plural(self) -> String {
        match self.name() {
            name if self == Self::Endpoints => name.into(),
            name if name.ends_with(['s', 'x']) => format!("{name}es"),
            name if let Some(stem) = name.strip_suffix("cy") => format!("{stem}cies"),
            name => format!("{name}s"),
        }
    }

    /// For a row of one of kubectl's tables, gives the kind of the object that the row shows.
    pub(crate) fn shown_by_row(self) -> Option<Self> {
        match self {
            Self::PodRow => Some(Self::Pod),
            Self::NodeRow => Some(Self::Node),
            Self::ServiceRow => Some(Self::Service),
            Self::EndpointsRow => Some(Self::Endpoints),
            Self::EndpointSliceRow => Some(Self::EndpointSlice),
            _ => None,
        }
    }

    pub(crate) fn is_namespaced(self) -> bool {
        self.resource().namespaced
    }
}

/// The name of an object. It need not exist.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub kind: Kind,
    /// None for a cluster-scoped object.
    pub namespace: Option<Rc<str>>,
    pub name: Rc<str>,
}

impl ObjectRef {
    pub(crate) fn new(kind: Kind, namespace: Rc<str>, name: Rc<str>) -> Self {
        Self {
            kind,
            namespace: kind.is_namespaced().then_some(namespace),
            name,
        }
    }

    pub(crate) fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }
}

/// As in "Pod shop/web-0".
impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind.name(), self.name),
            None => write!(f, "{} {}", self.kind.name(), self.name),
        }
    }
}
