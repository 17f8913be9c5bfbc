//! NetworkPolicies on a real API server: what it refuses, what it defaults, and how they are collected.

use serde_json::{Value, json};

use crate::harness::{check_stdin, podsane, repository, write};
use crate::lab::objects::{self, PodState};
use crate::lab::{Lab, Release, items, wait_until};

const COLLECTION: &str = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies";

fn policy(name: &str, spec: &Value) -> Value {
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
        "metadata": {"name": name, "namespace": "default"}, "spec": spec,
    })
}

/// The policy as the server would store it, or else the field for which it is refused.
fn submit(lab: &Lab, policy: &Value) -> Result<Value, String> {
    let answer = lab.request("admin", "POST", &format!("{COLLECTION}?dryRun=All"), policy);
    answer.map_err(|body| {
        let status: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(status["reason"], "Invalid", "{status}");
        status["details"]["causes"][0]["field"]
            .as_str()
            .unwrap()
            .to_owned()
    })
}

/// Each has at most one fault, and many are just inside what is accepted.
fn odd_specs() -> Vec<Value> {
    let selectors = json!([
        {}, {"matchLabels": {"a": ""}}, {"matchLabels": {"example.com/a_B.c": "D-e_f.1"}}, {"matchLabels": {"a": "b c"}},
        {"matchLabels": {"a": "*"}}, {"matchLabels": {"a": "b-"}}, {"matchLabels": {"a": "b".repeat(63)}},
        {"matchLabels": {"a": "b".repeat(64)}}, {"matchLabels": {"a/b/c": "d"}}, {"matchLabels": {"Example.com/a": "b"}},
        {"matchLabels": {"/a": "b"}}, {"matchLabels": {"k8s:app": "b"}},
        {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b", ""]}]},
        {"matchExpressions": [{"key": "a", "operator": "In", "values": ["b,c"]}]},
        {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": []}]},
        {"matchExpressions": [{"key": "a", "operator": "Exists", "values": []}]},
        {"matchExpressions": [{"key": "a", "operator": "DoesNotExist", "values": ["b"]}]},
        {"matchExpressions": [{"key": "a", "operator": "in", "values": ["b"]}]},
        {"matchExpressions": [{"operator": "Exists"}]},
    ]);
    let block = |cidr: &str, except: &[&str]| json!({"ipBlock": {"cidr": cidr, "except": except}});
    let mut peers = items(&json!([
        {}, null, {"podSelector": null}, {"ipBlock": {}}, {"ipBlock": null, "podSelector": {}},
        {"ipBlock": {"cidr": "10.0.0.0/8"}, "namespaceSelector": {}},
        block("10.0.0.1", &[]), block("10.0.0.1/8", &[]), block("10.0.0.0/33", &[]), block("010.0.0.0/8", &[]),
        block("::/0", &["fd00::/8"]), block("10.0.0.0/8", &["10.1.0.0/16"]), block("10.0.0.0/8", &["10.0.0.0/8"]),
        block("10.0.0.0/8", &["192.0.2.0/24"]), block("10.0.0.0/8", &["10.1.0.1"]), block("0.0.0.0/0", &["fd00::/8"]),
    ]));
    let ports = json!([
        {}, null, {"protocol": "SCTP"}, {"protocol": "udp"}, {"protocol": ""}, {"protocol": "ICMP"}, {"port": 0},
        {"port": 1}, {"port": 65535}, {"port": 65536}, {"port": -1}, {"port": "8080"}, {"port": ""}, {"port": "8a"},
        {"port": "a-b"}, {"port": "a--b"}, {"port": "-a"}, {"port": "HTTP"}, {"port": "a_b"}, {"port": "80-90"},
        {"port": "a".repeat(15)}, {"port": "a".repeat(16)}, {"port": 80, "endPort": 80}, {"port": 80, "endPort": 79},
        {"port": 80, "endPort": 65536}, {"port": "http", "endPort": 90}, {"endPort": 90}, {"port": 80, "endPort": null},
    ]);
    let types = json!([
        ["Ingress", "Ingress"],
        ["Ingress", "Egress", "Ingress"],
        ["egress"],
        [""]
    ]);
    let mut specs = vec![Value::Null];
    for selector in items(&selectors) {
        specs.push(json!({"podSelector": selector}));
        peers.extend([
            json!({"podSelector": selector}),
            json!({"namespaceSelector": selector}),
        ]);
    }
    for peer in peers {
        specs.push(json!({"ingress": [{"from": [peer]}]}));
        // Rules are validated even where `policyTypes` leaves their direction out.
        specs.push(json!({"policyTypes": ["Ingress"], "egress": [{}, {"to": [peer]}]}));
    }
    for port in items(&ports) {
        specs
            .extend(["ingress", "egress"].map(|direction| json!({direction: [{"ports": [port]}]})));
    }
    specs.extend(
        items(&types)
            .iter()
            .map(|types| json!({"policyTypes": types})),
    );
    specs
}

fn assert_same_refusals(lab: &Lab) {
    let specs = odd_specs();
    let named = specs
        .iter()
        .enumerate()
        .map(|(number, spec)| policy(&format!("p{number}"), spec));
    let policies: Vec<_> = named.collect();
    let lines: Vec<_> = policies.iter().map(Value::to_string).collect();
    let problems = items(&check_stdin(["-"], lines.join("\n").as_bytes()).json()["problems"]);
    let mut refused = 0;
    for (number, policy) in policies.iter().enumerate() {
        let mut messages = problems
            .iter()
            .map(|problem| problem["message"].as_str().unwrap());
        let message = messages.find(|message| message.contains(&format!("default/p{number} ")));
        match submit(lab, policy) {
            Ok(_) => assert_eq!(message, None, "{}", policy["spec"]),
            Err(field) => {
                let names_field =
                    message.is_some_and(|it| it.contains(&format!("would refuse {field}: ")));
                assert!(names_field, "{field} of {}: {message:?}", policy["spec"]);
                refused += 1;
            }
        }
    }
    assert!(
        (specs.len() / 3..specs.len() * 3 / 4).contains(&refused),
        "{refused} of {}",
        specs.len()
    );
}

/// Each leaves something to the server's defaults, or has something that the server drops.
fn terse_specs() -> Vec<Value> {
    let other = json!({"matchLabels": {"app": "other"}});
    items(&json!([
        null, {"policyTypes": []}, {"egress": []}, {"egress": [null]}, {"egress": [{"ports": [{"port": 53}]}]},
        {"policyTypes": ["Ingress"], "egress": [{"to": [{"podSelector": other}]}], "ingress": [{}]},
        {"policyTypes": ["Egress"], "ingress": [{"from": [{"podSelector": other}]}]},
        {"ingress": [null]}, {"ingress": [{"from": [], "ports": []}]}, {"ingress": [{"ports": [null]}]},
        {"ingress": [{"ports": [{"port": 53}]}]}, {"ingress": [{"ports": [{"protocol": "UDP"}]}]},
        {"ingress": [{"from": [{"podSelector": {}, "namespaceSelector": null}]}]},
        {"ingress": [{"from": [{"namespaceSelector": {"matchLabels": {}}}]}]},
        {"ingress": [{"from": [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "billing"}}}]}]},
    ]))
}

