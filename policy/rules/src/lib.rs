//! podsane's rules. This crate knows no file, socket or clock: a wrapper hands it JSON and gets findings back.
//!
//! - [`describe`] lists the rules and the fields that they read.
//! - [`Inventory`] takes a whole cluster batch by batch, then scans it or answers a [`Question`] about it.
//! - [`admit`] judges one admission request, with [`Lookups`] for context and [`index`] to make those cheap.
//!
//! Imports run from the bottom of this list to the top:
//!
//! ```text
//! address timestamp order wording kind json     plain values
//! clock remedy finding settings scope collector what a rule reports, and when it is certain
//! model                                         each kind's JSON shape and compact form
//! view context cluster                          look-ups, for a review and for a whole input
//! endpoint near_miss node_symptoms proxy        what several rules share
//! prerequisite rule rules                       the rules
//! status suppression scan query admission       ways to run them
//! describe parse_settings inventory             entry points
//! ```

pub mod address;
mod admission;
mod clock;
mod cluster;
mod collector;
mod context;
mod describe;
mod endpoint;
mod finding;
mod inventory;
mod json;
mod kind;
mod model;
mod near_miss;
mod node_symptoms;
mod order;
mod parse_settings;
mod prerequisite;
mod proxy;
mod query;
mod remedy;
mod rule;
mod rules;
mod scan;
mod scope;
mod settings;
mod status;
mod suppression;
mod timestamp;
mod view;
mod wording;

pub use admission::{Lookups, Reply, Review, Verdict, admit, index};
pub use clock::Clock;
pub use describe::{Description, Need, RuleDescription, describe, fields};
pub use finding::{Finding, Hop, Impact, Note, RelatedObject, Severity};
pub use inventory::{Batch, Inventory};
pub use kind::{Kind, ObjectRef};
pub use query::{Answer, Change, Fact, Period, Question, Section};
pub use remedy::{Fix, Kubectl, Step};
pub use scan::Outcome;
pub use scope::{Coverage, InputScope, KindScope, Unit};
pub use settings::Settings;
pub use status::{MissingInput, RuleStatus, Status};
pub use suppression::Suppression;
