//! `why` on the ordinary outages and their healthy look-alikes. Real controllers make the pods, the endpoints and the
//! workloads' conditions. The test plays the scheduler and the kubelet.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::harness::podsane;
use crate::lab::objects::{NODE, NODE_ADDRESS};
use crate::lab::{Lab, Release, items, wait_for, wait_until};

const PODS: &str = "/api/v1/namespaces/shop/pods";
const DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/shop/deployments";

const SOUND: &str = ": no fault found";
const DOWN: &str = " is DOWN";
const DEGRADED: &str = " is DEGRADED";
const IDLE: &str = " is idle";

/// Each subject with its verdict, and a word of the cause.
const EXPECTED: &[(&str, &str, &str)] = &[
    ("svc/sound", SOUND, "2 of 2 pods are ready"),
    ("svc/memory", DOWN, "OOMKilled"),
    ("svc/recovered", SOUND, "1 restart"),
    ("svc/probe", DOWN, "statuscode: 503"),
    ("svc/image", DOWN, "ImagePullBackOff"),
    ("svc/unscheduled", DOWN, "Insufficient cpu"),
    ("svc/quota", DOWN, "exceeded quota"),
    ("svc/zero", IDLE, "scaled to zero"),
    ("svc/half", DEGRADED, "1 of 2 pods is ready"),
    ("svc/lost", DOWN, "lost node node-b"),
    ("svc/peers", DOWN, "OOMKilled"),
    ("svc/other-key", DOWN, "has app=other-key"),
    ("svc/extra-key", DOWN, "lacks tier=api"),
    ("svc/both", DEGRADED, "different applications"),
    ("svc/versions", SOUND, "2 of 2 pods are ready"),
    ("svc/port", DOWN, "it declares http 8080/TCP"),
    ("svc/protocol", DOWN, "declares that number for TCP"),
    ("svc/undeclared", SOUND, "2 of 2 pods are ready"),
    ("deploy/sound", SOUND, "2 of 2 pods are ready"),
    ("deploy/memory", DOWN, "OOMKilled"),
    ("deploy/extra-key", DOWN, "lacks tier=api"),
    ("ingress/sound", SOUND, "1 backend"),
    ("ingress/memory", DOWN, "OOMKilled"),
    ("node/node-a", SOUND, "It is Ready"),
    ("node/node-b", DOWN, "stopped reporting"),
];

/// What the test's kubelet reports of a pod.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Ready,
    ReadyAfterRestart,
    OutOfMemory,
    FailsProbe,
    LacksImage,
    Unschedulable,
    OnLostNode,
}

struct Stage {
    lab: Lab,
    /// How many pods have got an address.
    addresses: u8,
}

fn ago(seconds: i64) -> String {
    Timestamp::from_second(Timestamp::now().as_second() - seconds)
        .unwrap()
        .to_string()
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": "shop", "name": name}, "spec": spec})
}

fn http(target: u16) -> Value {
    json!({"name": "http", "port": 80, "targetPort": target})
}

impl Stage {
    fn service(&self, name: &str, selector: Value, ports: Value) {
        self.lab.create(&object(
            "v1",
            "Service",
            name,
            json!({"selector": selector, "ports": ports}),
        ));
    }

