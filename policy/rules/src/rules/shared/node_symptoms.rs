//! The findings that a fault of one node explains.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::cluster::Cluster;
use crate::cluster::view::View;
use crate::model::Pod;
use crate::report::wording::counted;
use crate::{Finding, Kind, ObjectRef};

/// The findings of some rules that concern one node alone, by that node.
pub(crate) struct NodeSymptoms<'a>(FxHashMap<Rc<str>, Vec<&'a mut Finding>>);

impl<'a> NodeSymptoms<'a> {
    pub(crate) fn new(findings: &'a mut [Box<Finding>], rules: &[&str]) -> Self {
        let mut by_node: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for finding in findings
            .iter_mut()
            .filter(|finding| rules.contains(&finding.rule))
        {
            if let [node] = &finding.nodes[..] {
                by_node
                    .entry(node.clone())
                    .or_default()
                    .push(&mut **finding);
            }
        }
        Self(by_node)
    }

    /// Takes the findings of `node`. A finding on pods counts only if they all wait for an address,
    /// since others fail for reasons of their own.
    pub(crate) fn take(&mut self, node: &str, cluster: &Cluster) -> Vec<&'a mut Finding> {
        let waits = |object: &ObjectRef| {
            let pod = (object.kind == Kind::Pod)
                .then(|| cluster.pod(object.namespace(), &object.name).found());
            pod.flatten().is_none_or(|pod| pod.awaits_address())
        };
        let mut symptoms = self.0.remove(node).unwrap_or_default();
        symptoms.retain(|it| {
            it.object.kind == Kind::Sandbox
                || waits(&it.object) && it.related.iter().all(|it| waits(&it.object))
        });
        symptoms
    }
}

/// A finding on a node that need not be in the input, with the pods that wait there.
pub(crate) fn node_finding(
    node: &Rc<str>,
    message: String,
    waiting: &[Rc<Pod>],
    cluster: &Cluster,
) -> Finding {
    let source = cluster
        .node(node)
        .found()
        .map_or(waiting.first().and_then(|pod| pod.meta.source), |node| {
            node.meta.source
        });
    let finding = Finding::about(
        ObjectRef::new(Kind::Node, "".into(), node.clone()),
        source,
        message,
    );
    match waiting.len() {
        0 => finding,
        count => finding.impact(false, format!("{} cannot start", counted(count, "pod"))),
    }
}
