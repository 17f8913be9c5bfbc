//! SARIF 2.1.0, with every property that GitHub's code scanning requires beyond the schema. It is a few literal maps,
//! for which `serde-sarif` would generate its types in every build.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podsane_engine::contract::{Severity, Status};
use podsane_objects::object::{Location, Notice};
use serde_json::{Value, json};

use super::coverage::not_checked;
use super::fingerprint::fingerprints;
use super::json::write_json;
use super::model::{Finding, ObjectName, Report, RuleRun};

const SCHEMA: &str = "https://schemastore.azurewebsites.net/schemas/json/sarif-2.1.0.json";
/// GitHub refuses a run with more.
pub const MOST_RESULTS_ON_GITHUB: usize = 25_000;
const LONGEST_NAME: usize = 255;
const LONGEST_DESCRIPTION: usize = 1024;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let rules: Vec<_> = report.rules.iter().map(descriptor).collect();
    let results = report
        .findings
        .iter()
        .zip(fingerprints(&report.findings))
        .map(|(finding, print)| result(finding, print));
    let run = json!({
        "tool": {"driver": {"name": "podsane", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "invocations": [invocation(report)],
        "properties": {"summary": report.summary},
    });
    let mut log = json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]});
    // `json!` would copy them.
    log["runs"][0]["results"] = results.collect();
    write_json(&log, out)
}

fn descriptor(run: &RuleRun) -> Value {
    // A policy may leave these empty, and GitHub takes no empty text.
    let summary = if run.summary.trim().is_empty() {
        &run.rule
    } else {
        &run.summary
    };
    let explanation = if run.explanation.trim().is_empty() {
        summary
    } else {
        &run.explanation
    };
    let first_paragraph = explanation
        .split("\n\n")
        .map(str::trim)
        .find(|text| !text.is_empty() && !text.starts_with('#'));
    let description = first_paragraph.unwrap_or(summary).replace('\n', " ");
    json!({
        "id": run.name(),
        "name": cut(&run.rule, LONGEST_NAME),
        "shortDescription": {"text": cut(summary, LONGEST_DESCRIPTION)},
        "fullDescription": {"text": cut(&description, LONGEST_DESCRIPTION)},
        "help": {"text": explanation, "markdown": explanation},
    })
}

fn cut(text: &str, most_characters: usize) -> &str {
    text.char_indices()
        .nth(most_characters)
        .map_or(text, |(end, _)| &text[..end])
}

fn result(finding: &Finding, fingerprint: String) -> Value {
    let level = match finding.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "note",
    };
    let mut at_fault = match &finding.location {
        Some(at) => location(at),
        None => location(&path_in_cluster(&finding.object)),
    };
    at_fault["logicalLocations"] =
        json!([{"fullyQualifiedName": finding.object.to_string(), "kind": "resource"}]);

    let mut text = without_links(&finding.paragraphs().join("\n"));
    let mut related = Vec::new();
    for (id, at) in (1..).zip(&finding.related_manifests) {
        let mut place = location(at);
        place["id"] = id.into();
        related.push(place);
        // GitHub shows a related location only where the message links to it.
        text += &format!("\nSee [related manifest {id}]({id}).");
    }
    let mut result = json!({
        "ruleId": finding.rule_name(),
        "level": level,
        "message": {"text": text},
        "locations": [at_fault],
        "partialFingerprints": {"podsane/v1": fingerprint},
    });
    if !related.is_empty() {
        result["relatedLocations"] = related.into();
    }
    result
}

fn invocation(report: &Report) -> Value {
    let gaps = report
        .rules
        .iter()
        .filter(|run| matches!(run.status, Status::Skipped | Status::Partial));
    let gaps = gaps.map(|run| {
        notification(
            "warning",
            &Notice::new(format!("{} {}", run.rule, run.status_in_words())),
        )
    });
    let problems = report
        .problems
        .iter()
        .map(|problem| notification("error", problem));
    let notes = report.notes.iter().map(|note| notification("note", note));
    let unchecked = not_checked(&report.summary.unchecked);
    let unchecked = unchecked.map(|text| notification("warning", &Notice::new(text)));
    let notifications: Vec<_> = problems.chain(unchecked).chain(gaps).chain(notes).collect();
    json!({"executionSuccessful": report.problems.is_empty(), "toolExecutionNotifications": notifications})
}

fn notification(level: &str, notice: &Notice) -> Value {
    let mut notification =
        json!({"level": level, "message": {"text": without_links(&notice.message)}});
    if let Some(at) = &notice.location {
        notification["locations"] = json!([location(at)]);
    }
    notification
}

/// GitHub drops a result that has no file, so an object of a live cluster gets a path that names it.
fn path_in_cluster(
    ObjectName {
        namespace,
        name,
        kind,
    }: &ObjectName,
) -> Location {
    let namespace = namespace
        .as_ref()
        .map(|namespace| format!("{namespace}/"))
        .unwrap_or_default();
    Location {
        path: format!("cluster/{namespace}{kind}/{name}").into(),
        line: None,
    }
}

/// GitHub wants a whole region. podsane knows lines at best, so the region is the start of one.
fn location(at: &Location) -> Value {
    let scheme = if at.path.starts_with('/') {
        "file://"
    } else {
        ""
    };
    let uri = format!(
        "{scheme}{}",
        utf8_percent_encode(at.repository_path(), NOT_IN_PATH)
    );
    let line = at.line.unwrap_or(1);
    let region = json!({"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 1});
    json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}})
}

/// Even in plain text, SARIF reads `[text](target)` as a link.
fn without_links(text: &str) -> String {
    text.replace("](", "]\u{200b}(")
}
