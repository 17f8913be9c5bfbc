//! Findings as people read them: one block for each fault, with its symptoms folded in, the most urgent first.
//!
//! All of it follows from the `group`, `cause` and `impact` that a policy gives. No rule is known here.

use std::cmp::Reverse;
use std::hash::Hash;

use hashbrown::{HashMap, HashSet};
use podsane_engine::contract::{Hop, Severity, Step};
use podsane_objects::terminal::counted;

use super::model::Finding;

/// A list in a block is cut to this length, unless the report is verbose.
const MOST_LISTED: usize = 6;
const MOST_EXAMPLES: usize = 3;
/// Past this many blocks of one rule, the first half is shown and the rest counted.
const MOST_ALIKE: usize = 20;

/// Findings that share a group. There is at least one, and the first speaks for all.
pub struct Fault<'a>(Vec<&'a Finding>);

/// A fault that nothing in the report explains, and the faults that it explains.
pub struct Block<'a> {
    pub fault: Fault<'a>,
    pub symptoms: Vec<Fault<'a>>,
    /// The highest among its findings that `--only` keeps, since that is what decides the exit status.
    pub severity: Severity,
    pub misroutes: bool,
}

/// A labelled line about a fault, as in "impact" and "1 of 6 ready backends".
pub struct Detail {
    pub label: String,
    pub text: String,
}

/// The first items of a list, and how many more there are.
pub struct Excerpt<T> {
    pub items: Vec<T>,
    pub more: usize,
}

impl<T> Excerpt<T> {
    pub fn of(mut items: Vec<T>, most: usize, verbose: bool) -> Self {
        // "And 1 more" would take the line that it saves.
        let more = if verbose || items.len() <= most + 1 {
            0
        } else {
            items.len() - most
        };
        items.truncate(items.len() - more);
        Self { items, more }
    }
}

pub fn blocks<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Block<'a>> {
    let faults = faults(findings);
    let roots = roots(&faults);
    let mut symptoms: Vec<Vec<Fault>> = faults.iter().map(|_| Vec::new()).collect();
    let mut unexplained = Vec::new();
    for (position, (fault, root)) in faults.into_iter().zip(roots).enumerate() {
        if root == position {
            unexplained.push((position, fault))
        } else {
            symptoms[root].push(fault)
        }
    }
    let block = |(position, fault)| Block::new(fault, std::mem::take(&mut symptoms[position]));
    let mut blocks: Vec<Block> = unexplained.into_iter().filter_map(block).collect();
    blocks.sort_by_key(|block| {
        (
            block.severity == Severity::Info,
            !block.misroutes,
            block.symptoms.is_empty(),
            Reverse(block.severity),
        )
    });
    blocks
}

fn faults<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Fault<'a>> {
    let mut faults: Vec<Fault> = Vec::new();
    let mut positions = HashMap::new();
    for finding in findings {
        let position = match &finding.group {
            Some(group) => *positions
                .entry((&finding.policy, group))
                .or_insert(faults.len()),
            None => faults.len(),
        };
        match faults.get_mut(position) {
            Some(fault) => fault.0.push(finding),
            None => faults.push(Fault(vec![finding])),
        }
    }
    for Fault(findings) in faults.iter_mut().filter(|fault| fault.0.len() > 1) {
        let causes: HashSet<&str> = findings
            .iter()
            .filter_map(|finding| finding.cause.as_deref())
            .collect();
        findings.sort_by_key(|finding| {
            (
                Reverse(finding.severity),
                !causes.contains(finding.key.as_str()),
                !finding.misroutes(),
            )
        });
    }
    faults
}

