//! Writes pod status as a kubelet would, and reads what the real controllers make of it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::objects::{self, NODE, PodState};
use super::{Lab, wait_until};

impl Lab {
    /// Returns the stored pod.
    #[track_caller]
    pub fn run_pod(&self, name: &str, address: &str) -> Value {
        self.create(&objects::pod(name, address, PodState::Ready));
        self.report(name, address, PodState::Ready)
    }

    #[track_caller]
    pub fn report(&self, pod: &str, address: &str, state: PodState) -> Value {
        let status = json!({"status": objects::pod(pod, address, state)["status"]});
        let path = format!("/api/v1/namespaces/shop/pods/{pod}/status");
        self.request(&format!("system:node:{NODE}"), "PATCH", &path, &status).unwrap()
    }

    /// The Service's Endpoints, and then its slices.
    pub fn sets(&self, service: &str) -> Vec<Value> {
        let endpoints = format!("/api/v1/namespaces/shop/endpoints?fieldSelector=metadata.name%3D{service}");
        let slices =
            "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices?labelSelector=kubernetes.io/service-name";
        [endpoints, format!("{slices}%3D{service}")].iter().flat_map(|path| items(&self.get(path)["items"])).collect()
    }

    /// Waits until the Endpoints and the slices both list exactly these addresses, each with its readiness.
    #[track_caller]
    pub fn await_published(&self, service: &str, expected: &[(&str, bool)]) {
        let expected: BTreeSet<_> =
            expected.iter().map(|(address, ready)| (json!(address).to_string(), *ready)).collect();
        wait_until(&format!("{service} to publish {expected:?}"), || {
            let sets = self.sets(service);
            let subsets = || sets.iter().flat_map(|set| items(&set["subsets"]));
            let listed = |list, ready| {
                subsets()
                    .flat_map(move |subset| items(&subset[list]))
                    .map(move |entry| (entry["ip"].to_string(), ready))
            };
            let in_endpoints: BTreeSet<_> =
                listed("addresses", true).chain(listed("notReadyAddresses", false)).collect();
            let in_slices = sets.iter().flat_map(|set| items(&set["endpoints"]));
            let in_slices =
                in_slices.map(|entry| (entry["addresses"][0].to_string(), entry["conditions"]["ready"] == true));
            sets.len() >= 2 && in_endpoints == expected && in_slices.collect::<BTreeSet<_>>() == expected
        });
    }
}

pub fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}
