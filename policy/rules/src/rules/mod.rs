//! The rules. Each file holds one rule's text, the kinds that it reads, and its checks.

pub(crate) mod causes;
pub(crate) mod core;
pub(crate) mod health;
pub(crate) mod manifests;
pub(crate) mod prerequisite;
pub(crate) mod rule;
pub(crate) mod shared;

use crate::report::wording::unknown;
use crate::rules::rule::Rule;

/// All rules, in the order in which they are listed and run.
pub(crate) static RULES: &[Rule] = &[
    core::terminal_pod_in_endpoints::RULE,
    core::endpoint_ip_reused::RULE,
    core::endpoint_target_missing::RULE,
    core::endpoint_ip_mismatch::RULE,
    core::endpoint_family_mismatch::RULE,
    core::duplicate_pod_ip::RULE,
    core::pod_ip_family_order::RULE,
    core::invalid_ip::RULE,
    health::endpoint_readiness_mismatch::RULE,
    health::ready_pod_not_in_endpoints::RULE,
    health::orphaned_endpointslice::RULE,
    health::ghost_pod_ip::RULE,
    health::host_network_ip_mismatch::RULE,
    health::overlapping_pod_cidrs::RULE,
    health::pod_ip_outside_node_cidr::RULE,
    health::pod_stuck_not_ready::RULE,
    health::sandbox_churn::RULE,
    health::leaked_sandbox::RULE,
    health::sandbox_ip_mismatch::RULE,
    health::leaked_ipam_lease::RULE,
    health::pod_without_ip::RULE,
    health::pod_ip_is_node_ip::RULE,
    health::pod_ip_is_cluster_ip::RULE,
    health::duplicate_node_ip::RULE,
    health::pod_ready_condition_stuck::RULE,
    health::endpoint_on_lost_node::RULE,
    health::endpoint_not_selected::RULE,
    health::endpoint_port_mismatch::RULE,
    health::mirror_out_of_date::RULE,
    health::apiserver_endpoint_stale::RULE,
    health::service_family_unserved::RULE,
    health::load_balancer_pending::RULE,
    health::duplicate_load_balancer_address::RULE,
    health::cni_ip_mismatch::RULE,
    health::missing_ipam_lease::RULE,
    health::proxy_backend_stale::RULE,
    health::proxy_backend_missing::RULE,
    manifests::service_selects_job::RULE,
    manifests::service_selects_nothing::RULE,
    manifests::service_selects_two_apps::RULE,
    manifests::target_port_missing::RULE,
    manifests::ip_families_invalid::RULE,
    manifests::endpoint_port_name_mismatch::RULE,
    manifests::manual_endpoint_in_cluster_range::RULE,
    manifests::target_port_undeclared::RULE,
    manifests::service_reference_broken::RULE,
    manifests::probe_port_missing::RULE,
    manifests::network_policy_shuts_service::RULE,
    manifests::statefulset_service_mismatch::RULE,
    causes::endpoint_controller_stalled::RULE,
    causes::node_out_of_addresses::RULE,
    causes::node_network_down::RULE,
    causes::service_without_ready_backend::RULE,
];

/// The error names the nearest rule.
pub(crate) fn named(name: &str) -> Result<&'static Rule, String> {
    let known = || RULES.iter().map(|rule| rule.name).collect::<Vec<_>>();
    RULES
        .iter()
        .find(|rule| rule.name == name)
        .ok_or_else(|| unknown("rule", name, &known()))
}
