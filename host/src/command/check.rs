//! `podsane check`.

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use podsane_objects::files;
use podsane_objects::suggestion::unknown;
use podsane_objects::terminal::print_error;

use super::flags::{PolicyArgs, SourceArgs};
use super::output::{Exit, print};
use crate::check::{self, BaselineUse, CheckOptions};
use crate::report::{
    self, Filter, FilterKey, Layout, MOST_RESULTS_ON_GITHUB, Report, ReportFormat,
};
use crate::{baseline, overwrite, saved};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 if no finding reaches --fail-on. 1 if one does. \
    2 if an input cannot be read, a policy fails or a required rule cannot run."
)]
pub struct CheckArgs {
    /// The format of the report [default: text]
    #[arg(long, value_enum)]
    format: Option<FormatName>,

    /// Write the report to this file, and print the text report too. A format's name, as in `-o json`, means --format
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Exit with status 1 if a finding has this severity or a higher one
    #[arg(long, value_enum, default_value = "error")]
    fail_on: FailOn,

    /// Exit with status 2 if this rule could not check everything. Can be repeated
    #[arg(long, value_name = "RULE")]
    require: Vec<String>,

    /// Report only the findings of this namespace, node or rule, as in `namespace=shop`. Can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_only, conflicts_with = "write_baseline")]
    only: Vec<(FilterKey, String)>,

    /// Save what was read to this file, which gives the same findings. It holds no Secret, environment value,
    /// argument or free text
    #[arg(long, value_name = "FILE", conflicts_with = "each")]
    save: Option<PathBuf>,

    /// Check each PATH on its own
    #[arg(long, conflicts_with = "live")]
    each: bool,

    /// Report only the findings that this file does not list
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Accept today's findings by writing them to this file
    #[arg(long, value_name = "FILE")]
    write_baseline: Option<PathBuf>,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum FormatName {
    Text,
    Json,
    /// For a ticket
    Markdown,
    /// One file for a browser, with a filter and drawings
    Html,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// JUnit XML
    Junit,
    /// GitHub Actions annotations
    Github,
    /// GitLab Code Quality
    Gitlab,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Never,
}

fn parse_only(text: &str) -> Result<(FilterKey, String), String> {
    let (key, value) = text
        .split_once('=')
        .ok_or("expected namespace=NAME, node=NAME or rule=NAME")?;
    let key = match key {
        "namespace" => FilterKey::Namespace,
        "node" => FilterKey::Node,
        "rule" => FilterKey::Rule,
        other => return Err(unknown("key", other, &["namespace", "node", "rule"])),
    };
    Ok((key, value.to_owned()))
}

impl CheckArgs {
    /// Reads `-o json` as kubectl does.
    fn take_format_from_output(&mut self) -> Result<()> {
        let Some(word) = self.output.as_ref().and_then(|path| path.to_str()) else {
            return Ok(());
        };
        let as_file = format!("to write a file of that name, use -o ./{word}");
        if ["yaml", "wide"].contains(&word) {
            bail!("there is no format `{word}`; try -o json, or {as_file}");
        }
        let Ok(format) = FormatName::from_str(word, false) else {
            return Ok(());
        };
        if self.format.is_some_and(|other| other != format) {
            bail!("-o {word} and --format name different formats; {as_file}");
        }
        self.format = Some(format);
        self.output = None;
        Ok(())
    }

    fn resolve(&self) -> Result<CheckOptions> {
        self.protect_files()?;
        let mut source = self.source.resolve()?;
        // As in kubectl, -A wins over -n.
        if source.all_namespaces && source.cluster.is_some() {
            source.namespace = None;
        }
        Ok(CheckOptions {
            sources: if self.each {
                source.split()
            } else {
                vec![source]
            },
            baseline: match (&self.write_baseline, &self.baseline) {
                (Some(path), _) => BaselineUse::Write(path.clone()),
                (None, Some(path)) => BaselineUse::Read(path.clone()),
                (None, None) => BaselineUse::None,
            },
            required: self.require.clone(),
            filter: Filter(self.only.clone()),
            save: self.save.clone(),
        })
    }

