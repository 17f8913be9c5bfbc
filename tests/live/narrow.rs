//! `why --live` and `ip --live`, which read only what their answer needs.

use std::path::PathBuf;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;
use crate::lab::objects::service;
use crate::lab::wait_until;

fn in_namespace(namespace: &str, mut object: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    object
}

fn slice_of_web(pods: &[(&Value, bool)]) -> Value {
    let mut slice = slice("web-abcde", pods);
    slice["metadata"]["labels"] = json!({
        "kubernetes.io/service-name": "web", "endpointslice.kubernetes.io/managed-by": "endpointslice-controller.k8s.io",
    });
    slice
}

/// Service shop/web has a ready pod. It also lists a finished one, whose address a pod of billing has.
fn stale_service(addresses_of_holder: &[&str]) -> (MockApi, TempDir) {
    let finished = pod("web-0", "10.244.1.10", PodState::Evicted);
    let ready = pod("web-1", "10.244.1.11", PodState::Ready);
    let mut holder = in_namespace(
        "billing",
        pod("ledger-0", addresses_of_holder[0], PodState::Ready),
    );
    holder["status"]["podIPs"] = addresses_of_holder
        .iter()
        .map(|ip| json!({"ip": ip}))
        .collect();
    let listing = slice_of_web(&[(&finished, false), (&ready, true)]);
    let objects = [node(), service("web"), listing, finished, ready, holder];
    (MockApi::start(&objects), TempDir::new().unwrap())
}

/// The requests that list a whole resource across the cluster.
fn whole_lists(api: &MockApi) -> Vec<String> {
    let is_whole =
        |request: &&String| request.ends_with("?limit=500") && !request.contains("/namespaces/");
    api.state()
        .requests
        .iter()
        .filter(is_whole)
        .cloned()
        .collect()
}

#[test]
fn a_healthy_service_is_answered_from_one_reading_of_its_namespace() {
    let ready = pod("web-1", "10.244.1.11", PodState::Ready);
    let api = MockApi::start(&[
        node(),
        service("web"),
        slice_of_web(&[(&ready, true)]),
        ready,
    ]);
    let folder = TempDir::new().unwrap();
    let run = ask(
        &api.kubeconfig(folder.path()),
        &["why", "service/web", "-n", "shop"],
    );
    assert_eq!(run.json()["verdict"]["state"], "no-fault-found", "{run:#?}");
    assert_eq!(whole_lists(&api), [""; 0]);
    assert_eq!(api.state().count_requests("/namespaces/shop/pods"), 1);
}

#[test]
fn all_pods_are_read_only_when_no_pod_has_a_stale_address_as_its_first() {
    for (addresses, lists) in [(&["10.244.1.10"][..], 0), (&["fd00::a", "10.244.1.10"], 1)] {
        let (api, folder) = stale_service(addresses);
        let run = ask(
            &api.kubeconfig(folder.path()),
            &["why", "service/web", "-n", "shop"],
        );
        assert!(
            run.findings()
                .contains("endpoint-ip-reused EndpointSlice shop/web-abcde"),
            "{run:#?}"
        );
        assert!(run.stdout.contains("ledger-0"), "{run:#?}");
        assert_eq!(whole_lists(&api), vec!["GET /api/v1/pods?limit=500"; lists]);
    }
}

#[test]
fn a_name_is_looked_up_in_the_namespace_of_the_context_and_then_in_all() {
    let api = MockApi::start(&[
        service("web"),
        in_namespace("bank", service("web")),
        service("cart"),
    ]);
    let folder = TempDir::new().unwrap();
    let kubeconfig = kubeconfig_in(&api, "bank", folder.path());
    let subject = |name| ask(&kubeconfig, &["why", name]).json()["subject"].take();
    assert_eq!(subject("service/web"), "Service bank/web");
    assert_eq!(subject("service/cart"), "Service shop/cart");
    ask(&kubeconfig, &["why", "service/cards"]).assert_refused(&["no Service cards"]);
    ask(&kubeconfig, &["why", "service/cart", "-n", "bank"]).assert_refused(&["Service shop/cart"]);
}

