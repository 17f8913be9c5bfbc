//! A small cluster with a client, a Service and cluster DNS, and the changes that the tests of reach make to it.

use podsane_rules::{Coverage, Kind};
use serde_json::{Value, json};

use crate::host::{Input, input};
use crate::objects::*;
use crate::reach_rules::{deny_all, policy};

pub const DNS_IP: &str = "10.244.1.53";

pub fn client() -> Value {
    pod("client", &["10.244.1.20"]).label("app", "client")
}

pub fn dns() -> [Value; 3] {
    let ports = json!([{"name": "dns", "port": 53, "protocol": "UDP"}]);
    [
        pod("coredns", &[DNS_IP])
            .label("app", "dns")
            .with("/spec/containers/0/ports", ()),
        service()
            .named("kube-dns")
            .with("/spec/selector/app", "dns")
            .with("/spec/clusterIP", "10.96.0.10")
            .with("/spec/ports", ports.clone()),
        slice_of(DNS_IP, target("coredns").with("/namespace", "kube-system"))
            .label("kubernetes.io/service-name", "kube-dns")
            .with("/ports", ports),
    ]
    .map(|object| object.namespace("kube-system"))
}

/// A healthy cluster whose policies were all read. Each of `changes` replaces the object of its name, or is added.
pub fn cluster(changes: impl IntoIterator<Item = Value>) -> Input {
    let mut objects = [&[node(), service(), slice(), web(), client()][..], &dns()].concat();
    let identity = |it: &Value| {
        json!([
            it["kind"],
            it["metadata"]["namespace"],
            it["metadata"]["name"]
        ])
    };
    for change in changes {
        objects.retain(|object| identity(object) != identity(&change));
        objects.push(change);
    }
    input(objects)
        .complete()
        .covering(Kind::NetworkPolicy, Coverage::Complete)
}

pub fn dns_down() -> [Value; 2] {
    let [pod, _, slice] = dns();
    [
        pod.unready(),
        slice.with("/endpoints/0/conditions/ready", false),
    ]
}

pub fn egress(rules: Value) -> Value {
    let spec = json!({"podSelector": {"matchLabels": {"app": "client"}}, "policyTypes": ["Egress"], "egress": rules});
    deny_all().named("client-out").with("/spec", spec)
}

pub fn admitting(peer: Value) -> Value {
    policy(json!({"ingress": [{"from": [peer]}]}))
}

pub fn to_dns() -> Value {
    json!({"to": [{"namespaceSelector": {}, "podSelector": {"matchLabels": {"app": "dns"}}}]})
}

pub fn second_pod() -> [Value; 2] {
    [
        pod("web-1", &[OTHER_IP]).label("tier", "new"),
        slice_of(OTHER_IP, target("web-1")).named("web-y"),
    ]
}

pub fn one_of_two_isolated() -> Input {
    let policy = deny_all().with("/spec/podSelector/matchLabels/tier", "new");
    cluster(second_pod().into_iter().chain([policy]))
}

pub fn local() -> Value {
    service().with("/spec/internalTrafficPolicy", "Local")
}

pub fn headless() -> Value {
    service().with("/spec/clusterIP", "None")
}

pub fn proxy_rules(backends: &[&str]) -> Value {
    let backends = backends
        .iter()
        .map(|address| json!({"address": address, "port": 8080}));
    json!({
        "apiVersion": "podsane/v1", "kind": "ProxyService", "metadata": {"name": "web"}, "source": "node-a", "mode": "iptables",
        "service": "shop/web", "address": "10.96.0.5", "port": 80, "protocol": "TCP", "backends": backends.collect::<Value>(),
    })
}

pub fn manifests() -> [Value; 3] {
    let client = deployment()
        .named("client")
        .with("/spec/template/metadata/labels/app", "client");
    [service().manifest(), deployment(), client]
}

pub fn with_manifests(more: impl IntoIterator<Item = Value>) -> Input {
    input(
        manifests()
            .into_iter()
            .chain(more.into_iter().map(Edit::manifest)),
    )
}

pub fn assert_snapshot(name: &str, text: &str) {
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, text);
    });
}
