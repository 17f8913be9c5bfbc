//! SARIF 2.1.0, with every property that GitHub's code scanning requires beyond the schema.

use std::collections::BTreeMap;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podsane_engine::contract::{Severity, Status};
use podsane_objects::object::{Location, Notice};
use serde_sarif::sarif::{self, ResultLevel};

use super::fingerprint::fingerprints;
use super::json::write_json;
use super::model::{Finding, ObjectName, Report, RuleRun};

/// GitHub refuses a run with more.
pub const MOST_RESULTS_ON_GITHUB: usize = 25_000;
const LONGEST_NAME: usize = 255;
const LONGEST_DESCRIPTION: usize = 1024;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let driver = sarif::ToolComponent::builder()
        .name("podsane")
        .semantic_version(env!("CARGO_PKG_VERSION"))
        .rules(report.rules.iter().map(descriptor).collect::<Vec<_>>())
        .build();
    let summary = BTreeMap::from([("summary".to_owned(), serde_json::to_value(&report.summary)?)]);
    let results =
        report.findings.iter().zip(fingerprints(&report.findings)).map(|(finding, print)| result(finding, print));
    let run = sarif::Run::builder()
        .tool(sarif::Tool::builder().driver(driver).build())
        .results(results.collect::<Vec<_>>())
        .invocations([invocation(report)])
        .properties(sarif::PropertyBag::builder().additional_properties(summary).build())
        .build();
    write_json(&sarif::Sarif::builder().version("2.1.0").schema(sarif::SCHEMA_URL).runs([run]).build(), out)
}

fn descriptor(run: &RuleRun) -> sarif::ReportingDescriptor {
    let text = |text: &str| sarif::MultiformatMessageString::builder().text(text).build();
    // A policy may leave these empty, and GitHub takes no empty text.
    let summary = if run.summary.trim().is_empty() { &run.rule } else { &run.summary };
    let explanation = if run.explanation.trim().is_empty() { summary } else { &run.explanation };
    let first_paragraph =
        explanation.split("\n\n").map(str::trim).find(|text| !text.is_empty() && !text.starts_with('#'));
    let description = first_paragraph.unwrap_or(summary).replace('\n', " ");
    sarif::ReportingDescriptor::builder()
        .id(run.name())
        .name(cut(&run.rule, LONGEST_NAME))
        .short_description(text(cut(summary, LONGEST_DESCRIPTION)))
        .full_description(text(cut(&description, LONGEST_DESCRIPTION)))
        .help(sarif::MultiformatMessageString { markdown: Some(explanation.clone()), ..text(explanation) })
        .build()
}

fn cut(text: &str, most_characters: usize) -> &str {
    text.char_indices().nth(most_characters).map_or(text, |(end, _)| &text[..end])
}

fn result(finding: &Finding, fingerprint: String) -> sarif::Result {
    let level = match finding.severity {
        Severity::Error => ResultLevel::Error,
        Severity::Warning => ResultLevel::Warning,
        Severity::Info => ResultLevel::Note,
    };
    let object =
        sarif::LogicalLocation::builder().fully_qualified_name(finding.object.to_string()).kind("resource").build();
    let file = finding.location.clone().unwrap_or_else(|| path_in_cluster(&finding.object));
    let location = sarif::Location { logical_locations: Some(vec![object]), ..location(&file) };
    sarif::Result::builder()
        .rule_id(finding.rule_name())
        .level(level)
        .message(message(&finding.paragraphs().join("\n")))
        .locations([location])
        .partial_fingerprints(BTreeMap::from([("podsane/v1".to_owned(), fingerprint)]))
        .build()
}

fn invocation(report: &Report) -> sarif::Invocation {
    let gaps = report.rules.iter().filter(|run| matches!(run.status, Status::Skipped | Status::Partial));
    let gaps = gaps.map(|run| notification("warning", &Notice::new(format!("{} {}", run.rule, run.status_in_words()))));
    let problems = report.problems.iter().map(|problem| notification("error", problem));
    let notes = report.notes.iter().map(|note| notification("note", note));
    sarif::Invocation::builder()
        .execution_successful(report.problems.is_empty())
        .tool_execution_notifications(problems.chain(gaps).chain(notes).collect::<Vec<_>>())
        .build()
}

fn notification(level: &str, notice: &Notice) -> sarif::Notification {
    let notification = sarif::Notification::builder().level(level).message(message(&notice.message)).build();
    sarif::Notification { locations: notice.location.as_ref().map(|at| vec![location(at)]), ..notification }
}

/// GitHub drops a result that has no file, so an object of a live cluster gets a path that names it.
fn path_in_cluster(ObjectName { namespace, name, kind }: &ObjectName) -> Location {
    let namespace = namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    Location { path: format!("cluster/{namespace}{kind}/{name}").into(), line: None }
}

/// GitHub wants a whole region. podsane knows lines at best, so the region is the start of one.
fn location(at: &Location) -> sarif::Location {
    let scheme = if at.path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(at.repository_path(), NOT_IN_PATH));
    let line = at.line.and_then(|line| i64::try_from(line).ok()).unwrap_or(1);
    let region = sarif::Region::builder().start_line(line).start_column(1).end_line(line).end_column(1).build();
    let file = sarif::ArtifactLocation::builder().uri(uri).build();
    let physical = sarif::PhysicalLocation::builder().artifact_location(file).region(region).build();
    sarif::Location::builder().physical_location(physical).build()
}

/// Even in plain text, SARIF reads `[text](target)` as a link.
fn message(text: &str) -> sarif::Message {
    sarif::Message::builder().text(text.replace("](", "]\u{200b}(")).build()
}
