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
use crate::report::{self, Filter, FilterKey, Format, Layout, MOST_RESULTS_ON_GITHUB, Report};
use crate::{baseline, overwrite, saved};

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 nothing at or above --fail-on, 1 findings, \
    2 an unreadable input, a failed policy or a required rule that could not run."
)]
pub struct CheckArgs {
    /// The form of the report [default: text]
    #[arg(long, value_enum)]
    format: Option<FormatName>,

    /// Write the report in --format to this file, and still print the text report
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The least severity that makes the exit status 1
    #[arg(long, value_enum, default_value = "error")]
    fail_on: FailOn,

    /// Exit with status 2 unless this rule was evaluated in full. May be repeated
    #[arg(long, value_name = "RULE")]
    require: Vec<String>,

    /// Judge everything, then report and fail only on the findings of this namespace, node or rule. May be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_only, conflicts_with = "write_baseline")]
    only: Vec<(FilterKey, String)>,

    /// Write the objects that were read to this file, as an input that gives the same findings. It holds no
    /// Secret, environment value, argument or free text
    #[arg(long, value_name = "FILE", conflicts_with = "each")]
    save: Option<PathBuf>,

    /// Judge each PATH on its own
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

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Text,
    Json,
    /// For a ticket
    Markdown,
    /// One page that loads nothing, with a filter and drawings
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
    fn resolve(&self) -> Result<CheckOptions> {
        self.protect_files()?;
        let source = self.source.resolve()?;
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

    fn format(&self) -> Format {
        match self.format {
            None | Some(FormatName::Text) => Format::Text,
            Some(FormatName::Json) => Format::Json,
            Some(FormatName::Markdown) => Format::Markdown,
            Some(FormatName::Html) => Format::Html,
            Some(FormatName::Sarif) => Format::Sarif,
            Some(FormatName::Junit) => Format::Junit,
            Some(FormatName::Github) => Format::Github,
            Some(FormatName::Gitlab) => Format::Gitlab,
        }
    }
}

pub fn run(args: &CheckArgs) -> Result<Exit> {
    let report = check::run(&args.resolve()?, &args.policies.load()?)?;
    let written = write(args, &report);
    report
        .problems
        .iter()
        .for_each(|problem| print_error("error", problem));
    written?;
    print_hints(args, &report);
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
    let (format, verbose) = (args.format(), args.source.verbose);
    let print_as = |format| {
        print(|out, layout| report::write(report, format, Layout { verbose, ..layout }, out))
    };
    if let Some(path) = &args.output {
        print_as(Format::Text)?;
        overwrite::ensure_run_may_replace(path, report)?;
        return files::replace(path, |out| {
            report::write(
                report,
                format,
                Layout {
                    verbose,
                    ..Layout::default()
                },
                out,
            )
        });
    }
    // GitLab's format has no place for what was read and what was skipped.
    if format == Format::Gitlab {
        report::write_footer(report, verbose, &mut io::stderr())?;
    }
    print_as(format)
}

fn print_hints(args: &CheckArgs, report: &Report) {
    // kubectl's -o takes a format.
    let name = args
        .output
        .as_ref()
        .and_then(|path| path.to_str())
        .filter(|_| args.format.is_none());
    if let Some(name) = name.filter(|name| FormatName::from_str(name, false).is_ok()) {
        print_error(
            "hint",
            format_args!("-o wrote the text report to a file named `{name}`; use --format {name}"),
        );
    }
    if args.format() == Format::Sarif && report.findings.len() > MOST_RESULTS_ON_GITHUB {
        let limit = MOST_RESULTS_ON_GITHUB;
        print_error(
            "hint",
            format_args!("GitHub refuses more than {limit} results; use --only or a baseline"),
        );
    }
}
