//! What a rule is.

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::tables::Tables;
use crate::model::{EndpointSet, Pod, Service};
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::{Finding, Kind, Settings, Severity};

pub(crate) const CAUSES: &str = "Causes";
pub(crate) const CORE: &str = "Core";
pub(crate) const HEALTH: &str = "Cluster health";
pub(crate) const MANIFESTS: &str = "Manifests";

pub(crate) struct Rule {
    pub name: &'static str,
    pub topic: &'static str,
    pub summary: &'static str,
    pub finds: &'static str,
    pub example: &'static str,
    pub hurts: &'static str,
    pub remedy: &'static str,
    /// The look-alikes that it leaves alone.
    pub exempt: &'static str,
    /// The level is None if the rule is off.
    pub default_level: Option<Severity>,
    /// A controller that is merely behind looks the same.
    pub lag: bool,
    /// One admission review can decide it.
    pub in_review: bool,
    /// The rule is skipped unless the input meets all of these. Their kinds are fetched from a live
    /// cluster.
    pub prerequisites: &'static [Prerequisite],
    /// These kinds are fetched too, but the rule still runs without them.
    pub also_reads: &'static [Kind],
    pub checks: &'static [Check],
}

pub(crate) enum Check {
    Pod(fn(&Pod, &Context<'_>, &mut Findings<'_>)),
    EndpointSet(fn(&EndpointSet, &Context<'_>, &mut Findings<'_>)),
    Service(fn(&Service, &Context<'_>, &mut Findings<'_>)),
    /// This check compares one Service with the whole input, so it never runs in a review.
    ServiceInCluster(fn(&Service, &Cluster, &Context<'_>, &mut Findings<'_>)),
    /// This check needs the whole input, so it never runs in a review.
    Cluster(fn(&Cluster, &Context<'_>, &mut Findings<'_>)),
    /// Checks the rows of kubectl's tables. It runs whenever the input has rows of one of these
    /// kinds, even if the rule's prerequisites are not met.
    Rows(&'static [Kind], fn(&Tables<'_>, &mut Findings<'_>)),
    /// This check runs last. It gets the findings of the others, and marks those that it explains.
    Cause(fn(&Cluster, &Context<'_>, &mut [Box<Finding>], &mut Findings<'_>)),
}

/// What a check is given.
#[derive(Clone, Copy)]
pub(crate) enum Checked<'a> {
    Pod(&'a Pod),
    EndpointSet(&'a EndpointSet),
    /// It has no cluster in a review.
    Service(&'a Service, Option<&'a Cluster>),
    Cluster(&'a Cluster),
}

impl Rule {
    /// The level is None if the rule is off.
    pub(crate) fn level(&self, settings: &Settings) -> Option<Severity> {
        settings
            .chosen_level(self.name)
            .unwrap_or(self.default_level)
    }

    pub(crate) fn reads(&self) -> impl Iterator<Item = Kind> {
        self.prerequisites
            .iter()
            .flat_map(|it| it.kinds())
            .chain(self.also_reads.iter().copied())
    }

    /// Runs those of its checks that take `checked`.
    pub(crate) fn check(
        &self,
        checked: Checked<'_>,
        context: &Context<'_>,
        findings: &mut Findings<'_>,
    ) {
        for check in self.checks {
            match (check, checked) {
                (Check::Pod(check), Checked::Pod(pod)) => check(pod, context, findings),
                (Check::EndpointSet(check), Checked::EndpointSet(set)) => {
                    check(set, context, findings)
                }
                (Check::Service(check), Checked::Service(service, _)) => {
                    check(service, context, findings)
                }
                (Check::ServiceInCluster(check), Checked::Service(service, Some(cluster))) => {
                    check(service, cluster, context, findings)
                }
                (Check::Cluster(check), Checked::Cluster(cluster)) => {
                    check(cluster, context, findings)
                }
                _ => {}
            }
        }
    }

    /// Returns the rule's text as Markdown.
    pub(crate) fn explanation(&self) -> String {
        let Self {
            finds,
            example,
            hurts,
            remedy,
            exempt,
            ..
        } = self;
        format!(
            "{finds}\n\n**Example.** {example}\n\n**Why it hurts.** {hurts}\n\n**Remedy.** {remedy}\n\n\
             **Not reported.** {exempt}"
        )
    }
}
