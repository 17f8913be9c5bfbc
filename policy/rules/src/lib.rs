//! podsane's rules. This crate knows no file, socket or clock: a wrapper hands it JSON and gets findings back.
//!
//! - [`describe`] lists the rules and the fields that they read.
//! - [`Inventory`] takes a whole cluster batch by batch, then scans it or answers a [`Question`] about it.
//! - [`admit`] checks one admission request, with [`Lookups`] for context and [`index`] to make those cheap.
//!
//! Each folder imports only from those above it:
//!
//! ```text
//! value      addresses, times, kinds and JSON
//! report     what a rule reports, and when it is certain
//! settings   what the user chose
//! model      each kind's JSON shape and compact form
//! cluster    indexes and look-ups, for a whole input and for a review
//! rules      one file for each rule, under its topic
//! run        the ways to run the rules
//! ```

mod cluster;
mod model;
mod report;
mod rules;
mod run;
mod settings;
mod value;

pub use cluster::scope::{Coverage, InputScope, KindScope};
pub use report::clock::Clock;
pub use report::finding::{Finding, Hop, Impact, Note, RelatedObject, Severity};
pub use report::remedy::{Fix, Kubectl, Step};
pub use report::status::{MissingInput, RuleStatus, Status};
pub use run::admission::{Lookups, Reply, Review, Verdict, admit, index};
pub use run::describe::{Description, Need, RuleDescription, describe, fields};
pub use run::inventory::{Batch, Inventory};
pub use run::query::{
    Answer, Cause, Change, Diagnosis, Fact, Health, List, Lists, Period, Question, Reach,
    ReachStep, Reachability, Section,
};
pub use run::scan::Outcome;
pub use settings::Settings;
pub use settings::suppression::Suppression;
pub use value::address::Address;
pub use value::kind::{Kind, ObjectRef};
pub use value::unit::Unit;
