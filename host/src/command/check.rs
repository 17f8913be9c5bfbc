//! `podsane check`.

use std::io;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use podsane_objects::files;
use podsane_objects::terminal::print_error;

use super::flags::PolicyArgs;
use super::source::{Source, SourceArgs, names};
use super::{Exit, print};
use crate::baseline::Baseline;
use crate::report::{Format, Report, ReportBuilder, write_coverage};
use crate::scan;

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 nothing at or above --fail-on, 1 findings, 2 an unreadable input or a failed policy."
)]
pub struct CheckArgs {
    /// The form of the report
    #[arg(long, value_enum, default_value = "text")]
    format: Format,

    /// Write the report in --format to this file, and still print the text report
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The least severity that makes the exit status 1
    #[arg(long, value_enum, default_value = "error")]
    fail_on: FailOn,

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

#[derive(Clone, Copy, clap::ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Never,
}

pub fn run(args: &CheckArgs) -> Result<Exit> {
    if let Some(output) =
        args.output.as_ref().and_then(|output| output.canonicalize().ok()).filter(|output| output.is_file())
    {
        let mut inputs = args.source.paths.iter().chain(&args.baseline).chain(&args.policies.file);
        let is_input = inputs.any(|input| input.canonicalize().is_ok_and(|input| input == output));
        ensure!(!is_input, "--output {} is also an input, so it is left as it is", output.display());
    }
    let stored_baseline =
        args.baseline.as_deref().filter(|_| args.write_baseline.is_none()).map(Baseline::read).transpose()?;
    let mut report = judge(args)?;
    let baseline = match &args.write_baseline {
        Some(path) if report.problems.is_empty() => {
            let baseline = Baseline::of(&report);
            baseline.write(path)?;
            Some(baseline)
        }
        Some(path) => {
            print_error("error", format_args!("{} is not written, since the check is incomplete", path.display()));
            None
        }
        None => stored_baseline,
    };
    if let Some(baseline) = baseline {
        baseline.apply(&mut report);
    }

    let written = write(args, &report);
    report.problems.iter().for_each(|problem| print_error("error", problem));
    written?;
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

fn judge(args: &CheckArgs) -> Result<Report> {
    let source = args.source.open()?;
    let policies = args.policies.load()?;
    let mut report = ReportBuilder::default();
    policies.failed.iter().for_each(|error| report.add_failure(error));
    match source {
        Source::Files(paths) => {
            for paths in paths.chunks(if args.each { 1 } else { paths.len() }) {
                let (input, scans) = scan::while_reading(&policies.loaded, &args.source.run(), |preview| {
                    args.source.read(paths, &policies.selection, Some(preview))
                });
                report.add(names(paths), &input, scans);
            }
        }
        Source::Cluster(live) => {
            let (snapshot, scans) =
                scan::live(&live, args.source.namespace.as_deref(), &policies, || args.source.run())?;
            let (names, input) = args.source.cluster_input(&live, snapshot);
            report.add(names, &input, scans);
        }
    }
    Ok(report.finish())
}

fn write(args: &CheckArgs, report: &Report) -> Result<()> {
    if let Some(path) = &args.output {
        print(|out, colour| report.write(Format::Text, out, colour))?;
        return files::replace(path, |out| report.write(args.format, out, false));
    }
    // GitLab's format has no place for what was read and what was skipped.
    if args.format == Format::Gitlab {
        write_coverage(report, &mut io::stderr())?;
    }
    print(|out, colour| report.write(args.format, out, colour))
}
