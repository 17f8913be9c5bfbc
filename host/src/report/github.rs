//! GitHub Actions workflow commands, which show as annotations on the changed lines.

use std::io::{self, Write};

use podsane_engine::contract::Severity;
use podsane_objects::object::Location;
use podsane_objects::terminal::shown;

use super::coverage::nothing_checked;
use super::model::{Finding, Report};
use super::text::write_footer;

/// GitHub shows this many errors and this many warnings for a step, and leaves out the others in silence.
const MOST_SHOWN: usize = 10;

struct Annotation<'a> {
    /// `error`, `warning` or `notice`.
    level: &'a str,
    title: &'a str,
    location: Option<&'a Location>,
    lines: Vec<String>,
}

pub fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let annotations = annotations(report);
    for annotation in &annotations {
        annotation.write(out)?;
    }
    for level in ["error", "warning"] {
        let count = annotations.iter().filter(|it| it.level == level).count();
        if count > MOST_SHOWN {
            let text = format!(
                "GitHub shows only {MOST_SHOWN} of the {count} {level} annotations. The log of this step has them all."
            );
            Annotation::on_run("notice", text).write(out)?;
        }
    }
    write_footer(report, verbose, out)
}

/// The most important come first, because of GitHub's limit. An info finding asks for no change, so it gets none.
fn annotations(report: &Report) -> Vec<Annotation<'_>> {
    let is_shown = |finding: &&Finding| finding.severity > Severity::Info;
    let findings = || report.findings.iter().filter(is_shown);
    let mut annotations = Vec::new();
    annotations.extend(nothing_checked(report).map(|text| Annotation::on_run("warning", text)));
    annotations.extend(findings().map(Annotation::on_finding));
    annotations.extend(report.problems.iter().map(|problem| Annotation {
        level: "error",
        title: "podsane could not check this",
        location: problem.location.as_ref(),
        lines: vec![problem.to_string()],
    }));
    // A change to a workload can break a Service in a file that the pull request does not show.
    for finding in findings() {
        annotations.extend(finding.related_manifests.iter().map(|location| Annotation {
            location: Some(location),
            ..Annotation::on_finding(finding)
        }));
    }
    annotations
}

impl<'a> Annotation<'a> {
    fn on_finding(finding: &'a Finding) -> Self {
        Self {
            level: finding.severity.name(),
            title: &finding.rule,
            location: finding.location.as_ref(),
            lines: finding.paragraphs(),
        }
    }

    fn on_run(level: &'a str, text: String) -> Self {
        Self {
            level,
            title: "podsane",
            location: None,
            lines: vec![text],
        }
    }

    fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        write!(out, "::{} ", self.level)?;
        if let Some(at) = self.location {
            write!(out, "file={},", property(at.repository_path()))?;
            if let Some(line) = at.line {
                write!(out, "line={line},")?;
            }
        }
        let title = property(self.title);
        let message: Vec<_> = self.lines.iter().map(|line| data(line)).collect();
        writeln!(out, "title={title}::{}", message.join("%0A"))
    }
}

fn data(text: &str) -> String {
    shown(text).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
