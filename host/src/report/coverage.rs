//! The end of a report for people, in words: what was read, what could not be checked, and the conclusion.

use std::collections::HashSet;

use podsane_engine::contract::{Severity, Status};
use podsane_objects::terminal::counted;

use super::blocks::{Block, Excerpt};
use super::model::{Report, RuleRun, Summary, Unchecked};

pub const SEE_VERBOSE: &str = "see -v";

const MOST_INPUTS_NAMED: usize = 3;
const MOST_NOTES: usize = 5;

/// Some prose, and the commands that it leads to.
pub struct Paragraph {
    pub text: String,
    pub commands: Vec<String>,
}

impl From<String> for Paragraph {
    fn from(text: String) -> Self {
        Self {
            text,
            commands: Vec::new(),
        }
    }
}

pub fn notes(report: &Report, verbose: bool) -> Vec<String> {
    let Excerpt { mut items, more } = Excerpt::of(
        report.notes.iter().map(ToString::to_string).collect(),
        MOST_NOTES,
        verbose,
    );
    items.extend((more > 0).then(|| format!("{more} more notes, which -v lists")));
    items
}

/// What was read and what was skipped: a line or two, or with `verbose` every kind and every rule. The short form points to the long one with `pointer`.
pub fn coverage(report: &Report, verbose: bool, pointer: &str) -> Vec<Paragraph> {
    let mut paragraphs = vec![what_was_read(&report.summary, verbose).into()];
    paragraphs.extend(not_checked(&report.summary.unchecked).map(Paragraph::from));
    // With no object at all, what each rule lacks would only bury the cause.
    if report.summary.objects.is_empty() {
        return paragraphs;
    }
    let having = |status| report.rules.iter().filter(move |run| run.status == status);
    let names = |status| having(status).map(RuleRun::name).collect::<Vec<_>>();
    let evaluated = names(Status::Evaluated);
    let off = names(Status::Off);

    if verbose && !evaluated.is_empty() {
        paragraphs.push(
            format!(
                "Ran {}: {}",
                counted(evaluated.len(), "rule"),
                evaluated.join(", ")
            )
            .into(),
        );
    }
    let is_listed = |run: &&RuleRun| verbose || !run.is_in_missing;
    paragraphs.extend(by_reason(
        "Ran in part",
        having(Status::Partial).filter(is_listed),
    ));
    paragraphs.extend(by_reason(
        "Skipped",
        having(Status::Skipped).filter(is_listed),
    ));
    if verbose && !off.is_empty() {
        paragraphs.push(format!("Off: {}", off.join(", ")).into());
    }
    if !verbose {
        let count = |status| having(status).filter(|run| run.is_in_missing).count();
        paragraphs.extend(what_is_missing(
            report,
            count(Status::Skipped),
            count(Status::Partial),
            pointer,
        ));
    }
    paragraphs
}

/// Counts the releases, Applications and charts whose objects no rule has seen, and says how to check them.
pub fn not_checked(unchecked: &Unchecked) -> Option<String> {
    let counts = [
        (unchecked.helm_releases, "HelmRelease"),
        (unchecked.applications, "Argo CD Application"),
        (unchecked.charts, "chart"),
    ];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, what)| counted(count, what)).collect();
    if counts.is_empty() {
        return None;
    }
    let mut text = format!("Not checked: {}.", counts.join(", "));
    if unchecked.needs_render && unchecked.charts > 0 {
        text += " --render checks charts.";
    }
    if unchecked.helm_releases + unchecked.applications > 0 {
        text += " To check what Flux or Argo CD deploys, render it and pipe it into podsane.";
    }
    Some(text)
}

fn what_was_read(summary: &Summary, verbose: bool) -> String {
    let inputs = match summary.inputs.len() {
        0 => "no input".to_owned(),
        1..=MOST_INPUTS_NAMED => summary.inputs.join(", "),
        many => counted(many, "input"),
    };
    let files = match (summary.files_read, summary.files_skipped) {
        (read, 0) if read <= summary.inputs.len() => String::new(),
        (read, 0) => format!(" ({})", counted(read, "file")),
        (read, skipped) => format!(
            " ({}; {skipped} more skipped, which -v lists)",
            counted(read, "file")
        ),
    };
    let total = counted(summary.objects.values().sum(), "object");
    let as_of = summary
        .now
        .as_ref()
        .map(|now| format!(", as of {now}"))
        .unwrap_or_default();
    let kinds: Vec<_> = summary
        .objects
        .iter()
        .map(|(kind, count)| format!("{count} {kind}"))
        .collect();
    let kinds = if verbose && !kinds.is_empty() {
        format!(": {}", kinds.join(", "))
    } else {
        String::new()
    };
    format!("Read {total} from {inputs}{files}{as_of}{kinds}.")
}

