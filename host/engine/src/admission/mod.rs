//! Answers one admission request, the same way for `serve` and `admit`. The policy answers as if it were
//! enforced, and its mode is applied here.

mod request;
mod response;

use std::sync::Arc;

use anyhow::{Context, Error, Result};
use podsane_objects::store::Lookups;
pub use request::{Malformed, Request};
pub use response::Response;

use crate::contract::{Finding, Review, Run};
use crate::guest::{Decision, Unreadable};
use crate::policy::{Mode, Module, Policy};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Validate,
    /// The request only shows a stored object, and the mode does not apply.
    Audit,
}

impl Route {
    pub fn name(self) -> &'static str {
        match self {
            Self::Validate => "validate",
            Self::Audit => "audit",
        }
    }
}

/// How a review ended, once the policy's mode is applied.
#[derive(Debug)]
pub enum Disposition {
    Allowed,
    Mutated,
    /// Holds the policy's reason.
    Denied(String),
    /// Allowed only because the mode is monitor.
    WouldDeny(String),
    /// The policy cannot read the request. Holds its reason.
    Unreadable(String),
    Failed(Error),
}

/// The host's answer to a review, and what the operator should know of it.
pub struct Ruling {
    /// None when the policy gave no verdict and is enforced, so that the cluster's `failurePolicy` decides.
    pub response: Option<Response>,
    pub disposition: Disposition,
    /// For the operator only.
    pub findings: Vec<Finding>,
    /// Why the policy could not look at all that it needed. With this, no finding does not mean no fault.
    pub unchecked: Option<String>,
}

/// With no `policyMode`, a loaded module is enforced, as it would be in Kubewarden.
fn mode_of(policy: &Policy) -> Mode {
    policy
        .entry
        .mode
        .unwrap_or(if policy.entry.module == Module::BuiltIn {
            Mode::Monitor
        } else {
            Mode::Protect
        })
}

/// Blocks while the policy runs.
pub fn answer(
    policy: &Policy,
    request: &Request,
    route: Route,
    run: Run,
    lookups: Arc<dyn Lookups>,
) -> Ruling {
    crate::background::expect_reviews();
    let terms = Terms {
        policy: &policy.name,
        enforcement: match (route, mode_of(policy)) {
            (Route::Audit, _) => Enforcement::Audit,
            (Route::Validate, Mode::Monitor) => Enforcement::Monitor,
            (Route::Validate, Mode::Protect) => Enforcement::Protect,
        },
        allowed_to_mutate: policy.entry.allowed_to_mutate,
        message: policy.entry.message.as_deref(),
    };
    let may_mutate = terms.enforcement == Enforcement::Protect && terms.allowed_to_mutate;
    let decision = request.to_json().and_then(|json| {
        policy.admit(
            Review {
                caller: request.caller,
                request: json,
                audit: route == Route::Audit,
                may_mutate,
                run,
            },
            lookups,
        )
    });
    terms.apply(Response::allowing(request), decision)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Enforcement {
    Monitor,
    Protect,
    Audit,
}

struct Terms<'a> {
    policy: &'a str,
    enforcement: Enforcement,
    allowed_to_mutate: bool,
    /// Replaces the policy's reason for a denial.
    message: Option<&'a str>,
}