fn deployment(namespace: &str, name: &str) -> Value {
    let ports = json!([{"containerPort": 53}, {"containerPort": 53, "protocol": "UDP"}]);
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": namespace},
        "spec": {"template": {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", "ports": ports}]}}},
    })
}

fn assert_same_defaults(lab: &Lab) {
    let namespace =
        json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "billing"}});
    let stored_namespace = lab.create(&namespace);
    assert_eq!(
        stored_namespace["metadata"]["labels"],
        json!({"kubernetes.io/metadata.name": "billing"})
    );
    // One connection enters the policy's namespace, and the other leaves it.
    let steps = |policy: &Value| {
        let objects = [
            policy,
            &namespace,
            &deployment("default", "web"),
            &deployment("billing", "ledger"),
        ];
        let file = write(
            lab.folder(),
            "manifests.json",
            objects.map(Value::to_string).join("\n"),
        );
        [
            ["deploy/default/web", "billing/deploy/ledger"],
            ["deploy/billing/ledger", "default/deploy/web"],
        ]
        .map(|[server, client]| {
            podsane([
                "why",
                server,
                file.to_str().unwrap(),
                "--from",
                client,
                "--format=json",
            ])
            .json()["reach"]
                .clone()
        })
    };
    let mut results = Vec::new();
    for spec in terse_specs() {
        let written = policy("terse", &spec);
        let stored = policy("terse", &submit(lab, &written).unwrap()["spec"]);
        assert!(!items(&stored["spec"]["policyTypes"]).is_empty());
        let answers = steps(&written);
        assert_eq!(answers, steps(&stored), "{spec}");
        results.extend(answers.map(|reach| reach["connection"].as_str().unwrap().to_owned()));
    }
    results.sort();
    results.dedup();
    assert_eq!(results, ["allowed", "denied", "partly"]);
}

