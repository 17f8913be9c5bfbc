//! `podsane ip`.

use std::io::{self, Write};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use podsane_engine::contract::Question;
use podsane_engine::policy::Policy;
use podsane_objects::object::Notice;
use podsane_objects::terminal::{print_error, shown};
use serde::Serialize;

use super::flags::PolicyArgs;
use super::source::{Source, SourceArgs, names};
use super::{Exit, PlainFormat, print};
use crate::report::{RelatedObject, SCHEMA_VERSION, notice, write_json, write_parties};

const TOPIC: &str = "ip";

#[derive(clap::Args)]
pub struct IpArgs {
    /// An IPv4 or IPv6 address, in any spelling
    address: String,

    /// The form of the answer
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,

    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct AddressReport {
    schema_version: u32,
    address: String,
    inputs: Vec<String>,
    related: Vec<RelatedObject>,
    notes: Vec<Notice>,
    problems: Vec<Notice>,
}

pub fn run(args: &IpArgs) -> Result<Exit> {
    let policies = args.policies.load()?.all_or_error()?;
    let (question, run) = (Question { topic: TOPIC, subject: &args.address, namespace: None }, args.source.run());

    // Asking with no objects refuses a mistyped address before a long read.
    let mut knowing: Vec<&Arc<Policy>> = Vec::new();
    let mut address = String::new();
    for policy in &policies.loaded {
        let answer = policy.ask(&Arc::default(), question, &run);
        if let Some(answer) = answer.map_err(|error| anyhow!("{} (policy `{}`)", error.root_cause(), policy.name))? {
            address = answer.subject;
            knowing.push(policy);
        }
    }
    ensure!(!knowing.is_empty(), "none of the configured policies answers questions about addresses");

    let (inputs, input) = match args.source.open()? {
        Source::Files(paths) => (names(&paths), args.source.read(&paths, &policies.context, None)),
        Source::Cluster(live) => {
            args.source.cluster_input(&live, live.read(&policies.context, args.source.namespace.as_deref())?.into())
        }
    };
    let (notes, problems) = (input.notes, input.problems);
    let mut report =
        AddressReport { schema_version: SCHEMA_VERSION, address, inputs, related: Vec::new(), notes, problems };
    for snapshot in &input.snapshots {
        for policy in &knowing {
            let Some(answer) = policy.ask(snapshot, question, &run)? else { continue };
            add_new(&mut report.related, answer.related.into_iter().map(|party| RelatedObject::new(snapshot, party)));
            add_new(&mut report.notes, answer.notes.into_iter().map(|remark| notice(snapshot, remark)));
            add_new(&mut report.problems, answer.problems.into_iter().map(|remark| notice(snapshot, remark)));
        }
    }

    print(|out, _| match args.format {
        PlainFormat::Text => write_text(&report, out),
        PlainFormat::Json => write_json(&report, out),
    })?;
    report.problems.iter().for_each(|problem| print_error("error", problem));
    Ok(if report.problems.is_empty() { Exit::Clean } else { Exit::Failure })
}

/// Overlays share objects, and so parts of their answers.
fn add_new<T: Ord>(list: &mut Vec<T>, items: impl Iterator<Item = T>) {
    let known: std::collections::BTreeSet<&T> = list.iter().collect();
    let new: Vec<T> = items.filter(|item| !known.contains(item)).collect();
    list.extend(new);
}

fn write_text(report: &AddressReport, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "Address {} in {}", shown(&report.address), shown(report.inputs.join(", ")))?;
    if report.related.is_empty() {
        writeln!(out, "  = nothing that was read has, had, covers or publishes it")?;
    }
    write_parties(&report.related.iter().collect::<Vec<_>>(), "  = ", true, out)?;
    report.notes.iter().try_for_each(|note| writeln!(out, "note: {}", shown(note)))
}
