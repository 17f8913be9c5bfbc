//! Writes pod status as a kubelet would, and reads what the real controllers make of it.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::objects::{self, NODE, PodState};
use super::{Lab, wait_until};

const PODS: &str = "/api/v1/namespaces/shop/pods";

impl Lab {
    /// Returns the stored pod.
    #[track_caller]
    pub fn run_pod(&self, name: &str, address: &str) -> Value {
        self.create(&objects::pod(name, address, PodState::Ready));
        self.report(name, address, PodState::Ready)
    }

    /// The status is dated long ago, so it has settled at once.
    #[track_caller]
    pub fn report(&self, pod: &str, address: &str, state: PodState) -> Value {
        self.report_status(pod, &objects::pod(pod, address, state)["status"])
    }

    /// The status has a real kubelet's conditions and container state, and what changes in it is dated now.
    #[track_caller]
    pub fn report_now(&self, pod: &str, address: &str, state: PodState) -> Value {
        let old = self.get(&format!("{PODS}/{pod}"))["status"].take();
        let now = json!(Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
        let started = old.get("startTime").unwrap_or(&now);
        let ready = state == PodState::Ready;
        let running = matches!(state, PodState::Ready | PodState::Unready);
        let condition = |(kind, holds): (&str, bool)| {
            let status = if holds { "True" } else { "False" };
            let same = items(&old["conditions"])
                .into_iter()
                .find(|old| old["type"] == kind && old["status"] == status);
            same.unwrap_or_else(
                || json!({"type": kind, "status": status, "lastTransitionTime": now}),
            )
        };
        let conditions = [
            ("PodReadyToStartContainers", running),
            ("Initialized", true),
            ("Ready", ready),
            ("ContainersReady", ready),
            ("PodScheduled", true),
        ];
        let exit_code = if state == PodState::Evicted { 137 } else { 0 };
        let container_state = match running {
            true => json!({"running": {"startedAt": started}}),
            false => {
                json!({"terminated": {"exitCode": exit_code, "startedAt": started, "finishedAt": now}})
            }
        };

        let mut status = objects::pod(pod, address, state)["status"].take();
        status["startTime"] = started.clone();
        status["conditions"] = conditions.into_iter().map(condition).collect();
        status["containerStatuses"] = json!([{
            "name": "app", "image": "registry.example/app:1", "imageID": "", "restartCount": 0,
            "ready": ready, "started": running, "state": container_state,
        }]);
        self.report_status(pod, &status)
    }

    #[track_caller]
    pub fn report_status(&self, pod: &str, status: &Value) -> Value {
        let path = format!("{PODS}/{pod}/status");
        self.request(
            &format!("system:node:{NODE}"),
            "PATCH",
            &path,
            &json!({"status": status}),
        )
        .unwrap()
    }

    #[track_caller]
    pub fn delete_pod(&self, pod: &str, grace_seconds: u32) {
        let path = format!("{PODS}/{pod}?gracePeriodSeconds={grace_seconds}");
        self.request("admin", "DELETE", &path, &Value::Null)
            .unwrap();
    }

    /// A deleted pod stays until its kubelet has stopped it, and `kubectl delete` waits for that.
    pub fn remove_deleted_pods(&self) {
        for pod in items(&self.get(PODS)["items"]) {
            if pod["metadata"]["deletionGracePeriodSeconds"].as_u64() > Some(0) {
                self.delete_pod(pod["metadata"]["name"].as_str().unwrap(), 0);
            }
        }
    }

    /// The Service's Endpoints, and then its slices.
    pub fn sets(&self, service: &str) -> Vec<Value> {
        let endpoints =
            format!("/api/v1/namespaces/shop/endpoints?fieldSelector=metadata.name%3D{service}");
        let slices = "/apis/discovery.k8s.io/v1/namespaces/shop/endpointslices?labelSelector=kubernetes.io/service-name";
        [endpoints, format!("{slices}%3D{service}")]
            .iter()
            .flat_map(|path| items(&self.get(path)["items"]))
            .collect()
    }

    /// Waits until the Endpoints and the slices both list exactly these addresses, each with its readiness.
    #[track_caller]
    pub fn await_published(&self, service: &str, expected: &[(&str, bool)]) {
        let expected: BTreeSet<_> = expected
            .iter()
            .map(|(address, ready)| (json!(address).to_string(), *ready))
            .collect();
        wait_until(&format!("{service} to publish {expected:?}"), || {
            let sets = self.sets(service);
            let subsets = || sets.iter().flat_map(|set| items(&set["subsets"]));
            let listed = |list, ready| {
                subsets()
                    .flat_map(move |subset| items(&subset[list]))
                    .map(move |entry| (entry["ip"].to_string(), ready))
            };
            let in_endpoints: BTreeSet<_> = listed("addresses", true)
                .chain(listed("notReadyAddresses", false))
                .collect();
            let in_slices = sets.iter().flat_map(|set| items(&set["endpoints"]));
            let in_slices = in_slices.map(|entry| {
                (
                    entry["addresses"][0].to_string(),
                    entry["conditions"]["ready"] == true,
                )
            });
            sets.len() >= 2
                && in_endpoints == expected
                && in_slices.collect::<BTreeSet<_>>() == expected
        });
    }
}

pub fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}
