//! The report for people.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use hashbrown::{HashMap, HashSet};
use podsane_engine::contract::Severity;
use podsane_objects::terminal::shown;

use super::{Finding, RelatedObject, Report, qualified, write_coverage};

/// A story with more objects or parties than this counts the rest. The JSON report has them all.
const MOST_LISTED: usize = 10;

pub fn write(report: &Report, out: &mut dyn Write, colour: bool) -> io::Result<()> {
    for story in stories(&report.findings) {
        write_story(&story, out, colour)?;
    }
    write_coverage(report, out)
}

/// Joins the findings that their policy put in one group, in the order of each group's first.
fn stories(findings: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut stories: Vec<Vec<&Finding>> = Vec::new();
    let mut positions = HashMap::new();
    for finding in findings {
        let position = match &finding.group {
            Some(group) => *positions.entry((&finding.policy, finding.severity, group)).or_insert(stories.len()),
            None => stories.len(),
        };
        match stories.get_mut(position) {
            Some(story) => story.push(finding),
            None => stories.push(vec![finding]),
        }
    }
    stories
}

fn write_story(story: &[&Finding], out: &mut dyn Write, colour: bool) -> io::Result<()> {
    let Some(first) = story.first() else { return Ok(()) };
    let paint = |style: Style| if colour { style } else { Style::new() };
    let hue = match first.severity {
        Severity::Error => AnsiColor::Red,
        Severity::Warning => AnsiColor::Yellow,
        Severity::Info => AnsiColor::Cyan,
    };
    let (level, bold) = (paint(hue.on_default().bold()), paint(Style::new().bold()));
    let margin = paint(AnsiColor::Blue.on_default().bold());

    let rule = qualified(&first.policy, &first.rule);
    let (severity, message) = (first.severity.name(), shown(&first.message));
    writeln!(out, "{level}{severity}[{}]{level:#}{bold}: {message}{bold:#}", shown(rule))?;
    for finding in story.iter().take(MOST_LISTED) {
        let place = finding.location.as_ref().map(|location| format!("{location}  ")).unwrap_or_default();
        writeln!(out, "  {margin}-->{margin:#} {}{}", shown(place), shown(&finding.object))?;
    }
    if story.len() > MOST_LISTED {
        writeln!(out, "  {margin}-->{margin:#} and {} more", story.len() - MOST_LISTED)?;
    }

    let mut seen = HashSet::new();
    let mut parties: Vec<&RelatedObject> = story.iter().flat_map(|finding| &finding.related).collect();
    parties.retain(|party| seen.insert((&party.label, &party.object)));
    let most_in_one = story.iter().map(|finding| finding.related.len() + finding.related_omitted as usize).max();
    let total = parties.len().max(most_in_one.unwrap_or(0));
    parties.truncate(MOST_LISTED);
    let bullet = format!("   {margin}={margin:#} ");
    write_parties(&parties, &bullet, false, out)?;
    if total > parties.len() {
        writeln!(out, "{bullet}and {} more", total - parties.len())?;
    }
    if first.unconfirmed {
        writeln!(out, "{bullet}unconfirmed: the objects changed too lately to be sure, so look again")?;
    }
    if !first.help.is_empty() {
        writeln!(out, "{bullet}{bold}help{bold:#}: {}", shown(&first.help))?;
    }
    writeln!(out)
}

/// One party on each line, with the labels aligned.
pub fn write_parties(
    parties: &[&RelatedObject],
    bullet: &str,
    with_places: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    // The formatter panics on a width past 65,535, and labels come from a guest.
    let width = parties.iter().map(|party| party.label.chars().count()).max().unwrap_or(0).min(40);
    for party in parties {
        let place = party.location.as_ref().filter(|_| with_places).map(|at| format!("  {at}")).unwrap_or_default();
        writeln!(out, "{bullet}{:width$} {}{}", shown(&party.label), shown(party), shown(place))?;
    }
    Ok(())
}