#[test]
fn a_manifest_is_refused_and_defaulted_as_the_api_server_does_it() {
    let Some(lab) = Lab::start(Release::New) else {
        return;
    };
    assert_same_refusals(&lab);
    assert_same_defaults(&lab);
}

/// `reach.connection` and the text of the answer, from `source`.
fn connection(source: &[&str]) -> (Value, String) {
    let question = [
        "why",
        "service/web",
        "-n",
        "shop",
        "--from",
        "billing/pod/ledger-0",
        "--format=json",
    ];
    let run = podsane(question.iter().chain(source));
    assert_eq!(run.exit, 0, "{run:#?}");
    (run.json()["reach"]["connection"].clone(), run.stdout)
}

fn kubectl(lab: &Lab, command: &str, stdin: &Value) -> String {
    let run = lab.kubectl(
        &command.split_whitespace().collect::<Vec<_>>(),
        &stdin.to_string(),
    );
    assert_eq!(run.exit, 0, "{run:#?}");
    run.stdout
}

/// The dump that the incident guide asks for.
fn documented_dump(lab: &Lab) -> String {
    let guide = std::fs::read_to_string(repository().join("docs/incident.md")).unwrap();
    let (_, command) = guide.split_once("\nkubectl get ").unwrap();
    let (arguments, _) = command.split_once('>').unwrap();
    let dump = kubectl(
        lab,
        &format!("get {}", arguments.replace('\\', "")),
        &Value::Null,
    );
    write(lab.folder(), "dump.json", dump).display().to_string()
}

#[test]
fn a_live_cluster_its_dump_and_its_saved_file_give_the_same_way() {
    let Some(lab) = Lab::start(Release::New) else {
        return;
    };
    lab.create(&objects::service("web"));
    lab.run_pod("web-0", "10.244.1.10");
    lab.await_published("web", &[("10.244.1.10", true)]);
    kubectl(&lab, "create namespace billing", &Value::Null);
    let mut client = objects::pod("ledger-0", "10.244.1.20", PodState::Ready);
    client["metadata"]["namespace"] = "billing".into();
    wait_until("the namespace to take pods", || {
        lab.request("admin", "POST", &objects::collection_path(&client), &client)
            .is_ok()
    });

    let [admin, guest] =
        ["admin", "guest"].map(|user| format!("--kubeconfig={}", lab.kubeconfig(user).display()));
    let saved = lab.folder().join("saved.json").display().to_string();
    let assert_everywhere = |expected: &str| {
        let (live, answer) = connection(&["--live", &admin]);
        assert_eq!(live, expected, "{answer}");
        let _ = std::fs::remove_file(&saved);
        podsane(["check", "--live", &admin, "--save", &saved]);
        let (from_file, answer) = connection(&[&saved]);
        assert_eq!(from_file, expected, "{answer}");
    };
    assert_everywhere("allowed");

    let peer = json!({"namespaceSelector": {"matchLabels": {"team": "blue"}}});
    let mut blue_only = policy("blue-only", &json!({"ingress": [{"from": [peer]}]}));
    blue_only["metadata"]["namespace"] = "shop".into();
    kubectl(&lab, "create -f -", &blue_only);
    assert_everywhere("denied");
    assert_eq!(
        connection(&["--complete", &documented_dump(&lab)]).0,
        "denied"
    );
    kubectl(&lab, "label namespace billing team=blue", &Value::Null);
    assert_everywhere("allowed");
    assert_eq!(
        connection(&["--complete", &documented_dump(&lab)]).0,
        "allowed"
    );

    kubectl(
        &lab,
        "create clusterrole old --verb=get,list --resource=pods,nodes,services,endpoints,endpointslices",
        &Value::Null,
    );
    kubectl(
        &lab,
        "create clusterrolebinding old --clusterrole=old --user=guest",
        &Value::Null,
    );
    wait_until("the role to apply", || {
        lab.request("guest", "GET", "/api/v1/pods", &Value::Null)
            .is_ok()
    });
    let (refused, answer) = connection(&["--live", &guest]);
    assert!(
        refused == "unknown" && answer.contains("NetworkPolicies could not be read"),
        "{answer}"
    );

    let cilium = json!({"apiVersion": "cilium.io/v2", "kind": "CiliumNetworkPolicy", "metadata": {"name": "extra", "namespace": "shop"}});
    super::cni::install(&lab, &cilium);
    assert_everywhere("unknown");
}
