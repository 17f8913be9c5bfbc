//! Silencing findings with a reason: by the `ignore` setting, or by the `podsane/ignore` annotation.

use rustc_hash::FxHashMap;

use crate::cluster::Cluster;
use crate::model::Meta;
use crate::{Finding, Kind, ObjectRef, Outcome, Remark, Settings, Status, order, rules};

/// One item of the `ignore` setting, or one rule in an annotation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Suppression {
    /// Names the suppression, the same way in every scan.
    pub description: String,
    pub source: Option<u32>,
    pub used: bool,
}

/// An item of the `ignore` setting.
pub(crate) struct Ignore {
    pub rule: &'static str,
    pub kind: Option<Kind>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub reason: String,
}

impl Ignore {
    /// A slice's name is generated, so it also goes by the name of its `service`.
    pub(crate) fn covers(&self, rule: &str, object: &ObjectRef, service: Option<&str>) -> bool {
        let fits = |pattern: &Option<String>, text: &str| pattern.as_ref().is_none_or(|pattern| matches(pattern, text));
        self.rule == rule
            && self.kind.is_none_or(|kind| kind == object.kind)
            && fits(&self.namespace, object.namespace())
            && (fits(&self.name, &object.name) || service.is_some_and(|service| fits(&self.name, service)))
    }

    fn description(&self) -> String {
        let limits = [
            ("kind", self.kind.map(Kind::name)),
            ("namespace", self.namespace.as_deref()),
            ("name", self.name.as_deref()),
        ];
        let limits: String = limits.iter().filter_map(|(key, value)| Some(format!(", {key} {}", (*value)?))).collect();
        format!("the ignore setting for {}{limits}", self.rule)
    }
}

/// Whether `text` fits `pattern`, in which `*` stands for any run of characters.
fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between.and_then(|text| middle.split('*').try_fold(text, |text, part| Some(text.split_once(part)?.1))).is_some()
}

/// The rules and reasons in an annotation, whose lines read `rule, rule: reason`, and what is wrong with it.
fn annotated(meta: &Meta) -> Vec<Result<(&'static str, &str), String>> {
    let mut items = Vec::new();
    for line in meta.ignore.as_deref().unwrap_or_default().lines().map(str::trim).filter(|line| !line.is_empty()) {
        match line.split_once(':').map(|(names, reason)| (names, reason.trim())) {
            Some((names, reason)) if !reason.is_empty() => {
                items.extend(names.split(',').map(|name| Ok((rules::named(name.trim())?.name, reason))));
            }
            _ => items.push(Err(format!("{line:?} gives no reason; write \"rule-name: reason\""))),
        }
    }
    items
}

/// The reason that the object's own annotation gives for silencing `rule`.
pub(crate) fn annotated_reason<'a>(meta: &'a Meta, rule: &str) -> Option<&'a str> {
    annotated(meta).into_iter().flatten().find(|(name, _)| *name == rule).map(|(_, reason)| reason)
}

/// Marks the suppressed findings, and lists every suppression with whether it was used.
pub(crate) fn apply(cluster: &Cluster, settings: &Settings, outcome: &mut Outcome) {
    let mut annotations = Annotations::new(cluster, outcome);
    if settings.ignore.is_empty() && annotations.reasons.is_empty() {
        return;
    }
    let services: FxHashMap<_, _> =
        cluster.sets.iter().filter_map(|set| Some((set.meta.reference(), set.service.clone()?))).collect();
    let mut used = vec![false; settings.ignore.len()];
    for finding in &mut outcome.findings {
        let service = services.get(&finding.object);
        let to_service = |name| ObjectRef { kind: Kind::Service, name, ..finding.object.clone() };
        let mut reason = annotations.reason_for(finding, service.cloned().map(to_service));
        for (ignore, used) in settings.ignore.iter().zip(&mut used) {
            if ignore.covers(finding.rule, &finding.object, service.map(|name| &**name)) {
                *used = true;
                reason = reason.or(Some(&ignore.reason));
            }
        }
        finding.suppressed = reason.map(String::from);
    }
    for (ignore, used) in settings.ignore.iter().zip(used) {
        outcome.suppressions.push(Suppression { description: ignore.description(), source: None, used });
    }
    outcome.suppressions.extend(annotations.suppressions.into_values());
    order::sort(&mut outcome.suppressions);
}

