//! The workloads behind a Service, each named once.

use rustc_hash::FxHashSet;

use crate::cluster::{Backend, Cluster, Labelled, Lifetime};

/// Those of `selected` that keep running. A pod is left out if its workload is among them.
pub(crate) fn long_running<'a>(selected: &[&'a Backend], cluster: &Cluster) -> Vec<&'a Backend> {
    let names: FxHashSet<_> = selected.iter().map(|it| it.meta().reference()).collect();
    let has_selected_owner = |backend: &Backend| {
        let owners = cluster.owners_of(backend.meta());
        owners.iter().any(|owner| names.contains(owner))
    };
    selected
        .iter()
        .copied()
        .filter(|backend| backend.lifetime() == Lifetime::LongRunning)
        .filter(|backend| !has_selected_owner(backend))
        .collect()
}
