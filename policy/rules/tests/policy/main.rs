//! The rules, run natively. Every scan in here is also run masked, with each rule alone, and in reverse order.
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod address_rules;
mod addresses;
mod admission;
mod cause_rules;
mod core_rules;
mod decoding;
mod health_rules;
mod host;
mod manifest_rules;
mod node_rules;
mod objects;
mod path_rules;
mod policy_differential;
mod policy_oracle;
mod questions;
mod reach;
mod reach_objects;
mod reach_rules;
mod reach_verdicts;
mod settings;
mod suppression;
mod tables;
mod time;
mod units;
mod verdicts;
