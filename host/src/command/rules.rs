//! `podsane rules` and `podsane explain`.

use anyhow::{Result, bail};
use podsane_engine::contract::Rule;
use podsane_engine::policy::Policies;
use podsane_objects::suggestion::unknown;
use serde_json::json;

use super::flags::PolicyArgs;
use super::output::{Exit, PlainFormat, print, print_problems};
use crate::report::{
    SCHEMA_VERSION, level_name, qualified, write_explanation, write_json, write_rule_table,
};

#[derive(clap::Args)]
pub struct RulesArgs {
    /// The format of the list
    #[arg(
        short = 'o',
        long,
        alias = "output",
        value_enum,
        default_value = "text"
    )]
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
    print(|out, layout| match args.format {
        PlainFormat::Text => {
            write_rule_table(&all_rules(&policies).collect::<Vec<_>>(), layout, out)
        }
        PlainFormat::Json => {
            let rules = all_rules(&policies).map(|(policy, rule)| {
                json!({
                    "policy": policy, "rule": rule.name, "topic": rule.topic, "lag": rule.lag,
                    "level": level_name(rule.level), "defaultLevel": level_name(rule.default_level),
                    "summary": rule.summary, "explanation": rule.explanation,
                })
            });
            write_json(
                &json!({"schemaVersion": SCHEMA_VERSION, "rules": rules.collect::<Vec<_>>()}),
                out,
            )
        }
    })?;
    Ok(print_problems(&policies.failed))
}

pub fn explain(args: &ExplainArgs) -> Result<Exit> {
    let policies = args.policies.load()?.all_or_error()?;
    let is_meant = |(policy, rule): &(&str, &Rule)| {
        rule.name == args.rule || qualified(policy, &rule.name) == args.rule
    };
    let Some((_, rule)) = all_rules(&policies).find(is_meant) else {
        let names: Vec<_> = all_rules(&policies)
            .map(|(_, rule)| rule.name.as_str())
            .collect();
        bail!(unknown("rule", &args.rule, &names));
    };
    print(|out, layout| write_explanation(rule, layout, out))?;
    Ok(Exit::Clean)
}

fn all_rules(policies: &Policies) -> impl Iterator<Item = (&str, &Rule)> {
    policies
        .loaded
        .iter()
        .flat_map(|policy| policy.rules.iter().map(|rule| (&*policy.name, rule)))
}
