//! The report for a ticket, in CommonMark.

use std::fmt::Display;
use std::io::{self, Write};

use podsane_engine::contract::Severity;
use podsane_engine::reach::Reach;
use podsane_objects::object::Notice;
use podsane_objects::terminal::shown;

use super::answer::AnswerReport;
use super::blocks::{Block, Fault, Listed, blocks, listed};
use super::coverage::{SEE_VERBOSE, conclusion, coverage, notes};
use super::model::Report;
use super::reach;
use super::verdict::Verdict;

pub fn write(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let blocks = blocks(report.with_causes());
    writeln!(
        out,
        "# podsane report\n\n**{}**",
        text(conclusion(report, &blocks))
    )?;
    write_problems(&report.problems, out)?;
    write_blocks(&blocks, verbose, out)?;
    writeln!(out, "\n## What was checked")?;
    for paragraph in coverage(report, verbose, SEE_VERBOSE) {
        writeln!(out, "\n{}", text(&paragraph.text))?;
        paragraph
            .commands
            .iter()
            .try_for_each(|command| write_command(command, out))?;
    }
    notes(report, verbose)
        .iter()
        .try_for_each(|note| writeln!(out, "\nNote: {}", text(note)))
}

pub fn write_answer(answer: &AnswerReport, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let marked = |faulty, line: String| {
        if faulty {
            format!("**At fault:** {line}")
        } else {
            line
        }
    };
    if let Some(way) = &answer.reach {
        write_reach(way, &answer.subject, out)?;
    }
    if let Some(verdict) = &answer.verdict {
        write_verdict(verdict, &answer.subject, out)?;
        writeln!(out, "\n{}", text(answer.provenance()))?;
    } else {
        writeln!(out, "# {}", text(answer.heading(&answer.subject)))?;
        let summary = answer.nothing_found().unwrap_or(&answer.summary);
        if !summary.is_empty() {
            writeln!(out, "\n**{}**", text(summary))?;
        }
    }
    if !answer.related.is_empty() {
        writeln!(out)?;
        answer.related.iter().try_for_each(|related| {
            writeln!(out, "- {} {}", text(&related.label), text(related))
        })?;
    }
    write_problems(&answer.problems, out)?;
    for section in answer
        .sections
        .iter()
        .filter(|section| !section.facts.is_empty())
    {
        writeln!(out, "\n## {}\n", text(&section.title))?;
        section
            .facts
            .iter()
            .try_for_each(|fact| writeln!(out, "- {}", marked(fact.faulty, text(&fact.text))))?;
    }
    if !answer.history.is_empty() {
        writeln!(out, "\n## History\n")?;
    }
    for period in &answer.history {
        writeln!(
            out,
            "- {}: {}",
            text(period.when()),
            marked(period.faulty, text(period.what()))
        )?;
    }
    write_blocks(&blocks(&answer.findings), verbose, out)?;
    if !answer.unchecked.is_empty() {
        writeln!(out, "\n## Not checked\n")?;
    }
    for sentence in &answer.unchecked {
        writeln!(out, "- {}", text(sentence))?;
    }
    answer
        .notes
        .iter()
        .try_for_each(|note| writeln!(out, "\nNote: {}", text(note)))
}

fn write_reach(way: &Reach, subject: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# {}", text(reach::headline(way, subject)))?;
    writeln!(out, "\n**{}**\n", text(&way.summary))?;
    for step in &way.steps {
        let result = reach::result_name(step.result);
        writeln!(
            out,
            "- **{}, {result}:** {}",
            text(&step.title),
            text(&step.text)
        )?;
    }
    if let Some(yaml) = &way.suggestion {
        writeln!(out, "\n{}", reach::SUGGESTION_TITLE)?;
        write_code("yaml", &yaml.lines().collect::<Vec<_>>(), out)?;
    }
    writeln!(out)
}

/// It leaves out the quotes, which can hold a secret.
fn write_verdict(verdict: &Verdict, subject: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "# {}", text(verdict.headline(subject)))?;
    writeln!(out, "\n**{}**", text(&verdict.summary))?;
    let causes = verdict.causes.iter().map(|cause| &cause.text);
    for sentence in causes.chain(&verdict.effect) {
        writeln!(out, "\n{}", text(sentence))?;
    }
    for step in &verdict.remedy {
        writeln!(out, "\n**Help:** {}", text(&step.text))?;
        if let Some(command) = &step.command {
            write_command(command, out)?;
        }
    }
    Ok(())
}

