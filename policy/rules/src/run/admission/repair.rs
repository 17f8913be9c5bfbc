//! Which pods of an Endpoints or EndpointSlice to read, and the patch that strips the endpoints of terminal ones.

use std::rc::Rc;

use EndpointChange::{AddsReady, AddsUnready, KeepsReady, KeepsUnready, Revises, TurnsUnready};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lookups::ReviewView;
use crate::cluster::context::Context;
use crate::cluster::view::View;
use crate::model::{Endpoint, EndpointSet, Pod, Position, Target};
use crate::rules::shared::endpoint::is_ordinary_ending;

/// What a write does to an endpoint, with the likeliest sign of a pod that has just ended first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum EndpointChange {
    TurnsUnready,
    /// This is also how a controller puts back an endpoint that a repair took out.
    AddsUnready,
    /// All that Endpoints show of a pod that ends under `publishNotReadyAddresses`.
    Revises,
    AddsReady,
    KeepsUnready,
    KeepsReady,
}

/// Reads the pods of all endpoints from the cache, and afresh those on which a stale cache would do harm.
pub(super) fn read_targets(
    set: &EndpointSet,
    old: Option<&EndpointSet>,
    view: &ReviewView<'_>,
    for_repair: bool,
) {
    fn identity(target: &Target) -> impl Eq + std::hash::Hash {
        (&target.namespace, &target.name, target.uid)
    }
    let old_entries = old.iter().flat_map(|old| &old.endpoints);
    let before: FxHashMap<_, _> = old_entries
        .filter_map(|endpoint| {
            endpoint
                .target_pod()
                .map(|target| (identity(target), (endpoint.serving, target.revision)))
        })
        .collect();
    let changes: Vec<_> = (set.endpoints.iter())
        .filter_map(|endpoint| {
            let target = endpoint.target_pod()?;
            let change = match (before.get(&identity(target)), endpoint.serving) {
                (Some((true, _)), false) => TurnsUnready,
                (None, false) => AddsUnready,
                (None | Some((false, _)), true) => AddsReady,
                (Some(&(_, revision)), _) if revision != target.revision => Revises,
                (Some(_), false) => KeepsUnready,
                (Some(_), true) => KeepsReady,
            };
            Some((change, target))
        })
        .collect();
    let targets = |wanted: &'static [EndpointChange]| {
        let in_order = wanted
            .iter()
            .flat_map(|wanted| changes.iter().filter(move |(change, _)| change == wanted));
        in_order.map(|(_, target)| *target)
    };
    view.read_pods(
        &mut targets(&[
            TurnsUnready,
            AddsUnready,
            Revises,
            AddsReady,
            KeepsUnready,
            KeepsReady,
        ]),
        false,
    );
    if for_repair {
        let may_have_ended =
            |target: &&Target| target.uid.is_some() && terminal_pod(target, view).is_none();
        view.read_pods(
            &mut targets(&[TurnsUnready, AddsUnready, Revises]).filter(may_have_ended),
            true,
        );
    }
    // With no uid to tell them apart, the cached pod may be the finished predecessor of the one that is meant.
    let may_be_replaced = |target: &&Target| {
        target.uid.is_none()
            && view
                .pod(&target.namespace, &target.name)
                .found()
                .is_some_and(|pod| pod.is_terminal())
    };
    view.read_pods(
        &mut changes
            .iter()
            .map(|(_, target)| *target)
            .filter(may_be_replaced),
        true,
    );
}

/// Only a uid proves that the endpoint is this pod's and not that of a live successor.
fn terminal_pod(target: &Target, view: &dyn View) -> Option<Rc<Pod>> {
    let pod = view.pod(&target.namespace, &target.name).found();
    pod.filter(|pod| target.uid.is_some() && pod.meta.uid == target.uid && pod.is_terminal())
}

pub(super) struct Repair {
    pub patch: Vec<u8>,
    /// The address pointers of the endpoints that the patch strips.
    pub stripped: FxHashSet<String>,
}

pub(super) fn plan(set: &EndpointSet, context: &Context<'_>) -> Option<Repair> {
    let is_dead = |endpoint: &&Endpoint| {
        let pod = endpoint
            .target_pod()
            .and_then(|target| terminal_pod(target, context.view));
        pod.is_some_and(|pod| !is_ordinary_ending(set, endpoint, &pod, context))
    };
    let subset_of = |endpoint: &Endpoint| match endpoint.position {
        Position::Subset { subset, .. } => Some(subset),
        Position::Slice { .. } => None,
    };
    let mut removals = Vec::new();
    let mut stripped = FxHashSet::default();
    for endpoints in set.endpoints.chunk_by(|a, b| subset_of(a) == subset_of(b)) {
        let dead: Vec<_> = endpoints.iter().filter(is_dead).collect();
        stripped.extend(dead.iter().map(|endpoint| endpoint.address_pointer()));
        match endpoints.first().and_then(subset_of) {
            // The API server refuses a subset with no address, and the Service would freeze.
            Some(subset) if dead.len() == endpoints.len() => {
                removals.push(format!("/subsets/{subset}"))
            }
            _ => removals.extend(dead.iter().map(|endpoint| endpoint.pointer())),
        }
    }
    removals.dedup();
    // From the last to the first, so that no removal shifts the next one's index.
    let operations: Vec<_> = removals
        .iter()
        .rev()
        .map(|path| format!(r#"{{"op":"remove","path":"{path}"}}"#))
        .collect();
    (!operations.is_empty()).then(|| Repair {
        patch: format!("[{}]", operations.join(",")).into_bytes(),
        stripped,
    })
}
