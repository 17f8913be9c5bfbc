//! One run of `podsane check`, from its source to the finished report.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use podsane_engine::contract::Status;
use podsane_engine::guest::Abi;
use podsane_engine::policy::Policies;
use podsane_objects::mask::Selection;
use podsane_objects::object::Notice;
use podsane_objects::suggestion::unknown;

use crate::baseline::Baseline;
use crate::judge;
use crate::overwrite::ensure_run_may_replace;
use crate::report::{Filter, FilterKey, Report, ReportBuilder, qualified};
use crate::saved::Saving;
use crate::source::{Reading, Source};

pub struct CheckOptions {
    /// Each is checked on its own.
    pub sources: Vec<Source>,
    pub baseline: BaselineUse,
    /// The rules that must be evaluated in full.
    pub required: Vec<String>,
    pub filter: Filter,
    /// Where to save what was read. There is then only one source.
    pub save: Option<PathBuf>,
}

pub enum BaselineUse {
    None,
    Read(PathBuf),
    Write(PathBuf),
}

/// A mistake in the options is an error, and is found before a long read. What goes wrong with an input or a policy
/// is one of the report's `problems`.
pub fn run(options: &CheckOptions, policies: &Policies) -> Result<Report> {
    check_rule_names(
        "--require",
        options.required.iter().map(String::as_str),
        policies,
    )?;
    check_rule_names("--only", options.filter.values(FilterKey::Rule), policies)?;
    let mut baseline = match &options.baseline {
        BaselineUse::Read(path) => Some(Baseline::read(path)?),
        BaselineUse::None | BaselineUse::Write(_) => None,
    };

    let mut builder = ReportBuilder::new(options.filter.clone());
    for error in &policies.failed {
        builder.add_failure(error);
    }
    let mut to_save = None;
    for source in &options.sources {
        let (reading, scans) = judge::scan(source, policies)?;
        builder.add(&reading, scans);
        if let Some(path) = &options.save {
            to_save = Some((path, source, reading));
        }
    }
    let mut report = builder.finish();
    if options.sources.iter().any(|source| source.manifests_only) {
        report.remove_commands_that_collect();
    }
    require(&options.required, &mut report);

    // A file that cannot be written is one of the report's problems, so that the result of a long read is not lost.
    if let Some((path, source, reading)) = to_save {
        match save(path, source, &reading, policies, &report) {
            Ok(()) => add_notes_on_saving(options, policies, &mut report),
            Err(error) => report.add_failure(&error),
        }
    }
    if let BaselineUse::Write(path) = &options.baseline {
        match write_baseline(path, &report) {
            Ok(written) => baseline = Some(written),
            Err(error) => report.add_failure(&error),
        }
    }
    // The baseline sees every finding, or those that the filter drops would look fixed.
    if let Some(baseline) = baseline {
        baseline.apply(&mut report);
    }
    options.filter.apply(&mut report);
    Ok(report)
}

fn write_baseline(path: &Path, report: &Report) -> Result<Baseline> {
    ensure!(
        report.problems.is_empty(),
        "{} is not written, since the check is incomplete",
        path.display()
    );
    ensure_run_may_replace(path, report)?;
    Baseline::write(report, path)
}

fn save(
    path: &Path,
    source: &Source,
    reading: &Reading,
    policies: &Policies,
    report: &Report,
) -> Result<()> {
    ensure_run_may_replace(path, report)?;
    ensure!(
        report.problems.is_empty() || !report.summary.objects.is_empty(),
        "{} is not written, since nothing was read",
        path.display()
    );
    let mut selection = Selection::default();
    let mut free_text = Vec::new();
    // Whole objects may hold anything, so only the fields that a policy names are saved.
    for policy in &policies.loaded {
        if policy.abi != Abi::Kubewarden {
            selection.0.extend_from_slice(&policy.context().0);
            free_text.extend_from_slice(&policy.free_text);
        }
    }
    let saving = Saving {
        input: &reading.input,
        selection: &selection,
        free_text: &free_text,
        now: reading.run.now,
        was_declared_complete: source.complete,
    };
    saving.write(path)
}

fn add_notes_on_saving(options: &CheckOptions, policies: &Policies, report: &mut Report) {
    for policy in &policies.loaded {
        if policy.abi == Abi::Kubewarden {
            report.notes.push(Notice::new(format!(
                "policy `{}` reads whole objects, which --save does not keep",
                policy.name
            )));
        }
    }
    if !options.filter.0.is_empty() {
        report.notes.push(Notice::new(
            "the saved file holds everything that was read: --only narrows the report, not the file",
        ));
    }
}

fn check_rule_names<'a>(
    flag: &str,
    mut names: impl Iterator<Item = &'a str>,
    policies: &Policies,
) -> Result<()> {
    let rules = policies
        .loaded
        .iter()
        .flat_map(|policy| policy.rules.iter().map(move |rule| (policy, rule)));
    let known: Vec<_> = rules
        .flat_map(|(policy, rule)| [qualified(&policy.name, &rule.name), rule.name.clone()])
        .collect();
    let known: Vec<&str> = known.iter().map(String::as_str).collect();
    // The rule may be of a policy that did not load, and the report has that cause.
    match names
        .find(|name| !known.contains(name))
        .filter(|_| policies.failed.is_empty())
    {
        Some(name) => bail!("{flag}: {}", unknown("rule", name, &known)),
        None => Ok(()),
    }
}

fn require(names: &[String], report: &mut Report) {
    for run in report
        .rules
        .iter()
        .filter(|run| run.status != Status::Evaluated)
    {
        if names.contains(&run.rule) || names.contains(&run.name()) {
            let message = format!(
                "--require {}: the rule is {}",
                run.name(),
                run.status_in_words()
            );
            report.problems.push(Notice::new(message));
        }
    }
}
