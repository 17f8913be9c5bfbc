//! The verdict of `why`, its causes, and the ways to name its subject.

use podsane_rules::Health::{self, Degraded, Down, Idle, NoFaultFound, Unknown};
use podsane_rules::{Coverage, Diagnosis, Kind};
use serde_json::{Value, json};

use crate::host::{Input, input};
use crate::objects::*;

fn verdict(input: Input, subject: &str) -> Diagnosis {
    input.ask("why", subject).unwrap().diagnosis.unwrap()
}

/// The summary, the causes with their quotes, and the effect.
fn told(diagnosis: &Diagnosis) -> String {
    let mut lines = vec![diagnosis.summary.clone()];
    for cause in &diagnosis.causes {
        lines.push(cause.text.clone());
        lines.extend(cause.quote.iter().map(|quote| format!("> {quote}")));
    }
    lines.extend(diagnosis.effect.clone());
    lines.join("\n")
}

#[track_caller]
fn expect(subject: &str, objects: impl IntoIterator<Item = Value>, state: Health, words: &[&str]) {
    let diagnosis = verdict(input(objects).complete(), subject);
    let text = told(&diagnosis);
    assert_eq!(diagnosis.state, state, "{text}");
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

fn empty_slice() -> Value {
    slice().with("/endpoints", json!([]))
}

fn warning(reason: &str, message: &str) -> Value {
    event(reason, 3)
        .with("/type", "Warning")
        .with("/message", message)
        .with("/lastTimestamp", JUST_NOW)
}

fn failing_probe() -> Value {
    let running = json!([{"name": "app", "state": {"running": {"startedAt": LONG_AGO}}}]);
    web().unready().with("/status/containerStatuses", running)
}

fn owned(pod: Value) -> Value {
    pod.label("pod-template-hash", "5d")
        .owner("ReplicaSet", "web-5d")
}

fn alias(target: &str) -> Value {
    let spec = json!({"type": "ExternalName", "externalName": target});
    service().named("alias").with("/spec", spec)
}

fn ingress(backends: &[(&str, u16)]) -> Value {
    let path = |(name, port): &(&str, u16)| json!({"backend": {"service": {"name": name, "port": {"number": port}}}});
    let rules = json!([{"http": {"paths": backends.iter().map(path).collect::<Value>()}}]);
    object("networking.k8s.io/v1", "Ingress", "in").with("/spec/rules", rules)
}

#[test]
fn a_sound_service_has_no_cause_and_no_remedy() {
    let diagnosis = verdict(input([service(), web(), slice(), wanting(1)]), "svc/web");
    assert_eq!(diagnosis.state, NoFaultFound);
    assert_eq!(told(&diagnosis), "1 of 1 pod is ready and gets traffic.");
    assert_eq!(diagnosis.remedy, []);
}

#[test]
fn a_service_is_down_for_what_keeps_its_pods_from_being_ready() {
    let down = |objects: Vec<Value>, words: &[&str]| {
        expect(
            "svc/web",
            [service(), unready_slice()].into_iter().chain(objects),
            Down,
            words,
        );
    };
    down(
        vec![out_of_memory()],
        &[
            "0 of 1 pod",
            "OOMKilled",
            "41 restarts",
            "refuses every connection",
        ],
    );
    down(
        vec![failing_probe(), warning("Unhealthy", "statuscode: 503")],
        &["probe", "> statuscode: 503"],
    );
    down(
        vec![web().unready(), lost_node()],
        &["on the lost node node-a"],
    );
    let unscheduled = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "Insufficient cpu"}]);
    let pending = web()
        .waiting()
        .with("/spec/nodeName", ())
        .with("/status/conditions", unscheduled);
    down(
        vec![pending],
        &["not scheduled (Unschedulable)", "> Insufficient cpu"],
    );
    let words = ["0 of 3 pods", "FailedCreate", "> exceeded quota"];
    expect(
        "svc/web",
        [service(), empty_slice(), bystander(), over_quota()],
        Down,
        &words,
    );
}

#[test]
fn the_verdict_does_not_wait_to_settle_and_tells_since_when() {
    let diagnosis = verdict(
        input([service(), unready_slice(), failing_probe().turned(JUST_NOW)]),
        "svc/web",
    );
    assert_eq!((diagnosis.state, diagnosis.since), (Down, Some(NOW - 5)));
}

