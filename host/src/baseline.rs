//! The findings that a team has accepted for now, so that only new ones fail.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use podsane_engine::contract::Severity;
use podsane_objects::files::{read_text, replace};
use podsane_objects::object::Notice;
use podsane_objects::terminal::counted;
use serde::{Deserialize, Serialize};

use crate::report::{Finding, Report, write_json};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    podsane_baseline: u64,
    findings: BTreeSet<Key>,
}

/// No line and no message, which change with unrelated edits and between releases.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Key {
    policy: String,
    rule: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
}

impl From<&Finding> for Key {
    fn from(finding: &Finding) -> Self {
        let object = finding.object.clone();
        let (policy, rule) = (finding.policy.to_string(), finding.rule.clone());
        Self { policy, rule, kind: object.kind, namespace: object.namespace, name: object.name }
    }
}

impl Baseline {
    /// Leaves out info, so that an unconfirmed finding still fails once it is confirmed.
    pub fn of(report: &Report) -> Self {
        let findings = report.findings.iter().filter(|finding| finding.severity > Severity::Info);
        Self { podsane_baseline: VERSION, findings: findings.map(Key::from).collect() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let parse = |text: String| {
            let file: serde_json::Value = serde_json::from_str(&text)?;
            let version = file["podsaneBaseline"]
                .as_u64()
                .context("it has no `podsaneBaseline` version; make one with --write-baseline")?;
            ensure!(version == VERSION, "it has format version {version}, and this podsane reads version {VERSION}");
            Ok(serde_json::from_value(file)?)
        };
        read_text(path).and_then(parse).with_context(|| format!("baseline {}", path.display()))
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        // A forgotten value makes the first input the baseline's name.
        if path.metadata().is_ok_and(|existing| existing.is_file() && existing.len() > 0) {
            let is_baseline = read_text(path).is_ok_and(|text| text.contains("\"podsaneBaseline\""));
            ensure!(is_baseline, "{} exists and is not a baseline, so it is left as it is", path.display());
        }
        replace(path, |out| write_json(self, out))
    }

    pub fn apply(&self, report: &mut Report) {
        let found: BTreeSet<Key> = report.findings.iter().map(Key::from).collect();
        report.set_aside(|finding| self.findings.contains(&finding.into()));
        let gone = self.findings.difference(&found).count();
        if gone > 0 {
            let gone = counted(gone, "finding");
            report.notes.push(Notice::new(format!(
                "{gone} of the baseline did not occur; --write-baseline drops what is fixed"
            )));
        }
    }
}