fn kubeconfig_in(api: &MockApi, namespace: &str, folder: &Path) -> PathBuf {
    let file = api.kubeconfig(folder);
    let mut config: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    config["contexts"][0]["context"]["namespace"] = namespace.into();
    write(folder, "kubeconfig", config.to_string())
}

#[test]
fn a_user_of_one_namespace_gets_an_answer_and_is_told_what_was_not_seen() {
    let (api, folder) = stale_service(&["10.244.1.10"]);
    api.state().only_namespace = Some("shop");
    let kubeconfig = kubeconfig_in(&api, "shop", folder.path());
    for (args, exit) in [
        (&["why", "service/web"][..], 0),
        (&["ip", "10.244.1.10"], 0),
        (&["check"], 1),
    ] {
        let run = ask(&kubeconfig, args);
        assert_eq!(run.exit, exit, "{run:#?}");
        for words in [
            "web-0",
            "you may not list these kinds in other namespaces",
            "Node",
        ] {
            assert!(run.stdout.contains(words), "{words}: {run:#?}");
        }
    }
}

const NAMESPACES: [&str; 3] = ["shop", "billing", "bank"];
const NODES: [&str; 3] = ["node-a", "node-b", "node-c"];

/// What happens to the second pod of a Service, or to the Service.
#[derive(Clone, Copy, Debug)]
enum Story {
    Healthy,
    NotReady,
    /// Its endpoint stays, and no other pod takes the address.
    Finished,
    /// A pod of another namespace takes the address.
    AddressReused,
    AddressReusedAsSecond,
    AddressShared,
    NodeIsGone,
    SharesExternalAddress,
    HandWrittenEndpoint,
    /// A policy admits only the pods of another namespace with a label, which one of them has.
    AdmitsSomebody,
    AdmitsNobody,
}

const STORIES: [Story; 11] = [
    Story::Healthy,
    Story::NotReady,
    Story::Finished,
    Story::AddressReused,
    Story::AddressReusedAsSecond,
    Story::AddressShared,
    Story::NodeIsGone,
    Story::SharesExternalAddress,
    Story::HandWrittenEndpoint,
    Story::AdmitsSomebody,
    Story::AdmitsNobody,
];

/// Where one story takes place.
#[derive(Clone, Debug)]
struct Scene {
    story: Story,
    /// The Service is in the first, and any stranger in the second.
    namespaces: Vec<&'static str>,
    node: &'static str,
}

fn scenes() -> Vec<Scene> {
    let scene = |story| {
        let namespaces = Just(NAMESPACES.to_vec()).prop_shuffle();
        (namespaces, prop::sample::select(&NODES[..])).prop_map(move |(namespaces, node)| Scene {
            story,
            namespaces,
            node,
        })
    };
    let strategy = STORIES.map(scene).to_vec().prop_shuffle();
    strategy
        .new_tree(&mut TestRunner::deterministic())
        .unwrap()
        .current()
}

/// Creates the pod if it is new, and writes its status.
fn set_pod(
    lab: &Lab,
    namespace: &str,
    name: &str,
    node: &str,
    addresses: &[&str],
    state: PodState,
) {
    let mut pod = in_namespace(namespace, pod(name, addresses[0], state));
    pod["spec"]["nodeName"] = node.into();
    pod["status"]["podIPs"] = addresses.iter().map(|ip| json!({"ip": ip})).collect();
    let path = format!("/api/v1/namespaces/{namespace}/pods/{name}");
    if lab.request("admin", "GET", &path, &Value::Null).is_err() {
        lab.create(&pod);
    }
    let status = json!({"status": pod["status"]});
    lab.request("admin", "PATCH", &format!("{path}/status"), &status)
        .unwrap();
}

