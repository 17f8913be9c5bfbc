//! GitHub Actions workflow commands, which show as annotations on the changed lines.

use std::io::{self, Write};

use podsane_engine::contract::Severity;
use podsane_objects::object::Location;
use podsane_objects::terminal::shown;

use super::model::Report;
use super::text::write_footer;

pub fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    for finding in &report.findings {
        let command = match finding.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Info => "notice",
        };
        annotate(
            command,
            &finding.rule,
            finding.location.as_ref(),
            &finding.paragraphs(),
            out,
        )?;
    }
    for problem in &report.problems {
        annotate(
            "error",
            "podsane could not check this",
            problem.location.as_ref(),
            &[problem.to_string()],
            out,
        )?;
    }
    write_footer(report, verbose, out)
}

fn annotate(
    command: &str,
    title: &str,
    at: Option<&Location>,
    lines: &[String],
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, "::{command} ")?;
    if let Some(at) = at {
        write!(out, "file={},", property(at.repository_path()))?;
        at.line.map_or(Ok(()), |line| write!(out, "line={line},"))?;
    }
    let message: Vec<_> = lines.iter().map(|line| data(line)).collect();
    writeln!(out, "title={}::{}", property(title), message.join("%0A"))
}

fn data(text: &str) -> String {
    shown(text).replace('%', "%25")
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
