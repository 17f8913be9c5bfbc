//! What one policy is allowed to see of the stored objects.

use std::sync::Arc;

use anyhow::Result;
use hashbrown::HashMap;
use parking_lot::Mutex;
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Selection;
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::{Coverage, KindScope, Lookup, Lookups, Matches};

/// The `hostCapabilities` of a policy: `*`, a prefix such as `kubernetes/*`, or whole names.
#[derive(Clone, Debug, Default)]
pub struct Capabilities(pub Vec<String>);

impl Capabilities {
    pub const GET: &str = "kubernetes/get_resource";
    pub const LIST_ALL: &str = "kubernetes/list_resources_all";
    pub const LIST_BY_NAMESPACE: &str = "kubernetes/list_resources_by_namespace";

    pub fn all() -> Self {
        Self(vec!["*".into()])
    }

    pub fn allow(&self, capability: &str) -> bool {
        self.0
            .iter()
            .any(|pattern| match pattern.strip_suffix('*') {
                Some(prefix) => capability.starts_with(prefix),
                None => pattern == capability,
            })
    }
}

pub struct Grants {
    pub policy: Arc<str>,
    /// The granted part of what the policy reads.
    pub context: Selection,
    /// Kinds that it reads and is not granted.
    pub refused: Vec<GroupKind>,
    pub capabilities: Capabilities,
    /// What all policies together keep, which may be more than this one should see.
    pub stored: Arc<Selection>,
    pub maskers: Mutex<HashMap<GroupKind, Option<Arc<Masker>>>>,
}

impl Grants {
    /// Returns what appends an object of this kind, cut down to the policy's own fields.
    pub fn writer(&self, kind: &GroupKind) -> impl Fn(&Object, &mut Vec<u8>) -> Result<()> + use<> {
        let masker = self.masker(kind);
        move |object, json| match &masker {
            Some(masker) => masker.apply(&object.json.bytes(), json),
            None => {
                object.json.append_to(json);
                Ok(())
            }
        }
    }

    fn masker(&self, kind: &GroupKind) -> Option<Arc<Masker>> {
        let mut maskers = self.maskers.lock();
        if let Some(masker) = maskers.get(kind) {
            return masker.clone();
        }
        let own = self.context.mask_for(kind);
        let masker = (own != self.stored.mask_for(kind)).then(|| Arc::new(Masker::new(&own)));
        maskers.insert(kind.clone(), masker.clone());
        masker
    }

    pub fn scope(&self, scope: &[KindScope]) -> Vec<KindScope> {
        let refused = self.refused.iter().map(|kind| KindScope {
            kind: kind.clone(),
            coverage: Coverage::Unavailable(format!(
                "{kind} is not in the policy's contextAwareResources"
            )),
        });
        scope
            .iter()
            .filter(|entry| self.context.wants(&entry.kind))
            .cloned()
            .chain(refused)
            .collect()
    }

    /// The wording is Kubewarden's, which its policies match on.
    pub fn permit(&self, capability: &str, kind: &GroupKind) -> Result<(), String> {
        if !self.capabilities.allow(capability) {
            return Err(format!(
                "Policy has not been granted access to the '{capability}' host capability"
            ));
        }
        if !self.context.wants(kind) {
            return Err(format!(
                "Policy has not been granted access to Kubernetes {kind} resources"
            ));
        }
        Ok(())
    }
}

/// The cluster as one policy's review sees it.
#[derive(Clone)]
pub struct ClusterView {
    pub grants: Arc<Grants>,
    pub lookups: Arc<dyn Lookups>,
}

impl ClusterView {
    pub fn get(&self, keys: Vec<ObjectKey>, fresh: bool) -> Vec<Lookup> {
        let permits: Vec<_> = keys
            .iter()
            .map(|key| self.grants.permit(Capabilities::GET, &key.kind))
            .collect();
        let permitted: Vec<_> = keys
            .into_iter()
            .zip(&permits)
            .filter_map(|(key, permit)| permit.is_ok().then_some(key))
            .collect();
        let mut answers = self.lookups.get(&permitted, fresh).into_iter();
        let answer = |permit| match permit {
            Ok(()) => answers
                .next()
                .unwrap_or(Lookup::Unknown("no answer".into())),
            Err(reason) => Lookup::Unknown(reason),
        };
        permits.into_iter().map(answer).collect()
    }

    pub fn by_index(&self, kind: &GroupKind, key: &str, limit: usize) -> Result<Matches, String> {
        self.grants.permit(Capabilities::LIST_ALL, kind)?;
        self.lookups.by_index(&self.grants.policy, kind, key, limit)
    }

    #[cfg(feature = "kubewarden")]
    pub fn list(
        &self,
        kind: &GroupKind,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<Object>>, String> {
        let capability = if namespace.is_some() {
            Capabilities::LIST_BY_NAMESPACE
        } else {
            Capabilities::LIST_ALL
        };
        self.grants.permit(capability, kind)?;
        self.lookups.list(kind, namespace)
    }
}
