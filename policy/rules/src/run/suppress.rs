//! Silencing findings with a reason: by the `ignore` setting, or by the `podsane/ignore`
//! annotation.

use rustc_hash::FxHashMap;

use crate::cluster::Cluster;
use crate::cluster::view::View;
use crate::model::{IGNORE_ANNOTATION, Meta};
use crate::report::status::{RuleStatus, Status};
use crate::settings::suppression::Suppression;
use crate::value::kind::KINDS;
use crate::{Finding, Kind, Note, ObjectRef, Settings, rules};

/// The rules and reasons in an annotation, whose lines read `rule, rule: reason`, and what is wrong
/// with it.
fn annotated(meta: &Meta) -> Vec<Result<(&'static str, &str), String>> {
    let mut items = Vec::new();
    for line in meta
        .ignore
        .as_deref()
        .unwrap_or_default()
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
    {
        match line
            .split_once(':')
            .map(|(names, reason)| (names, reason.trim()))
        {
            Some((names, reason)) if !reason.is_empty() => {
                items.extend(
                    names
                        .split(',')
                        .map(|name| Ok((rules::named(name.trim())?.name, reason))),
                );
            }
            _ => items.push(Err(format!(
                "{line:?} gives no reason; write \"rule-name: reason\""
            ))),
        }
    }
    items
}

/// The reason that the object's own annotation gives for silencing `rule`.
pub(crate) fn annotated_reason<'a>(meta: &'a Meta, rule: &str) -> Option<&'a str> {
    annotated(meta)
        .into_iter()
        .flatten()
        .find(|(name, _)| *name == rule)
        .map(|(_, reason)| reason)
}

/// Marks the suppressed findings, and lists every suppression with whether it was used.
pub(crate) fn apply(
    cluster: &Cluster,
    settings: &Settings,
    rules: &[RuleStatus],
    findings: &mut [Box<Finding>],
    notes: &mut Vec<Note>,
) -> Vec<Suppression> {
    let mut annotations = Annotations::new(cluster, rules, notes);
    if settings.ignore.is_empty() && annotations.reasons.is_empty() {
        return Vec::new();
    }
    let mut used = vec![false; settings.ignore.len()];
    for finding in findings {
        let mut reason = annotations.reason_for(finding);
        for (ignore, used) in settings.ignore.iter().zip(&mut used) {
            if ignore.covers(
                finding.rule,
                &finding.object,
                finding.stable_name.as_deref(),
            ) {
                *used = true;
                reason = reason.or(Some(&ignore.reason));
            }
        }
        finding.suppressed = reason.map(String::from);
    }
    let configured = settings.ignore.iter().zip(used);
    let configured = configured.map(|(ignore, used)| Suppression {
        description: ignore.description(),
        source: None,
        used,
    });
    let mut suppressions: Vec<_> = configured
        .chain(annotations.suppressions.into_values())
        .collect();
    suppressions.sort();
    suppressions
}

/// An object and its unit.
type ObjectId = (ObjectRef, Option<u32>);

struct Annotations<'a> {
    cluster: &'a Cluster,
    /// For an object and a rule, the reason and where a person wrote it: pods and ReplicaSets only
    /// carry copies.
    reasons: FxHashMap<(ObjectId, &'static str), (&'a str, ObjectId)>,
    suppressions: FxHashMap<(ObjectId, &'static str), Suppression>,
}

impl<'a> Annotations<'a> {
    fn new(cluster: &'a Cluster, rules: &[RuleStatus], notes: &mut Vec<Note>) -> Self {
        let mut annotations = Self {
            cluster,
            reasons: FxHashMap::default(),
            suppressions: FxHashMap::default(),
        };
        // A suppression of a rule that could not run may well be needed, so it is not called
        // unused.
        let ran = |name| {
            rules.iter().any(|it| {
                it.rule == name && matches!(it.status, Status::Evaluated | Status::Partial)
            })
        };
        let mut mistakes = Vec::new();
        for meta in cluster.metas().filter(|meta| meta.ignore.is_some()) {
            let own = (meta.reference(), meta.unit);
            let origin = annotations.origin(meta);
            let source = if origin == own {
                meta.source
            } else {
                cluster
                    .meta_of(&origin.0, origin.1)
                    .and_then(|it| it.source)
            };
            for item in annotated(meta) {
                match item {
                    Ok((rule, reason)) if ran(rule) => {
                        annotations
                            .reasons
                            .entry((own.clone(), rule))
                            .or_insert((reason, origin.clone()));
                        let description = format!(
                            "the {IGNORE_ANNOTATION} annotation for {rule} on {}",
                            origin.0
                        );
                        let suppression = Suppression {
                            description,
                            source,
                            used: false,
                        };
                        annotations
                            .suppressions
                            .insert((origin.clone(), rule), suppression);
                    }
                    Ok(_) => {}
                    Err(mistake) => {
                        let message = format!(
                            "the {IGNORE_ANNOTATION} annotation on {} has no effect: {mistake}",
                            origin.0
                        );
                        mistakes.push(Note { message, source });
                    }
                }
            }
        }
        mistakes.sort();
        mistakes.dedup();
        notes.append(&mut mistakes);
        annotations
    }

