//! The command line.

mod admit;
mod ask;
mod check;
mod export;
mod flags;
mod kubectl;
mod manual;
mod output;
mod rules;
mod serve;

use std::env;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use podsane_objects::terminal::print_error;

use self::output::Exit;

/// Finds why a Kubernetes Service does not answer
#[derive(Parser)]
#[command(name = "podsane", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "\
Examples:
  podsane why service web -n shop --live
  podsane check --live
  podsane check support-bundle.tar.gz
  kubectl get nodes,pods,services,endpoints,endpointslices -A -o json | podsane check --complete -
  helm template ./chart | podsane check -
  podsane ip 10.244.1.10 cluster.json
  podsane check audit.log --at 2026-03-02T02:13:00Z";

#[derive(Subcommand)]
enum Command {
    /// Find faults in a live cluster, dumps, support bundles, audit logs or manifests
    Check(check::CheckArgs),
    /// Show whether traffic reaches a Service or another object, and what stops it
    Why(ask::WhyArgs),
    /// Show who has an IP address, who had it and which Services send traffic to it
    Ip(ask::IpArgs),
    /// List the rules and their levels
    Rules(rules::RulesArgs),
    /// Explain what a rule finds and how to fix it
    Explain(rules::ExplainArgs),
    /// Show what the webhook would answer to one admission review
    Admit(admit::AdmitArgs),
    /// Run the admission webhook and the continuous scan
    Serve(serve::ServeArgs),
    /// Write the built-in policy as WebAssembly, or the script that collects evidence on a node
    Export(export::ExportArgs),
    /// Print shell completions
    Completions(manual::CompletionsArgs),
    /// Write the man pages into a folder
    #[command(hide = true)]
    Man(manual::ManArgs),
}

/// Runs the command that the process's arguments name.
pub fn run() -> ExitCode {
    let arguments = kubectl::normalise(env::args_os().collect());
    let result = match Cli::parse_from(arguments).command {
        Command::Check(args) => check::run(args),
        Command::Why(args) => ask::why(args),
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