/// For each fault, the one at the end of its chain of causes.
fn roots(faults: &[Fault]) -> Vec<usize> {
    let mut by_key = HashMap::new();
    for (position, fault) in faults.iter().enumerate() {
        for finding in &fault.0 {
            by_key
                .entry((&finding.policy, finding.key.as_str()))
                .or_insert(position);
        }
    }
    let cause_of = |position: usize| {
        let fault = &faults[position];
        let causes = fault
            .0
            .iter()
            .filter_map(|finding| by_key.get(&(&finding.policy, finding.cause.as_deref()?)));
        // A cause that is only info, as an unconfirmed one is, must not hide a warning.
        let may_fold = |cause: usize| {
            faults[cause].severity() > Severity::Info || fault.severity() == Severity::Info
        };
        causes
            .copied()
            .find(|&cause| cause != position && may_fold(cause))
    };

    let mut roots: Vec<Option<usize>> = vec![None; faults.len()];
    for start in 0..faults.len() {
        let mut chain = Vec::new();
        let mut current = start;
        // Each fault on the way is its own root for now, which also ends a circle of causes.
        while roots[current].is_none() {
            roots[current] = Some(current);
            chain.push(current);
            current = cause_of(current).unwrap_or(current);
        }
        let root = roots[current];
        chain
            .into_iter()
            .for_each(|position| roots[position] = root);
    }
    roots.into_iter().flatten().collect()
}

impl<'a> Block<'a> {
    /// None if it would hold only causes that `--only` leaves out.
    fn new(fault: Fault<'a>, mut symptoms: Vec<Fault<'a>>) -> Option<Self> {
        symptoms.sort_by_key(|symptom| (!symptom.misroutes(), Reverse(symptom.severity())));
        let findings = symptoms.iter().chain([&fault]).flat_map(Fault::findings);
        let severity = findings
            .filter(|finding| !finding.is_filtered)
            .map(|finding| finding.severity)
            .max()?;
        let misroutes = fault.misroutes() || symptoms.iter().any(Fault::misroutes);
        Some(Self {
            fault,
            symptoms,
            severity,
            misroutes,
        })
    }

    /// As in "12 findings: 10 endpoint-target-missing, 2 endpoint-ip-reused".
    pub fn symptom_counts(&self) -> String {
        let mut counts = HashMap::<_, usize>::new();
        for finding in self.symptoms.iter().flat_map(Fault::findings) {
            *counts.entry(finding.rule_name()).or_default() += 1;
        }
        let total = counted(counts.values().sum(), "finding");
        let mut counts: Vec<_> = counts
            .into_iter()
            .map(|(rule, count)| (Reverse(count), rule))
            .collect();
        counts.sort();
        let counts: Vec<_> = counts
            .iter()
            .map(|(Reverse(count), rule)| format!("{count} {rule}"))
            .collect();
        format!("{total}: {}", counts.join(", "))
    }

    /// A few symptoms, of as many rules as can be.
    pub fn examples(&self) -> Vec<&'a Finding> {
        let mut rules = HashSet::new();
        let (first_of_rule, rest): (Vec<_>, Vec<_>) = self
            .symptoms
            .iter()
            .map(Fault::lead)
            .partition(|lead| rules.insert(&lead.rule));
        distinct_by(first_of_rule.into_iter().chain(rest), |lead| &lead.message)
            .take(MOST_EXAMPLES)
            .collect()
    }
}

/// A block to show, or the count of those like it that are left out.
pub enum Listed<'b, 'a> {
    Block(&'b Block<'a>),
    More { like: &'b Block<'a>, count: usize },
}

/// Cuts the list short for a rule that has many blocks, so that they do not hide those of other rules.
pub fn listed<'b, 'a>(blocks: &'b [Block<'a>], verbose: bool) -> Vec<Listed<'b, 'a>> {
    let category = |block: &Block<'a>| {
        let lead = block.fault.lead();
        (block.severity, &lead.policy, &lead.rule)
    };
    let mut totals = HashMap::<_, usize>::new();
    for block in blocks {
        *totals.entry(category(block)).or_default() += 1;
    }
    let mut seen = HashMap::<_, usize>::new();
    let mut listed = Vec::new();
    for block in blocks {
        let total = totals[&category(block)];
        let before = seen.entry(category(block)).or_default();
        if verbose || total <= MOST_ALIKE || *before < MOST_ALIKE / 2 {
            listed.push(Listed::Block(block));
        } else if *before == MOST_ALIKE / 2 {
            let count = total - *before;
            listed.push(Listed::More { like: block, count });
        }
        *before += 1;
    }
    listed
}

