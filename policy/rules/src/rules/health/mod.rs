//! Cluster health: objects and nodes disagree about an address or a backend.

pub(crate) mod apiserver_endpoint_stale;
pub(crate) mod cni_ip_mismatch;
pub(crate) mod endpoint_not_selected;
pub(crate) mod endpoint_on_lost_node;
pub(crate) mod endpoint_port_mismatch;
pub(crate) mod endpoint_readiness_mismatch;
pub(crate) mod ghost_pod_ip;
pub(crate) mod host_network_ip_mismatch;
pub(crate) mod leaked_ipam_lease;
pub(crate) mod leaked_sandbox;
pub(crate) mod mirror_out_of_date;
pub(crate) mod missing_ipam_lease;
pub(crate) mod orphaned_endpointslice;
pub(crate) mod overlapping_pod_cidrs;
pub(crate) mod pod_ip_is_node_ip;
pub(crate) mod pod_ip_outside_node_cidr;
pub(crate) mod pod_ready_condition_stuck;
pub(crate) mod pod_stuck_not_ready;
pub(crate) mod pod_without_ip;
pub(crate) mod proxy_backend_missing;
pub(crate) mod proxy_backend_stale;
pub(crate) mod ready_pod_not_in_endpoints;
pub(crate) mod sandbox_churn;
pub(crate) mod sandbox_ip_mismatch;
pub(crate) mod service_family_unserved;
