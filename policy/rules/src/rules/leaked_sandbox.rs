use super::{Check, HEALTH, Rule};
use crate::cluster::Cluster;
use crate::finding::Findings;
use crate::model::Phase;
use crate::prerequisite::Prerequisite;
use crate::view::{Context, Lookup, View};
use crate::wording::quoted;
use crate::{Finding, Kind, Severity, fields};

pub(crate) const RULE: Rule = Rule {
    name: "leaked-sandbox",
    topic: HEALTH,
    summary: "A sandbox has outlived its pod and keeps its address",
    finds: "A ready sandbox whose pod, by uid, is gone or has finished, or that is not its pod's newest. It \
        needs the output of `crictl pods` from the node. It is a warning if it rests only on the pod's \
        absence from an input that nobody vouched for.",
    hurts: "The sandbox keeps its network namespace and answers on its address (kubernetes/kubernetes#113073). \
        No API object shows it, so the address is lost or, once given out again, used twice.",
    remedy: "On the node, stop and remove the sandbox with `crictl stopp` and `crictl rmp`.",
    exempt: "Sandboxes that are not ready, those of static pods, and namespaces for which the input has no pods.",
    default_level: Some(Severity::Error),
    lag: true,
    in_review: false,
    reads: &[fields::PODS, fields::SANDBOXES],
    prerequisites: &[Prerequisite::AnyOf(&[Kind::Sandbox]), Prerequisite::AnyOf(&[Kind::Pod])],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings) {
    for sandboxes in cluster.sandboxes_by_pod() {
        let Some(newest) = sandboxes.last() else { continue };
        for sandbox in sandboxes.iter().filter(|sandbox| sandbox.ready && !sandbox.of_static_pod) {
            let about = |fault| {
                let message = format!("sandbox {} of {} is still up, but {fault}", sandbox.short_id(), sandbox.pod);
                Finding::about(sandbox.reference(), sandbox.source, message)
            };
            let (mut finding, changed) = match cluster.pod(sandbox.pod.namespace(), &sandbox.pod.name) {
                Lookup::Found(pod) if pod.static_uid().is_some() && pod.runs_as(sandbox.pod_uid) => continue,
                Lookup::Found(pod) if !pod.runs_as(sandbox.pod_uid) => {
                    (about("its pod is gone").party(pod.party("successor", "replaced by")), pod.meta.changed)
                }
                Lookup::Found(pod) if pod.is_terminal() => {
                    (about("its pod has finished").party(pod.party("pod", "made for")), pod.meta.changed)
                }
                Lookup::Found(pod) if sandbox.id != newest.id => {
                    let finding = about("its pod has a newer one").party(newest.party("successor", "replaced by"));
                    (finding, pod.meta.changed.max(newest.created))
                }
                Lookup::Found(pod) if pod.phase != Phase::Unreported => continue,
                Lookup::Absent(proof) => (about("its pod is gone").at_most(proof.ceiling()), None),
                _ => {
                    findings.unjudged(sandbox.source, Kind::Pod, sandbox.pod.namespace());
                    continue;
                }
            };
            if let Some(address) = sandbox.addresses.first().filter(|_| !sandbox.host_network) {
                finding = finding.address(address);
            }
            let id = quoted(&sandbox.id);
            findings.report(
                finding
                    .help(format!("remove it on the node: crictl stopp -- {id} && crictl rmp -- {id}"))
                    .until_settled(Severity::Info, &context.clock, changed.max(sandbox.created)),
            );
        }
    }
}
