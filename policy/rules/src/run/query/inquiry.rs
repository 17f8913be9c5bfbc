//! What every answer of `why` starts from, and what it says that it could not check.

use rustc_hash::FxHashSet;

use super::answer::Answer;
use super::diagnosis::capitalized;
use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::report::wording::listed;
use crate::rules::prerequisite::{collect_command, is_node_evidence, plurals, unavailability};
use crate::run::scan;
use crate::{Finding, Kind};

/// Something that an answer can tell only from certain kinds.
pub(super) struct Source {
    /// Any one of these will do.
    pub kinds: &'static [Kind],
    /// It follows "podsane cannot see", as in "a lost node".
    pub shows: &'static str,
}

pub(super) struct Inquiry<'a> {
    pub cluster: &'a Cluster,
    pub context: &'a Context<'a>,
    /// All that a scan of the input finds.
    findings: Vec<Box<Finding>>,
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(cluster: &'a Cluster, context: &'a Context<'a>) -> Self {
        let findings = scan::run(cluster, context).findings;
        Self {
            cluster,
            context,
            findings,
        }
    }

    /// The findings that `concerns` takes, and their causes.
    pub(super) fn findings(&self, concerns: impl Fn(&Finding) -> bool) -> Vec<&Finding> {
        let all = || self.findings.iter().map(|finding| &**finding);
        let causes: FxHashSet<_> = all()
            .filter(|it| concerns(it))
            .filter_map(|it| it.cause.as_ref())
            .collect();
        all()
            .filter(|it| concerns(it) || causes.contains(&it.key))
            .collect()
    }

    /// Tells what the answer cannot see for lack of `sources`, and how to collect them.
    pub(super) fn note_unchecked(&self, answer: &mut Answer, sources: &[Source]) {
        let scope = &self.cluster.scope;
        let lacking = sources
            .iter()
            .filter(|source| !source.kinds.iter().any(|&kind| scope.has(kind)));
        let mut absent = Vec::new();
        for Source { kinds, shows } in lacking {
            let unavailable = kinds
                .iter()
                .find_map(|&kind| unavailability(self.cluster, kind));
            let reason = unavailable.unwrap_or_else(|| {
                absent.extend(*kinds);
                format!("The input has no {}", listed(&plurals(kinds), "or"))
            });
            let sentence = format!("{reason}, so podsane cannot see {shows}.");
            answer.unchecked.push(capitalized(&sentence));
        }
        if scope.is_narrowed(Kind::Pod) {
            let sentence = "podsane did not read every namespace, so it may miss a route from another one, or an object \
                there with the same address. With --live, -A reads them all.";
            answer.unchecked.push(sentence.into());
        }
        absent.retain(|&kind| !is_node_evidence(kind));
        if !absent.is_empty() {
            let command = collect_command(&absent, None, self.context.kubectl);
            answer
                .notes
                .push(format!("to see more, also pass the output of `{command}`").into());
        }
        answer.notes.extend(scan::redaction_note(self.cluster));
    }
}
