//! Keeps a Service that several overlays share with those that have its workload.

use std::ptr;

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value};

use super::{Definition, Set};
use crate::workload::{is_service, pod_pointer};

fn labels_at(definition: &Definition, pointer: &str) -> Option<Map<String, Value>> {
    let object: Value = serde_json::from_slice(&definition.object.json).ok()?;
    object.pointer(pointer)?.as_object().filter(|labels| !labels.is_empty()).cloned()
}

fn pod_labels(definition: &Definition) -> Option<Map<String, Value>> {
    labels_at(definition, &format!("{}/metadata/labels", pod_pointer(&definition.object.key.kind)?))
}

/// Two applications that each bring a `redis` are told apart, but a Service in a third folder is for only one
/// of them. It stays in every overlay that defines the name of a workload which it selects in some overlay.
pub fn drop_stranded_services(definitions: &[Definition], overlays: &mut [Set]) {
    let workloads: Vec<_> = definitions.iter().filter_map(|each| Some((each, pod_labels(each)?))).collect();
    let by_slot: Vec<HashMap<usize, &Definition>> =
        overlays.iter().map(|set| set.iter().map(|&definition| (definition.slot, definition)).collect()).collect();
    let mut stranded = HashSet::default();
    for service in definitions.iter().filter(|definition| is_service(&definition.object.key.kind)) {
        let Some(selector) = labels_at(service, "/spec/selector") else { continue };
        let has = |overlay: usize, wanted: &Definition| {
            by_slot[overlay].get(&wanted.slot).is_some_and(|&found| ptr::eq(found, wanted))
        };
        let homes: Vec<_> = (0..overlays.len()).filter(|&overlay| has(overlay, service)).collect();
        let selected: Vec<_> = (workloads.iter())
            .filter(|(workload, _)| workload.object.key.namespace == service.object.key.namespace)
            .filter(|(_, labels)| selector.iter().all(|(key, value)| labels.get(key) == Some(value)))
            .filter(|(workload, _)| homes.iter().any(|&overlay| has(overlay, workload)))
            .map(|(workload, _)| workload.slot)
            .collect();
        let lacks_all = |&overlay: &usize| !selected.iter().any(|slot| by_slot[overlay].contains_key(slot));
        if !selected.is_empty() {
            stranded.extend(homes.into_iter().filter(lacks_all).map(|overlay| (overlay, service.slot)));
        }
    }
    for (overlay, set) in overlays.iter_mut().enumerate() {
        set.retain(|definition| !stranded.contains(&(overlay, definition.slot)));
    }
}
