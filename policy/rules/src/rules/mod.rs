//! The rules. Each file holds one rule's text, the kinds that it reads, and its checks.

mod apiserver_endpoint_stale;
mod cni_ip_mismatch;
mod duplicate_pod_ip;
mod endpoint_controller_stalled;
mod endpoint_family_mismatch;
mod endpoint_ip_mismatch;
mod endpoint_ip_reused;
mod endpoint_not_selected;
mod endpoint_on_lost_node;
mod endpoint_port_mismatch;
mod endpoint_port_name_mismatch;
mod endpoint_readiness_mismatch;
mod endpoint_target_missing;
mod ghost_pod_ip;
mod host_network_ip_mismatch;
mod invalid_ip;
mod ip_families_invalid;
mod leaked_ipam_lease;
mod leaked_sandbox;
mod manual_endpoint_in_cluster_range;
mod mirror_out_of_date;
mod missing_ipam_lease;
mod node_network_down;
mod node_out_of_addresses;
mod orphaned_endpointslice;
mod overlapping_pod_cidrs;
mod pod_ip_family_order;
mod pod_ip_is_node_ip;
mod pod_ip_outside_node_cidr;
mod pod_ready_condition_stuck;
mod pod_stuck_not_ready;
mod pod_without_ip;
mod probe_port_missing;
mod proxy_backend_missing;
mod proxy_backend_stale;
mod ready_pod_not_in_endpoints;
mod sandbox_churn;
mod sandbox_ip_mismatch;
mod service_family_unserved;
mod service_reference_broken;
mod service_selects_job;
mod service_selects_nothing;
mod service_without_ready_backend;
mod target_port_missing;
mod target_port_undeclared;
pub(crate) mod terminal_pod_in_endpoints;

use crate::rule::Rule;
use crate::wording::unknown;

/// In the order in which they are listed and run.
pub(crate) static RULES: &[Rule] = &[
    terminal_pod_in_endpoints::RULE,
    endpoint_ip_reused::RULE,
    endpoint_target_missing::RULE,
    endpoint_ip_mismatch::RULE,
    endpoint_family_mismatch::RULE,
    duplicate_pod_ip::RULE,
    pod_ip_family_order::RULE,
    invalid_ip::RULE,
    endpoint_readiness_mismatch::RULE,
    ready_pod_not_in_endpoints::RULE,
    orphaned_endpointslice::RULE,
    ghost_pod_ip::RULE,
    host_network_ip_mismatch::RULE,
    overlapping_pod_cidrs::RULE,
    pod_ip_outside_node_cidr::RULE,
    pod_stuck_not_ready::RULE,
    sandbox_churn::RULE,
    leaked_sandbox::RULE,
    sandbox_ip_mismatch::RULE,
    leaked_ipam_lease::RULE,
    pod_without_ip::RULE,
    pod_ip_is_node_ip::RULE,
    pod_ready_condition_stuck::RULE,
    endpoint_on_lost_node::RULE,
    endpoint_not_selected::RULE,
    endpoint_port_mismatch::RULE,
    mirror_out_of_date::RULE,
    apiserver_endpoint_stale::RULE,
    service_family_unserved::RULE,
    cni_ip_mismatch::RULE,
    missing_ipam_lease::RULE,
    proxy_backend_stale::RULE,
    proxy_backend_missing::RULE,
    service_selects_job::RULE,
    service_selects_nothing::RULE,
    target_port_missing::RULE,
    ip_families_invalid::RULE,
    endpoint_port_name_mismatch::RULE,
    manual_endpoint_in_cluster_range::RULE,
    target_port_undeclared::RULE,
    service_reference_broken::RULE,
    probe_port_missing::RULE,
    endpoint_controller_stalled::RULE,
    node_out_of_addresses::RULE,
    node_network_down::RULE,
    service_without_ready_backend::RULE,
];

/// The error names the nearest rule.
pub(crate) fn named(name: &str) -> Result<&'static Rule, String> {
    let known = || RULES.iter().map(|rule| rule.name).collect::<Vec<_>>();
    RULES
        .iter()
        .find(|rule| rule.name == name)
        .ok_or_else(|| unknown("rule", name, &known()))
}
