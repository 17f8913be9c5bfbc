//! The report for a terminal.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use podsane_engine::contract::Severity;
use podsane_objects::terminal::shown;

use super::blocks::{Block, Fault, Listed, blocks, listed};
use super::coverage::{SEE_VERBOSE, conclusion, coverage, notes, nothing_checked};
use super::model::{Finding, Report};
use super::printer::{Layout, Printer};

pub const BOLD: Style = Style::new().bold();
const MARGIN: Style = AnsiColor::Blue.on_default().bold();
/// Where the text after `   = ` starts.
const DETAIL_COLUMN: usize = 5;

pub fn write(report: &Report, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let mut printer = Printer::new(layout, out);
    let blocks = blocks(report.with_causes());
    print_blocks(&mut printer, &blocks)?;
    print_footer(&mut printer, report, &blocks)
}

/// Writes all but the findings, for the formats that have no place for what was read and skipped.
pub fn write_footer(report: &Report, verbose: bool, out: &mut dyn Write) -> io::Result<()> {
    let layout = Layout {
        verbose,
        ..Layout::default()
    };
    let blocks = blocks(report.with_causes());
    print_footer(&mut Printer::new(layout, out), report, &blocks)
}

fn print_footer(printer: &mut Printer, report: &Report, blocks: &[Block]) -> io::Result<()> {
    // A run that checked nothing must not look like one that passed, so it says that first.
    let conclusion = printer.paint(BOLD, conclusion(report, blocks));
    let is_first = nothing_checked(report).is_some();
    if is_first {
        printer.wrapped(2, &conclusion)?;
    }
    for note in notes(report, printer.layout.verbose) {
        printer.wrapped(2, &format!("note: {}", shown(note)))?;
    }
    for paragraph in coverage(report, printer.layout.verbose, SEE_VERBOSE) {
        printer.wrapped(2, &shown(&paragraph.text))?;
        paragraph
            .commands
            .iter()
            .try_for_each(|command| printer.command(2, command))?;
    }
    if !is_first {
        printer.wrapped(2, &conclusion)?;
    }
    Ok(())
}

/// Each block is followed by an empty line.
pub fn print_blocks(printer: &mut Printer, blocks: &[Block]) -> io::Result<()> {
    for item in listed(blocks, printer.layout.verbose) {
        match item {
            Listed::Block(block) => print_block(printer, block)?,
            Listed::More { like, count } => {
                let message = format!("{count} more like those above, which -v shows");
                print_heading(printer, like.severity, like.fault.lead(), &message)?;
            }
        }
        printer.line("")?;
    }
    Ok(())
}

fn print_block(printer: &mut Printer, block: &Block) -> io::Result<()> {
    let verbose = printer.layout.verbose;
    print_facts(printer, &block.fault, block.severity, false)?;
    if block.symptoms.is_empty() {
        return print_remedy(printer, &block.fault);
    }
    if verbose {
        print_remedy(printer, &block.fault)?;
        print_detail(printer, "explains", &format!("{}:", block.symptom_counts()))?;
        printer.indent += DETAIL_COLUMN;
        for symptom in &block.symptoms {
            print_facts(printer, symptom, symptom.severity(), true)?;
            print_remedy(printer, symptom)?;
        }
        printer.indent -= DETAIL_COLUMN;
        return Ok(());
    }
    print_detail(
        printer,
        "explains",
        &format!(
            "{}. -v shows each in full. For example:",
            block.symptom_counts()
        ),
    )?;
    for example in block.examples() {
        printer.wrapped(
            DETAIL_COLUMN + 2,
            &format!("{:DETAIL_COLUMN$}- {}", "", shown(&example.message)),
        )?;
    }
    print_remedy(printer, &block.fault)
}

fn print_heading(
    printer: &mut Printer,
    severity: Severity,
    lead: &Finding,
    message: &str,
) -> io::Result<()> {
    let title = printer.paint(
        severity_style(severity),
        format_args!("{}[{}]", severity.name(), lead.rule_name()),
    );
    printer.wrapped(2, &format!("{title}: {}", printer.paint(BOLD, message)))
}

fn print_facts(
    printer: &mut Printer,
    fault: &Fault,
    severity: Severity,
    is_under_cause: bool,
) -> io::Result<()> {
    let verbose = printer.layout.verbose;
    print_heading(printer, severity, fault.lead(), &fault.lead().message)?;
    let arrow = printer.paint(MARGIN, "-->");
    let places = fault.places(verbose);
    for finding in places.items {
        let file = finding
            .location
            .as_ref()
            .map(|location| format!("{location}  "))
            .unwrap_or_default();
        printer.fill(
            6,
            [
                &*format!("  {arrow} {}", shown(file)),
                &shown(&finding.object),
            ],
        )?;
    }
    if places.more > 0 {
        printer.line(&format!("  {arrow} and {} more", places.more))?;
    }
    let details = fault.details(is_under_cause, verbose);
    details
        .iter()
        .try_for_each(|detail| print_detail(printer, &detail.label, &detail.text))
}

fn print_remedy(printer: &mut Printer, fault: &Fault) -> io::Result<()> {
    let remedy = fault.remedy(printer.layout.verbose);
    for alike in remedy.items.chunk_by(|a, b| a.text == b.text) {
        print_detail(printer, "help", &alike[0].text)?;
        let mut commands = alike.iter().filter_map(|step| step.command.as_deref());
        commands.try_for_each(|command| printer.command(DETAIL_COLUMN, command))?;
    }
    if remedy.more > 0 {
        print_detail(
            printer,
            "help",
            &format!("{} more steps, which -v shows", remedy.more),
        )?;
    }
    Ok(())
}

fn print_detail(printer: &mut Printer, label: &str, text: &str) -> io::Result<()> {
    let bullet = printer.paint(MARGIN, "=");
    let label = printer.paint(BOLD, label);
    printer.wrapped(
        DETAIL_COLUMN,
        &format!("   {bullet} {label}: {}", shown(text)),
    )
}

pub fn severity_style(severity: Severity) -> Style {
    let colour = match severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Info => AnsiColor::Cyan,
    };
    colour.on_default().bold()
}
