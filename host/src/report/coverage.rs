//! The end of a text report: what was read, which rules ran, and what could not be seen.

use std::io::{self, Write};

use podsane_engine::contract::Status;
use podsane_objects::terminal::{counted, shown};

use super::{Report, RuleRun, Summary};

const WIDTH: usize = 110;
const MOST_INPUTS_NAMED: usize = 3;

pub fn write_coverage(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    for note in &report.notes {
        writeln!(out, "note: {}", shown(note))?;
    }
    write_read(&report.summary, out)?;
    // With no object at all, what each rule lacks would only bury the cause.
    if report.summary.objects.is_empty() {
        return writeln!(out, "\n{}", conclusion(report));
    }
    let having = |status| report.rules.iter().filter(move |run| run.status == status);
    let ran: Vec<_> = having(Status::Evaluated).collect();
    if !ran.is_empty() {
        write_list(&format!("Ran {}:", counted(ran.len(), "rule")), ran.into_iter().map(RuleRun::name), out)?;
    }
    write_gaps("Ran in part", having(Status::Partial), out)?;
    write_gaps("Skipped", having(Status::Skipped), out)?;
    if having(Status::Off).next().is_some() {
        write_list("Off:", having(Status::Off).map(RuleRun::name), out)?;
    }
    writeln!(out, "\n{}", conclusion(report))
}

fn write_read(summary: &Summary, out: &mut dyn Write) -> io::Result<()> {
    let inputs = match summary.inputs.len() {
        0 => "no input".to_owned(),
        1..=MOST_INPUTS_NAMED => shown(summary.inputs.join(", ")),
        many => counted(many, "input"),
    };
    let files = match (summary.files_read, summary.files_skipped) {
        (read, 0) if read <= summary.inputs.len() => String::new(),
        (read, 0) => format!(" ({})", counted(read, "file")),
        (read, skipped) => format!(" ({}; {skipped} more skipped, which -v lists)", counted(read, "file")),
    };
    let total = counted(summary.objects.values().sum(), "object");
    let as_of = summary.now.as_ref().map(|now| format!(", as of {now}")).unwrap_or_default();
    let end = if summary.objects.is_empty() { "." } else { ":" };
    let counts = summary.objects.iter().map(|(kind, count)| format!("{count} {kind}"));
    write_list(&format!("Read {total} from {inputs}{files}{as_of}{end}"), counts, out)
}

/// Rules that lack the same thing are listed together.
fn write_gaps<'a>(verb: &str, runs: impl Iterator<Item = &'a RuleRun>, out: &mut dyn Write) -> io::Result<()> {
    let mut gaps: Vec<(&RuleRun, Vec<String>)> = Vec::new();
    for run in runs {
        match gaps.iter_mut().find(|(first, _)| (&first.reason, &first.remedy) == (&run.reason, &run.remedy)) {
            Some((_, rules)) => rules.push(run.name()),
            None => gaps.push((run, vec![run.name()])),
        }
    }
    for (first, rules) in gaps {
        let because = first.reason.as_ref().map(|reason| format!(", because {}", shown(reason))).unwrap_or_default();
        write_list(&format!("{verb}{because}:"), rules.into_iter(), out)?;
        if let Some(remedy) = &first.remedy {
            writeln!(out, "    $ {}", shown(remedy))?;
        }
    }
    Ok(())
}

fn write_list(heading: &str, items: impl Iterator<Item = String>, out: &mut dyn Write) -> io::Result<()> {
    write!(out, "{heading}")?;
    let mut column = heading.len();
    let mut items = items.map(shown).peekable();
    while let Some(item) = items.next() {
        // GitHub would obey an item that starts a line with `::`.
        if column + item.len() + 2 > WIDTH && !item.trim_start().starts_with(':') {
            write!(out, "\n   ")?;
            column = 3;
        }
        write!(out, " {item}{}", if items.peek().is_some() { "," } else { "" })?;
        column += item.len() + 2;
    }
    writeln!(out)
}

fn conclusion(report: &Report) -> String {
    let summary = &report.summary;
    let having = |status| report.rules.iter().filter(|run| run.status == status).count();
    let (partial, skipped) = (having(Status::Partial), having(Status::Skipped));
    let mut sentences = vec![match (summary.errors, summary.warnings) {
        (0, 0) if having(Status::Evaluated) + partial == 0 => "Nothing was checked: no rule could run".to_owned(),
        (0, 0) if skipped + partial + report.problems.len() > 0 => {
            "No errors or warnings in what could be checked".to_owned()
        }
        (0, 0) => "No errors or warnings".to_owned(),
        (errors, warnings) => format!("Found {} and {}", counted(errors, "error"), counted(warnings, "warning")),
    }];
    let asides = [
        (summary.infos, "info"),
        (summary.unconfirmed, "unconfirmed"),
        (summary.suppressed, "suppressed"),
        (summary.baselined, "in the baseline"),
    ];
    let asides: Vec<_> =
        asides.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    if !asides.is_empty() {
        sentences[0] += &format!(" ({})", asides.join(", "));
    }
    sentences.extend((skipped > 0).then(|| format!("{} skipped", counted(skipped, "rule"))));
    sentences.extend((partial > 0).then(|| format!("{} ran in part", counted(partial, "rule"))));
    if !report.problems.is_empty() {
        sentences.push(format!(
            "The check is incomplete: {} with an input or a policy",
            counted(report.problems.len(), "problem")
        ));
    }
    sentences.join(". ") + "."
}
