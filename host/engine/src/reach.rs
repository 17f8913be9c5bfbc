//! The extension `reach` of an answer: whether the client of `--from` can reach the subject. The structs are its JSON.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reachability {
    /// Nothing that was read stops it.
    Allowed,
    Denied,
    /// Some of the backends or ports are stopped.
    Partly,
    Unknown,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Reach {
    pub client: String,
    pub connection: Reachability,
    pub dns: Reachability,
    pub summary: String,
    /// In the order in which a request passes them.
    #[serde(default)]
    pub steps: Vec<ReachStep>,
    /// YAML that would allow what is denied. It is only shown, and never applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ReachStep {
    /// Its name for programs.
    pub step: String,
    #[serde(skip_serializing)]
    pub title: String,
    pub result: Reachability,
    pub text: String,
    /// The policies that isolate the pod at this step.
    #[serde(default)]
    pub policies: Vec<String>,
}
