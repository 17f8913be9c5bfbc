//! Gives random small clusters to the real component and to a naive model of the three invariants.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Mask;
use podsane_objects::store::{Coverage, KindScope, Snapshot};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::{Value, json};

use super::Policies;
use crate::contract::{Finding, Run, Severity};
use crate::sandbox::{Sandbox, SandboxLimits};

const INVARIANTS: [&str; 3] = [
    "terminal-pod-in-endpoints",
    "duplicate-pod-ip",
    "pod-ip-family-order",
];
const NODES: usize = 3;

#[derive(Clone, Debug)]
struct Node {
    addresses: Vec<IpAddr>,
    lost: bool,
    simulated: bool,
}

#[derive(Clone, Debug)]
struct Pod {
    node: usize,
    phase: &'static str,
    addresses: Vec<IpAddr>,
    terminating: bool,
    host_network: bool,
    sandbox_gone: bool,
    /// The kind of the set that lists the pod.
    listed_in: Option<&'static str>,
    listed_ready: bool,
}

#[derive(Clone, Debug)]
struct Cluster {
    nodes: Vec<Node>,
    pods: Vec<Pod>,
}

/// One or two, in either order, from so few that they collide.
fn addresses(network: u8) -> impl Strategy<Value = Vec<IpAddr>> {
    (1..4u8, 10..13u16, 0..4).prop_map(move |(v4, v6, shape)| {
        let v4 = IpAddr::from([10, network, 1, v4]);
        let v6 = IpAddr::from([0xfd00, network.into(), 0, 0, 0, 0, 0, v6]);
        [vec![v4], vec![v6], vec![v4, v6], vec![v6, v4]][shape as usize].clone()
    })
}

fn clusters() -> impl Strategy<Value = Cluster> {
    let rarely = || prop::bool::weighted(0.15);
    let node = (addresses(1), rarely(), rarely()).prop_map(|(addresses, lost, simulated)| Node {
        addresses,
        lost,
        simulated,
    });
    let phase = select(&["Running", "Running", "Pending", "Succeeded", "Failed"]);
    let listed_in = prop::option::of(select(&["Endpoints", "EndpointSlice"]));
    let pod = (
        0..NODES,
        phase,
        addresses(244),
        rarely(),
        rarely(),
        rarely(),
        listed_in,
        any::<bool>(),
    )
        .prop_map(
            |(
                node,
                phase,
                addresses,
                terminating,
                host_network,
                sandbox_gone,
                listed_in,
                listed_ready,
            )| Pod {
                node,
                phase,
                addresses,
                terminating,
                host_network,
                sandbox_gone,
                listed_in,
                listed_ready,
            },
        );
    (
        prop::collection::vec(node, NODES),
        prop::collection::vec(pod, 1..9),
    )
        .prop_map(|(nodes, pods)| Cluster { nodes, pods })
}

impl Cluster {
    fn expected(&self) -> BTreeSet<String> {
        let is_terminal = |pod: &Pod| ["Succeeded", "Failed"].contains(&pod.phase);
        let on_real_node =
            |pod: &Pod| !self.nodes[pod.node].lost && !self.nodes[pod.node].simulated;
        let is_judged = |pod: &Pod| !is_terminal(pod) && !pod.host_network && on_real_node(pod);
        let is_holder = |pod: &Pod| is_judged(pod) && !pod.terminating && !pod.sandbox_gone;

        let mut expected = BTreeSet::new();
        for (number, pod) in self.pods.iter().enumerate() {
            if let Some(kind) = pod.listed_in.filter(|_| is_terminal(pod)) {
                expected.insert(format!(
                    "terminal-pod-in-endpoints {kind} set-{number} {}",
                    pod.addresses[0]
                ));
            }
            for address in &pod.addresses {
                let holders = self
                    .pods
                    .iter()
                    .filter(|other| is_holder(other) && other.addresses.contains(address));
                if is_holder(pod) && holders.count() > 1 {
                    expected.insert(format!("duplicate-pod-ip Pod pod-{number} {address}"));
                }
            }
            let node = &self.nodes[pod.node].addresses;
            let fitting = if pod.addresses.len() == 2 {
                &node[..1]
            } else {
                node
            };
            if is_judged(pod)
                && fitting
                    .iter()
                    .all(|address| address.is_ipv4() != pod.addresses[0].is_ipv4())
            {
                expected.insert(format!("pod-ip-family-order Pod pod-{number}"));
            }
        }
        expected
    }