    /// The workloads above `meta`, the nearest first.
    fn owners(&self, meta: &Meta) -> Vec<ObjectId> {
        let with_unit = |owner| {
            let unit = self
                .cluster
                .meta_of(&owner, meta.unit)
                .map_or(meta.unit, |owner| owner.unit);
            (owner, unit)
        };
        self.cluster
            .owners_of(meta)
            .into_iter()
            .map(with_unit)
            .collect()
    }

    /// The highest owner that the annotation may have been copied from, or else the object itself.
    fn origin(&self, meta: &Meta) -> ObjectId {
        let text = meta.ignore.as_deref().unwrap_or_default();
        let has_text = |owner: &Meta| owner.ignore.as_ref().is_some_and(|own| own.contains(text));
        let owners = self.owners(meta).into_iter();
        let carriers = owners
            .take_while(|(owner, unit)| self.cluster.meta_of(owner, *unit).is_none_or(has_text));
        carriers
            .last()
            .unwrap_or_else(|| (meta.reference(), meta.unit))
    }

    /// The annotation for `rule` on `object` or on a workload above it.
    fn inherited(
        &self,
        object: &ObjectRef,
        unit: Option<u32>,
        rule: &'static str,
    ) -> Option<(&'a str, ObjectId)> {
        // A sandbox is named as its pod.
        let kind = if object.kind == Kind::Sandbox {
            Kind::Pod
        } else {
            object.kind
        };
        let object = ObjectRef {
            kind,
            ..object.clone()
        };
        let owners = self
            .cluster
            .meta_of(&object, unit)
            .map(|meta| self.owners(meta))
            .unwrap_or_default();
        [(object, unit)]
            .into_iter()
            .chain(owners)
            .find_map(|object| self.reasons.get(&(object, rule)).cloned())
    }

    /// A finding is silenced by its object, by a set's Service, or by all the workloads that play
    /// one role in it. A holder is the one that is harmed, and another namespace has no say.
    fn reason_for(&mut self, finding: &Finding) -> Option<&'a str> {
        let service = finding
            .stable_name
            .as_ref()
            .filter(|_| KINDS.sets.contains(&finding.object.kind));
        let service = service.and_then(|name| {
            self.cluster
                .service(finding.object.namespace(), name, finding.unit)
                .found()
        });
        let own = [
            Some((finding.object.clone(), finding.unit)),
            service.map(|it| (it.meta.reference(), it.meta.unit)),
        ];
        let mut applying: Vec<_> = own
            .iter()
            .flatten()
            .filter_map(|(object, unit)| self.inherited(object, *unit, finding.rule))
            .collect();
        for group in finding
            .related
            .chunk_by(|a, b| a.role == b.role)
            .filter(|_| finding.related_omitted == 0)
        {
            let reasons = group.iter().map(|related| {
                let is_near = related.object.namespace == finding.object.namespace
                    || self
                        .cluster
                        .meta_of(&related.object, related.unit)
                        .is_some_and(|meta| !meta.from_cluster);
                let has_say =
                    is_near && related.role != "holder" && related.object.kind != Kind::Node;
                self.inherited(&related.object, related.unit, finding.rule)
                    .filter(|_| has_say)
            });
            applying.extend(reasons.collect::<Option<Vec<_>>>().unwrap_or_default());
        }
        for (_, origin) in &applying {
            if let Some(suppression) = self.suppressions.get_mut(&(origin.clone(), finding.rule)) {
                suppression.used = true;
            }
        }
        applying.first().map(|(reason, _)| *reason)
    }
}
