//! The rules. Each file holds one rule's text, the fields that it reads, and its check.

mod duplicate_pod_ip;
mod endpoint_family_mismatch;
mod endpoint_ip_mismatch;
mod endpoint_ip_reused;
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
mod orphaned_endpointslice;
mod overlapping_pod_cidrs;
mod pod_ip_family_order;
mod pod_ip_outside_node_cidr;
mod pod_stuck_not_ready;
mod ready_pod_not_in_endpoints;
mod sandbox_churn;
mod sandbox_ip_mismatch;
mod service_selects_job;
mod service_selects_nothing;
mod target_port_missing;
pub(crate) mod terminal_pod_in_endpoints;

use crate::Severity;
use crate::cluster::Cluster;
use crate::fields::Read;
use crate::finding::Findings;
use crate::model::{Pod, Service, Set};
use crate::prerequisite::Prerequisite;
use crate::view::Context;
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
    service_selects_job::RULE,
    service_selects_nothing::RULE,
    target_port_missing::RULE,
    ip_families_invalid::RULE,
    endpoint_port_name_mismatch::RULE,
    manual_endpoint_in_cluster_range::RULE,
];

const CORE: &str = "Core";
const HEALTH: &str = "Cluster health";
const MANIFESTS: &str = "Manifests";

pub(crate) struct Rule {
    pub name: &'static str,
    pub topic: &'static str,
    pub summary: &'static str,
    finds: &'static str,
    hurts: &'static str,
    remedy: &'static str,
    /// The look-alikes that it leaves alone.
    exempt: &'static str,
    /// None is "off".
    pub default_level: Option<Severity>,
    /// A controller that is merely behind looks the same.
    pub lag: bool,
    /// One admission review can decide it.
    pub in_review: bool,
    pub reads: &'static [Read],
    /// The rule is skipped unless the input meets all of these.
    pub prerequisites: &'static [Prerequisite],
    pub checks: &'static [Check],
}

pub(crate) enum Check {
    Pod(fn(&Pod, &Context<'_>, &mut Findings)),
    Set(fn(&Set, &Context<'_>, &mut Findings)),
    Service(fn(&Service, &Context<'_>, &mut Findings)),
    /// Needs the whole input, and so never runs in a review.
    Cluster(fn(&Cluster, &Context<'_>, &mut Findings)),
}

/// What a check is given.
#[derive(Clone, Copy)]
pub(crate) enum Judged<'a> {
    Pod(&'a Pod),
    Set(&'a Set),
    Service(&'a Service),
    Cluster(&'a Cluster),
}

impl Rule {
    /// Runs those of its checks that take `judged`.
    pub(crate) fn judge(&self, judged: Judged<'_>, context: &Context<'_>, findings: &mut Findings) {
        for check in self.checks {
            match (check, judged) {
                (Check::Pod(check), Judged::Pod(pod)) => check(pod, context, findings),
                (Check::Set(check), Judged::Set(set)) => check(set, context, findings),
                (Check::Service(check), Judged::Service(service)) => check(service, context, findings),
                (Check::Cluster(check), Judged::Cluster(cluster)) => check(cluster, context, findings),
                _ => {}
            }
        }
    }

    pub(crate) fn explanation(&self) -> String {
        let Self { finds, hurts, remedy, exempt, .. } = self;
        format!("{finds}\n\n**Why it hurts.** {hurts}\n\n**Remedy.** {remedy}\n\n**Not reported.** {exempt}")
    }
}

/// The error names the nearest rule.
pub(crate) fn named(name: &str) -> Result<&'static Rule, String> {
    let known = || RULES.iter().map(|rule| rule.name).collect::<Vec<_>>();
    RULES.iter().find(|rule| rule.name == name).ok_or_else(|| unknown("rule", name, &known()))
}