impl<'a> Fault<'a> {
    pub fn lead(&self) -> &'a Finding {
        self.0[0]
    }

    pub fn findings(&self) -> impl Iterator<Item = &'a Finding> {
        self.0.iter().copied()
    }

    pub fn severity(&self) -> Severity {
        self.lead().severity
    }

    pub fn misroutes(&self) -> bool {
        self.findings().any(Finding::misroutes)
    }

    /// One finding for each object at fault and place in a file.
    pub fn places(&self, verbose: bool) -> Excerpt<&'a Finding> {
        let places = distinct_by(self.findings(), |finding| {
            (&finding.location, &finding.object)
        });
        Excerpt::of(places.collect(), MOST_LISTED, verbose)
    }

    /// What there is to say besides the lead's message, the places and the remedy. A fault that is shown under its
    /// cause has no need to name it.
    pub fn details(&self, is_under_cause: bool, verbose: bool) -> Vec<Detail> {
        let mut details = Vec::new();
        let mut add = |label: &str, text: String| {
            details.push(Detail {
                label: label.to_owned(),
                text,
            })
        };
        let others = Excerpt::of(
            distinct_by(self.findings(), |one| &one.message)
                .skip(1)
                .collect(),
            MOST_EXAMPLES,
            verbose,
        );
        for other in others.items {
            let rule = if other.rule == self.lead().rule {
                String::new()
            } else {
                format!(" [{}]", other.rule_name())
            };
            add("also", format!("{}{rule}", other.message));
        }
        if others.more > 0 {
            add("also", format!("{} more, which -v shows", others.more));
        }
        if let Some(impact) = self
            .findings()
            .filter_map(|one| one.impact.as_ref())
            .min_by_key(|one| !one.misroutes)
        {
            add("impact", impact.summary.to_string());
        }
        // What the lead's message tells may have begun long after the rest.
        let dated = self
            .findings()
            .filter_map(|one| Some((one.rule != self.lead().rule, one.since.as_ref()?)));
        if let Some((_, since)) = dated.min() {
            add("since", since.clone());
        }
        if let Some(cause) = self.outside_cause().filter(|_| !is_under_cause) {
            add("cause", cause.to_owned());
        }
        let units = distinct_by(self.findings().flat_map(Finding::distant_units), |unit| {
            *unit
        });
        let units = Excerpt::of(units.map(String::as_str).collect(), MOST_LISTED, verbose);
        match units.more {
            _ if units.items.is_empty() => {}
            0 => add("in", units.items.join(", ")),
            more => add("in", format!("{} and {more} more", units.items.join(", "))),
        }

        let related = distinct_by(self.findings().flat_map(|one| &one.related), |one| {
            (&one.label, &one.object)
        });
        let Excerpt { items, more } = Excerpt::of(related.collect(), MOST_LISTED, verbose);
        items
            .iter()
            .for_each(|related| add(&related.label, related.to_string()));
        let most_in_one = self
            .findings()
            .map(|one| one.related.len() + one.related_omitted as usize)
            .max();
        match more.max(most_in_one.unwrap_or(0).saturating_sub(items.len())) {
            0 => {}
            more => add("related", format!("{more} more")),
        }
        if self.lead().unconfirmed {
            add(
                "unconfirmed",
                "it is too new to be sure, so look again".to_owned(),
            );
        }
        details
    }

    fn outside_cause(&self) -> Option<&'a str> {
        let keys: HashSet<&str> = self
            .findings()
            .map(|finding| finding.key.as_str())
            .collect();
        let is_outside = |finding: &&Finding| {
            finding
                .cause
                .as_deref()
                .is_some_and(|cause| !keys.contains(cause))
        };
        self.findings()
            .filter(is_outside)
            .find_map(|finding| finding.cause_message.as_deref())
    }

    /// The steps of all its findings, each once. The lead's are never cut.
    pub fn remedy(&self, verbose: bool) -> Excerpt<&'a Step> {
        let steps = distinct_by(
            self.findings().flat_map(|finding| &finding.remedy),
            |step| *step,
        );
        Excerpt::of(
            steps.collect(),
            MOST_LISTED.max(self.lead().remedy.len()),
            verbose,
        )
    }

    /// The ways that a request takes through the fault.
    pub fn paths(&self) -> Excerpt<&'a [Hop]> {
        let paths = self
            .findings()
            .map(|finding| &finding.path[..])
            .filter(|path| !path.is_empty());
        Excerpt::of(
            distinct_by(paths, |path| *path).collect(),
            MOST_LISTED,
            false,
        )
    }
}

