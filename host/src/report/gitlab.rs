//! GitLab's Code Quality report.

use std::io::{self, Write};

use podsane_engine::contract::Severity;
use podsane_objects::object::Location;
use serde_json::{Value, json};

use super::fingerprint::{fingerprint, fingerprints};
use super::json::write_json;
use super::model::Report;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // The fingerprints are made for all findings, so that leaving one out changes no other.
    let findings = report.findings.iter().zip(fingerprints(&report.findings));
    let findings = findings.filter_map(|(finding, fingerprint)| {
        let severity = match finding.severity {
            Severity::Error => "major",
            Severity::Warning => "minor",
            // An info finding asks for no change.
            Severity::Info => return None,
        };
        let description = format!("{} ({})", finding.message, finding.object);
        let at = finding.location.as_ref();
        Some(issue(
            &finding.rule,
            severity,
            &description,
            &fingerprint,
            at,
        ))
    });
    let problems = report.problems.iter().map(|problem| {
        issue(
            "could-not-check",
            "blocker",
            &problem.message,
            &fingerprint(problem),
            problem.location.as_ref(),
        )
    });
    write_json(&findings.chain(problems).collect::<Vec<_>>(), out)
}

/// GitLab drops an issue that has no path or no line.
fn issue(
    check: &str,
    severity: &str,
    description: &str,
    fingerprint: &str,
    at: Option<&Location>,
) -> Value {
    json!({
        "check_name": check,
        "severity": severity,
        "description": description,
        "fingerprint": fingerprint,
        "location": {
            "path": at.map_or(".", Location::repository_path),
            "lines": {"begin": at.and_then(|at| at.line).unwrap_or(1)},
        },
    })
}
