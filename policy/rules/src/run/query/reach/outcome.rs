//! The result of following a client's connections.

use serde_json::{Value, json};

use crate::cluster::network_policy::Truth;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reachability {
    /// Nothing that was read stops it.
    Allowed,
    /// Every backend and port that was asked about is stopped.
    Denied,
    /// Some are stopped, and some are not.
    Partly,
    Unknown,
}

impl Reachability {
    /// Its name for programs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Denied => "denied",
            Self::Partly => "partly",
            Self::Unknown => "unknown",
        }
    }

    /// The result of two steps on one way.
    pub(super) fn then(self, next: Self) -> Self {
        [Self::Denied, Self::Unknown, Self::Partly]
            .into_iter()
            .find(|&result| self == result || next == result)
            .unwrap_or(Self::Allowed)
    }

    /// The result of several ways. Where some are denied and the rest are unknown, all may be denied.
    pub(super) fn across(results: &[Self]) -> Self {
        let has = |result| results.contains(&result);
        if has(Self::Partly) || has(Self::Allowed) && has(Self::Denied) {
            Self::Partly
        } else if has(Self::Unknown) {
            Self::Unknown
        } else {
            results.first().copied().unwrap_or(Self::Unknown)
        }
    }
}

impl From<Truth<'_>> for Reachability {
    fn from(allows: Truth<'_>) -> Self {
        match allows {
            Truth::Yes => Self::Allowed,
            Truth::No => Self::Denied,
            Truth::Unknown(_) => Self::Unknown,
        }
    }
}

/// The places that a request passes, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Stage {
    Dns,
    Egress,
    Service,
    Endpoints,
    Node,
    Ingress,
}

impl Stage {
    pub(super) fn title(self) -> &'static str {
        match self {
            Self::Dns => "DNS",
            Self::Egress => "Egress",
            Self::Service => "Service",
            Self::Endpoints => "Endpoints",
            Self::Node => "Node",
            Self::Ingress => "Ingress",
        }
    }

    pub(super) fn step(self, result: Reachability, text: impl Into<String>) -> ReachStep {
        ReachStep {
            stage: self,
            result,
            text: text.into(),
            policies: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ReachStep {
    pub(super) stage: Stage,
    pub result: Reachability,
    /// Whole sentences.
    pub text: String,
    /// The NetworkPolicies that isolate the pod at this step, as in "shop/deny-all".
    pub policies: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reach {
    /// As in "Pod shop/cart-0".
    pub client: String,
    /// Whether the client may connect to the subject's address.
    pub connection: Reachability,
    /// Whether the client may look the subject's name up.
    pub dns: Reachability,
    /// One or two sentences that back both.
    pub summary: String,
    pub steps: Vec<ReachStep>,
    /// The least NetworkPolicies that would allow what is denied, as YAML.
    pub suggestion: Option<String>,
}

impl Reach {
    pub(crate) fn to_json(&self) -> Value {
        let steps = self.steps.iter().map(|step| {
            json!({
                "step": step.stage.title().to_ascii_lowercase(),
                "title": step.stage.title(),
                "result": step.result.name(),
                "text": step.text,
                "policies": step.policies,
            })
        });
        json!({
            "client": self.client,
            "connection": self.connection.name(),
            "dns": self.dns.name(),
            "summary": self.summary,
            "steps": steps.collect::<Value>(),
            "suggestion": self.suggestion,
        })
    }
}
