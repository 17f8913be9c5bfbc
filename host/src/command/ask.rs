//! `podsane ip` and `podsane why`, which put a question to the policies.

use std::sync::Arc;

use anyhow::{Error, Result, anyhow, ensure};
use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::Question;
use podsane_engine::policy::{Policies, Policy};
use podsane_objects::store::Snapshot;

use super::flags::{PolicyArgs, SourceArgs};
use super::kubectl;
use super::output::{Exit, print, print_problems};
use crate::judge::{self, PolicyResult};
use crate::report::{
    AnswerReport, Layout, write_answer_as_html, write_answer_as_markdown, write_json,
};
use crate::source::Source;

const ADDRESS_TOPIC: &str = "ip";

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 for any answer. 2 if the address is not valid, an input cannot be read or a policy fails."
)]
pub struct IpArgs {
    /// An IPv4 or IPv6 address, with or without a port
    address: String,

    #[command(flatten)]
    common: AskArgs,
}

#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 for any answer. 2 if the object is not there, an input cannot be read or a policy fails."
)]
pub struct WhyArgs {
    /// The object, as in `service/web`, `svc web`, `deploy/api`, `pod/db-0`, `node/node-a` or `web.shop.svc`
    #[arg(value_name = "KIND/NAME")]
    object: String,

    /// Check whether this client can reach the object, as in `pod/cart-0` or `billing/deployment/ledger`
    #[arg(long, value_name = "[NAMESPACE/]KIND/NAME")]
    from: Option<String>,

    /// With --from, the port of the object to check, as in `80` or `53/UDP`. The default is every port that it declares
    #[arg(long, value_name = "PORT[/PROTOCOL]", requires = "from")]
    port: Option<String>,

    #[command(flatten)]
    common: AskArgs,
}

#[derive(clap::Args)]
struct AskArgs {
    /// The format of the answer
    #[arg(
        short = 'o',
        long,
        alias = "output",
        value_enum,
        default_value = "text"
    )]
    format: AnswerFormat,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum AnswerFormat {
    Text,
    Json,
    /// For a ticket
    Markdown,
    /// One file for a browser. With `ip`, it draws the address's history
    Html,
}

pub fn ip(IpArgs { address, common }: &IpArgs) -> Result<Exit> {
    let question = Question {
        topic: ADDRESS_TOPIC,
        subject: address,
        namespace: None,
        at: None,
        from: None,
        port: None,
    };
    let policies = common.policies.load()?.all_or_error()?;
    check_subject(&policies, question)?;
    // Who holds an address depends on the time, so here --now too asks about the past.
    let source = common.source.resolve()?;
    let source = Source {
        at: source.at.or(common.source.now),
        ..source
    };
    answer(
        common,
        &source,
        &policies,
        Question {
            at: source.run.now,
            ..question
        },
    )
}

/// Asks with no objects, so that a mistyped address is refused before a long read.
fn check_subject(policies: &Policies, question: Question) -> Result<()> {
    let snapshot = Arc::new(Snapshot::default());
    for policy in &policies.loaded {
        policy
            .ask(&snapshot, question, &Default::default())
            .map_err(|error| refusal(policy, policies, &error))?;
    }
    Ok(())
}

pub fn why(mut args: WhyArgs) -> Result<Exit> {
    let object = &kubectl::subject(&args.object, &mut args.common.source.paths)?;
    let common = &args.common;
    let source = common.source.resolve()?;
    let at = source.replay_until.map(Timestamp::as_second);
    let question = Question {
        topic: "why",
        subject: object,
        namespace: source.namespace.as_deref(),
        at,
        from: args.from.as_deref(),
        port: args.port.as_deref(),
    };
    answer(
        common,
        &source,
        &common.policies.load()?.all_or_error()?,
        question,
    )
}

fn answer(
    args: &AskArgs,
    source: &Source,
    policies: &Policies,
    question: Question,
) -> Result<Exit> {
    let (reading, answers) = judge::ask(source, policies, question)?;
    let mut report = AnswerReport::new(&reading, source.at);
    let mut is_answered = false;
    let may_be_deleted =
        question.topic != ADDRESS_TOPIC && reading.input.snapshot.history.is_some();
    for PolicyResult {
        policy,
        snapshot,
        result,
    } in answers
    {
        // An input that could not be read may be why the object was not found.
        if result.is_err() {
            print_problems(&report.problems);
        }
        let result = result.map_err(|error| match refusal(&policy, policies, &error) {
            reason if may_be_deleted => {
                anyhow!("{reason} (if it was deleted, give an earlier --at)")
            }
            reason => reason,
        });
        if let Some(answer) = result? {
            report.add(&policy, &snapshot, answer);
            is_answered = true;
        }
    }
    ensure!(
        is_answered,
        "none of the configured policies answers `podsane {}`",
        question.topic
    );
    ensure!(
        question.from.is_none() || report.reach.is_some(),
        "none of the configured policies answers --from"
    );

    let report = report.finish(question.topic == ADDRESS_TOPIC);
    print(|out, layout| match args.format {
        // "Nothing has it" would be no answer.
        AnswerFormat::Text
            if reading.input.snapshot.objects.is_empty() && !report.problems.is_empty() =>
        {
            Ok(())
        }
        AnswerFormat::Text => report.write_text(
            Layout {
                verbose: args.source.verbose,
                ..layout
            },
            out,
        ),
        AnswerFormat::Json => write_json(&report, out),
        AnswerFormat::Markdown => write_answer_as_markdown(&report, args.source.verbose, out),
        AnswerFormat::Html => write_answer_as_html(&report, out),
    })?;
    Ok(print_problems(&report.problems))
}

/// Mostly the user has mistyped, so the policy's reason comes first.
fn refusal(policy: &Policy, policies: &Policies, error: &Error) -> Error {
    match policies.loaded.len() {
        1 => anyhow!("{}", error.root_cause()),
        _ => anyhow!("{} (policy `{}`)", error.root_cause(), policy.name),
    }
}
