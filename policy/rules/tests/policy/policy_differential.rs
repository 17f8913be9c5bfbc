//! `why --from` against [`crate::policy_oracle`], on generated policies.

use podsane_rules::{Coverage, Kind, Reachability};
use proptest::sample::select;
use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};
use strum::VariantArray;

use crate::host::input;
use crate::objects::*;
use crate::policy_oracle::{Case, Mistake, Oracle, Plugin};

const CASES: usize = 1200;
const SERVICE_PORT: (&str, i64) = ("front", 80);
/// Stands for a field that is left out, which is not always the same as null.
const ABSENT: &str = "absent";

struct Generator(TestRunner);

impl Generator {
    fn pick(&mut self, choices: Value) -> Value {
        let choices = choices.as_array().unwrap().clone();
        select(choices).new_tree(&mut self.0).unwrap().current()
    }

    fn one_in(&mut self, count: u32) -> bool {
        (0..count).new_tree(&mut self.0).unwrap().current() == 0
    }

    /// A list of one or two items, or else an empty, a null or an absent one.
    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Value) -> Value {
        match self.pick(json!([1, 1, 1, 1, 1, 2, 2, [], null, ABSENT])) {
            Value::Number(count) => (0..count.as_u64().unwrap()).map(|_| item(self)).collect(),
            empty => empty,
        }
    }

    fn pod_selector(&mut self) -> Value {
        let expression = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        self.pick(json!([
            {}, {}, {"matchLabels": {}}, {"matchLabels": {"app": "a"}}, {"matchLabels": {"app": "b"}},
            {"matchLabels": {"app": "a", "tier": "x"}},
            expression("app", "In", &["a", "b"]), expression("tier", "NotIn", &["x"]),
            expression("tier", "Exists", &[]), expression("tier", "DoesNotExist", &[]),
        ]))
    }

    fn peer(&mut self) -> Value {
        let namespaces = self.pick(json!([
            {}, {"matchLabels": {"team": "blue"}}, {"matchLabels": {"kubernetes.io/metadata.name": "shop"}},
            {"matchLabels": {"name": "shop"}}, {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["blue"]}]},
        ]));
        let pods = self.pod_selector();
        let block = self.pick(json!([
            {"cidr": "0.0.0.0/0"}, {"cidr": "10.244.1.11/32"}, {"cidr": "198.51.100.0/24"}, {"cidr": "fd00::/8"},
            {"cidr": "10.244.0.0/16", "except": ["10.244.1.0/24"]},
        ]));
        self.pick(json!([
            {"podSelector": pods}, {"podSelector": pods, "namespaceSelector": null}, {"namespaceSelector": namespaces},
            {"podSelector": pods, "namespaceSelector": namespaces}, {"podSelector": pods, "namespaceSelector": namespaces},
            {"ipBlock": block},
        ]))
    }

    fn port(&mut self) -> Value {
        let port = self.pick(json!([
            {}, {"port": 8080}, {"port": 80}, {"port": 9090}, {"port": 8000, "endPort": 8080}, {"port": 8080, "endPort": 9000},
            {"port": "http"}, {"port": "http"}, {"port": "proxy"}, {"port": SERVICE_PORT.0},
        ]));
        port.with(
            "/protocol",
            self.pick(json!([ABSENT, ABSENT, null, "TCP", "UDP"])),
        )
    }

    fn rule(&mut self, peers_field: &str) -> Value {
        let rule = json!({peers_field: self.list(Self::peer), "ports": self.list(Self::port)});
        if self.one_in(15) { Value::Null } else { rule }
    }

    fn policy(&mut self, index: usize) -> Value {
        let selector = self.pod_selector();
        let spec = json!({
            "podSelector": self.pick(json!([selector, selector, selector, ABSENT])),
            "policyTypes": self.pick(json!([ABSENT, [], ["Ingress"], ["Ingress"], ["Egress"], ["Ingress", "Egress"]])),
            "ingress": self.list(|it| it.rule("from")),
            "egress": if self.one_in(2) { self.list(|it| it.rule("to")) } else { self.pick(json!([ABSENT, []])) },
        });
        object(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            &format!("policy-{index}"),
        )
        .namespace(self.pick(json!(["shop", "shop", "shop", "billing"])))
        .with("/spec", without_absent(spec))
    }

    fn pod(&mut self, name: &str, ip: &str) -> Value {
        let labels = self.pick(json!([{"app": "a"}, {"app": "b"}, {"app": "a", "tier": "x"}, {"app": "c", "tier": "y"}]));
        let port = self.pick(json!([
            {"containerPort": 8080}, {"containerPort": 8080}, {"containerPort": 9090}, {"containerPort": 8080, "protocol": "UDP"},
        ]));
        let sidecar = json!({"name": "proxy", "restartPolicy": "Always", "ports": [{"name": "proxy", "containerPort": 8080}]});
        pod(name, &[ip])
            .with("/metadata/labels", labels)
            .label("pod", name)
            .with("/spec/containers/0/ports/0", port.with("/name", "http"))
            .with("/spec/initContainers", self.pick(json!([[], [sidecar]])))
            .with("/spec/nodeName", self.pick(json!(["node-a", "node-b"])))
            .with("/spec/hostNetwork", self.one_in(15))
    }

    fn case(&mut self) -> Case {
        let server = self.pod("web-0", IP);
        let mut client = self
            .pod("client", OTHER_IP)
            .namespace(self.pick(json!(["shop", "billing"])));
        if self.one_in(10) {
            client = client.unready().with("/status/phase", "Pending");
        }
        let namespaces = ["shop", "billing"].map(|name| {
            let labels = self.pick(json!([{}, {"team": "blue"}, {"team": "red"}]));
            object("v1", "Namespace", name)
                .namespace(())
                .with("/metadata/labels", labels)
        });
        let count = self.pick(json!([1, 1, 2, 2, 3])).as_u64().unwrap() as usize;
        Case {
            namespaces: namespaces.into(),
            policies: (0..count).map(|index| self.policy(index)).collect(),
            client: if self.one_in(15) {
                server.clone()
            } else {
                client
            },
            server,
            port: 8080,
            protocol: self
                .pick(json!(["TCP", "TCP", "UDP"]))
                .as_str()
                .unwrap()
                .into(),
            service_port: self.one_in(2).then_some(SERVICE_PORT),
        }
    }
}