    fn deployment(&self, name: &str, mut labels: Value, replicas: usize) {
        labels["workload"] = name.to_uppercase().into();
        let container = json!({
            "name": "app", "image": "registry.example/app:1", "ports": [{"name": "http", "containerPort": 8080}],
            "readinessProbe": {"httpGet": {"port": "http"}},
        });
        let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template});
        self.lab
            .create(&object("apps/v1", "Deployment", name, spec));
    }

    /// A Deployment with one pod for each of `fates`.
    fn workload(&mut self, name: &str, labels: Value, fates: &[Fate]) {
        self.deployment(name, labels, fates.len());
        let path = format!("{PODS}?labelSelector=workload%3D{}", name.to_uppercase());
        let pods = wait_for("the pods to be created", || {
            Some(items(&self.lab.get(&path)["items"])).filter(|pods| pods.len() == fates.len())
        });
        for (pod, &fate) in pods.iter().zip(fates) {
            self.run(pod, fate);
        }
    }

    /// A Deployment and a right Service, both of this name.
    fn app(&mut self, name: &str, fates: &[Fate]) {
        self.service(name, json!({"app": name}), json!([http(8080)]));
        self.workload(name, json!({"app": name}), fates);
    }

    fn run(&mut self, pod: &Value, fate: Fate) {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let status = if fate == Fate::Unschedulable {
            let condition = json!({
                "type": "PodScheduled", "status": "False", "reason": "Unschedulable",
                "message": "0/2 nodes are available: 2 Insufficient cpu.",
            });
            json!({"conditions": [condition]})
        } else {
            let node = if fate == Fate::OnLostNode {
                "node-b"
            } else {
                NODE
            };
            let binding = json!({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": name}, "target": {"name": node}});
            self.lab
                .request("admin", "POST", &format!("{PODS}/{name}/binding"), &binding)
                .unwrap();
            self.addresses += 1;
            running_status(fate, &format!("10.244.1.{}", self.addresses + 10))
        };
        let patch = json!({"status": status});
        self.lab
            .request("admin", "PATCH", &format!("{PODS}/{name}/status"), &patch)
            .unwrap();
        if fate == Fate::FailsProbe {
            self.lab.create(&json!({
                "apiVersion": "v1", "kind": "Event", "metadata": {"namespace": "shop", "name": format!("{name}.1")},
                "involvedObject": {"kind": "Pod", "namespace": "shop", "name": name, "uid": pod["metadata"]["uid"]},
                "type": "Warning", "reason": "Unhealthy", "lastTimestamp": ago(0),
                "message": "Readiness probe failed: HTTP probe failed with statuscode: 503",
            }));
        }
    }

    fn ingress(&self, name: &str) {
        let backend = json!({"service": {"name": name, "port": {"number": 80}}});
        let ingress = object(
            "networking.k8s.io/v1",
            "Ingress",
            name,
            json!({"defaultBackend": backend}),
        );
        let path = "/apis/networking.k8s.io/v1/namespaces/shop/ingresses";
        self.lab.request("admin", "POST", path, &ingress).unwrap();
    }

    /// From now on the API server refuses every new pod.
    fn exhaust_quota(&self) {
        let quota = "/api/v1/namespaces/shop/resourcequotas/pods";
        self.lab.create(&object(
            "v1",
            "ResourceQuota",
            "pods",
            json!({"hard": {"pods": "1"}}),
        ));
        wait_until("the quota to count", || {
            self.lab.get(quota)["status"]["used"]["pods"].is_string()
        });
    }

    /// The first three lines of the answer.
    fn head(&self, subject: &str) -> String {
        let kubeconfig = format!("--kubeconfig={}", self.lab.kubeconfig("admin").display());
        let run = podsane([
            "why",
            subject,
            "-n",
            "shop",
            "--live",
            "--settle=0s",
            &kubeconfig,
        ]);
        assert_eq!(run.exit, 0, "{run:#?}");
        run.stdout.lines().take(3).collect::<Vec<_>>().join("\n")
    }
}

fn running_status(fate: Fate, address: &str) -> Value {
    let is_ready = matches!(fate, Fate::Ready | Fate::ReadyAfterRestart);
    let killed = json!({"terminated": {"reason": "OOMKilled", "exitCode": 137, "startedAt": ago(90), "finishedAt": ago(80)}});
    let running = json!({"running": {"startedAt": ago(70)}});
    let (state, last_state, restarts) = match fate {
        Fate::OutOfMemory => (
            json!({"waiting": {"reason": "CrashLoopBackOff"}}),
            killed,
            41,
        ),
        Fate::ReadyAfterRestart => (running, killed, 1),
        Fate::LacksImage => (
            json!({"waiting": {"reason": "ImagePullBackOff"}}),
            json!({}),
            0,
        ),
        _ => (running, json!({}), 0),
    };
    let readiness = if is_ready { "True" } else { "False" };
    let condition =
        |name: &str| json!({"type": name, "status": readiness, "lastTransitionTime": ago(70)});
    json!({
        "phase": if fate == Fate::LacksImage { "Pending" } else { "Running" },
        "hostIP": NODE_ADDRESS, "podIP": address, "podIPs": [{"ip": address}],
        "conditions": [condition("Ready"), condition("ContainersReady")],
        "containerStatuses": [{
            "name": "app", "image": "registry.example/app:1", "imageID": "", "ready": is_ready,
            "restartCount": restarts, "state": state, "lastState": last_state,
        }],
    })
}

fn stage_all(stage: &mut Stage) {
    use Fate::*;
    let lost = json!({"conditions": [{"type": "Ready", "status": "Unknown", "lastTransitionTime": ago(600)}]});
    stage.lab.create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-b"}, "status": lost}));
    stage.app("sound", &[Ready, Ready]);
    stage.app("memory", &[OutOfMemory, OutOfMemory]);
    stage.app("recovered", &[ReadyAfterRestart]);
    stage.app("probe", &[FailsProbe, FailsProbe]);
    stage.app("image", &[LacksImage]);
    stage.app("unscheduled", &[Unschedulable]);
    stage.app("zero", &[]);
    stage.app("half", &[Ready, OutOfMemory]);
    stage.app("lost", &[OnLostNode]);
    stage.lab.create(&object(
        "v1",
        "Service",
        "peers",
        json!({"clusterIP": "None", "selector": {"app": "memory"}}),
    ));
    stage.ingress("sound");
    stage.ingress("memory");

    stage.service(
        "other-key",
        json!({"app.kubernetes.io/name": "other-key"}),
        json!([http(8080)]),
    );
    stage.workload("other-key", json!({"app": "other-key"}), &[Ready]);
    stage.service(
        "extra-key",
        json!({"app": "extra-key", "tier": "api"}),
        json!([http(8080)]),
    );
    stage.workload("extra-key", json!({"app": "extra-key"}), &[Ready]);
    stage.service("both", json!({"team": "sales"}), json!([http(8080)]));
    stage.workload("store", json!({"app": "store", "team": "sales"}), &[Ready]);
    stage.workload(
        "office",
        json!({"app": "office", "team": "sales"}),
        &[Ready],
    );
    stage.service("versions", json!({"team": "carts"}), json!([http(8080)]));
    stage.workload(
        "cart-v1",
        json!({"app": "cart-v1", "team": "carts"}),
        &[Ready],
    );
    stage.workload(
        "cart-v2",
        json!({"app": "cart-v2", "team": "carts"}),
        &[Ready],
    );

    let ports = json!({"app": "ports"});
    stage.workload("ports", ports.clone(), &[Ready, Ready]);
    stage.service("port", ports.clone(), json!([http(8081)]));
    stage.service(
        "protocol",
        ports,
        json!([{"port": 8080, "protocol": "UDP"}]),
    );
    stage.service(
        "undeclared",
        json!({"app": "sound"}),
        json!([{"name": "debug", "port": 6060}]),
    );

    stage.exhaust_quota();
    stage.service("quota", json!({"app": "quota"}), json!([http(8080)]));
    stage.deployment("quota", json!({"app": "quota"}), 3);
    wait_until("the Deployment to tell of the quota", || {
        let status = stage.lab.get(&format!("{DEPLOYMENTS}/quota"))["status"].to_string();
        status.contains("ReplicaFailure")
    });
}

#[test]
fn the_first_three_lines_give_the_verdict_and_the_cause() {
    let Some(mut lab) = Lab::start(Release::New) else {
        return;
    };
    lab.stop_controllers();
    lab.start_controllers_with(&["deployment", "replicaset", "resourcequota"]);
    let mut stage = Stage { lab, addresses: 0 };
    stage_all(&mut stage);
    // The controllers work in order, so the other endpoints are written once those of the last Service are.
    stage.lab.await_published("quota", &[]);

    let mut wrong = Vec::new();
    for (subject, verdict, cause) in EXPECTED {
        let head = stage.head(subject);
        if !(head.lines().next().unwrap().contains(verdict) && head.contains(cause)) {
            wrong.push(format!(
                "{subject} should say {verdict:?} and {cause:?}:\n{head}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
