//! SARIF 2.1.0.

use std::collections::BTreeMap;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use podsane_engine::contract::{Severity, Status};
use podsane_objects::object::{Location, Notice};
use serde_sarif::sarif::{self, ResultLevel};

use super::{Finding, Report, RuleRun, qualified, write_json};

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let driver = sarif::ToolComponent::builder()
        .name("podsane")
        .semantic_version(env!("CARGO_PKG_VERSION"))
        .rules(report.rules.iter().map(descriptor).collect::<Vec<_>>())
        .build();
    let summary = BTreeMap::from([("summary".to_owned(), serde_json::to_value(&report.summary)?)]);
    let results = report.findings.iter().zip(report.fingerprints()).map(|(finding, print)| result(finding, print));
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
    let help = sarif::MultiformatMessageString { markdown: Some(run.explanation.clone()), ..text(&run.explanation) };
    sarif::ReportingDescriptor::builder()
        .id(run.name())
        .name(&run.rule)
        .short_description(text(&run.summary))
        .help(help)
        .build()
}

fn result(finding: &Finding, fingerprint: String) -> sarif::Result {
    let level = match finding.severity {
        Severity::Error => ResultLevel::Error,
        Severity::Warning => ResultLevel::Warning,
        Severity::Info => ResultLevel::Note,
    };
    let object =
        sarif::LogicalLocation::builder().fully_qualified_name(finding.object.to_string()).kind("resource").build();
    let location = sarif::Location { logical_locations: Some(vec![object]), ..location(finding.location.as_ref()) };
    sarif::Result::builder()
        .rule_id(qualified(&finding.policy, &finding.rule))
        .level(level)
        .message(message(&finding.paragraphs().join("\n")))
        .locations([location])
        .partial_fingerprints(BTreeMap::from([("podsane/v1".to_owned(), fingerprint)]))
        .build()
}

fn invocation(report: &Report) -> sarif::Invocation {
    let gaps = report.rules.iter().filter(|run| matches!(run.status, Status::Skipped | Status::Partial));
    let gaps = gaps.map(|run| notification("warning", &Notice::new(format!("{} {}", run.rule, run.gap()))));
    let problems = report.problems.iter().map(|problem| notification("error", problem));
    let notes = report.notes.iter().map(|note| notification("note", note));
    sarif::Invocation::builder()
        .execution_successful(report.problems.is_empty())
        .tool_execution_notifications(problems.chain(gaps).chain(notes).collect::<Vec<_>>())
        .build()
}

fn notification(level: &str, notice: &Notice) -> sarif::Notification {
    let notification = sarif::Notification::builder().level(level).message(message(&notice.message)).build();
    sarif::Notification { locations: notice.location.as_ref().map(|at| vec![location(Some(at))]), ..notification }
}

fn location(at: Option<&Location>) -> sarif::Location {
    let physical = at.map(|at| {
        let scheme = if at.path.starts_with('/') { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(at.repository_path(), NOT_IN_PATH));
        let region = at
            .line
            .and_then(|line| i64::try_from(line).ok())
            .map(|line| sarif::Region::builder().start_line(line).build());
        let file = sarif::ArtifactLocation::builder().uri(uri).build();
        sarif::PhysicalLocation { region, ..sarif::PhysicalLocation::builder().artifact_location(file).build() }
    });
    sarif::Location { physical_location: physical, ..sarif::Location::builder().build() }
}

/// Even in plain text, SARIF reads `[text](target)` as a link.
fn message(text: &str) -> sarif::Message {
    sarif::Message::builder().text(text.replace("](", "]\u{200b}(")).build()
}