impl Terms<'_> {
    fn apply(&self, mut response: Response, decision: Result<Decision>) -> Ruling {
        let Decision {
            verdict,
            code,
            audit_annotations,
        } = match decision.and_then(|decision| self.check(decision)) {
            Ok(decision) => decision,
            Err(error) => {
                let (what, disposition) = match error.downcast_ref() {
                    Some(Unreadable(reason)) => (
                        "cannot read the object",
                        Disposition::Unreadable(reason.clone()),
                    ),
                    None => ("failed", Disposition::Failed(error)),
                };
                response.warn(&[format!(
                    "policy `{}` {what}, so this request was not checked",
                    self.policy
                )]);
                let response = (self.enforcement == Enforcement::Monitor).then_some(response);
                return Ruling {
                    response,
                    disposition,
                    findings: Vec::new(),
                    unchecked: None,
                };
            }
        };
        let mut warnings = verdict.warnings;
        let may_not_patch = self.enforcement != Enforcement::Audit && !self.allowed_to_mutate;
        let forbidden_mutation = || {
            format!(
                "policy `{}` changed the object, and is not allowedToMutate",
                self.policy
            )
        };
        let denial = verdict
            .denial
            .or_else(|| (verdict.patch.is_some() && may_not_patch).then(forbidden_mutation));

        let disposition = match (self.enforcement, denial, verdict.patch) {
            (Enforcement::Monitor, Some(reason), _) => {
                if warnings.is_empty() {
                    warnings.push(self.message.unwrap_or(&reason).to_owned());
                }
                Disposition::WouldDeny(reason)
            }
            (enforcement, Some(reason), _) => {
                response.deny(
                    &reason,
                    self.message.filter(|_| enforcement == Enforcement::Protect),
                    code,
                );
                Disposition::Denied(reason)
            }
            (Enforcement::Protect | Enforcement::Audit, None, Some(patch)) => {
                response.patch(&patch);
                Disposition::Mutated
            }
            (_, None, _) => Disposition::Allowed,
        };
        response.warn(&warnings);
        response.annotate(audit_annotations);
        Ruling {
            response: Some(response),
            disposition,
            findings: verdict.findings,
            unchecked: verdict.unchecked,
        }
    }

    /// A patch that an API server could not parse is the policy's failure, and an empty one is no patch.
    fn check(&self, mut decision: Decision) -> Result<Decision> {
        if let Some(patch) = &decision.verdict.patch {
            let operations: json_patch::Patch =
                serde_json::from_slice(patch).with_context(|| {
                    format!(
                        "policy `{}` failed: its patch is not a JSON patch",
                        self.policy
                    )
                })?;
            decision.verdict.patch.take_if(|_| operations.is_empty());
        }
        Ok(decision)
    }
}

#[cfg(test)]
mod tests {
    use anyhow::anyhow;
    use serde_json::{Value, json};

    use super::Enforcement::{Audit, Monitor, Protect};
    use super::*;
    use crate::contract::Verdict;

    const PATCH: &str = r#"[{"op":"remove","path":"/a"}]"#;

    fn decision(denial: Option<&str>, patch: Option<&str>) -> Result<Decision> {
        let verdict = Verdict {
            denial: denial.map(Into::into),
            patch: patch.map(Into::into),
            ..Verdict::default()
        };
        Ok(Decision {
            verdict,
            code: Some(409),
            audit_annotations: [("k".into(), "v".into())].into(),
        })
    }

    /// The `response`, or null when there is none.
    fn respond(
        enforcement: Enforcement,
        allowed_to_mutate: bool,
        decision: Result<Decision>,
    ) -> Value {
        let terms = Terms {
            policy: "p",
            enforcement,
            allowed_to_mutate,
            message: Some("ask the platform team"),
        };
        let request = Request::from_review_or_request(request::tests::REQUEST).unwrap();
        json!(terms.apply(Response::allowing(&request), decision).response)["response"].take()
    }

    #[test]
    fn a_denial_is_a_warning_in_monitor_reworded_in_protect_and_untouched_in_an_audit() {
        let denied = |enforcement| respond(enforcement, true, decision(Some("bad"), Some(PATCH)));
        let annotations = json!({"k": "v"});
        assert_eq!(
            denied(Monitor),
            json!({"uid": "1", "allowed": true, "warnings": ["ask the platform team"], "auditAnnotations": annotations})
        );
        let status = json!({"code": 409, "message": "ask the platform team", "details": {"causes": [{"message": "bad"}]}});
        assert_eq!(
            denied(Protect),
            json!({"uid": "1", "allowed": false, "status": status, "auditAnnotations": annotations})
        );
        assert_eq!(
            denied(Audit)["status"],
            json!({"code": 409, "message": "bad"})
        );
    }

    #[test]
    fn a_patch_needs_protect_and_leave_to_mutate() {
        for (enforcement, leave, allowed, patched) in [
            (Protect, true, true, true),
            (Protect, false, false, false),
            (Monitor, true, true, false),
            (Monitor, false, true, false),
            (Audit, false, true, true),
        ] {
            let response = respond(enforcement, leave, decision(None, Some(PATCH)));
            assert_eq!(
                (
                    response["allowed"] == true,
                    response["patchType"] == "JSONPatch"
                ),
                (allowed, patched)
            );
        }
        assert_eq!(
            respond(Protect, false, decision(None, Some("[]")))["allowed"],
            true
        );
    }

    #[test]
    fn a_failure_is_answered_only_in_monitor() {
        assert_eq!(
            respond(Monitor, false, Err(anyhow!("trap")))["allowed"],
            true
        );
        assert!(respond(Protect, false, Err(anyhow!("trap"))).is_null());
        assert!(respond(Audit, false, Err(anyhow!("trap"))).is_null());
        assert!(respond(Protect, true, decision(None, Some("{}"))).is_null());
    }
}
