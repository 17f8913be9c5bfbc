//! What the rules about kube-proxy share: how its rules are dated, and the remedy.

use crate::Finding;
use crate::cluster::context::Context;
use crate::cluster::{Cluster, NodeEvidence};
use crate::model::Service;
use crate::report::clock::Onset;
use crate::report::remedy::Step;

/// kube-proxy's rules carry no time, and were saved before or after the dump. So they can be blamed only once the
/// slices of the Service have been still for the settle time.
pub(crate) fn onset(service: &Service, cluster: &Cluster, context: &Context<'_>) -> Onset {
    let slices = cluster.sets_of(service).iter().filter(|set| set.is_slice());
    Onset::after(
        slices
            .map(|slice| context.last_write(slice))
            .max()
            .flatten()
            .max(service.meta.created),
    )
}

/// Makes `finding` one about the rules of the node that `evidence` is from.
pub(crate) fn on_node(finding: Finding, evidence: &NodeEvidence) -> Finding {
    finding
        .keyed(&format_args!("on {}", evidence.name()))
        .on_node(evidence.node.as_ref())
        .step(Step::advice(format!(
            "check the log of kube-proxy on {}, and restart it",
            evidence.place()
        )))
}
