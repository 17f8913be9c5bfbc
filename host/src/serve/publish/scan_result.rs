//! The announced findings after one scan, and what of each may be shown in its namespace.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use podsane_engine::contract::{Finding, Severity};
use podsane_engine::policy::Policy;
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::{IndexedStore, Lookup, Lookups};
use serde_json::{Value, json};

use crate::serve::logging;
use crate::serve::tracker::{Announced, FindingTracker};

const LONGEST_REMEDY: usize = 2048;

#[derive(Default)]
pub struct ScanResult {
    pub(super) findings: Vec<ScannedFinding>,
    /// The rules of each policy that have not run for the settle time. None stands for all of its rules.
    pub(super) unsettled_rules: BTreeMap<Arc<str>, Option<BTreeSet<String>>>,
}

pub(super) struct ScannedFinding {
    pub policy: Arc<str>,
    pub announced: Announced,
    /// None when the store does not hold the object at fault.
    pub object: Option<Arc<Object>>,
    /// policies.yaml lets the policy patch the kind of object that the finding's fix names.
    pub may_fix: bool,
}

impl ScanResult {
    pub fn new<'a>(
        trackers: impl Iterator<Item = (&'a Policy, &'a FindingTracker)>,
        store: &IndexedStore,
    ) -> Self {
        let mut result = Self::default();
        for (policy, tracker) in trackers {
            let unsettled = tracker
                .unsettled_rules()
                .map(|rules| rules.cloned().collect());
            result
                .unsettled_rules
                .insert(policy.name.clone(), unsettled);
            for announced in tracker.announced() {
                let object = match store
                    .get(&[ObjectKey::from(&announced.finding.object)], false)
                    .pop()
                {
                    Some(Lookup::Found(object)) => Some(object),
                    _ => None,
                };
                let fix = announced.finding.fix.as_ref();
                let may_fix =
                    fix.is_some_and(|fix| policy.entry.allowed_to_fix.contains(&fix.object.kind));
                result.findings.push(ScannedFinding {
                    policy: policy.name.clone(),
                    announced: announced.clone(),
                    object,
                    may_fix,
                });
            }
        }
        result
            .findings
            .sort_by_key(|scanned| std::cmp::Reverse(scanned.finding().severity));
        result
    }

    /// The errors, and then the warnings.
    pub(super) fn faults(&self) -> impl Iterator<Item = &ScannedFinding> {
        self.findings
            .iter()
            .filter(|scanned| scanned.finding().severity != Severity::Info)
    }

    /// Whether the lack of a finding of this rule means that the fault has ended, or its policy is gone.
    pub(super) fn is_settled(&self, policy: &str, rule: &str) -> bool {
        self.unsettled_rules
            .get(policy)
            .is_none_or(|rules| rules.as_ref().is_some_and(|rules| !rules.contains(rule)))
    }
}

impl ScannedFinding {
    pub fn finding(&self) -> &Finding {
        &self.announced.finding
    }

    /// None for a cluster-scoped object.
    pub fn namespace(&self) -> Option<&str> {
        self.finding()
            .object
            .namespace
            .as_deref()
            .filter(|namespace| !namespace.is_empty())
    }

    /// An ObjectReference. `kubectl describe` shows an Event only if this has the uid.
    pub fn reference(&self) -> Value {
        let object = &self.finding().object;
        let mut reference = json!({"kind": object.kind.kind, "name": object.name});
        if let Some(namespace) = self.namespace() {
            reference["namespace"] = namespace.into();
        }
        if let Some(stored) = &self.object {
            let mut json: Value = serde_json::from_slice(&stored.json.bytes()).unwrap_or_default();
            reference["apiVersion"] = json["apiVersion"].take();
            reference["uid"] = stored.uid.as_deref().unwrap_or_default().into();
        }
        reference
    }

    pub fn message(&self) -> String {
        match &self.finding().message {
            message if self.names_other_namespace(message) => {
                "This finding involves another namespace. podsane's log has it.".into()
            }
            message => logging::shortened(message),
        }
    }

    /// None rather than a part of it, since half a command can do harm.
    pub fn remedy(&self) -> Option<String> {
        let remedy = self.finding().help();
        (!remedy.is_empty()
            && remedy.len() <= LONGEST_REMEDY
            && !self.names_other_namespace(&remedy))
        .then_some(remedy)
    }

    /// The built-in policy names such objects only as related ones. A loaded policy may also do so in its text.
    fn names_other_namespace(&self, text: &str) -> bool {
        let finding = self.finding();
        let objects = || {
            finding
                .related
                .iter()
                .map(|related| &related.object)
                .chain([&finding.object])
        };
        let words = text.split(|letter: char| !letter.is_alphanumeric() && !"-./".contains(letter));
        let words: BTreeSet<_> = words.map(|word| word.trim_end_matches('.')).collect();
        objects().any(|object| {
            let Some(other) = object
                .namespace
                .as_deref()
                .filter(|namespace| Some(*namespace) != self.namespace())
            else {
                return false;
            };
            let is_also_ours = objects()
                .any(|own| own.namespace.as_deref() == self.namespace() && own.name == object.name);
            let full = format!("{other}/{}", object.name);
            let typed = format!("/{}", object.name);
            words.iter().any(|word| {
                word.ends_with(&full)
                    || (!is_also_ours && (*word == object.name || word.ends_with(&typed)))
            })
        })
    }
}

#[cfg(test)]
pub(super) mod tests {
    use k8s_openapi::jiff::Timestamp;
    use podsane_engine::contract::{RelatedObject, Step};

    use super::*;
    use crate::serve::tracker::tests::finding;

    pub fn scanned(finding: Finding) -> ScannedFinding {
        let announced = Announced {
            finding: Arc::new(finding),
            first_seen: Timestamp::now(),
            is_current: true,
        };
        ScannedFinding {
            policy: "podsane".into(),
            announced,
            object: None,
            may_fix: true,
        }
    }

    #[test]
    fn text_that_names_an_object_of_another_namespace_is_withheld() {
        for (other, text, is_shown) in [
            (
                "vault-0",
                "a pod of another namespace holds the address of web-0",
                true,
            ),
            ("vault-0", "Pod bank/vault-0 holds it", false),
            ("vault-0", "It is held by vault-0.", false),
            ("vault-0", "kubectl delete pod/vault-0 -n bank", false),
            ("web-0", "Pod shop/web-0 has a twin", true),
            ("web-0", "Pod bank/web-0 is its twin", false),
        ] {
            let mut object = finding("", other).object;
            object.namespace = Some("bank".into());
            let (role, label, detail) = Default::default();
            let scanned = scanned(Finding {
                message: text.into(),
                remedy: vec![Step {
                    text: text.into(),
                    command: None,
                }],
                related: vec![RelatedObject {
                    object,
                    source: None,
                    role,
                    label,
                    detail,
                }],
                ..finding("key", "web-0")
            });
            assert_eq!(
                (scanned.message() == text, scanned.remedy().is_some()),
                (is_shown, is_shown),
                "{text}"
            );
        }
    }
}