#[test]
fn a_ready_pod_on_a_lost_node_is_no_backend() {
    expect(
        "svc/web",
        [service(), slice(), web(), lost_node()],
        Down,
        &["lost", "time out"],
    );
}

#[test]
fn only_a_warning_about_this_very_pod_and_this_failure_is_quoted() {
    let of_earlier_pod = warning("Unhealthy", "old").with("/involvedObject/uid", "other");
    let of_earlier_failure = warning("Unhealthy", "old").with("/lastTimestamp", AN_HOUR_AGO);
    let normal = warning("Pulled", "old").with("/type", "Normal");
    for event in [of_earlier_pod, of_earlier_failure, normal] {
        let diagnosis = verdict(
            input([failing_probe().turned(JUST_NOW), event]),
            "pod/web-0",
        );
        assert_eq!((diagnosis.state, &diagnosis.causes[0].quote), (Down, &None));
    }
}

#[test]
fn free_text_stands_only_in_quotes() {
    let event = warning("Unhealthy", "SECRET");
    let workload = over_quota().with("/status/conditions/0/message", "SECRET");
    let mut answer = input([service(), failing_probe(), event, workload])
        .ask("why", "svc/web")
        .unwrap();
    let causes = &mut answer.diagnosis.as_mut().unwrap().causes;
    let quotes: Vec<_> = causes
        .iter_mut()
        .filter_map(|cause| cause.quote.take())
        .collect();
    assert_eq!(quotes, ["SECRET", "SECRET"]);
    assert!(!format!("{answer:?}").contains("SECRET"));
}

#[test]
fn a_headless_service_does_not_resolve() {
    let headless = service().with("/spec/clusterIP", "None");
    expect(
        "svc/web",
        [headless, unready_slice(), failing_probe()],
        Down,
        &["does not resolve"],
    );
}

#[test]
fn fewer_ready_pods_than_wanted_is_degraded_and_none_wanted_is_idle() {
    expect(
        "svc/web",
        [service(), slice(), web(), wanting(3)],
        Degraded,
        &["1 of 3 pods is ready"],
    );
    expect(
        "svc/web",
        [service(), empty_slice(), bystander(), wanting(0)],
        Idle,
        &["scaled to zero"],
    );
    let surge = failing_probe()
        .named("web-1")
        .with("/status/podIP", OTHER_IP)
        .with("/status/podIPs/0/ip", OTHER_IP);
    expect(
        "svc/web",
        [service(), slice(), web(), surge, wanting(1)],
        NoFaultFound,
        &["Pod web-1 is failing"],
    );
}

#[test]
fn a_last_pod_that_terminates_still_gets_traffic() {
    let draining = unready_slice().with("/endpoints/0/conditions/terminating", true);
    expect(
        "svc/web",
        [service(), draining, web().terminating(), wanting(1)],
        Degraded,
        &["still get traffic"],
    );
}

#[test]
fn pods_that_are_ready_only_between_crashes_are_degraded() {
    let running = json!({"running": {"startedAt": JUST_NOW}});
    let flapping = out_of_memory()
        .with("/status/conditions/0/status", "True")
        .with("/status/containerStatuses/0/state", running);
    let once = flapping
        .clone()
        .with("/status/containerStatuses/0/restartCount", 1);
    expect(
        "svc/web",
        [service(), slice(), flapping],
        Degraded,
        &["OOMKilled, 41 restarts"],
    );
    expect(
        "svc/web",
        [service(), slice(), once],
        NoFaultFound,
        &["OOMKilled, 1 restart"],
    );
}

#[test]
fn a_selector_that_matches_nothing_shows_the_nearest_labels() {
    let selecting = |value: &str| service().named("front").with("/spec/selector/app", value);
    expect(
        "svc/front",
        [selecting("wbe"), web()],
        Down,
        &["matches no pod", "has app=web"],
    );
    let words = ["the nearest is Pod shop/web-0, which has app=web"];
    expect(
        "svc/front",
        [selecting("website"), web(), bystander()],
        Down,
        &words,
    );
}