    fn objects(&self, mut spell: impl FnMut(&IpAddr) -> String) -> Vec<Value> {
        let mut objects = Vec::new();
        for (number, node) in self.nodes.iter().enumerate() {
            let addresses: Vec<_> = node
                .addresses
                .iter()
                .map(|ip| json!({"type": "InternalIP", "address": spell(ip)}))
                .collect();
            objects.push(json!({
                "apiVersion": "v1", "kind": "Node",
                "metadata": {
                    "name": format!("node-{number}"), "uid": format!("node-{number}"),
                    "labels": {"type": if node.simulated { "virtual-kubelet" } else { "metal" }},
                },
                "status": {"addresses": addresses, "conditions": [{"type": "Ready", "status": if node.lost { "Unknown" } else { "True" }}]},
            }));
        }
        for (number, pod) in self.pods.iter().enumerate() {
            let name = format!("pod-{number}");
            let namespace = format!("team-{}", number % 2);
            let addresses: Vec<_> = pod
                .addresses
                .iter()
                .map(|ip| json!({"ip": spell(ip)}))
                .collect();
            objects.push(json!({
                "apiVersion": "v1", "kind": "Pod",
                "metadata": {"name": name, "namespace": namespace, "uid": name, "deletionTimestamp": pod.terminating.then_some("2026-01-01T00:00:00Z")},
                "spec": {"nodeName": format!("node-{}", pod.node), "hostNetwork": pod.host_network, "containers": [{"name": "app", "image": "app"}]},
                "status": {
                    "phase": pod.phase, "podIP": spell(&pod.addresses[0]), "podIPs": addresses,
                    "hostIP": spell(&self.nodes[pod.node].addresses[0]),
                    "conditions": [{"type": "PodReadyToStartContainers", "status": if pod.sandbox_gone { "False" } else { "True" }}],
                },
            }));
            let metadata = json!({"name": format!("set-{number}"), "namespace": namespace, "uid": format!("set-{number}")});
            let target = json!({"kind": "Pod", "namespace": namespace, "name": name, "uid": name});
            let address = spell(&pod.addresses[0]);
            objects.extend(pod.listed_in.map(|kind| match kind {
                "Endpoints" => json!({
                    "apiVersion": "v1", "kind": kind, "metadata": metadata,
                    "subsets": [{if pod.listed_ready { "addresses" } else { "notReadyAddresses" }: [{"ip": address, "targetRef": target}]}],
                }),
                _ => json!({
                    "apiVersion": "discovery.k8s.io/v1", "kind": kind, "metadata": metadata,
                    "addressType": if pod.addresses[0].is_ipv4() { "IPv4" } else { "IPv6" },
                    "endpoints": [{"addresses": [address], "conditions": {"ready": pod.listed_ready}, "targetRef": target}],
                }),
            }));
        }
        objects
    }
}

/// The spellings that an API server stores verbatim.
fn respell(address: &IpAddr, style: u8) -> String {
    match (address, style % 3) {
        (IpAddr::V4(v4), 1) => v4.octets().map(|octet| format!("{octet:03}")).join("."),
        (IpAddr::V4(v4), 2) => format!("::ffff:{v4}"),
        (IpAddr::V6(v6), 1) => v6
            .segments()
            .map(|segment| format!("{segment:04X}"))
            .join(":"),
        _ => address.to_string(),
    }
}

fn scan(policies: &Policies, objects: &[Value], mask: impl Fn(&GroupKind) -> Mask) -> Vec<Finding> {
    let mut snapshot = Snapshot::default();
    for object in objects {
        let api_version = object["apiVersion"].as_str().unwrap();
        let kind = GroupKind::of(api_version, object["kind"].as_str().unwrap());
        let masked = Masker::new(&mask(&kind)).object(
            object.to_string().as_bytes(),
            api_version,
            &Arc::new(kind.clone()),
        );
        snapshot.objects.push(Arc::new(masked.unwrap()));
        if snapshot.scope.iter().all(|scope| scope.kind != kind) {
            snapshot.scope.push(KindScope {
                kind,
                coverage: Coverage::Complete,
            });
        }
    }
    let run = Run {
        now: Some(2_000_000_000),
        settle_seconds: 60,
        ..Run::default()
    };
    let outcome = policies.loaded[0].scan(&Arc::new(snapshot), &run).unwrap();
    assert_eq!(outcome.problems, []);
    // Ids are positions, which the order of the objects changes.
    let mut findings = outcome.findings;
    for finding in &mut findings {
        finding.source = None;
        finding
            .related
            .iter_mut()
            .for_each(|related| related.source = None);
    }
    findings.sort();
    findings
}

fn invariants(findings: &[Finding]) -> BTreeSet<String> {
    let label = |finding: &Finding| {
        let address = finding
            .address
            .as_ref()
            .filter(|_| finding.rule != "pod-ip-family-order");
        let label = format!(
            "{} {} {} {}",
            finding.rule,
            finding.object.kind,
            finding.object.name,
            address.map_or("", |address| address.as_str())
        );
        label.trim_end().to_owned()
    };
    findings
        .iter()
        .filter(|finding| {
            finding.severity == Severity::Error && INVARIANTS.contains(&&*finding.rule)
        })
        .map(label)
        .collect()
}

#[test]
fn the_component_agrees_with_the_model_in_any_order_spelling_and_mask() {
    let sandbox = Sandbox {
        cache: None,
        ..Sandbox::new(&SandboxLimits::default()).unwrap()
    };
    let policies = Policies::load(&sandbox, None)
        .unwrap()
        .all_or_error()
        .unwrap();
    let masked = |kind: &GroupKind| policies.selection.mask_for(kind);

    let cases = clusters().prop_flat_map(|cluster| {
        let shuffled = Just(cluster.objects(ToString::to_string)).prop_shuffle();
        (
            Just(cluster),
            shuffled,
            prop::collection::vec(any::<u8>(), 16),
        )
    });
    let config = Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(109_414),
        failure_persistence: None,
        ..Config::default()
    };
    let result = TestRunner::new(config).run(&cases, |(cluster, shuffled, styles)| {
        let objects = cluster.objects(ToString::to_string);
        let findings = scan(&policies, &objects, masked);
        prop_assert_eq!(invariants(&findings), cluster.expected());
        prop_assert_eq!(
            &scan(&policies, &objects, |_| Mask::Whole),
            &findings,
            "unmasked"
        );
        prop_assert_eq!(&scan(&policies, &shuffled, masked), &findings, "shuffled");
        let mut styles = styles.iter().cycle();
        let respelt = cluster.objects(|address| respell(address, *styles.next().unwrap()));
        prop_assert_eq!(
            invariants(&scan(&policies, &respelt, masked)),
            cluster.expected(),
            "respelt"
        );
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
}
