//! What NetworkPolicies allow. Every answer is yes, no, or unknown with its reason.
//!
//! `index` finds the policies that select a pod, `matching` compares one rule with a peer and a port, and `decision`
//! joins the rules of one side of a connection. `coverage` tells when something that was not read could overrule them.

mod coverage;
mod decision;
mod index;
mod matching;
mod truth;

pub(crate) use decision::{Connection, Decision, Destination, RuleMatch};
pub(super) use index::PolicyIndex;
pub(crate) use matching::CONTROLLER_LABELS;
pub(crate) use truth::{Truth, Uncertainty};