#[test]
fn a_port_that_leads_nowhere_takes_it_down_and_one_of_two_degrades_it() {
    let targeting = |target: Value| service().with("/spec/ports/0/targetPort", target);
    expect(
        "svc/web",
        [targeting("grpc".into()), empty_slice(), web()],
        Down,
        &["target-port-missing"],
    );
    let wrong_slice = slice().with("/ports/0/port", 8081);
    expect(
        "svc/web",
        [targeting(8081.into()), wrong_slice, web()],
        Down,
        &["target-port-undeclared"],
    );
    let ports = json!([{"name": "http", "port": 80, "targetPort": "http"}, {"name": "grpc", "port": 81, "targetPort": "grpc"}]);
    expect(
        "svc/web",
        [service().with("/spec/ports", ports), slice(), web()],
        Degraded,
        &["grpc 81/TCP"],
    );
}

#[test]
fn a_stale_address_is_the_cause() {
    expect(
        "svc/web",
        [service(), slice(), web().evicted(), stranger()],
        Down,
        &["billing/ledger-0", "reach another pod"],
    );
    expect(
        "svc/web",
        [service(), slice(), web(), stranger()],
        Degraded,
        &["duplicate-pod-ip"],
    );
}

#[test]
fn what_the_input_lacks_is_unknown_and_is_named() {
    let state = |objects: Vec<Value>| verdict(input(objects), "svc/web").state;
    assert_eq!(verdict(input([service(), slice()]), "svc/web").causes, []);
    assert_eq!(state(vec![service()]), Unknown);
    assert_eq!(state(vec![service(), slice()]), Unknown);
    assert_eq!(state(vec![service(), web()]), Unknown);
    assert_eq!(state(vec![service().manifest(), deployment()]), Unknown);
    let refused = input([service(), web(), slice()])
        .covering(Kind::Event, Coverage::Unavailable("HTTP 500".into()));
    let unchecked = refused.ask("why", "svc/web").unwrap().unchecked.join("\n");
    assert!(
        unchecked.contains("Events could not be read: HTTP 500") && unchecked.contains("no Nodes"),
        "{unchecked}"
    );
}

#[test]
fn endpoints_from_elsewhere_get_traffic() {
    let remote = third_party(slice_of("10.71.0.4", Value::Null));
    expect(
        "svc/web",
        [service(), remote.clone(), bystander()],
        NoFaultFound,
        &["1 ready endpoint"],
    );
    expect(
        "svc/web",
        [selectorless(), remote],
        NoFaultFound,
        &["no selector"],
    );
    expect(
        "svc/web",
        [selectorless(), empty_slice()],
        Down,
        &["no ready endpoint"],
    );
}

#[test]
fn an_external_name_tells_its_target_and_follows_one_in_the_cluster() {
    expect(
        "svc/alias",
        [alias("db.example.com")],
        NoFaultFound,
        &["db.example.com"],
    );
    expect(
        "svc/alias",
        [alias("web.shop.svc.clusterset.local")],
        NoFaultFound,
        &[],
    );
    let local = alias("web.shop.svc.cluster.local");
    expect(
        "svc/alias",
        [local.clone()],
        Down,
        &["there is no Service shop/web"],
    );
    expect(
        "svc/alias",
        [local, service(), unready_slice(), out_of_memory()],
        Down,
        &["OOMKilled"],
    );
}

#[test]
fn a_workload_answers_for_its_services() {
    expect(
        "deploy/web",
        [wanting(1), owned(web()), service(), slice()],
        NoFaultFound,
        &["1 of 1 pod"],
    );
    expect(
        "deploy/web",
        [wanting(1), owned(out_of_memory())],
        Down,
        &["OOMKilled"],
    );
    expect("deploy/web", [wanting(0), bystander()], Idle, &[]);
    let slip = service().with("/spec/selector/app", "wbe");
    expect(
        "deploy/web",
        [wanting(1), owned(web()), slip],
        Down,
        &["Service shop/web is down", "has app=web"],
    );
}

#[test]
fn an_ingress_answers_for_its_services() {
    let with = |backends: &[(&str, u16)], pod: Value| [ingress(backends), service(), slice(), pod];
    expect("ing/in", with(&[("web", 80)], web()), NoFaultFound, &[]);
    expect(
        "ing/in",
        with(&[("web", 81)], web()),
        Down,
        &["has no port 81"],
    );
    expect(
        "ing/in",
        with(&[("web", 80), ("cart", 80)], web()),
        Degraded,
        &["shop/cart does not exist"],
    );
    expect(
        "ing/in",
        with(&[("web", 80)], out_of_memory()),
        Down,
        &["OOMKilled"],
    );
    expect("svc/web", with(&[("web", 81)], web()), NoFaultFound, &[]);
}

