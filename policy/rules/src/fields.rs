//! Groups of fields that several rules read.
//!
//! A path's keys are joined by dots. After `labels` or `annotations` the rest is one key, dots and all.

use Read::{All, Of, Templates};

use crate::Kind;

/// Fields that a rule reads. Naming a kind also has it fetched from a live cluster.
#[derive(Clone, Copy)]
pub(crate) enum Read {
    Of(Kind, &'static [&'static str]),
    /// The same fields of pods and of every workload's pod template.
    Templates(&'static [&'static str]),
    /// The labels and annotations that ask for a sidecar, on pods, templates and Namespaces.
    SidecarRequests,
    /// The timing of a pod's probes and what they ask, without HTTP headers, which may hold credentials.
    Probes,
    All(&'static [Read]),
}

/// Of every kind: when it came and goes, who owns it, and what it silences.
pub(crate) const METADATA: &[&str] = &[
    "metadata.creationTimestamp",
    "metadata.deletionTimestamp",
    "metadata.deletionGracePeriodSeconds",
    "metadata.ownerReferences.kind",
    "metadata.ownerReferences.name",
    "metadata.ownerReferences.uid",
    "metadata.ownerReferences.controller",
    "metadata.annotations.podsane/ignore",
];

/// A pod's phase, readiness, addresses and node.
pub(crate) const PODS: Read = Of(
    Kind::Pod,
    &[
        "metadata.labels.pod-template-hash",
        "metadata.annotations.kubernetes.io/config.mirror",
        "spec.nodeName",
        "spec.hostNetwork",
        "status.phase",
        "status.reason",
        "status.podIP",
        "status.podIPs",
        "status.startTime",
        "status.conditions.type",
        "status.conditions.status",
        "status.conditions.lastTransitionTime",
    ],
);

/// A node's addresses and ranges, and whether it is lost or simulated.
pub(crate) const NODES: Read = Of(
    Kind::Node,
    &[
        "metadata.labels.type",
        "metadata.annotations.kwok.x-k8s.io/node",
        "spec.taints.key",
        "spec.podCIDR",
        "spec.podCIDRs",
        "status.addresses",
        "status.conditions.type",
        "status.conditions.status",
        "status.conditions.lastTransitionTime",
    ],
);

/// Who holds an address, and who may share one.
pub(crate) const HOLDERS: Read =
    All(&[PODS, NODES, Of(Kind::Pod, &["metadata.labels.kubevirt.io", "metadata.labels.vm.kubevirt.io/name"])]);

/// A Service's selector, addresses and families.
pub(crate) const SERVICES: Read =
    Of(Kind::Service, &["spec.type", "spec.selector", "spec.clusterIP", "spec.clusterIPs", "spec.ipFamilies"]);

pub(crate) const SERVICE_PORTS: Read =
    Of(Kind::Service, &["spec.ports.name", "spec.ports.port", "spec.ports.protocol", "spec.ports.targetPort"]);

pub(crate) const SLICES: Read = Of(
    Kind::EndpointSlice,
    &[
        "metadata.labels.kubernetes.io/service-name",
        "metadata.labels.endpointslice.kubernetes.io/managed-by",
        "metadata.annotations.endpoints.kubernetes.io/last-change-trigger-time",
        "addressType",
        "endpoints.addresses",
        "endpoints.conditions.ready",
        "endpoints.targetRef",
    ],
);

const ENDPOINTS: Read = Of(
    Kind::Endpoints,
    &[
        "metadata.annotations.endpoints.kubernetes.io/last-change-trigger-time",
        "subsets.addresses.ip",
        "subsets.addresses.targetRef",
        "subsets.notReadyAddresses.ip",
        "subsets.notReadyAddresses.targetRef",
    ],
);

/// The entries of Endpoints and slices, and who writes them.
pub(crate) const SETS: Read = All(&[ENDPOINTS, SLICES]);

/// What a selector and a target port are matched against.
pub(crate) const BLUEPRINT: &[&str] = &[
    "metadata.labels",
    "spec.containers.ports.name",
    "spec.containers.ports.containerPort",
    "spec.containers.ports.protocol",
    "spec.initContainers.restartPolicy",
    "spec.initContainers.ports.name",
    "spec.initContainers.ports.containerPort",
    "spec.initContainers.ports.protocol",
];

/// The pods and pod templates that a Service may select.
pub(crate) const BACKENDS: Read = All(&[
    PODS,
    Templates(BLUEPRINT),
    Templates(&["spec.restartPolicy"]),
    Read::SidecarRequests,
    Of(Kind::Job, &["status.conditions.type", "status.conditions.status"]),
]);

/// Of every probe.
pub(crate) const PROBE_TIMING: &[&str] = &["initialDelaySeconds", "periodSeconds", "failureThreshold"];

/// Of every probe. It is compared, and never shown.
pub(crate) const PROBE_QUESTION: &[&str] = &["httpGet.path", "httpGet.port", "tcpSocket.port", "grpc", "exec.command"];

pub(crate) const EVENTS: Read = Of(
    Kind::Event,
    &[
        "reason",
        "involvedObject",
        "regarding",
        "count",
        "deprecatedCount",
        "series",
        "eventTime",
        "lastTimestamp",
        "deprecatedLastTimestamp",
    ],
);

/// Node evidence is read whole, which the empty path stands for.
pub(crate) const SANDBOXES: Read = Of(Kind::Sandbox, &[""]);
pub(crate) const LEASES: Read = Of(Kind::IpLease, &[""]);

/// Read from files whichever rules are on: what tracing an address needs, and the times that stand for now.
pub(crate) const ALWAYS: Read = All(&[
    HOLDERS,
    SERVICES,
    SETS,
    EVENTS,
    SANDBOXES,
    LEASES,
    Templates(&["metadata.annotations.podsane/ignore"]),
    Of(Kind::CronJob, &["spec.jobTemplate.metadata.annotations.podsane/ignore"]),
    Of(Kind::Node, &["status.conditions.lastHeartbeatTime"]),
    Of(
        Kind::Pod,
        &[
            "status.containerStatuses.state.running.startedAt",
            "status.containerStatuses.state.terminated.finishedAt",
            "status.containerStatuses.lastState.terminated.finishedAt",
            "status.initContainerStatuses.state.running.startedAt",
            "status.initContainerStatuses.state.terminated.finishedAt",
            "status.initContainerStatuses.lastState.terminated.finishedAt",
        ],
    ),
]);