fn write_problems(problems: &[Notice], out: &mut dyn Write) -> io::Result<()> {
    if !problems.is_empty() {
        writeln!(out, "\n## Problems\n")?;
    }
    problems
        .iter()
        .try_for_each(|problem| writeln!(out, "- {}", text(problem)))
}

fn write_blocks(blocks: &[Block], verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    for item in listed(blocks, verbose) {
        match item {
            Listed::Block(block) => write_block(block, verbose, out)?,
            Listed::More { like, count } => {
                write_heading("##", like.severity, &like.fault, out)?;
                writeln!(out, "{count} more like those above, which -v shows.")?;
            }
        }
    }
    Ok(())
}

fn write_block(block: &Block, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    write_heading("##", block.severity, &block.fault, out)?;
    write_facts(&block.fault, false, verbose, out)?;
    if !block.symptoms.is_empty() {
        writeln!(
            out,
            "- explains {}. For example:",
            text(block.symptom_counts())
        )?;
        block
            .examples()
            .iter()
            .try_for_each(|example| writeln!(out, "  - {}", text(&example.message)))?;
    }
    write_remedy(&block.fault, verbose, out)?;
    for symptom in block.symptoms.iter().filter(|_| verbose) {
        write_heading("###", symptom.severity(), symptom, out)?;
        write_facts(symptom, true, verbose, out)?;
        write_remedy(symptom, verbose, out)?;
    }
    Ok(())
}

fn write_heading(
    level: &str,
    severity: Severity,
    fault: &Fault,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(
        out,
        "\n{level} {}: {}\n",
        severity.name(),
        text(fault.lead().rule_name())
    )
}

fn write_facts(
    fault: &Fault,
    is_under_cause: bool,
    verbose: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "{}\n", text(&fault.lead().message))?;
    let places = fault.places(verbose);
    for finding in places.items {
        let file = finding
            .location
            .as_ref()
            .map(|location| format!(", in {}", text(location)))
            .unwrap_or_default();
        writeln!(out, "- at fault: {}{file}", text(&finding.object))?;
    }
    if places.more > 0 {
        writeln!(out, "- at fault: {} more", places.more)?;
    }
    let details = fault.details(is_under_cause, verbose);
    details
        .iter()
        .try_for_each(|detail| writeln!(out, "- {}: {}", text(&detail.label), text(&detail.text)))
}

fn write_remedy(fault: &Fault, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let remedy = fault.remedy(verbose);
    for alike in remedy.items.chunk_by(|a, b| a.text == b.text) {
        writeln!(out, "\n**Help:** {}", text(&alike[0].text))?;
        alike
            .iter()
            .filter_map(|step| step.command.as_deref())
            .try_for_each(|command| write_command(command, out))?;
    }
    if remedy.more > 0 {
        writeln!(
            out,
            "\n**Help:** {} more steps, which -v shows",
            remedy.more
        )?;
    }
    Ok(())
}

/// The fence is longer than any run of backticks in the command, so the command cannot close it.
fn write_command(command: &str, out: &mut dyn Write) -> io::Result<()> {
    write_code("sh", &[command], out)
}

/// The fence is longer than any run of backticks in the code, which therefore cannot end it.
fn write_code(language: &str, lines: &[&str], out: &mut dyn Write) -> io::Result<()> {
    let runs = lines
        .iter()
        .flat_map(|line| line.split(|character| character != '`'));
    let longest_run = runs.map(str::len).max().unwrap_or(0);
    let fence = "`".repeat((longest_run + 1).max(3));
    writeln!(out, "\n{fence}{language}")?;
    for line in lines.iter().map(shown) {
        // GitHub obeys a line of a log that starts with `::`.
        let guard = if line.trim_start().starts_with("::") {
            "\\"
        } else {
            ""
        };
        writeln!(out, "{guard}{line}")?;
    }
    writeln!(out, "{fence}")
}

/// The text on one line, with nothing that makes markup, a link or a mention.
fn text(text: impl Display) -> String {
    let mut escaped = String::new();
    for character in shown(text).trim().chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            // Trackers find mentions and references after parsing, where no escape is left to stop them.
            '@' => escaped.push_str("@\u{200b}"),
            '#' => escaped.push_str("\\#\u{200b}"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '{' => {
                escaped.extend(['\\', character])
            }
            '-' | '+' | '=' | ':' if escaped.is_empty() => escaped.extend(['\\', character]),
            '.' | ')' if escaped.bytes().all(|byte| byte.is_ascii_digit()) => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped
        .replace("://", ":\u{200b}//")
        .replace("www.", "www\u{200b}.")
}