/// Waits until the Service's Endpoints and slices both list the address.
fn await_listed(lab: &Lab, namespace: &str, address: &str) {
    for (group, resource) in [
        ("api/v1", "endpoints"),
        ("apis/discovery.k8s.io/v1", "endpointslices"),
    ] {
        let path = format!("/{group}/namespaces/{namespace}/{resource}");
        wait_until(address, || {
            lab.get(&path)
                .to_string()
                .contains(&format!("\"{address}\""))
        });
    }
}

/// Returns the questions to ask about the scene.
fn stage(
    lab: &Lab,
    number: usize,
    Scene {
        story,
        namespaces,
        node,
    }: &Scene,
) -> Vec<String> {
    let [own, other, _] = namespaces[..] else {
        panic!()
    };
    let app = format!("app{number}");
    let stranger = format!("stranger{number}");
    let second_pod = format!("{app}-1");
    let range = NODES.iter().position(|name| name == node).unwrap() + 1;
    let [first, second, third] =
        [0, 1, 2].map(|host| format!("10.244.{range}.{}", 10 + 3 * number + host));

    let mut service = in_namespace(own, service(&app));
    match story {
        Story::SharesExternalAddress => {
            service["spec"]["externalIPs"] = json!(["198.51.100.1"]);
            lab.create(&in_namespace(other, service.clone()));
        }
        Story::HandWrittenEndpoint => service["spec"]["selector"] = Value::Null,
        _ => {}
    }
    lab.create(&service);
    set_pod(
        lab,
        own,
        &format!("{app}-0"),
        node,
        &[&first],
        PodState::Ready,
    );
    let is_stale = matches!(
        story,
        Story::Finished | Story::AddressReused | Story::AddressReusedAsSecond
    );
    let state = if is_stale || matches!(story, Story::NotReady) {
        PodState::Unready
    } else {
        PodState::Ready
    };
    let second_node = if matches!(story, Story::NodeIsGone) {
        "node-gone"
    } else {
        node
    };
    set_pod(lab, own, &second_pod, second_node, &[&second], state);
    if is_stale {
        await_listed(lab, own, &second);
        set_pod(lab, own, &second_pod, node, &[&second], PodState::Evicted);
    }
    let addresses = match story {
        Story::AddressReused | Story::AddressShared => vec![&*second],
        Story::AddressReusedAsSecond => vec!["fd00::a", &second],
        _ => vec![&*third],
    };
    set_pod(lab, other, &stranger, node, &addresses, PodState::Ready);

    let metadata = json!({"namespace": own, "name": app});
    match story {
        Story::HandWrittenEndpoint => {
            let subset =
                json!({"addresses": [{"ip": third}], "ports": [{"name": "http", "port": 80}]});
            lab.create(&json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata, "subsets": [subset]}));
            await_listed(lab, own, &third);
        }
        Story::AdmitsSomebody | Story::AdmitsNobody => {
            let label = if matches!(story, Story::AdmitsSomebody) {
                &stranger
            } else {
                "nobody"
            };
            let peer = json!({
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": other}},
                "podSelector": {"matchLabels": {"app": label}},
            });
            let spec = json!({"podSelector": {"matchLabels": {"app": app}}, "ingress": [{"from": [peer]}]});
            let path = format!("/apis/networking.k8s.io/v1/namespaces/{own}/networkpolicies");
            lab.request(
                "admin",
                "POST",
                &path,
                &json!({"metadata": metadata, "spec": spec}),
            )
            .unwrap();
        }
        _ => {}
    }
    let mut questions = vec![format!("why service/{app} -n {own}")];
    match story {
        Story::Healthy | Story::AdmitsSomebody => {
            questions.push(format!(
                "why service/{app} -n {own} --from {other}/pod/{stranger}"
            ));
        }
        Story::AddressReused | Story::AddressReusedAsSecond => {
            questions.push(format!("why pod/{stranger}"));
            questions.push(format!("ip {second}"));
        }
        Story::AddressShared => questions.push(format!("why node/{node}")),
        _ => {}
    }
    questions
}

