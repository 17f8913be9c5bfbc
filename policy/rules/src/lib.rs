//! podsane's rules. This crate knows no file, socket or clock: a wrapper hands it JSON and gets findings back.
//!
//! - [`describe`] lists the rules and the fields that they read.
//! - [`Inventory`] takes a whole cluster batch by batch, then scans it or traces an address through it.
//! - [`admit`] judges one admission request, with [`Lookups`] for context and [`index`] to make those cheap.

pub mod address;
mod admission;
mod cluster;
mod decode;
mod entry;
mod fields;
mod finding;
mod kind;
mod model;
mod needs;
mod order;
mod prerequisite;
mod rules;
mod scan;
mod settings;
mod suppression;
mod time;
mod trace;
mod view;
mod wording;

pub use admission::{Lookups, Reply, Review, Verdict, admit, index};
pub use cluster::{Coverage, Inventory, KindScope};
pub use finding::{Finding, ObjectRef, Party, Remark, Severity};
pub use kind::Kind;
pub use needs::{Description, Need, RuleDescription, describe, review_fields};
pub use scan::{Outcome, RuleStatus, Status};
pub use settings::Settings;
pub use suppression::Suppression;
pub use time::Clock;
pub use trace::Trace;
