//! The JSON shape of a pod, and how its model is made from it.

use std::rc::Rc;

use super::cni::{calico_addresses, secondary_addresses};
use super::container_status::{ContainerStatusJson, last_termination, waiting_reason};
use super::decoder::{Decode, Decoder};
use super::explanation::ExplainedConditionJson;
use super::meta::{ConditionJson, Fingerprint, MetaJson};
use super::pod::{Phase, Pod, PodExtras};
use super::pod_spec::{PodSpecJson, SidecarPairs};
use super::probe::UnreadyContainer;
use super::template::PodTemplate;
use crate::Kind;
use crate::value::address::Address;
use crate::value::json::{List, LooseText, Pairs, Text, Time, json_objects};

json_objects! {
    pub(crate) struct PodJson {
        "metadata" => metadata: MetaJson<'a, Pairs<'a>, PodAnnotationsJson<'a>>,
        "spec" => spec: PlacedSpecJson<'a>,
        "status" => status: PodStatusJson<'a>,
    }

    pub(crate) struct PodAnnotationsJson {
        "kubernetes.io/config.mirror" => static_uid: LooseText<'a>,
        "ovn.kubernetes.io/logical_router" => router: LooseText<'a>,
        "cni.projectcalico.org/podIPs" => calico_addresses: LooseText<'a>,
        "cni.projectcalico.org/podIP" => calico_address: LooseText<'a>,
        "k8s.v1.cni.cncf.io/network-status" => networks: LooseText<'a>,
        ..others: SidecarPairs<'a>,
    }

    pub(crate) struct PlacedSpecJson {
        "nodeName" => node_name: Text<'a>,
        "readinessGates" => gates: List<GateJson<'a>>,
        ..shared: PodSpecJson<'a>,
    }

    pub(crate) struct GateJson {
        "conditionType" => condition: Text<'a>,
    }

    pub(crate) struct PodStatusJson {
        "phase" => phase: Text<'a>,
        "reason" => reason: Text<'a>,
        "hostIP" => host_ip: Text<'a>,
        "podIP" => pod_ip: Text<'a>,
        "podIPs" => pod_ips: List<PodIpJson<'a>>,
        "startTime" => started: Time,
        "conditions" => conditions: List<ExplainedConditionJson<'a>>,
        "containerStatuses" => containers: List<ContainerStatusJson<'a>>,
        "initContainerStatuses" => init_containers: List<ContainerStatusJson<'a>>,
    }

    pub(crate) struct PodIpJson {
        "ip" => ip: Text<'a>,
    }
}

/// Kube-OVN's router for pods that are in no VPC of their own.
const DEFAULT_OVN_ROUTER: &str = "ovn-cluster";

impl<'a> Decode<'a> for PodJson<'a> {
    type Model = Pod;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Pod> {
        let PodJson {
            metadata,
            spec,
            status,
            ..
        } = self;
        let meta = metadata.meta(kind, decoder);
        for condition in status.conditions.iter() {
            decoder.saw(condition.rest.changed);
        }
        for container in self.container_statuses() {
            decoder.saw(container.state.running.started);
            decoder.saw(container.state.terminated.finished);
            decoder.saw(container.last_state.terminated.finished);
        }

        let listed = || status.pod_ips.iter().filter_map(|entry| entry.ip.present());
        let addresses: Box<[Address]> = match listed().next() {
            Some(_) => listed().map(Address::parse).collect(),
            None => status
                .pod_ip
                .present()
                .map(Address::parse)
                .into_iter()
                .collect(),
        };
        let ready = self.condition("Ready");
        // The condition had another name while it was in alpha.
        let sandbox = self
            .condition("PodReadyToStartContainers")
            .or_else(|| self.condition("PodHasNetwork"));
        let started = status
            .started
            .0
            .or_else(|| self.condition("PodScheduled")?.changed.0);
        let mut pod = Pod {
            template: self.template(decoder),
            node: spec.node_name.present().map(|name| decoder.share(name)),
            host_network: spec.shared.is_on_host_network(),
            phase: match &*status.phase {
                "Pending" => Phase::Pending,
                "Running" => Phase::Running,
                "Succeeded" => Phase::Succeeded,
                "Failed" => Phase::Failed,
                "" if addresses.is_empty() && status.conditions.is_empty() => Phase::Unreported,
                _ => Phase::Unknown,
            },
            ready: ready.is_some_and(|ready| ready.has_status("True")),
            ready_changed: meta.created.max(ready.and_then(|ready| ready.changed.0)),
            sandbox_changed: meta
                .created
                .max(started)
                .max(sandbox.and_then(|sandbox| sandbox.changed.0)),
            dates_sandbox: sandbox.is_some(),
            host_family: status
                .host_ip
                .present()
                .and_then(|text| Address::parse(text).family()),
            has_pod_ips: listed().next().is_some(),
            sandbox_down: sandbox.is_some_and(|sandbox| sandbox.has_status("False")),
            extras: None,
            addresses,
            meta,
        };
        let extras = self.extras(&pod, decoder);
        if pod.phase != Phase::Unreported {
            decoder.cluster_namespace = Some(pod.meta.namespace.clone());
        }
        pod.extras = (!extras.is_empty()).then(|| Box::new(extras));
        Some(pod)
    }
}