/// All of an answer that must not depend on how much was read.
fn substance(run: &Run) -> Value {
    assert_eq!(run.exit, 0, "{run:#?}");
    let answer = run.json();
    json!(["verdict", "findings", "related", "reach"].map(|key| &answer[key]))
}

#[test]
fn on_a_real_cluster_the_narrow_and_the_full_read_give_the_same_answers() {
    let Some(mut lab) = Lab::start(Release::New) else {
        return;
    };
    for name in &NAMESPACES[1..] {
        lab.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }
    lab.request("admin", "DELETE", "/api/v1/nodes/node-a", &Value::Null)
        .unwrap();
    for (number, name) in (1..).zip(NODES) {
        let mut node = node();
        let range = format!("10.244.{number}.0/24");
        node["metadata"]["name"] = name.into();
        node["spec"] = json!({"podCIDR": range, "podCIDRs": [range]});
        node["status"]["addresses"][0]["address"] = format!("192.0.2.1{number}").into();
        lab.create(&node);
    }
    let mut dns = in_namespace("kube-system", service("dns"));
    dns["spec"]["ports"] = json!([{"name": "dns", "port": 53, "protocol": "UDP"}]);
    lab.create(&dns);
    let set_dns = |lab: &Lab, state| {
        set_pod(
            lab,
            "kube-system",
            "dns-0",
            "node-c",
            &["10.244.3.2"],
            state,
        )
    };
    set_dns(&lab, PodState::Ready);
    let scenes = scenes();
    let questions: Vec<_> = scenes
        .iter()
        .enumerate()
        .flat_map(|(number, scene)| stage(&lab, number, scene))
        .collect();
    // This Service is created last, so once it is listed the controllers have caught up with the others.
    lab.create(&service("last"));
    set_pod(
        &lab,
        "shop",
        "last-0",
        "node-a",
        &["10.244.1.2"],
        PodState::Ready,
    );
    await_listed(&lab, "shop", "10.244.1.2");
    lab.stop_controllers();

    let kubeconfig = lab.kubeconfig("admin");
    let now = format!(
        "--now={}",
        k8s_openapi::jiff::Timestamp::now() + std::time::Duration::from_secs(3600)
    );
    let compare = |question: &String| {
        let args: Vec<_> = question.split(' ').chain([now.as_str()]).collect();
        let narrow = ask(&kubeconfig, &args);
        let full = ask(&kubeconfig, &[&args[..], &["-A"]].concat());
        assert_eq!(
            substance(&narrow),
            substance(&full),
            "{question}: {scenes:?}"
        );
        assert!(!full.stdout.contains("-A reads them all"), "{full:#?}");
        narrow.stdout
    };
    let answers: Vec<_> = std::thread::scope(|scope| {
        let parts = questions.chunks(questions.len().div_ceil(3));
        let running: Vec<_> = parts
            .map(|part| scope.spawn(|| part.iter().map(compare).collect::<Vec<_>>()))
            .collect();
        running
            .into_iter()
            .flat_map(|part| part.join().unwrap())
            .collect()
    });
    let count = |words: &str| {
        answers
            .iter()
            .filter(|answer| answer.contains(words))
            .count()
    };
    assert!(
        count("-A reads them all") > answers.len() / 2,
        "most reads are narrow"
    );
    for words in [
        "no-fault-found",
        "endpoint-ip-reused",
        "duplicate-pod-ip",
        "duplicate-load-balancer-address",
        "manual-endpoint-in-cluster-range",
        "NetworkPolicy does not allow any client",
    ] {
        assert!(count(words) > 0, "no answer has {words}");
    }

    // With the controllers stopped, the endpoint of this pod stays ready although it has finished.
    set_dns(&lab, PodState::Evicted);
    assert!(compare(&"why service/last -n shop".to_owned()).contains("cluster DNS"));
}