/// Rules that lack the same thing are listed together.
fn by_reason<'a>(verb: &str, runs: impl Iterator<Item = &'a RuleRun>) -> Vec<Paragraph> {
    let mut groups: Vec<(&RuleRun, Vec<String>)> = Vec::new();
    for run in runs {
        match groups
            .iter_mut()
            .find(|(first, _)| (&first.reason, &first.remedy) == (&run.reason, &run.remedy))
        {
            Some((_, rules)) => rules.push(run.name()),
            None => groups.push((run, vec![run.name()])),
        }
    }
    let paragraph = |(first, rules): (&RuleRun, Vec<String>)| {
        let because = first
            .reason
            .as_ref()
            .map(|reason| format!(", because {reason}"))
            .unwrap_or_default();
        let commands = first.remedy.iter().cloned().collect();
        Paragraph {
            text: format!("{verb}{because}: {}", rules.join(", ")),
            commands,
        }
    };
    groups.into_iter().map(paragraph).collect()
}

fn what_is_missing(
    report: &Report,
    skipped: usize,
    partial: usize,
    pointer: &str,
) -> Option<Paragraph> {
    let rules = match (skipped, partial) {
        (0, 0) => return None,
        (_, 0) => format!("Skipped {}", counted(skipped, "rule")),
        (0, _) => format!("Ran {} in part", counted(partial, "rule")),
        _ => format!(
            "Skipped {} and ran {partial} in part",
            counted(skipped, "rule")
        ),
    };
    let what = distinct(report.missing.iter().map(|missing| &missing.what));
    // The command that collects a kind is of no use to someone whom the cluster refuses it.
    let refusal = report
        .unavailable
        .first()
        .map(|reason| format!(" Cause: {reason}"))
        .unwrap_or_default();
    Some(Paragraph {
        text: format!(
            "{rules} ({pointer}). Missing: {}.{refusal}",
            what.join("; ")
        ),
        commands: distinct(
            report
                .missing
                .iter()
                .filter_map(|missing| missing.command.as_ref()),
        ),
    })
}

/// Each text once, in order. With `--each`, several inputs lack the same.
fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut seen = HashSet::new();
    texts.filter(|text| seen.insert(*text)).cloned().collect()
}

/// If no rule could run, says so, with what would help.
pub fn nothing_checked(report: &Report) -> Option<String> {
    let has_run = |run: &RuleRun| matches!(run.status, Status::Evaluated | Status::Partial);
    if report.rules.iter().any(has_run) {
        return None;
    }
    let unchecked = &report.summary.unchecked;
    let advice = if unchecked.needs_render {
        " Add --render, which runs Helm and Kustomize."
    } else if unchecked.helm_releases + unchecked.applications > 0 {
        " Render the releases or Applications, and pipe the output into `podsane check -`."
    } else if report.problems.is_empty() && report.summary.files_skipped > 0 {
        " -v lists the files that were skipped."
    } else {
        ""
    };
    Some(format!("Nothing was checked: no rule could run.{advice}"))
}

/// The result in a sentence or two. It counts blocks, so that it matches the report that it ends.
pub fn conclusion(report: &Report, blocks: &[Block]) -> String {
    let mut text = nothing_checked(report).unwrap_or_else(|| counts(report, blocks));
    if !report.problems.is_empty() {
        let problems = counted(report.problems.len(), "problem");
        text += &format!(" The check is incomplete: it met {problems}.");
    }
    text
}

fn counts(report: &Report, blocks: &[Block]) -> String {
    let count = |severity| blocks.iter().filter(|it| it.severity == severity).count();
    let is_gap = |run: &RuleRun| matches!(run.status, Status::Partial | Status::Skipped);
    let has_gaps = report.rules.iter().any(is_gap)
        || !report.problems.is_empty()
        || !report.summary.unchecked.is_empty();
    let found = match (count(Severity::Error), count(Severity::Warning)) {
        (0, 0) if has_gaps => "No errors or warnings in what could be checked".to_owned(),
        (0, 0) => "No errors or warnings".to_owned(),
        (errors, warnings) => {
            let errors = counted(errors, "error");
            let warnings = counted(warnings, "warning");
            format!("Found {errors} and {warnings}")
        }
    };

    let summary = &report.summary;
    let unconfirmed = blocks.iter().filter(|it| it.fault.lead().unconfirmed);
    let is_folded = report.findings.len() > blocks.len();
    let in_all = if is_folded { report.findings.len() } else { 0 };
    let asides = [
        (count(Severity::Info), "info"),
        (unconfirmed.count(), "unconfirmed"),
        (in_all, "findings in all"),
        (summary.suppressed, "suppressed"),
        (summary.baselined, "in the baseline"),
        (summary.filtered - report.causes.len(), "left out by --only"),
    ];
    let asides: Vec<_> = asides
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    if asides.is_empty() {
        format!("{found}.")
    } else {
        format!("{found} ({}).", asides.join(", "))
    }
}
