//! What both versions of the contract share: calling a component, answering its imports, and the common records.

use anyhow::{Context, Error, Result, anyhow};
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::Lookup;
use wasmtime::component::{Component, Instance, InstancePre, Linker};
use wasmtime::{Store, format_err};

use super::reported::Reported;
use crate::contract::{Finding, ObjectRef, Rule};
use crate::guest::feed::Feed;
use crate::guest::grants::{Capabilities, ClusterView};
use crate::guest::interface::{Abi, Guest, Loaded, Setup};
use crate::sandbox::{Budget, Meter, Metered, explain_failure};

const NOT_IN_REVIEW: &str = "look-ups are answered only during a review";
pub const NOT_A_POLICY: &str = "it is not a podsane policy";

pub fn exports(component: &Component, interface: &str) -> bool {
    component.get_export_index(None, interface).is_some()
}

/// A linked component, which makes a fresh instance for each call.
pub struct Caller {
    pub pre: InstancePre<CallState>,
    pub setup: Setup,
}

impl Caller {
    pub fn link(
        component: &Component,
        setup: Setup,
        add_imports: impl FnOnce(&mut Linker<CallState>) -> wasmtime::Result<()>,
    ) -> Result<Self> {
        let mut linker = Linker::new(component.engine());
        add_imports(&mut linker)?;
        let pre = linker
            .instantiate_pre(component)
            .map_err(Error::from)
            .context("its imports do not fit")?;
        Ok(Self { pre, setup })
    }

    /// `call` is also given the policy's settings.
    pub fn call<R>(
        &self,
        budget: Budget,
        imports: Imports,
        call: impl FnOnce(&mut Store<CallState>, &Instance, &Vec<u8>) -> wasmtime::Result<R>,
    ) -> Result<R> {
        let mut store = budget.store(self.pre.engine(), |meter| CallState {
            meter,
            imports,
            reported: Reported::default(),
        });
        let instance = self.pre.instantiate(&mut store);
        instance
            .and_then(|instance| call(&mut store, &instance, &self.setup.settings))
            .map_err(explain_failure)
    }
}

/// The fields that a policy reads of some kinds.
pub struct Need {
    /// None stands for all custom resources.
    pub kind: Option<GroupKind>,
    pub fields: Vec<Vec<String>>,
    pub indexed: bool,
    pub files_only: bool,
    pub optional: bool,
}

impl Need {
    fn selected(&self) -> Selected {
        let optional = self.optional;
        match &self.kind {
            Some(kind) => {
                let kinds = KindPattern::One(kind.clone());
                Selected {
                    kinds,
                    mask: Mask::of(&self.fields),
                    live: !self.files_only,
                    optional,
                }
            }
            None => {
                let metadata = self
                    .fields
                    .iter()
                    .filter(|path| path.first().is_some_and(|root| root == "metadata"));
                Selected {
                    kinds: KindPattern::CustomResources,
                    mask: Mask::of(metadata),
                    live: false,
                    optional,
                }
            }
        }
    }
}

pub fn loaded(abi: Abi, guest: impl Guest + 'static, rules: Vec<Rule>, needs: &[Need]) -> Loaded {
    Loaded {
        abi,
        guest: Box::new(guest),
        rules,
        context: Selection(needs.iter().map(Need::selected).collect()),
        audited: Selection::default(),
        indexed: needs
            .iter()
            .filter(|need| need.indexed)
            .map(|need| need.selected().kinds)
            .collect(),
        capabilities: Capabilities::all(),
    }
}

pub fn invalid_settings(reason: String) -> Error {
    anyhow!("its settings are not valid: {reason}")
}

pub fn convert<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

/// What the imports answer from during one call.
pub enum Imports {
    Nothing,
    Scan(Feed),
    Review(ClusterView),
}

pub struct CallState {
    meter: Meter,
    imports: Imports,
    reported: Reported,
}

impl Metered for CallState {
    fn meter(&mut self) -> &mut Meter {
        &mut self.meter
    }
}

/// An object's masked JSON, or None if it is absent. The error is the reason for not knowing.
pub type Fetched = Result<Option<Vec<u8>>, String>;

impl CallState {
    pub fn read_feed<R: Default>(
        &mut self,
        read: impl FnOnce(&mut Feed) -> Result<R>,
    ) -> wasmtime::Result<R> {
        let Imports::Scan(feed) = &mut self.imports else {
            return Ok(R::default());
        };
        let result = read(feed);
        self.meter.excuse(feed.take_waited());
        result.map_err(|error| format_err!("{error:#}"))
    }

    pub fn add_reported(
        &mut self,
        findings: impl Iterator<Item = Finding>,
    ) -> wasmtime::Result<()> {
        findings.for_each(|finding| self.reported.add(finding));
        self.meter.check_output(self.reported.bytes)
    }