    /// Refuses, before a long read, to write where something would be lost.
    fn protect_files(&self) -> Result<()> {
        let written = [
            ("--output", &self.output),
            ("--save", &self.save),
            ("--write-baseline", &self.write_baseline),
        ];
        let mut seen = HashMap::new();
        for (flag, path) in written {
            let Some(path) = path else { continue };
            let file = path.canonicalize().or_else(|_| std::path::absolute(path));
            let file = file.with_context(|| format!("{flag} {}", path.display()))?;
            if let Some(other) = seen.insert(file, flag) {
                bail!("{other} and {flag} name the same file");
            }
        }

        let paths = &self.source.paths;
        let inputs = || {
            paths
                .iter()
                .chain(&self.baseline)
                .chain(&self.policies.file)
        };
        if let Some(output) = &self.output {
            overwrite::ensure_not_among(output, inputs())?;
            overwrite::ensure_no_input_data(output)?;
        }
        if let Some(save) = &self.save {
            overwrite::ensure_not_among(save, inputs())?;
            overwrite::ensure_made_by("--save", save, saved::MARKER)?;
            overwrite::ensure_outside(save, paths)?;
        }
        if let Some(path) = &self.write_baseline {
            overwrite::ensure_made_by("--write-baseline", path, baseline::MARKER)?;
        }
        Ok(())
    }

    fn format(&self) -> ReportFormat {
        match self.format {
            None | Some(FormatName::Text) => ReportFormat::Text,
            Some(FormatName::Json) => ReportFormat::Json,
            Some(FormatName::Markdown) => ReportFormat::Markdown,
            Some(FormatName::Html) => ReportFormat::Html,
            Some(FormatName::Sarif) => ReportFormat::Sarif,
            Some(FormatName::Junit) => ReportFormat::Junit,
            Some(FormatName::Github) => ReportFormat::Github,
            Some(FormatName::Gitlab) => ReportFormat::Gitlab,
        }
    }
}

pub fn run(mut args: CheckArgs) -> Result<Exit> {
    args.take_format_from_output()?;
    let report = check::run(&args.resolve()?, &args.policies.load()?)?;
    let written = write(&args, &report);
    for problem in &report.problems {
        print_error("error", problem);
    }
    written?;
    if args.format() == ReportFormat::Sarif && report.findings.len() > MOST_RESULTS_ON_GITHUB {
        let limit = MOST_RESULTS_ON_GITHUB;
        let hint = format!("GitHub refuses more than {limit} results; use --only or a baseline");
        print_error("hint", hint);
    }
    let failing = match args.fail_on {
        FailOn::Error => report.summary.errors,
        FailOn::Warning => report.summary.errors + report.summary.warnings,
        FailOn::Never => 0,
    };
    Ok(match (report.problems.len(), failing) {
        (0, 0) => Exit::Clean,
        (0, _) => Exit::Findings,
        _ => Exit::Failure,
    })
}

fn write(args: &CheckArgs, report: &Report) -> Result<()> {
    let format = args.format();
    let verbose = args.source.verbose;
    let print_as = |format| {
        print(|out, layout| report::write(report, format, Layout { verbose, ..layout }, out))
    };
    if let Some(path) = &args.output {
        print_as(ReportFormat::Text)?;
        overwrite::ensure_run_may_replace(path, report)?;
        let layout = Layout {
            verbose,
            ..Layout::default()
        };
        return files::replace(path, |out| report::write(report, format, layout, out));
    }
    // GitLab's format has no place for what was read and what was skipped.
    if format == ReportFormat::Gitlab {
        report::write_footer(report, verbose, &mut io::stderr())?;
    }
    print_as(format)
}