impl<'a> PodJson<'a> {
    fn template(&self, decoder: &mut Decoder) -> Rc<PodTemplate> {
        let annotations = &self.metadata.annotations.own.others;
        self.spec
            .shared
            .template(&self.metadata.labels, annotations, decoder)
    }

    fn condition(&self, name: &str) -> Option<&ConditionJson<'a>> {
        Some(&self.explained_condition(name)?.rest)
    }

    fn explained_condition(&self, name: &str) -> Option<&ExplainedConditionJson<'a>> {
        let mut conditions = self.status.conditions.iter();
        conditions.find(|condition| *condition.rest.name == *name)
    }

    fn container_statuses(&self) -> impl Iterator<Item = &ContainerStatusJson<'a>> {
        self.status
            .init_containers
            .iter()
            .chain(&*self.status.containers)
    }

    fn extras(&self, pod: &Pod, decoder: &mut Decoder) -> PodExtras {
        let Self {
            metadata:
                MetaJson {
                    labels,
                    annotations,
                    ..
                },
            status,
            ..
        } = self;
        let annotations = &annotations.own;
        let first_listed = status.pod_ips.iter().find_map(|entry| entry.ip.present());
        let stray_pod_ip = status
            .pod_ip
            .present()
            .filter(|&text| first_listed.is_some_and(|first| first != text));
        let chosen = decoder
            .network_key
            .as_ref()
            .and_then(|key| labels.get(key).or(annotations.others.0.get(key)));
        let router = annotations
            .router
            .present()
            .filter(|&router| router != DEFAULT_OVN_ROUTER);
        let mut extras = PodExtras {
            reason: status.reason.present().map(|reason| decoder.share(reason)),
            stray_pod_ip: stray_pod_ip.map(Address::parse),
            static_uid: Fingerprint::of(&annotations.static_uid),
            network: chosen.or(router).map(|network| decoder.share(network)),
            launcher: labels.get("kubevirt.io") == Some("virt-launcher")
                || pod.meta.name.starts_with("virt-launcher-")
                || pod.meta.is_owned_by("VirtualMachineInstance"),
            machine: labels.get("vm.kubevirt.io/name").and_then(Fingerprint::of),
            calico_addresses: calico_addresses(
                annotations
                    .calico_addresses
                    .present()
                    .unwrap_or(&annotations.calico_address),
            )
            .filter(|&ip| !pod.has(ip))
            .collect(),
            secondary: secondary_addresses(&annotations.networks, decoder),
            termination: last_termination(&status.containers, &status.init_containers, decoder),
            ..PodExtras::default()
        };
        extras.secondary.retain(|secondary| !pod.has(secondary.ip));
        if pod.is_terminal() {
            let exits = self
                .container_statuses()
                .map(|container| container.state.terminated.finished.0);
            extras.finished = exits
                .max()
                .flatten()
                .max(pod.ready_changed)
                .max(pod.sandbox_changed);
        } else if !pod.ready {
            let is_open = |gate: &&GateJson<'_>| {
                self.condition(&gate.condition)
                    .is_some_and(|it| it.has_status("True"))
            };
            let containers = self
                .condition("ContainersReady")
                .filter(|condition| condition.has_status("True"));
            extras.waiting = waiting_reason(self.container_statuses(), decoder);
            extras.unscheduled = self
                .explained_condition("PodScheduled")
                .filter(|condition| condition.rest.has_status("False"))
                .map(|condition| condition.explanation(decoder));
            extras.was_ready = self.was_ready();
            extras.closed_gate = self
                .spec
                .gates
                .iter()
                .find(|gate| !is_open(gate))
                .map(|it| decoder.share(&it.condition));
            extras.only_containers_ready =
                containers.and_then(|it| it.changed.0.max(pod.ready_changed));
            extras.unready = self.unready_containers();
        }
        extras
    }

    /// The kubelet dates a pod's first `Ready: False` no later than the start of its containers. A later date means
    /// that the pod was Ready in between.
    fn was_ready(&self) -> bool {
        let containers = self.status.containers.iter();
        let started = containers.filter_map(|it| it.state.running.started.0).max();
        let turned_unready = self.condition("Ready").and_then(|it| it.changed.0);
        started.is_some() && turned_unready > started
    }

    fn unready_containers(&self) -> Vec<UnreadyContainer> {
        // The oldest clusters have only `Ready`.
        let readiness = self
            .condition("ContainersReady")
            .or_else(|| self.condition("Ready"));
        let mut unready = Vec::new();
        if readiness.is_some_and(|condition| condition.has_status("True")) {
            return unready;
        }
        let turned_unready = readiness.and_then(|condition| condition.changed.0);
        for (field, statuses) in [
            ("containerStatuses", &self.status.containers),
            ("initContainerStatuses", &self.status.init_containers),
        ] {
            for (index, container) in statuses.iter().enumerate() {
                if container.ready != Some(true)
                    && let Some(started) = container.state.running.started.0
                    && let Some((_, declared)) = self
                        .spec
                        .shared
                        .lasting_containers()
                        .find(|(_, declared)| *declared.name == *container.name)
                {
                    let since = turned_unready.map_or(started, |time| time.max(started));
                    unready.push(UnreadyContainer::new(
                        declared,
                        since,
                        format!("/status/{field}/{index}/ready"),
                    ));
                }
            }
        }
        unready
    }
}