/// An object and a rule.
type Subject = (ObjectRef, &'static str);

struct Annotations<'a> {
    cluster: &'a Cluster,
    /// Each reason, and where a person wrote it: pods and ReplicaSets only carry copies.
    reasons: FxHashMap<Subject, (&'a str, ObjectRef)>,
    suppressions: FxHashMap<Subject, Suppression>,
}

impl<'a> Annotations<'a> {
    fn new(cluster: &'a Cluster, outcome: &mut Outcome) -> Self {
        let mut annotations = Self { cluster, reasons: FxHashMap::default(), suppressions: FxHashMap::default() };
        let all = (cluster.pods.iter().map(|pod| &pod.meta))
            .chain(cluster.nodes.iter().map(|node| &node.meta))
            .chain(cluster.services.iter().map(|service| &service.meta))
            .chain(cluster.sets.iter().map(|set| &set.meta))
            .chain(cluster.workloads.iter().map(|workload| &workload.meta));
        // A suppression of a rule that could not run may well be needed, so it is not called unused.
        let ran = |name| {
            let status = outcome.rules.iter().find(|rule| rule.rule == name).map(|rule| rule.status);
            matches!(status, Some(Status::Evaluated | Status::Partial))
        };
        let mut mistakes = Vec::new();
        for meta in all.filter(|meta| meta.ignore.is_some()) {
            let origin = annotations.origin(meta);
            let source = if origin == meta.reference() {
                meta.source
            } else {
                cluster.meta_of(&origin).and_then(|origin| origin.source)
            };
            for item in annotated(meta) {
                match item {
                    Ok((rule, reason)) if ran(rule) => {
                        annotations.reasons.entry((meta.reference(), rule)).or_insert((reason, origin.clone()));
                        let description = format!("the {} annotation for {rule} on {origin}", Meta::IGNORE);
                        let suppression = Suppression { description, source, used: false };
                        annotations.suppressions.insert((origin.clone(), rule), suppression);
                    }
                    Ok(_) => {}
                    Err(mistake) => {
                        let message = format!("the {} annotation on {origin} has no effect: {mistake}", Meta::IGNORE);
                        mistakes.push(Remark { message, source });
                    }
                }
            }
        }
        order::sort(&mut mistakes);
        mistakes.dedup();
        outcome.notes.append(&mut mistakes);
        annotations
    }

    /// The highest owner that the annotation may have been copied from, or else the object itself.
    fn origin(&self, meta: &Meta) -> ObjectRef {
        let text = meta.ignore.as_deref().unwrap_or_default();
        let has_text = |owner: &Meta| owner.ignore.as_ref().is_some_and(|own| own.contains(text));
        let owners = self.cluster.owners_of(meta).into_iter();
        let carriers = owners.take_while(|owner| self.cluster.meta_of(owner).is_none_or(has_text));
        carriers.last().unwrap_or_else(|| meta.reference())
    }

    /// The annotation for `rule` on `object` or on a workload above it.
    fn inherited(&self, object: &ObjectRef, rule: &'static str) -> Option<(&'a str, ObjectRef)> {
        // A sandbox is named as its pod.
        let kind = if object.kind == Kind::Sandbox { Kind::Pod } else { object.kind };
        let object = ObjectRef { kind, ..object.clone() };
        let owners = self.cluster.meta_of(&object).map(|meta| self.cluster.owners_of(meta)).unwrap_or_default();
        [object].into_iter().chain(owners).find_map(|object| self.reasons.get(&(object, rule)).cloned())
    }

    /// A finding is silenced by its object, by a set's Service, or by all the workloads that play one role in it.
    /// A holder is the injured party, and another namespace has no say.
    fn reason_for(&mut self, finding: &Finding, service: Option<ObjectRef>) -> Option<&'a str> {
        let own = [Some(&finding.object), service.as_ref()].into_iter().flatten();
        let mut applying: Vec<_> = own.filter_map(|object| self.inherited(object, finding.rule)).collect();
        for parties in finding.related.chunk_by(|a, b| a.role == b.role).filter(|_| finding.related_omitted == 0) {
            let of_parties = parties.iter().map(|party| {
                let is_near = party.object.namespace == finding.object.namespace
                    || self.cluster.meta_of(&party.object).is_some_and(|meta| !meta.dumped);
                let has_say = is_near && party.role != "holder" && party.object.kind != Kind::Node;
                self.inherited(&party.object, finding.rule).filter(|_| has_say)
            });
            applying.extend(of_parties.collect::<Option<Vec<_>>>().unwrap_or_default());
        }
        for (_, origin) in &applying {
            if let Some(suppression) = self.suppressions.get_mut(&(origin.clone(), finding.rule)) {
                suppression.used = true;
            }
        }
        applying.first().map(|(reason, _)| *reason)
    }
}
