//! Puts findings in order, reports each manifest once, and links each symptom to its cause.

use std::cmp::Reverse;
use std::hash::Hash;
use std::sync::Arc;

use hashbrown::{HashMap, HashSet};

use super::model::Finding;

pub fn consolidate(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_unstable_by(|a, b| (Reverse(a.severity), a).cmp(&(Reverse(b.severity), b)));
    // A policy that knows no units is shown some objects more than once.
    findings.dedup();
    let mut findings = merge_units(findings);
    link_causes(&mut findings);
    findings
}

/// A base that several overlays list has its fault in each of them, and is fixed in one place. The first finding,
/// which is the most severe, stands for the others.
fn merge_units(findings: Vec<Finding>) -> Vec<Finding> {
    if findings.iter().all(|finding| finding.units.is_empty()) {
        return findings;
    }
    let targets = merged_positions(&findings);
    let mut merged: Vec<Finding> = Vec::with_capacity(findings.len());
    for (finding, target) in findings.into_iter().zip(targets) {
        let Some(kept) = merged.get_mut(target) else {
            merged.push(finding);
            continue;
        };
        kept.units.extend(finding.units);
        kept.is_filtered &= finding.is_filtered;
        kept.aliases.push((finding.key, finding.object));
    }
    for finding in &mut merged {
        finding.units.sort();
        finding.aliases.sort();
        finding.aliases.dedup();
    }
    merged
}

/// For each finding, its position in the merged list.
///
/// Findings of different units are one fault if they have the same key in the same file, or else the same line and
/// field. An overlay changes the key by renaming an object, and a chart's values move a field by adding to a list.
fn merged_positions(findings: &[Finding]) -> Vec<usize> {
    let mut by_key = Matcher::default();
    let mut by_field = Matcher::default();
    let mut taken = HashSet::new();
    let mut length = 0;
    let mut targets = Vec::with_capacity(findings.len());
    for finding in findings {
        let mut target = length;
        if let (Some(unit), Some(location)) = (finding.units.first(), &finding.location) {
            let rule = (&finding.policy, &finding.rule, finding.reason.is_some());
            // Without a line, only the name tells two objects of one file apart.
            let object = (&finding.object.kind, &finding.object.name);
            let name = location.line.is_none().then_some(object);
            let field = (location, name, &finding.pointer, &finding.address);
            let same_key = by_key.position((rule, &finding.key, &location.path), unit);
            let same_field = by_field.position((rule, field), unit);
            let mut earlier = [*same_key, *same_field].into_iter().flatten();
            let is_free = |position: &usize| !taken.contains(&(*position, unit));
            target = earlier.find(is_free).unwrap_or(length);
            same_key.get_or_insert(target);
            same_field.get_or_insert(target);
            taken.insert((target, unit));
        }
        if target == length {
            length += 1;
        }
        targets.push(target);
    }
    targets
}

/// Matches findings across units. Two findings of one unit are two faults, as when a loop in a template makes two
/// Services. So the second with an identity in one unit matches the second in another.
struct Matcher<'a, I> {
    repeats: HashMap<(I, &'a str), usize>,
    positions: HashMap<(I, usize), Option<usize>>,
}

impl<I> Default for Matcher<'_, I> {
    fn default() -> Self {
        Self {
            repeats: HashMap::new(),
            positions: HashMap::new(),
        }
    }
}

impl<'a, I: Copy + Eq + Hash> Matcher<'a, I> {
    /// The position of the finding that the unit's next one with this identity matches, to be set if there is none.
    fn position(&mut self, identity: I, unit: &'a str) -> &mut Option<usize> {
        let repeats = self.repeats.entry((identity, unit)).or_default();
        *repeats += 1;
        self.positions.entry((identity, *repeats)).or_default()
    }
}

/// Points each `cause` at a key that the report has, even if the cause was merged into another finding.
fn link_causes(findings: &mut [Finding]) {
    if findings.iter().all(|finding| finding.cause.is_none()) {
        return;
    }
    let mut by_key = HashMap::<_, &Finding>::new();
    for finding in findings.iter() {
        for key in finding.keys() {
            by_key.entry((&finding.policy, key)).or_insert(finding);
        }
    }
    let cause_of = |finding: &Finding| {
        let cause = by_key.get(&(&finding.policy, finding.cause.as_deref()?))?;
        Some((cause.key.clone(), Arc::from(cause.message.as_str())))
    };
    let causes: Vec<_> = findings.iter().map(cause_of).collect();
    drop(by_key);
    for (finding, cause) in findings.iter_mut().zip(causes) {
        if let Some((key, message)) = cause {
            finding.cause = Some(key);
            finding.cause_message = Some(message);
        }
    }
}

#[cfg(test)]
mod tests {
    use podsane_engine::contract::Severity;
    use podsane_objects::object::Location;

    use super::*;
    use crate::report::model::ObjectName;

    fn found(unit: &str, name: &str, line: Option<u64>, severity: Severity) -> Finding {
        Finding {
            key: format!("{unit}/{name}"),
            object: ObjectName {
                name: name.into(),
                ..ObjectName::default()
            },
            location: Some(Location {
                path: "base/service.yaml".into(),
                line,
            }),
            units: vec![unit.into()],
            severity,
            ..Finding::default()
        }
    }

    fn keys(findings: Vec<Finding>) -> Vec<String> {
        consolidate(findings)
            .iter()
            .map(|finding| finding.keys().collect::<Vec<_>>().join(" "))
            .collect()
    }

    #[test]
    fn one_line_in_several_units_is_one_finding_at_its_highest_severity() {
        let findings = vec![
            found("dev", "dev-web", Some(9), Severity::Info),
            found("prod", "web", Some(9), Severity::Error),
        ];
        assert_eq!(keys(findings), ["prod/web dev/dev-web"]);
    }

    #[test]
    fn one_key_in_one_file_is_one_finding_although_values_move_its_line() {
        let at_line = |unit, line| Finding {
            key: "web".into(),
            ..found(unit, "web", Some(line), Severity::Error)
        };
        let merged = consolidate(vec![at_line("defaults", 4), at_line("metrics", 9)]);
        let units: Vec<_> = merged.iter().map(|it| it.units.join(" ")).collect();
        assert_eq!(units, ["defaults metrics"]);
    }

    #[test]
    fn other_lines_and_other_objects_stay_apart() {
        let error = |unit, name, line| found(unit, name, line, Severity::Error);
        assert_eq!(
            keys(vec![
                error("dev", "a", Some(1)),
                error("prod", "a", Some(2))
            ]),
            ["dev/a", "prod/a"]
        );
        assert_eq!(
            keys(vec![error("dev", "a", None), error("prod", "b", None)]),
            ["dev/a", "prod/b"]
        );
        let looped = [("dev", "a"), ("dev", "b"), ("prod", "a"), ("prod", "b")];
        assert_eq!(
            keys(looped.map(|(unit, name)| error(unit, name, Some(1))).into()),
            ["dev/a prod/a", "dev/b prod/b"]
        );
    }
}
