//! The extension `verdict` of an answer: how the subject is doing, why, and what to do.

use serde::{Deserialize, Serialize};

use crate::contract::{Step, UnixTime};

/// A later one is worse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Health {
    NoFaultFound,
    Idle,
    Unknown,
    Degraded,
    Down,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Diagnosis {
    pub state: Health,
    /// One sentence that backs the state.
    pub summary: String,
    pub since: Option<UnixTime>,
    #[serde(default)]
    pub causes: Vec<Cause>,
    /// What a client sees.
    pub effect: Option<String>,
    #[serde(default)]
    pub remedy: Vec<Step>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Cause {
    pub text: String,
    /// A message from the cluster. It can hold a secret, so no format for sharing may show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// The key of the finding that this tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finding: Option<String>,
}