fn without_absent(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_absent).collect(),
        Value::Object(fields) => {
            let present = fields.into_iter().filter(|(_, field)| field != ABSENT);
            present
                .map(|(key, field)| (key, without_absent(field)))
                .collect()
        }
        other => other,
    }
}

fn ask(case: &Case) -> Reachability {
    let Case {
        client,
        server,
        protocol,
        ..
    } = case;
    let (name, number) = SERVICE_PORT;
    let service = service()
        .with("/spec/selector", json!({"pod": "web-0"}))
        .with(
            "/spec/ports/0",
            json!({"name": name, "port": number, "protocol": protocol, "targetPort": case.port}),
        );
    let slice = slice().with(
        "/ports/0",
        json!({"name": name, "port": case.port, "protocol": protocol}),
    );
    let mut objects = [
        &case.namespaces[..],
        &case.policies,
        &[service, slice, server.clone()],
    ]
    .concat();
    objects.extend((client != server).then(|| client.clone()));
    let from = format!(
        "{}/pod/{}",
        client["metadata"]["namespace"], client["metadata"]["name"]
    )
    .replace('"', "");
    let (subject, port) = match case.service_port {
        Some((_, number)) => ("service/web", number),
        None => ("pod/web-0", case.port),
    };
    let input = input(objects)
        .complete()
        .covering(Kind::NetworkPolicy, Coverage::Complete);
    let answer = input
        .ask_from(subject, &from, Some(&format!("{port}/{protocol}")))
        .unwrap();
    assert_eq!(answer.problems, []);
    answer.reach.unwrap().connection
}

fn plugins() -> impl Iterator<Item = Plugin> {
    (0..16).map(|bits| Plugin {
        blocks_match_pods: bits & 1 != 0,
        reads_sidecar_ports: bits & 2 != 0,
        takes_host_pods_for_nodes: bits & 4 != 0,
        exempts_hairpins: bits & 8 != 0,
    })
}

/// Whether it has something about which podsane is more careful than any one of [`plugins`] requires.
fn allows_caution(case: &Case) -> bool {
    let is_of_host = [&case.client, &case.server]
        .iter()
        .any(|pod| pod["spec"]["hostNetwork"] == true);
    let covers_cluster_ip = json!(case.policies).to_string().contains("0.0.0.0/0");
    is_of_host || covers_cluster_ip && case.service_port.is_some()
}

#[test]
fn a_verdict_is_given_exactly_where_all_plugins_agree() {
    let mut generator = Generator(TestRunner::deterministic());
    let mut unnoticed = Mistake::VARIANTS.to_vec();
    let mut results = Vec::new();
    for _ in 0..CASES {
        let case = &generator.case();
        let allows = |plugin, mistake| {
            Oracle {
                case,
                plugin,
                mistake,
            }
            .allows()
        };
        let verdicts: Vec<_> = plugins().map(|plugin| allows(plugin, None)).collect();
        let expected = match (verdicts.contains(&true), verdicts.contains(&false)) {
            (true, true) => Reachability::Unknown,
            (true, false) => Reachability::Allowed,
            (false, _) => Reachability::Denied,
        };
        let result = ask(case);
        assert!(
            result == expected || result == Reachability::Unknown && allows_caution(case),
            "{result:?} and not {expected:?} for {} through {:?}\nfrom {}\nto {}\n{}\n{}",
            case.protocol,
            case.service_port,
            case.client,
            case.server,
            json!(case.namespaces),
            json!(case.policies)
        );
        if result != Reachability::Unknown {
            unnoticed.retain(|&mistake| {
                plugins().any(|plugin| allows(plugin, Some(mistake)) == verdicts[0])
            });
        }
        results.push(result);
    }
    assert_eq!(
        unnoticed,
        [],
        "no case tells these mistakes from the right reading"
    );
    for result in [
        Reachability::Allowed,
        Reachability::Denied,
        Reachability::Unknown,
    ] {
        let count = results.iter().filter(|&&it| it == result).count();
        assert!(count > CASES / 30, "only {count} are {result:?}");
    }
}
