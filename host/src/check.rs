//! One run of `podsane check`, from its source to the finished report.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use podsane_engine::contract::Status;
use podsane_engine::guest::Abi;
use podsane_engine::policy::Policies;
use podsane_objects::mask::Selection;
use podsane_objects::object::Notice;
use podsane_objects::suggestion::unknown;
use podsane_objects::terminal::print_error;

use crate::baseline::Baseline;
use crate::judge;
use crate::report::{Filter, FilterKey, Report, ReportBuilder, qualified};
use crate::saved::Saving;
use crate::source::{Reading, Source};

pub struct CheckOptions {
    /// Each is judged on its own.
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
    policies
        .failed
        .iter()
        .for_each(|error| builder.add_failure(error));
    for source in &options.sources {
        let (reading, scans) = judge::scan(source, policies)?;
        builder.add(&reading, scans);
        if let Some(path) = &options.save {
            save(path, source, &reading, policies, &mut builder);
        }
    }
    let mut report = builder.finish();
    require(&options.required, &mut report);

    match &options.baseline {
        BaselineUse::Write(path) if report.problems.is_empty() => {
            baseline = Some(Baseline::write(&report, path)?)
        }
        BaselineUse::Write(path) => {
            print_error(
                "error",
                format_args!(
                    "{} is not written, since the check is incomplete",
                    path.display()
                ),
            );
        }
        BaselineUse::None | BaselineUse::Read(_) => {}
    }
    // The baseline sees every finding, or those that the filter drops would look fixed.
    if let Some(baseline) = baseline {
        baseline.apply(&mut report);
    }
    options.filter.apply(&mut report);
    Ok(report)
}

/// A file that cannot be written is one of the report's problems, so that a long read is not lost with it.
fn save(
    path: &Path,
    source: &Source,
    reading: &Reading,
    policies: &Policies,
    builder: &mut ReportBuilder,
) {
    // Whole objects may hold anything, so only the fields that a policy names are saved.
    let (whole, named): (Vec<_>, Vec<_>) = policies
        .loaded
        .iter()
        .partition(|policy| policy.abi == Abi::Kubewarden);
    for policy in whole {
        let name = &policy.name;
        builder.add_note(format!(
            "policy `{name}` reads whole objects, which --save does not keep"
        ));
    }
    let selection = Selection(
        named
            .iter()
            .flat_map(|policy| policy.context().0.clone())
            .collect(),
    );
    let saving = Saving {
        input: &reading.input,
        selection: &selection,
        now: reading.run.now,
        was_vouched_for: source.complete,
    };
    if let Err(error) = saving.write(path) {
        builder.add_failure(&error);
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