fn distinct_by<T, K: Eq + Hash>(
    items: impl Iterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = T> {
    let mut seen = HashSet::new();
    items.filter(move |item| seen.insert(key(item)))
}

#[cfg(test)]
mod tests {
    use podsane_engine::contract::Impact;
    use podsane_engine::contract::Severity::{Error, Info, Warning};

    use super::*;

    fn found(key: &str, severity: Severity, cause: Option<&str>) -> Finding {
        Finding {
            key: key.into(),
            rule: key.into(),
            severity,
            cause: cause.map(Into::into),
            ..Finding::default()
        }
    }

    /// Each block as "severity fault<symptom<symptom", where a fault is its keys joined by "+".
    fn outline(findings: &[Finding]) -> Vec<String> {
        let keys = |fault: &Fault| {
            fault
                .findings()
                .map(|finding| &*finding.key)
                .collect::<Vec<_>>()
                .join("+")
        };
        let block = |block: &Block| {
            let faults: Vec<_> = [&block.fault]
                .into_iter()
                .chain(&block.symptoms)
                .map(keys)
                .collect();
            format!("{} {}", block.severity.name(), faults.join("<"))
        };
        blocks(findings).iter().map(block).collect()
    }

    #[test]
    fn a_chain_of_causes_is_one_block_as_severe_as_its_worst_finding() {
        let findings = [
            found("a", Error, Some("b")),
            found("b", Warning, Some("c")),
            found("c", Warning, None),
        ];
        assert_eq!(outline(&findings), ["error c<a<b"]);
    }

    #[test]
    fn a_cause_that_is_absent_unconfirmed_or_circular_loses_no_finding() {
        assert_eq!(outline(&[found("a", Error, Some("gone"))]), ["error a"]);
        assert_eq!(
            outline(&[found("a", Error, Some("b")), found("b", Info, None)]),
            ["error a", "info b"]
        );
        assert_eq!(
            outline(&[found("a", Error, Some("b")), found("b", Error, Some("a"))]),
            ["error a<b"]
        );
        assert_eq!(outline(&[found("a", Error, Some("a"))]), ["error a"]);
    }

    #[test]
    fn a_group_is_one_fault_across_rules_and_its_cause_leads_it() {
        let grouped = |finding| Finding {
            group: Some("g".into()),
            ..finding
        };
        assert_eq!(
            outline(&[
                grouped(found("a", Error, Some("b"))),
                grouped(found("b", Error, None))
            ]),
            ["error b+a"]
        );
    }

    #[test]
    fn what_misroutes_comes_first_and_then_causes() {
        let impact = Some(Impact {
            misroutes: true,
            summary: "".into(),
        });
        let findings = [
            found("plain", Error, None),
            found("cause", Warning, None),
            found("symptom", Warning, Some("cause")),
            Finding {
                impact,
                ..found("misroutes", Warning, None)
            },
        ];
        assert_eq!(
            outline(&findings),
            ["warning misroutes", "warning cause<symptom", "error plain"]
        );
    }
}
