//! The pods and workloads that come nearest to a selector which matches nothing.

use std::cmp::Reverse;

use super::answer::Fact;
use crate::cluster::{Backend, Cluster, Labelled, Placement};
use crate::model::Service;
use crate::report::wording::{distance, listed};
use crate::rules::shared::near_miss::{candidates, unmatched};
use crate::rules::shared::selected_workloads::long_running;

const MOST_NEAREST: usize = 3;

/// Each says how the labels differ, as in "Deployment shop/web, which has app=web-app". The nearest comes first.
pub(super) fn nearest_backends(service: &Service, cluster: &Cluster) -> Vec<Fact> {
    let tables = cluster.backends().own(Placement::of(&service.meta));
    let all: Vec<_> = tables
        .flat_map(|table| candidates(service, table))
        .collect();
    let mut ranked: Vec<_> = long_running(&all, cluster)
        .into_iter()
        .map(|it| (rank(service, it), it))
        .collect();
    ranked.sort_by(|a, b| (a.0, a.1.meta().sort_key()).cmp(&(b.0, b.1.meta().sort_key())));
    ranked.dedup_by_key(|(_, backend)| backend.meta().reference());
    let describe = |(_, backend): (_, &Backend)| {
        let text = format!(
            "{}, which {}",
            backend.meta(),
            differences(service, backend)
        );
        Fact::about(backend.meta(), text)
    };
    ranked
        .into_iter()
        .take(MOST_NEAREST)
        .map(describe)
        .collect()
}

/// A lower rank is nearer.
fn rank(service: &Service, backend: &Backend) -> (usize, Reverse<bool>, usize) {
    let labels = backend.labels();
    let wrong = unmatched(&service.selector, labels);
    let has_name = backend.meta().name.contains(&*service.meta.name);
    let nearest_value = |wanted: &str| labels.iter().map(|(_, own)| distance(own, wanted)).min();
    let edits = wrong
        .iter()
        .map(|(_, wanted)| nearest_value(wanted).unwrap_or(wanted.len()));
    (wrong.len(), Reverse(has_name), edits.sum())
}

fn differences(service: &Service, backend: &Backend) -> String {
    let labels = backend.labels();
    let difference = |(key, wanted): (&str, &str)| {
        let elsewhere = labels
            .iter()
            .find(|&(own, value)| value == wanted && service.selector.get(own).is_none());
        match (labels.get(key), elsewhere) {
            (Some(own), _) => format!("has {key}={own}"),
            (None, Some((own, _))) => format!("has {own}={wanted} and no {key}"),
            (None, None) => format!("has no label {key}"),
        }
    };
    let all: Vec<_> = unmatched(&service.selector, labels)
        .into_iter()
        .map(difference)
        .collect();
    listed(&all, "and")
}
