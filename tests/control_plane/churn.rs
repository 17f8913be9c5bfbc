//! Seeded, ordinary life in a cluster: pods start, flap, are evicted and are deleted.

use std::collections::VecDeque;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::Value;

use crate::lab::Lab;
use crate::lab::objects::{self, PodState};

const SERVICES: usize = 6;
const CHANGING_PODS: usize = 12;

#[derive(Clone, Copy, Debug)]
enum Ending {
    Graceful,
    Forced,
    Evicted,
    /// Unready and ready again, and then graceful.
    Flapping,
}

const ENDINGS: [Ending; 4] = [
    Ending::Graceful,
    Ending::Forced,
    Ending::Evicted,
    Ending::Flapping,
];

struct Pod {
    service: String,
    name: String,
    address: String,
}

pub struct Churn {
    random: TestRunner,
    started: usize,
    /// These keep every Service from being empty.
    steady: Vec<Pod>,
    /// The oldest first.
    changing: VecDeque<Pod>,
    /// Each step waits for the controllers, so that a busy machine cannot put them far behind.
    pub controllers_run: bool,
    /// A new pod gets the address of the last one that ended.
    pub reuses_addresses: bool,
    freed_address: Option<String>,
}

impl Churn {
    /// Returns once the Services publish their first pods.
    pub fn start(lab: &Lab) -> Self {
        let mut churn = Self {
            random: TestRunner::deterministic(),
            started: 0,
            steady: Vec::new(),
            changing: VecDeque::new(),
            controllers_run: true,
            reuses_addresses: false,
            freed_address: None,
        };
        for service in 0..SERVICES {
            lab.create(&objects::service(&service_name(service)));
        }
        churn.add_steady_pods(lab);
        for n in 0..CHANGING_PODS {
            let pod = churn.start_pod(lab, n % SERVICES);
            churn.changing.push_back(pod);
        }
        churn.await_controllers(lab);
        churn
    }

    /// Gives each Service one more pod that never changes.
    pub fn add_steady_pods(&mut self, lab: &Lab) {
        for service in 0..SERVICES {
            let pod = self.start_pod(lab, service);
            self.steady.push(pod);
        }
    }

    /// Starts a pod and ends the oldest one. `look` is called after each write.
    pub fn replace_pod(&mut self, lab: &Lab, mut look: impl FnMut()) {
        let service = (0..SERVICES).new_tree(&mut self.random).unwrap().current();
        let ending = ENDINGS[self.started % ENDINGS.len()];
        let new = self.start_pod(lab, service);
        self.changing.push_back(new);
        look();
        self.keep_pace(lab, &service_name(service));

        let old = self.changing.pop_front().unwrap();
        let report = |state| drop(lab.report_now(&old.name, &old.address, state));
        if let Ending::Flapping = ending {
            for state in [PodState::Unready, PodState::Ready] {
                report(state);
                look();
            }
        }
        match ending {
            Ending::Graceful | Ending::Flapping => {
                lab.delete_pod(&old.name, 30);
                look();
                let sets = lab.sets(&old.service);
                // From 1.27 a kubelet makes a deleted pod terminal before it removes it.
                report(PodState::Succeeded);
                sets.into_iter().for_each(|set| write_late(lab, set));
            }
            Ending::Evicted => report(PodState::Evicted),
            Ending::Forced => {}
        }
        look();
        lab.delete_pod(&old.name, 0);
        self.keep_pace(lab, &old.service);
        self.freed_address = self.reuses_addresses.then_some(old.address);
        look();
    }

    /// Waits until every Service publishes exactly its pods.
    pub fn await_controllers(&self, lab: &Lab) {
        (0..SERVICES).for_each(|service| self.await_published(lab, &service_name(service)));
    }

    fn start_pod(&mut self, lab: &Lab, service: usize) -> Pod {
        self.started += 1;
        let service = service_name(service);
        let name = format!("{service}-{}", self.started);
        let unused = || format!("10.244.{}.{}", self.started / 250, self.started % 250 + 2);
        let address = self.freed_address.take().unwrap_or_else(unused);
        lab.create(&objects::pod(&name, &address, PodState::Ready));
        lab.report_now(&name, &address, PodState::Ready);
        Pod {
            service,
            name,
            address,
        }
    }

    fn keep_pace(&self, lab: &Lab, service: &str) {
        if self.controllers_run {
            self.await_published(lab, service);
        }
    }

    fn await_published(&self, lab: &Lab, service: &str) {
        let pods = self
            .steady
            .iter()
            .chain(&self.changing)
            .filter(|pod| pod.service == service);
        lab.await_published(
            service,
            &pods
                .map(|pod| (pod.address.as_str(), true))
                .collect::<Vec<_>>(),
        );
    }
}

/// A controller's write can be reviewed after the next change of its pod. A dry run stands in for
/// such a write.
fn write_late(lab: &Lab, mut set: Value) {
    let is_slice = set["addressType"].is_string();
    set["apiVersion"] = if is_slice {
        "discovery.k8s.io/v1"
    } else {
        "v1"
    }
    .into();
    set["kind"] = if is_slice {
        "EndpointSlice"
    } else {
        "Endpoints"
    }
    .into();
    set["metadata"]["resourceVersion"] = Value::Null;
    let path = format!(
        "{}/{}?dryRun=All",
        objects::collection_path(&set),
        set["metadata"]["name"].as_str().unwrap()
    );
    lab.request("admin", "PUT", &path, &set).unwrap();
}

fn service_name(number: usize) -> String {
    format!("app{number}")
}
