//! Manifests: slips that can be found before anything is deployed.

pub(crate) mod endpoint_port_name_mismatch;
pub(crate) mod ip_families_invalid;
pub(crate) mod manual_endpoint_in_cluster_range;
pub(crate) mod network_policy_shuts_service;
pub(crate) mod probe_port_missing;
pub(crate) mod service_reference_broken;
pub(crate) mod service_selects_job;
pub(crate) mod service_selects_nothing;
pub(crate) mod service_selects_two_apps;
pub(crate) mod statefulset_service_mismatch;
pub(crate) mod target_port_missing;
pub(crate) mod target_port_undeclared;
