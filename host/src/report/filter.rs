//! `--only`: which findings to report, of all that were found.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use podsane_engine::contract::{ArcStr, Finding};
use podsane_objects::object::Object;
use podsane_objects::store::Snapshot;
use podsane_objects::suggestion::unknown;
use serde::Deserialize;

use super::model::{self, Report, qualified, source_object};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterKey {
    Namespace,
    Node,
    Rule,
}

/// A finding passes if, for each key that is given, it has one of that key's values.
#[derive(Clone, Debug, Default)]
pub struct Filter(pub Vec<(FilterKey, String)>);

impl Filter {
    pub fn values(&self, key: FilterKey) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(given, _)| *given == key)
            .map(|(_, value)| value.as_str())
    }

    fn has(&self, key: FilterKey) -> bool {
        self.values(key).next().is_some()
    }

    pub(super) fn passes(&self, policy: &str, snapshot: &Snapshot, finding: &Finding) -> bool {
        let has = |key, value: &str| match key {
            FilterKey::Namespace => finding.object.namespace.as_deref() == Some(value),
            FilterKey::Node => involves_node(snapshot, finding, value),
            FilterKey::Rule => finding.rule == value || qualified(policy, &finding.rule) == value,
        };
        self.0
            .iter()
            .all(|(key, _)| self.values(*key).any(|value| has(*key, value)))
    }

    /// Takes out the findings that did not pass. A cause often lies outside the namespace or node that it harms, so
    /// those are kept apart. Whoever names a rule wants its findings, and not another rule's block in their place.
    pub fn apply(&self, report: &mut Report) {
        let left_out: Vec<_> = report
            .findings
            .extract_if(.., |finding| finding.is_filtered)
            .collect();
        report.summary.filtered += left_out.len();
        report.suppressed.retain(|finding| !finding.is_filtered);
        if !self.has(FilterKey::Rule) {
            report.causes = causes_among(left_out, &report.findings);
        }
        report.count();
    }
}

/// The candidates that explain one of `findings`, directly or through each other.
fn causes_among(
    candidates: Vec<model::Finding>,
    findings: &[model::Finding],
) -> Vec<model::Finding> {
    if candidates.is_empty() {
        return candidates;
    }
    let mut unused = HashMap::new();
    for (position, candidate) in candidates.iter().enumerate() {
        unused
            .entry((&candidate.policy, candidate.key.as_str()))
            .or_insert(position);
    }
    let mut is_cause = vec![false; candidates.len()];
    for mut finding in findings {
        while let Some(position) = finding
            .cause
            .as_deref()
            .and_then(|key| unused.remove(&(&finding.policy, key)))
        {
            is_cause[position] = true;
            finding = &candidates[position];
        }
    }
    drop(unused);
    candidates
        .into_iter()
        .zip(is_cause)
        .filter_map(|(candidate, is_cause)| is_cause.then_some(candidate))
        .collect()
}

/// The namespaces and nodes of an input. A misspelt one would match no finding, and pass for a healthy one.
#[derive(Default)]
pub struct KnownNames {
    namespaces: BTreeSet<String>,
    nodes: BTreeSet<String>,
}

impl KnownNames {
    /// Collects only the names that the filter asks about.
    pub fn add(&mut self, filter: &Filter, snapshot: &Snapshot) {
        if filter.has(FilterKey::Namespace) {
            let namespaces = snapshot.objects.iter().filter_map(|it| namespace_of(it));
            self.namespaces.extend(namespaces);
        }
        if filter.has(FilterKey::Node) {
            let nodes = snapshot.objects.iter().filter_map(|it| node_of(it));
            self.nodes.extend(nodes);
        }
    }

    /// A finding may name a node that the input has no object of.
    pub fn add_nodes(&mut self, nodes: &[ArcStr]) {
        self.nodes.extend(nodes.iter().map(ArcStr::to_string));
    }

    /// A message for each value of the filter that the input lacks.
    pub fn mistakes(&self, filter: &Filter) -> Vec<String> {
        let mut mistakes = Vec::new();
        for (key, what, known) in [
            (FilterKey::Namespace, "namespace", &self.namespaces),
            (FilterKey::Node, "node", &self.nodes),
        ] {
            let known: Vec<&str> = known.iter().map(String::as_str).collect();
            let absent = filter.values(key).filter(|value| !known.contains(value));
            mistakes
                .extend(absent.map(|value| format!("--only: {}", unknown(what, value, &known))));
        }
        mistakes
    }
}

/// Not every policy names the nodes of its findings, so the objects are asked too.
fn involves_node(snapshot: &Snapshot, finding: &Finding, node: &str) -> bool {
    let is_there = |source| {
        source_object(snapshot, source)
            .and_then(node_of)
            .is_some_and(|name| name == node)
    };
    finding.nodes.iter().any(|name| name == node) || is_there(finding.source)
}

fn namespace_of(object: &Object) -> Option<String> {
    let key = &object.key;
    let name = if key.kind.group.is_empty() && key.kind.kind == "Namespace" {
        &key.name
    } else {
        &key.namespace
    };
    (!name.is_empty()).then(|| name.to_string())
}

/// A Node's name, or that of the node that a Pod is on.
pub fn node_of(object: &Object) -> Option<String> {
    #[derive(Deserialize)]
    struct Pod {
        spec: PodSpec,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct PodSpec {
        node_name: String,
    }
    match (
        object.key.kind.group.as_str(),
        object.key.kind.kind.as_str(),
    ) {
        ("", "Node") => Some(object.key.name.to_string()),
        ("", "Pod") => serde_json::from_slice::<Pod>(&object.json.bytes())
            .ok()
            .map(|pod| pod.spec.node_name),
        _ => None,
    }
}
