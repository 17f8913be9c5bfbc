//! What the rules about kube-proxy and Cilium's service map share: how a node's rules are dated, and the remedy.

use crate::Finding;
use crate::cluster::context::Context;
use crate::cluster::{Cluster, NodeEvidence};
use crate::model::{Program, Service};
use crate::report::clock::Onset;
use crate::report::finding::Hop;
use crate::report::remedy::Step;

/// A node's rules carry no time, and were saved before or after the dump. So they can be blamed only once the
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

pub(crate) fn hop(program: Program, evidence: &NodeEvidence) -> Hop {
    Hop::named(program.title(), &evidence.name())
}

/// Makes `finding` one about the rules of `program` on the node that `evidence` is from.
pub(crate) fn on_node(finding: Finding, program: Program, evidence: &NodeEvidence) -> Finding {
    let place = evidence.place();
    let advice = match program {
        Program::Cilium => format!(
            "check the log of the Cilium agent on {place}, and delete its pod, so that it builds its service map again"
        ),
        _ => format!("check the log of {program} on {place}, and restart it"),
    };
    let finding = finding.keyed(&format_args!("on {}", evidence.name()));
    // A node may run Cilium beside kube-proxy. Baselines already hold kube-proxy's keys without its name.
    let finding = match program {
        Program::KubeProxy => finding,
        _ => finding.keyed(&format_args!("in {program}")),
    };
    finding
        .on_node(evidence.node.as_ref())
        .step(Step::advice(advice))
}

/// Tells whether `program` gives the Service the backends of its slices, and no others, on every node.
pub(crate) fn follows_slices(program: Program, service: &Service) -> bool {
    program != Program::Cilium || !service.has_cilium_override
}
