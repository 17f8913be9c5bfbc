//! The command line.

mod admit;
mod ask;
mod check;
mod export;
mod flags;
mod manual;
mod output;
mod rules;
mod serve;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use podsane_objects::terminal::print_error;

use self::output::Exit;

/// Finds dead, duplicate and misordered pod addresses in Kubernetes
#[derive(Parser)]
#[command(name = "podsane", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  kubectl get nodes,pods,services,endpoints,endpointslices -A -o json | podsane check --complete -
  podsane check support-bundle.tar.gz
  podsane check --live
  helm template ./chart | podsane check -
  podsane why service/web -n shop --live
  podsane ip 10.244.1.10 cluster.json
  podsane check audit.log --at 2026-03-02T02:13:00Z";

#[derive(Subcommand)]
enum Command {
    /// Judge dumps, bundles, audit logs, manifests or a live cluster
    Check(check::CheckArgs),
    /// Tell how traffic reaches a Service, pod or node, and what is in its way
    Why(ask::WhyArgs),
    /// Tell who holds an address, who held it and who publishes it
    Ip(ask::IpArgs),
    /// List the rules and their levels
    Rules(rules::RulesArgs),
    /// Tell what a rule finds, why that hurts and what to do
    Explain(rules::ExplainArgs),
    /// Print the answer that serve would give to one admission review
    Admit(admit::AdmitArgs),
    /// Run the admission webhook and the continuous scan
    Serve(serve::ServeArgs),
    /// Write out the built-in policy as WebAssembly, or the script that collects a node's evidence
    Export(export::ExportArgs),
    /// Print shell completions
    Completions(manual::CompletionsArgs),
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man(manual::ManArgs),
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let result = match Cli::parse_from(arguments()).command {
        Command::Check(args) => check::run(&args),
        Command::Why(args) => ask::why(&args),
        Command::Ip(args) => ask::ip(&args),
        Command::Rules(args) => rules::list(&args),
        Command::Explain(args) => rules::explain(&args),
        Command::Admit(args) => admit::run(&args),
        Command::Serve(args) => serve::run(args),
        Command::Export(args) => export::run(&args),
        Command::Completions(args) => manual::completions(&args, Cli::command()),
        Command::Man(args) => manual::man(&args, Cli::command()),
    };
    let exit = result.unwrap_or_else(|error| {
        print_error("error", error);
        Exit::Failure
    });
    ExitCode::from(exit as u8)
}

/// Usage lines start with the program's name, which for a plugin is what the user types.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = env::args_os().collect();
    if let Some(program) = arguments
        .first_mut()
        .filter(|program| Path::new(program).ends_with("kubectl-podsane"))
    {
        *program = "kubectl podsane".into();
    }
    arguments
}