    pub fn take_reported(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.reported).findings
    }

    pub fn fetch(&self, keys: &[ObjectRef], fresh: bool) -> wasmtime::Result<Vec<Fetched>> {
        let Imports::Review(cluster) = &self.imports else {
            return Ok(vec![Err(NOT_IN_REVIEW.into()); keys.len()]);
        };
        let mut bytes = 0;
        let answers = cluster
            .get(keys.iter().map(ObjectKey::from).collect(), fresh)
            .into_iter()
            .map(|lookup| {
                Ok(match lookup {
                    Lookup::Found(object) => {
                        // Else a short list of keys could make the host copy one large object without end.
                        bytes += object.json.len();
                        self.meter.check_room(bytes)?;
                        masked(cluster, &object).map(Some)
                    }
                    Lookup::Absent => Ok(None),
                    Lookup::Unknown(reason) => Err(reason),
                })
            });
        answers.collect()
    }

    /// The first objects under the index key, and how many there are in all.
    pub fn search(
        &self,
        kind: &GroupKind,
        key: &str,
        limit: u32,
    ) -> Result<(Vec<Vec<u8>>, u32), String> {
        let Imports::Review(cluster) = &self.imports else {
            return Err(NOT_IN_REVIEW.into());
        };
        let matches = cluster.by_index(kind, key, limit as usize)?;
        let objects = matches
            .objects
            .iter()
            .map(|object| masked(cluster, object))
            .collect::<Result<_, _>>()?;
        Ok((objects, u32::try_from(matches.total).unwrap_or(u32::MAX)))
    }
}

fn masked(cluster: &ClusterView, object: &Object) -> Result<Vec<u8>, String> {
    let mut json = Vec::new();
    cluster.grants.writer(&object.key.kind)(object, &mut json)
        .map_err(|error| error.to_string())?;
    Ok(json)
}

/// Converts the records that both versions of the contract define alike. The caller has `types`, `cluster` and
/// `judge` in scope.
macro_rules! convert_common_records {
    (related_object: $related:ty, note: $note:ty) => {
        impl From<types::GroupKind> for GroupKind {
            fn from(kind: types::GroupKind) -> Self {
                Self {
                    group: kind.group,
                    kind: kind.kind,
                }
            }
        }

        impl From<GroupKind> for types::GroupKind {
            fn from(kind: GroupKind) -> Self {
                Self {
                    group: kind.group,
                    kind: kind.kind,
                }
            }
        }

        impl From<super::common::Fetched> for cluster::Lookup {
            fn from(fetched: super::common::Fetched) -> Self {
                match fetched {
                    Ok(Some(json)) => Self::Found(json),
                    Ok(None) => Self::Absent,
                    Err(reason) => Self::Unknown(reason),
                }
            }
        }

        impl From<types::ObjectRef> for contract::ObjectRef {
            fn from(object: types::ObjectRef) -> Self {
                Self {
                    kind: object.kind.into(),
                    namespace: object.namespace,
                    name: object.name,
                }
            }
        }

        impl From<types::Severity> for contract::Severity {
            fn from(severity: types::Severity) -> Self {
                match severity {
                    types::Severity::Info => Self::Info,
                    types::Severity::Warning => Self::Warning,
                    types::Severity::Error => Self::Error,
                }
            }
        }

        impl From<$related> for contract::RelatedObject {
            fn from(related: $related) -> Self {
                Self {
                    object: related.object.into(),
                    source: related.source,
                    role: related.role.into(),
                    label: related.label.into(),
                    detail: related.detail.into(),
                }
            }
        }

        impl From<$note> for contract::Note {
            fn from(note: $note) -> Self {
                Self {
                    message: note.message,
                    source: note.source,
                }
            }
        }

        impl From<judge::Rule> for contract::Rule {
            fn from(rule: judge::Rule) -> Self {
                Self {
                    name: rule.name,
                    topic: rule.topic,
                    summary: rule.summary,
                    explanation: rule.explanation,
                    default_level: rule.default_level.map(Into::into),
                    level: rule.level.map(Into::into),
                    lag: rule.lag,
                }
            }
        }

        impl From<judge::Kinds> for Option<GroupKind> {
            fn from(kinds: judge::Kinds) -> Self {
                match kinds {
                    judge::Kinds::One(kind) => Some(kind.into()),
                    judge::Kinds::CustomResources => None,
                }
            }
        }

        impl From<judge::RuleStatus> for contract::RuleStatus {
            fn from(given: judge::RuleStatus) -> Self {
                let status = match given.status {
                    judge::Status::Evaluated => contract::Status::Evaluated,
                    judge::Status::Partial => contract::Status::Partial,
                    judge::Status::Skipped => contract::Status::Skipped,
                    judge::Status::Off => contract::Status::Off,
                };
                Self {
                    rule: given.rule,
                    status,
                    reason: given.reason,
                    remedy: given.remedy,
                }
            }
        }

        impl From<judge::Suppression> for contract::Suppression {
            fn from(suppression: judge::Suppression) -> Self {
                Self {
                    description: suppression.description,
                    source: suppression.source,
                    used: suppression.used,
                }
            }
        }
    };
}
pub(super) use convert_common_records;
