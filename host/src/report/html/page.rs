//! What the pages of a report and of an answer share: the head, the blocks and the escaping.

use std::fmt::Display;
use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};
use podsane_engine::contract::{Hop, Severity};
use podsane_objects::terminal::shown;
use sha2::{Digest, Sha256};

use crate::report::blocks::{Block, Fault};

const STYLE: &str = include_str!("style.css");
pub const SCRIPT: &str = include_str!("filter.js");

/// Blocks after these start folded, so that a long report opens as a list.
pub const MOST_OPEN: usize = 5;

const SOUND_LINK: &str = r#"<svg viewBox="0 0 56 20" role="img" aria-label="leads to"><path d="M2 10h50m-7-6 7 6-7 6"/></svg>"#;
/// It has an exclamation mark and no cross, since traffic may well arrive, as it does at a pod that reuses an address.
const FAULTY_LINK: &str = r#"<svg viewBox="0 0 56 20" role="img" aria-label="faulty link"><path d="M2 10h17m14 0h19m-7-6 7 6-7 6M26 1v11m0 5v1"/></svg>"#;

pub fn write_head(title: &str, out: &mut dyn Write) -> io::Result<()> {
    let title = text(title);
    let hash = |source: &str| BASE64_STANDARD.encode(Sha256::digest(source));
    // Should any text ever get out of its element, this policy still lets it run and load nothing.
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'",
        hash(STYLE),
        hash(SCRIPT)
    );
    writeln!(
        out,
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{STYLE}</style>
</head>
<body>"#
    )
}

pub fn write_block(block: &Block, is_open: bool, out: &mut dyn Write) -> io::Result<()> {
    let explains = (!block.symptoms.is_empty()).then(|| block.symptom_counts());
    let badges = [
        (block.misroutes, "misroutes"),
        (explains.is_some(), "cause"),
    ];
    write_fault(&block.fault, block.severity, &badges, is_open, false, out)?;
    if let Some(explains) = explains {
        writeln!(
            out,
            "<details class=\"symptoms\"><summary>Explains {}</summary>",
            text(explains)
        )?;
        for symptom in &block.symptoms {
            write_fault(
                symptom,
                symptom.severity(),
                &[(symptom.misroutes(), "misroutes")],
                false,
                true,
                out,
            )?;
            writeln!(out, "</details>")?;
        }
        writeln!(out, "</details>")?;
    }
    writeln!(out, "</details>")
}

/// Leaves its `<details>` open, for the symptoms.
fn write_fault(
    fault: &Fault,
    severity: Severity,
    badges: &[(bool, &str)],
    is_open: bool,
    is_under_cause: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let lead = fault.lead();
    let severity = severity.name();
    let open = if is_open { " open" } else { "" };
    let mut rules: Vec<String> = fault
        .findings()
        .map(|finding| text(finding.rule_name()))
        .collect();
    rules.sort();
    rules.dedup();
    write!(
        out,
        "<details class=\"fault {severity}\" data-rules=\"{}\"{open}>",
        rules.join(" ")
    )?;
    write!(
        out,
        "<summary><span class=\"severity\">{severity}</span> <code>{}</code> ",
        text(lead.rule_name())
    )?;
    for (_, badge) in badges
        .iter()
        .chain(&[(lead.unconfirmed, "unconfirmed")])
        .filter(|(applies, _)| *applies)
    {
        write!(out, "<span class=\"badge\">{badge}</span> ")?;
    }
    writeln!(
        out,
        "<span class=\"message\">{}</span></summary>\n<div class=\"body\">",
        text(&lead.message)
    )?;

    let paths = fault.paths();
    paths
        .items
        .iter()
        .try_for_each(|path| write_path(path, out))?;
    if paths.more > 0 {
        writeln!(out, "<p>And {} more paths like these.</p>", paths.more)?;
    }
    writeln!(out, "<dl>")?;
    for finding in fault.places(true).items {
        let file = finding
            .location
            .as_ref()
            .map(|at| format!(" <code>{}</code>", text(at)))
            .unwrap_or_default();
        writeln!(
            out,
            "<dt>at fault</dt> <dd>{}{file}</dd>",
            text(&finding.object)
        )?;
    }
    for detail in fault.details(is_under_cause, true) {
        writeln!(
            out,
            "<dt>{}</dt> <dd>{}</dd>",
            text(detail.label),
            text(detail.text)
        )?;
    }
    for alike in fault.remedy(true).items.chunk_by(|a, b| a.text == b.text) {
        write!(out, "<dt>help</dt> <dd>{} ", text(&alike[0].text))?;
        alike
            .iter()
            .filter_map(|step| step.command.as_deref())
            .try_for_each(|command| write_command(command, out))?;
        writeln!(out, "</dd>")?;
    }
    writeln!(out, "</dl>\n</div>")
}

/// Draws the hops as boxes from left to right, with a marked arrow before each faulty one.
fn write_path(path: &[Hop], out: &mut dyn Write) -> io::Result<()> {
    write!(out, "<ol class=\"path\">")?;
    for (position, hop) in path.iter().enumerate() {
        let (class, link) = if hop.fault.is_some() {
            (" class=\"broken\"", FAULTY_LINK)
        } else {
            ("", SOUND_LINK)
        };
        let link = if position > 0 { link } else { "" };
        let fault = hop
            .fault
            .as_ref()
            .map(|fault| format!(" <em>{}</em>", text(fault)))
            .unwrap_or_default();
        let title = text(&hop.title);
        let name = text(&hop.name);
        write!(
            out,
            "<li{class}>{link}<div><small>{title}</small> <b>{name}</b>{fault}</div></li> "
        )?;
    }
    writeln!(out, "</ol>")
}

pub fn write_command(command: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "<pre>{}</pre>", text(command))
}

/// Escapes the text, so that it is safe in an element and in a quoted attribute.
pub fn text(text: impl Display) -> String {
    quick_xml::escape::escape(shown(text)).into_owned()
}
