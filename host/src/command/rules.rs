//! `podsane rules` and `podsane explain`.

use std::io::{self, Write};

use anyhow::{Result, bail};
use podsane_engine::contract::{Rule, Severity};
use podsane_engine::policy::Policies;
use podsane_objects::suggestion::unknown;
use podsane_objects::terminal::{print_error, shown};
use serde_json::json;

use super::flags::PolicyArgs;
use super::{Exit, PlainFormat, print};
use crate::report::{SCHEMA_VERSION, qualified, write_json};

const WIDEST_NAME: usize = 60;

#[derive(clap::Args)]
pub struct RulesArgs {
    /// The form of the list
    #[arg(long, value_enum, default_value = "text")]
    format: PlainFormat,

    #[command(flatten)]
    policies: PolicyArgs,
}

#[derive(clap::Args)]
pub struct ExplainArgs {
    /// A name from `podsane rules`
    rule: String,

    #[command(flatten)]
    policies: PolicyArgs,
}

pub fn list(args: &RulesArgs) -> Result<Exit> {
    let policies = args.policies.load()?;
    print(|out, _| match args.format {
        PlainFormat::Text => write_table(&policies, out),
        PlainFormat::Json => {
            let rules = all_rules(&policies).map(|(policy, rule)| {
                json!({
                    "policy": policy, "rule": rule.name, "topic": rule.topic, "lag": rule.lag,
                    "level": level(rule.level), "defaultLevel": level(rule.default_level),
                    "summary": rule.summary, "explanation": rule.explanation,
                })
            });
            write_json(&json!({"schemaVersion": SCHEMA_VERSION, "rules": rules.collect::<Vec<_>>()}), out)
        }
    })?;
    policies.failed.iter().for_each(|error| print_error("error", error));
    Ok(if policies.failed.is_empty() { Exit::Clean } else { Exit::Failure })
}

pub fn explain(args: &ExplainArgs) -> Result<Exit> {
    let policies = args.policies.load()?.all_or_error()?;
    let is_meant =
        |(policy, rule): &(&str, &Rule)| rule.name == args.rule || qualified(policy, &rule.name) == args.rule;
    let Some((_, rule)) = all_rules(&policies).find(is_meant) else {
        let names: Vec<_> = all_rules(&policies).map(|(_, rule)| rule.name.as_str()).collect();
        bail!(unknown("rule", &args.rule, &names));
    };
    print(|out, _| {
        writeln!(out, "{} ({})\n\n{}\n", shown(&rule.name), level(rule.level), shown(&rule.summary))?;
        rule.explanation.trim_end().lines().try_for_each(|line| writeln!(out, "{}", shown(line)))
    })?;
    Ok(Exit::Clean)
}

fn all_rules(policies: &Policies) -> impl Iterator<Item = (&str, &Rule)> {
    policies.loaded.iter().flat_map(|policy| policy.rules.iter().map(|rule| (&*policy.name, rule)))
}

fn write_table(policies: &Policies, out: &mut dyn Write) -> io::Result<()> {
    let name = |policy, rule: &Rule| shown(qualified(policy, &rule.name));
    let width = all_rules(policies).map(|(policy, rule)| name(policy, rule).len()).max().unwrap_or(0).min(WIDEST_NAME);
    let mut topic = None;
    for (policy, rule) in all_rules(policies) {
        if topic != Some(&rule.topic) {
            writeln!(out, "{}{}", if topic.is_some() { "\n" } else { "" }, shown(&rule.topic))?;
            topic = Some(&rule.topic);
        }
        writeln!(out, "  {:width$}  {:7}  {}", name(policy, rule), level(rule.level), shown(&rule.summary))?;
    }
    Ok(())
}

fn level(level: Option<Severity>) -> &'static str {
    level.map_or("off", Severity::name)
}
