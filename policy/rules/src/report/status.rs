//! How far a rule got, and what it lacked.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Evaluated,
    /// The rule ran, but could not check some objects.
    Partial,
    Skipped,
    Off,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleStatus {
    pub rule: &'static str,
    pub status: Status,
    /// Why the rule is partial or skipped.
    pub reason: Option<String>,
    /// The shell command that collects what is missing.
    pub remedy: Option<String>,
}

/// What the partial and skipped rules lack, all together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingInput {
    pub what: String,
    pub command: Option<String>,
}
