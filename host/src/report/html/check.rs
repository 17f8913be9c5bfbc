//! The page of a report of `check`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use podsane_engine::contract::Severity;

use super::page::{MOST_OPEN, SCRIPT, text, write_block, write_command, write_head};
use crate::report::blocks::{Block, blocks};
use crate::report::coverage::{Paragraph, conclusion, coverage, notes};
use crate::report::model::Report;

const SEE_END: &str = "listed at the end";

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let blocks = blocks(report.with_causes());
    write_head("podsane report", out)?;
    write_summary(report, &blocks, out)?;
    if !blocks.is_empty() {
        write_filter(report, out)?;
    }
    writeln!(out, "<main>")?;
    for (position, block) in blocks.iter().enumerate() {
        write_block(block, position < MOST_OPEN, out)?;
    }
    writeln!(
        out,
        "</main>\n<footer>\n<details><summary>Every kind and rule</summary>"
    )?;
    write_paragraphs(&coverage(report, true, SEE_END), out)?;
    writeln!(
        out,
        "</details>\n<p>podsane {}</p>\n</footer>",
        env!("CARGO_PKG_VERSION")
    )?;
    writeln!(out, "<script>{SCRIPT}</script>\n</body>\n</html>")
}

fn write_summary(report: &Report, blocks: &[Block], out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "<header>\n<p class=\"brand\">podsane report</p>\n<h1>{}</h1>",
        text(conclusion(report, blocks))
    )?;
    let count = |is_counted: &dyn Fn(&Block) -> bool| {
        blocks.iter().filter(|block| is_counted(block)).count()
    };
    writeln!(out, "<ul class=\"tiles\">")?;
    for (class, title, count) in [
        (
            "error",
            "Errors",
            count(&|block| block.severity == Severity::Error),
        ),
        (
            "warning",
            "Warnings",
            count(&|block| block.severity == Severity::Warning),
        ),
        (
            "info",
            "Info",
            count(&|block| block.severity == Severity::Info),
        ),
        ("error", "Misrouting now", count(&|block| block.misroutes)),
    ] {
        writeln!(
            out,
            "<li class=\"{}\"><b>{count}</b> {title}</li>",
            if count > 0 { class } else { "none" }
        )?;
    }
    writeln!(out, "</ul>")?;
    report.problems.iter().try_for_each(|problem| {
        writeln!(out, "<p class=\"problem error\">{}</p>", text(problem))
    })?;
    write_paragraphs(&coverage(report, false, SEE_END), out)?;
    let notes = notes(report, true);
    if !notes.is_empty() {
        writeln!(out, "<details><summary>Notes: {}</summary>", notes.len())?;
        notes
            .iter()
            .try_for_each(|note| writeln!(out, "<p>{}</p>", text(note)))?;
        writeln!(out, "</details>")?;
    }
    writeln!(out, "</header>")
}

/// It stays hidden where scripts do not run, as in a tracker's preview.
fn write_filter(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let rules: BTreeSet<String> = report
        .with_causes()
        .map(|found| found.rule_name())
        .collect();
    let rules: String = rules
        .iter()
        .map(|rule| format!("<option>{}</option>", text(rule)))
        .collect();
    writeln!(
        out,
        r#"<search id="filter" hidden>
<input id="words" type="search" aria-label="Filter" placeholder="Filter by name, namespace, node or address">
<select id="severity" aria-label="Severity"><option value="">Any severity</option><option>error</option><option>warning</option><option>info</option></select>
<select id="rule" aria-label="Rule"><option value="">Any rule</option>{rules}</select>
<output id="count"></output>
</search>"#
    )
}

fn write_paragraphs(paragraphs: &[Paragraph], out: &mut dyn Write) -> io::Result<()> {
    for paragraph in paragraphs {
        writeln!(out, "<p>{}</p>", text(&paragraph.text))?;
        paragraph
            .commands
            .iter()
            .try_for_each(|command| write_command(command, out))?;
    }
    Ok(())
}
