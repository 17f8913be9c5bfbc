//! The findings that a team has accepted for now, so that only new ones fail.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail};
use hashbrown::HashMap;
use podsane_engine::contract::Severity;
use podsane_objects::files::{read_text, replace};
use podsane_objects::object::Notice;
use podsane_objects::terminal::counted;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::report::{Finding, ObjectName, Report, write_json};

const VERSION: u64 = 2;
/// Every baseline holds this text.
pub const MARKER: &str = "\"podsaneBaseline\"";

pub enum Baseline {
    /// Format version 1, which is only read.
    ByObject(BTreeSet<ObjectEntry>),
    ByKey(Vec<KeyEntry>),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<T> {
    podsane_baseline: u64,
    findings: T,
}

/// Hides `count` findings that have the key. It holds no line and no message, which change with unrelated edits.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyEntry {
    policy: String,
    key: String,
    /// The manifest. When more findings have the key than are accepted, it tells which of them are the old ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
    count: u32,
}

/// Hides every finding of a rule on an object.
#[derive(PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ObjectEntry {
    policy: String,
    rule: String,
    kind: String,
    namespace: Option<String>,
    name: String,
}

impl Baseline {
    pub fn read(path: &Path) -> Result<Self> {
        let parse = |text: String| {
            let file: Value = serde_json::from_str(&text)?;
            match file["podsaneBaseline"].as_u64() {
                Some(1) => entries(file).map(Self::ByObject),
                Some(VERSION) => entries(file).map(Self::ByKey),
                Some(other) => bail!(
                    "it has format version {other}, and this podsane reads up to version {VERSION}"
                ),
                None => {
                    bail!("it has no `podsaneBaseline` version; make one with --write-baseline")
                }
            }
        };
        read_text(path)
            .and_then(parse)
            .with_context(|| format!("baseline {}", path.display()))
    }

    /// Accepts the report's errors and warnings, and the findings that will be such once they are confirmed. A lasting
    /// fault is unconfirmed in some dumps by chance, and the baseline must not depend on that.
    pub fn write(report: &Report, path: &Path) -> Result<Self> {
        let mut counts = BTreeMap::<_, u32>::new();
        for finding in report
            .findings
            .iter()
            .filter(|finding| finding.confirmed_severity > Severity::Info)
        {
            for key in distinct_keys(finding) {
                *counts
                    .entry((&*finding.policy, key, manifest_path(finding)))
                    .or_default() += 1;
            }
        }
        let entry = |((policy, key, path), count): ((&str, &str, Option<&str>), u32)| KeyEntry {
            policy: policy.into(),
            key: key.into(),
            path: path.map(Into::into),
            count,
        };
        let entries: Vec<_> = counts.into_iter().map(entry).collect();
        replace(path, |out| {
            write_json(
                &File {
                    podsane_baseline: VERSION,
                    findings: &entries,
                },
                out,
            )
        })?;
        Ok(Self::ByKey(entries))
    }

    pub fn apply(&self, report: &mut Report) {
        let (is_known, unused) = match self {
            Self::ByObject(entries) => match_objects(entries, &report.findings),
            Self::ByKey(entries) => match_keys(entries, &report.findings),
        };
        report.remove_baselined(is_known);
        if unused > 0 {
            let unused = counted(unused, "finding");
            let message = format!(
                "{unused} of the baseline did not occur; --write-baseline drops what is fixed"
            );
            report.notes.push(Notice::new(message));
        }
    }
}

fn entries<T: DeserializeOwned>(file: Value) -> Result<T> {
    Ok(serde_path_to_error::deserialize::<_, File<T>>(file)?.findings)
}

/// Whether each finding is known, and how many entries matched none.
fn match_objects(entries: &BTreeSet<ObjectEntry>, findings: &[Finding]) -> (Vec<bool>, usize) {
    let mut used = BTreeSet::new();
    let is_known = |finding: &Finding| {
        let entry = |object: &ObjectName| {
            let ObjectName {
                kind,
                namespace,
                name,
            } = object.clone();
            ObjectEntry {
                policy: finding.policy.to_string(),
                rule: finding.rule.to_string(),
                kind,
                namespace,
                name,
            }
        };
        let objects = [&finding.object]
            .into_iter()
            .chain(finding.aliases.iter().map(|(_, object)| object));
        let matching: Vec<_> = objects
            .filter_map(|object| entries.get(&entry(object)))
            .collect();
        used.extend(matching.iter().copied());
        !matching.is_empty()
    };
    (
        findings.iter().map(is_known).collect(),
        entries.len() - used.len(),
    )
}

