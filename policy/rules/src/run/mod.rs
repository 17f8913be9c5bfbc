//! The ways to run the rules: one for each call of the contract.

pub(crate) mod admission;
pub(crate) mod describe;
pub(crate) mod free_text;
pub(crate) mod inventory;
mod network_plugin;
pub(crate) mod parse_settings;
pub(crate) mod query;
pub(crate) mod scan;
pub(crate) mod statuses;
pub(crate) mod suppress;
