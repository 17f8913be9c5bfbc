use podsane_rules::Answer;
use serde_json::{Value, json};

use crate::host::input;
use crate::objects::*;

fn trace(objects: impl IntoIterator<Item = Value>, address: &str) -> Result<Answer, String> {
    input(objects).ask("ip", address)
}

fn lines(trace: &Answer) -> Vec<String> {
    trace
        .related
        .iter()
        .map(|related| format!("{} {} ({})", related.label, related.object, related.detail))
        .collect()
}

#[test]
fn tells_everyone_who_has_to_do_with_an_address() {
    let objects = [
        lease(IP, "a"),
        sandbox("a", IP),
        endpoints(),
        slice(),
        node(),
        web().evicted(),
        stranger(),
        service(),
    ];
    let trace = trace(objects, "010.244.1.10").unwrap();
    let expected = [
        "held by Pod billing/ledger-0 (Running on node-a)",
        "once held by Pod shop/web-0 (Failed: Evicted)",
        "in the range of Node node-a (10.244.1.0/24)",
        "published by Service shop/web (ready, for Pod shop/web-0, in EndpointSlice web-x)",
        "published by Service shop/web (ready, for Pod shop/web-0, in Endpoints web)",
        "set up in Sandbox shop/web-0 (a, ready, 10.244.1.10)",
        "leased as IPLease 10.244.1.10 (network bridge, for sandbox a)",
    ];
    assert_eq!(lines(&trace), expected);
    assert_eq!((&*trace.subject, trace.notes.len()), (IP, 0));
}

#[test]
fn knows_nodes_and_services_and_says_what_it_could_not_see() {
    assert_eq!(
        lines(&trace([node()], "192.0.2.1").unwrap()),
        ["address of Node node-a ()"]
    );
    let trace = trace([service()], "10.96.0.5").unwrap();
    assert_eq!(lines(&trace), ["cluster IP of Service shop/web ()"]);
    assert!(
        trace.notes[0]
            .message
            .ends_with("the input has no Pods; collect with: `kubectl get pods -A -o json`")
    );
}

#[test]
fn takes_an_address_with_its_port() {
    for (asked, address) in [
        ("10.244.1.10:8080", IP),
        ("[::ffff:10.244.1.10]:80", IP),
        ("[FD00::1]:80", "fd00::1"),
    ] {
        assert_eq!(trace([web()], asked).unwrap().subject, address);
    }
}

#[test]
fn refuses_what_is_no_address() {
    assert_eq!(
        trace([web()], "web-0").unwrap_err(),
        r#""web-0" is not an IP address"#
    );
}

#[test]
fn follows_an_address_through_the_plugin_and_the_proxy() {
    let block = json!({"spec": {"cidr": "10.244.1.10/32", "allocations": [0], "attributes": [{"secondary": {"namespace": "shop", "pod": "web-0"}}]}});
    let rules = json!({
        "apiVersion": "podsane/v1", "kind": "ProxyService", "source": "node-a", "mode": "ipvs", "address": "10.96.0.5", "port": 80,
        "protocol": "TCP", "backends": [{"address": IP, "port": 8080}],
    });
    let answer = trace(
        [
            service(),
            custom("crd.projectcalico.org/v1", "IPAMBlock", "b", block),
            rules,
        ],
        IP,
    )
    .unwrap();
    let expected = [
        "allocated in IPAMBlock b (for Pod shop/web-0)",
        "a backend of ProxyService 10.96.0.5:80/TCP (ipvs on the node of node-a, for Service shop/web)",
    ];
    assert_eq!(lines(&answer), expected);
}

fn incident() -> Vec<Value> {
    let listed = |pod: &str, ip: &str, ready: bool| json!({"addresses": [ip], "conditions": {"ready": ready}, "targetRef": target(pod)});
    let endpoints = [
        listed("web-0", IP, true),
        listed("web-1", "10.244.1.1", true),
        listed("crash", "10.244.1.2", false),
        listed("gone", "10.244.1.3", true),
    ];
    let crashing = json!([{"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]);
    let backend = json!({"service": {"name": "web", "port": {"number": 81}}});
    vec![
        node(),
        service(),
        slice().with("/endpoints", json!(endpoints)),
        custom(
            "networking.k8s.io/v1",
            "Ingress",
            "in",
            json!({"spec": {"defaultBackend": backend}}),
        ),
        web().evicted(),
        stranger(),
        pod("web-1", &["10.244.1.1"])
            .label("pod-template-hash", "5d")
            .owner("ReplicaSet", "web-5d"),
        pod("crash", &["10.244.1.2"])
            .unready()
            .with("/status/containerStatuses", crashing),
        pod("missed", &["10.244.1.4"]),
        pod("new", &[]).waiting(),
    ]
}

fn why(subject: &str) -> String {
    let answer = input(incident()).ask("why", subject).unwrap();
    let mut lines = vec![format!("{}. {}", answer.subject, answer.summary)];
    lines.extend(
        answer
            .diagnosis
            .iter()
            .flat_map(|it| &it.causes)
            .map(|cause| cause.text.clone()),
    );
    for section in &answer.sections {
        lines.push(section.title.into());
        lines.extend(
            section
                .facts
                .iter()
                .map(|fact| format!("  {} {}", if fact.faulty { '!' } else { ' ' }, fact.text)),
        );
    }
    lines.extend(answer.findings.iter().map(|finding| finding.key.clone()));
    lines.extend(answer.unchecked.iter().cloned());
    lines.extend(answer.notes.iter().map(|note| note.message.clone()));
    lines.join("\n")
}

#[test]
fn why_tells_the_whole_path_of_a_service_a_pod_and_a_node() {
    insta::assert_snapshot!([why("svc/web"), why("pod/ledger-0"), why("node/node-a")].join("\n\n"));
}
