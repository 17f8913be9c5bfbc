//! The rules. Each file holds one rule's text, the fields that it reads, and its check.

mod duplicate_pod_ip;
mod endpoint_family_mismatch;
mod endpoint_ip_mismatch;
mod endpoint_ip_reused;
mod endpoint_target_missing;
mod invalid_ip;
mod pod_ip_family_order;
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

impl Rule {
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