/// Whether each finding is known, and how many accepted findings did not occur.
///
/// A manifest that several units share may have a key in each. Any of them makes it known, so that adding or
/// removing an overlay does not bring an accepted fault back.
fn match_keys<'a>(entries: &'a [KeyEntry], findings: &'a [Finding]) -> (Vec<bool>, usize) {
    let mut by_key = HashMap::<_, usize>::new();
    let mut by_path = HashMap::<_, usize>::new();
    for KeyEntry {
        policy,
        key,
        path,
        count,
    } in entries
    {
        *by_key.entry((policy.as_str(), key.as_str())).or_default() += *count as usize;
        *by_path
            .entry((policy.as_str(), key.as_str(), path.as_deref()))
            .or_default() += *count as usize;
    }

    let mut is_known = vec![false; findings.len()];
    // Findings that are still in their file are matched first, and then those that moved. Info findings come last.
    for in_place in [true, false] {
        for (finding, is_known) in findings.iter().zip(&mut is_known) {
            if *is_known || (in_place && finding.severity == Severity::Info) {
                continue;
            }
            let policy = &*finding.policy;
            let path = manifest_path(finding);
            for key in distinct_keys(finding) {
                let is_eligible = !in_place || take(by_path.get_mut(&(policy, key, path)));
                *is_known |= is_eligible && take(by_key.get_mut(&(policy, key)));
            }
        }
    }
    (is_known, by_key.values().sum())
}

/// Uses up one of the accepted findings. Returns false if none is left.
fn take(count: Option<&mut usize>) -> bool {
    match count {
        Some(count) if *count > 0 => {
            *count -= 1;
            true
        }
        _ => false,
    }
}

fn distinct_keys(finding: &Finding) -> BTreeSet<&str> {
    finding.keys().collect()
}

/// The file of a finding on a manifest. A dump's name is not stored, since it changes from day to day.
fn manifest_path(finding: &Finding) -> Option<&str> {
    finding
        .location
        .as_ref()
        .filter(|_| !finding.units.is_empty())
        .map(|location| location.repository_path())
}

#[cfg(test)]
mod tests {
    use podsane_objects::object::Location;

    use super::*;

    fn found(keys: &[&str], path: &str) -> Finding {
        Finding {
            key: keys[0].into(),
            aliases: keys[1..]
                .iter()
                .map(|key| (key.to_string(), ObjectName::default()))
                .collect(),
            severity: Severity::Error,
            location: Some(Location {
                path: path.into(),
                line: None,
            }),
            units: vec!["unit".into()],
            ..Finding::default()
        }
    }

    fn accepted(key: &str, path: &str, count: u32) -> KeyEntry {
        KeyEntry {
            policy: String::new(),
            key: key.into(),
            path: Some(path.into()),
            count,
        }
    }

    #[test]
    fn an_entry_hides_as_many_findings_as_its_count_and_those_in_its_file_first() {
        let findings = [
            found(&["k"], "dev"),
            found(&["k"], "prod"),
            found(&["k"], "test"),
        ];
        assert_eq!(
            match_keys(&[accepted("k", "prod", 1)], &findings),
            (vec![false, true, false], 0)
        );
        assert_eq!(
            match_keys(&[accepted("k", "moved", 2)], &findings),
            (vec![true, true, false], 0)
        );
        assert_eq!(
            match_keys(&[accepted("k", "prod", 5)], &findings),
            (vec![true; 3], 2)
        );
    }

    #[test]
    fn a_shared_manifest_stays_hidden_when_an_overlay_comes_or_goes() {
        let entries = [accepted("dev", "base", 1), accepted("prod", "base", 1)];
        assert_eq!(
            match_keys(&entries, &[found(&["canary", "dev", "prod"], "base")]),
            (vec![true], 0)
        );
        assert_eq!(
            match_keys(&entries, &[found(&["prod"], "base")]),
            (vec![true], 1)
        );
    }
}
