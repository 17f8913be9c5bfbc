//! Core: an address is published for the wrong pod, or is given to two.

pub(crate) mod duplicate_pod_ip;
pub(crate) mod endpoint_family_mismatch;
pub(crate) mod endpoint_ip_mismatch;
pub(crate) mod endpoint_ip_reused;
pub(crate) mod endpoint_target_missing;
pub(crate) mod invalid_ip;
pub(crate) mod pod_ip_family_order;
pub(crate) mod terminal_pod_in_endpoints;