#[test]
fn a_route_follows_its_weights_and_its_gateways() {
    let route = |weights: [u8; 2]| {
        let backends = json!([{"name": "web", "port": 80, "weight": weights[0]}, {"name": "gone", "port": 80, "weight": weights[1]}]);
        object("gateway.networking.k8s.io/v1", "HTTPRoute", "in")
            .with("/spec/rules", json!([{"backendRefs": backends}]))
    };
    let with = |route: Value| [route, service(), slice(), web()];
    expect("httproute/in", with(route([1, 0])), NoFaultFound, &[]);
    expect(
        "httproute/in",
        with(route([0, 1])),
        Down,
        &["shop/gone does not exist"],
    );
    let refusal = json!([{"conditions": [{"type": "Accepted", "status": "False", "reason": "NotAllowedByListeners"}]}]);
    expect(
        "httproute/in",
        with(route([1, 0]).with("/status/parents", refusal)),
        Down,
        &["NotAllowedByListeners"],
    );
}

#[test]
fn a_port_or_a_pod_in_a_dns_name_is_checked() {
    let objects = || [service(), slice(), web()];
    expect("web.shop.svc:80", objects(), NoFaultFound, &[]);
    expect("web.shop.svc:81", objects(), Down, &["no port 81"]);
    expect("web-0.web.shop.svc", objects(), NoFaultFound, &[]);
    expect(
        "web-7.web.shop.svc",
        objects(),
        Unknown,
        &["no ready pod web-7"],
    );
}

#[test]
fn endpoints_written_by_hand_need_the_name_of_the_port() {
    let unnamed = third_party(slice_of("10.71.0.4", Value::Null)).with("/ports/0/name", "");
    expect("svc/web", [selectorless(), unnamed], Down, &["no port"]);
}

#[test]
fn a_target_that_is_only_undeclared_is_a_hint() {
    let service = service().with("/spec/ports", json!([{"port": 80}]));
    let slice = slice().with("/ports", json!([{"port": 80}]));
    expect(
        "svc/web",
        [service, slice, web()],
        NoFaultFound,
        &["check targetPort"],
    );
}

#[test]
fn a_pod_and_a_node_get_verdicts() {
    expect(
        "pod/web-0",
        [web(), service(), slice()],
        NoFaultFound,
        &["gets traffic from 1 Service"],
    );
    expect(
        "pod/web-0",
        [web(), service(), empty_slice()],
        Degraded,
        &["no traffic from Service shop/web"],
    );
    expect("pod/web-0", [web().evicted()], Down, &["Evicted"]);
    expect("node/node-a", [node(), web()], NoFaultFound, &[]);
    expect(
        "node/node-a",
        [lost_node(), web()],
        Down,
        &["stopped reporting"],
    );
    let condition = json!([{"type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": "PLEG is not healthy"}]);
    expect(
        "no/node-a",
        [node().with("/status/conditions", condition)],
        Down,
        &["> PLEG"],
    );
}

#[test]
fn a_subject_is_spelled_as_for_kubectl_or_dns() {
    let objects = input([service(), service().namespace("test"), wanting(1)]);
    let subject = |text: &str| objects.ask("why", text).unwrap().subject;
    for text in [
        "svc/shop/web",
        "Services/web.shop",
        "ep/shop/web",
        "web.shop.svc.cluster.local.",
        "web-0.web.shop.svc:80",
        "http://web.shop:80/cart",
    ] {
        assert_eq!(subject(text), "Service shop/web", "{text}");
    }
    for text in ["deploy/web", "deployments/web", "deployment.apps/web"] {
        assert_eq!(subject(text), "Deployment shop/web", "{text}");
    }
}

#[test]
fn an_error_says_what_to_pass_and_suggests_only_a_close_name() {
    let objects = input([service(), service().namespace("test"), web()]);
    let error = |subject| objects.ask("why", subject).unwrap_err();
    assert_eq!(
        error("pod/wbe-0"),
        "the input has no Pod wbe-0; did you mean Pod shop/web-0?"
    );
    assert_eq!(
        error("pod/storefront"),
        "the input has no Pod storefront; it has web-0"
    );
    assert_eq!(
        error("service/web"),
        "there is a Service web in shop and test; choose one with -n"
    );
    assert!(error("node/a").starts_with(
        "the input has no Nodes; pass --live, or a file from `kubectl get pods,nodes,"
    ));
    assert!(error("secret/web").contains("ask about a service, pod"));
}
