use rustc_hash::FxHashSet;

use crate::Severity;
use crate::cluster::context::Context;
use crate::cluster::{Backend, Cluster, Labelled, Lifetime};
use crate::model::BrokenProbe;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, MANIFESTS, Rule};

pub(crate) const RULE: Rule = Rule {
    name: "probe-port-missing",
    topic: MANIFESTS,
    summary: "A probe names a port that its container does not declare",
    finds: "A probe that names a port which its own container does not declare.",
    example: "A container names its port `http`, and its readiness probe has `port: web`.",
    hurts: "The kubelet cannot run the probe. With a readiness or startup probe, the pod never \
        becomes Ready.",
    remedy: "Give the container's port that name, or probe it by number.",
    exempt: "Port numbers, and placeholders such as `${PORT}`.",
    default_level: Some(Severity::Error),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::Backends],
    also_reads: &[],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, _: &Context<'_>, findings: &mut Findings<'_>) {
    let mut backends = cluster.all_backends().to_vec();
    backends.retain(|backend| {
        !backend.template().broken_probes.is_empty() && backend.lifetime() != Lifetime::Finished
    });
    // A fault is reported on the workload, and not again on its pods.
    let all: FxHashSet<_> = backends
        .iter()
        .map(|backend| backend.meta().reference())
        .collect();
    for backend in backends.iter().filter(|it| {
        !cluster
            .owners_of(it.meta())
            .iter()
            .any(|owner| all.contains(owner))
    }) {
        let spec = match backend {
            Backend::Pod(_) => "/spec",
            Backend::Workload(workload, _) => workload.spec_pointer(),
        };
        for BrokenProbe {
            container,
            field,
            port,
            pointer,
        } in &backend.template().broken_probes
        {
            let meta = backend.meta();
            let message = format!(
                "the {field} of {meta} names port \"{port}\", which container {container} does not declare"
            );
            findings.report(
                meta.finding(message)
                    .keyed(&format_args!("{container} {field}"))
                    .pointer(format!("{spec}{pointer}"))
                    .advice("give the container's port that name, or probe it by number"),
            );
        }
    }
}
