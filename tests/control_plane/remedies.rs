//! Plants each fault that kubectl can end, pastes the printed remedy into a shell, and sees the
//! fault end.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::guests::policies_flag;
use crate::harness::{check, write};
use crate::lab::objects::{self, PodState};
use crate::lab::{Lab, Process, Release, items, wait_for, wait_until};

/// The slice controller syncs once more a second after its own write, and would end a fault by
/// luck.
const QUIET: Duration = Duration::from_secs(3);

struct Fault {
    /// Names the Service, and starts the name of every other object of the fault.
    app: &'static str,
    rule: &'static str,
    /// What the controllers must have seen before the fault is planted.
    prepare: fn(&App),
    plant: fn(&App),
}

const FAULTS: &[Fault] = &[
    Fault {
        app: "evicted",
        rule: "terminal-pod-in-endpoints",
        prepare: turn_unready,
        plant: evict,
    },
    Fault {
        app: "completed",
        rule: "terminal-pod-in-endpoints",
        prepare: |app| {
            app.patch(
                "services",
                json!({"spec": {"publishNotReadyAddresses": true}}),
            );
            app.report(PodState::Unready);
        },
        plant: |app| app.report(PodState::Succeeded),
    },
    Fault {
        app: "reused",
        rule: "endpoint-ip-reused",
        prepare: turn_unready,
        plant: |app| {
            evict(app);
            app.lab.run_pod("heir-0", &app.address(0));
        },
    },
    // The Endpoints controller does not watch for edits, so an edit stays as a write that it had
    // missed would.
    Fault {
        app: "gone",
        rule: "endpoint-target-missing",
        prepare: |_| {},
        plant: |app| app.add_endpoint("gone-2", &json!("uid-gone-2")),
    },
    Fault {
        app: "moved",
        rule: "endpoint-ip-mismatch",
        prepare: |_| {},
        plant: |app| {
            app.edit_endpoints(|subset| subset["addresses"][0]["ip"] = app.address(2).into())
        },
    },
    Fault {
        app: "family",
        rule: "endpoint-family-mismatch",
        prepare: |_| {},
        plant: |app| {
            app.edit_endpoints(|subset| subset["addresses"][0]["ip"] = "fd00:10:244::10".into())
        },
    },
    Fault {
        app: "frozen",
        rule: "endpoint-readiness-mismatch",
        prepare: |_| {},
        plant: |app| {
            app.edit_endpoints(|subset| subset["notReadyAddresses"] = json!([take_first(subset)]))
        },
    },
    Fault {
        app: "unlisted",
        rule: "ready-pod-not-in-endpoints",
        prepare: |_| {},
        plant: |app| app.edit_endpoints(|subset| drop(take_first(subset))),
    },
    Fault {
        app: "relabelled",
        rule: "endpoint-not-selected",
        prepare: |app| drop(app.lab.run_pod("stranger-0", &app.address(2))),
        plant: |app| {
            app.add_endpoint(
                "stranger-0",
                &app.lab.get("/api/v1/namespaces/shop/pods/stranger-0")["metadata"]["uid"],
            )
        },
    },
    Fault {
        app: "misported",
        rule: "endpoint-port-mismatch",
        prepare: |_| {},
        plant: |app| app.edit_endpoints(|subset| subset["ports"][0]["port"] = 8080.into()),
    },
    Fault {
        app: "orphan",
        rule: "orphaned-endpointslice",
        prepare: |app| app.patch("services", json!({"spec": {"selector": null}})),
        plant: |_| {},
    },
    Fault {
        app: "twin",
        rule: "duplicate-pod-ip",
        prepare: |app| drop(app.lab.run_pod("twin-2", &app.address(0))),
        plant: |_| {},
    },
    Fault {
        app: "renumbered",
        rule: "host-network-ip-mismatch",
        prepare: |app| {
            let mut pod = objects::pod("renumbered-2", "192.0.2.99", PodState::Ready);
            pod["spec"]["hostNetwork"] = true.into();
            app.lab.create(&pod);
            app.lab.report_status("renumbered-2", &pod["status"]);
        },
        plant: |_| {},
    },
    Fault {
        app: "misordered",
        rule: "pod-ip-family-order",
        prepare: |app| {
            let first = "fd00:10:244::20";
            app.lab.report_status(
                &app.pod(0),
                &json!({"podIP": first, "podIPs": [{"ip": first}, {"ip": app.address(0)}]}),
            );
        },
        plant: |_| {},
    },
    Fault {
        app: "usurper",
        rule: "pod-ip-is-node-ip",
        prepare: |app| {
            drop(
                app.lab
                    .report(&app.pod(0), objects::NODE_ADDRESS, PodState::Ready),
            )
        },
        plant: |_| {},
    },
    Fault {
        app: "astray",
        rule: "pod-ip-outside-node-cidr",
        prepare: |app| drop(app.lab.report(&app.pod(0), "10.99.0.10", PodState::Ready)),
        plant: |_| {},
    },
    Fault {
        app: "hung",
        rule: "pod-stuck-not-ready",
        prepare: |app| {
            drop(
                app.lab
                    .report_now(&app.pod(0), &app.address(0), PodState::Unready),
            )
        },
        plant: |_| {},
    },
    Fault {
        app: "forgotten",
        rule: "pod-ready-condition-stuck",
        prepare: |app| {
            let mut status = app
                .lab
                .report_now(&app.pod(0), &app.address(0), PodState::Ready)["status"]
                .take();
            let mut conditions = status["conditions"].as_array_mut().unwrap().iter_mut();
            conditions
                .find(|condition| condition["type"] == "Ready")
                .unwrap()["status"] = "False".into();
            app.lab.report_status(&app.pod(0), &status);
        },
        plant: |_| {},
    },
];

fn turn_unready(app: &App) {
    app.report(PodState::Unready);
    app.lab.await_published(
        app.name,
        &[(&app.address(0), false), (&app.address(1), true)],
    );
}

fn evict(app: &App) {
    app.report(PodState::Evicted);
}

fn take_first(subset: &mut Value) -> Value {
    subset["addresses"].as_array_mut().unwrap().remove(0)
}

/// A Service with two pods. A fault strikes pod 0, and no remedy may harm pod 1.
struct App<'a> {
    lab: &'a Lab,
    name: &'static str,
    number: usize,
}

impl App<'_> {
    fn pod(&self, pod: usize) -> String {
        format!("{}-{pod}", self.name)
    }

    fn address(&self, pod: usize) -> String {
        format!("10.244.{}.{}", self.number, 10 + pod)
    }

    fn start(&self) {
        self.lab.create(&objects::service(self.name));
        (0..2).for_each(|pod| drop(self.lab.run_pod(&self.pod(pod), &self.address(pod))));
    }

    fn report(&self, state: PodState) {
        self.lab.report(&self.pod(0), &self.address(0), state);
    }

    fn path(&self, resource: &str) -> String {
        format!("/api/v1/namespaces/shop/{resource}/{}", self.name)
    }

    fn patch(&self, resource: &str, patch: Value) {
        self.lab
            .request("admin", "PATCH", &self.path(resource), &patch)
            .unwrap();
    }

    fn edit_endpoints(&self, edit: impl FnOnce(&mut Value)) {
        let mut subset = self.lab.get(&self.path("endpoints"))["subsets"][0].take();
        edit(&mut subset);
        self.patch("endpoints", json!({"subsets": [subset]}));
    }

    fn add_endpoint(&self, pod: &str, uid: &Value) {
        let target = json!({"kind": "Pod", "namespace": "shop", "name": pod, "uid": uid});
        let endpoint = json!({"ip": self.address(2), "targetRef": target});
        self.edit_endpoints(|subset| subset["addresses"].as_array_mut().unwrap().push(endpoint));
    }

    fn is_subject_of(&self, finding: &Value) -> bool {
        finding["object"]["name"]
            .as_str()
            .unwrap()
            .split('-')
            .next()
            == Some(self.name)
    }
}

/// A user with several clusters. A command that loses `--kubeconfig` or `--context` is refused as
/// the guest's.
struct Operator<'a> {
    lab: &'a Lab,
    kubeconfig: PathBuf,
}

impl<'a> Operator<'a> {
    fn new(lab: &'a Lab) -> Self {
        let read = |user| {
            serde_json::from_slice::<Value>(&fs::read(lab.kubeconfig(user)).unwrap()).unwrap()
        };
        let mut config = read("guest");
        let admin = read("admin");
        config["users"]
            .as_array_mut()
            .unwrap()
            .push(json!({"name": "admin", "user": admin["users"][0]["user"]}));
        let context = json!({"name": "on call", "context": {"cluster": "lab", "user": "admin"}});
        config["contexts"].as_array_mut().unwrap().push(context);
        Self {
            lab,
            kubeconfig: write(lab.folder(), "Ada's clusters/$config", config.to_string()),
        }
    }

    /// The warnings and errors, an hour from now, when everything has settled.
    fn findings(&self) -> Vec<Value> {
        let now = format!("--now={}", Timestamp::now() + Duration::from_secs(3600));
        let policy = json!({"module": "builtin://podsane", "settings": {"rules": {"pod-ip-outside-node-cidr": "warning"}}});
        let policies = policies_flag(self.lab.folder(), json!({"podsane": policy}));
        let kubeconfig = self.kubeconfig.to_str().unwrap();
        let run = check([
            "--live",
            "--kubeconfig",
            kubeconfig,
            "--context=on call",
            &now,
            &policies,
        ]);
        items(&run.json()["findings"])
            .into_iter()
            .filter(|finding| finding["severity"] != "info")
            .collect()
    }

    /// With the kubectl of the cluster's own release.
    fn paste(&self, command: &str) {
        let path = env::var_os("PATH").unwrap();
        let path = env::join_paths(
            [self.lab.programs().to_owned()]
                .into_iter()
                .chain(env::split_paths(&path)),
        )
        .unwrap();
        let mut shell = Command::new("sh");
        shell
            .args(["-c", command])
            .env("PATH", path)
            .env("HOME", self.lab.folder());
        shell.env("KUBECONFIG", self.lab.kubeconfig("guest"));
        let mut shell = Process::start(&mut shell, &self.lab.folder().join("shell.log"));
        let status = wait_for(command, || {
            self.lab.remove_deleted_pods();
            shell.exit_status()
        });
        assert!(status.success(), "{command}\n{}", shell.log());
    }
}

fn every_remedy_ends_its_fault(release: Release) {
    let Some(lab) = Lab::start(release) else {
        return;
    };
    let app = |(number, fault): (usize, &'static Fault)| {
        (
            App {
                lab: &lab,
                name: fault.app,
                number,
            },
            fault,
        )
    };
    let apps: Vec<_> = FAULTS.iter().enumerate().map(app).collect();
    apps.iter().for_each(|(app, _)| app.start());
    for (app, fault) in &apps {
        lab.await_published(
            app.name,
            &[(&app.address(0), true), (&app.address(1), true)],
        );
        (fault.prepare)(app);
    }
    sleep(QUIET);
    apps.iter().for_each(|(app, fault)| (fault.plant)(app));
    // A fault that is still there after this would not have ended by itself.
    sleep(QUIET);

    let operator = Operator::new(&lab);
    let findings = operator.findings();
    let mut commands = Vec::new();
    let mut unhelped = Vec::new();
    for (app, fault) in &apps {
        let finding = findings
            .iter()
            .find(|finding| finding["rule"] == fault.rule && app.is_subject_of(finding));
        let finding = finding
            .unwrap_or_else(|| panic!("no {} on {}: {}", fault.rule, app.name, json!(findings)));
        let before = commands.len();
        commands.extend(
            items(&finding["remedy"])
                .iter()
                .filter_map(|step| step["command"].as_str().map(String::from)),
        );
        if commands.len() == before {
            unhelped.push(fault.rule);
        }
    }
    assert!(unhelped.is_empty(), "these give no command: {unhelped:?}");
    commands.iter().for_each(|command| operator.paste(command));

    let mut left = Vec::new();
    wait_until("the faults to end", || {
        let now: Vec<_> = operator
            .findings()
            .iter()
            .map(|finding| finding["message"].clone())
            .collect();
        if now != left {
            eprintln!("left: {now:#?}");
            left = now;
        }
        left.is_empty()
    });
    let pods = items(&lab.get("/api/v1/namespaces/shop/pods")["items"]);
    let survives = |name: &str| pods.iter().any(|pod| pod["metadata"]["name"] == name);
    assert!(
        apps.iter().all(|(app, _)| survives(&app.pod(1))),
        "a sound pod was deleted"
    );
    assert!(
        survives("heir-0") && survives("stranger-0"),
        "a bystander was deleted"
    );
    apps.iter()
        .for_each(|(app, _)| drop(lab.get(&app.path("services"))));
}

#[test]
fn on_1_23_every_remedy_ends_its_fault() {
    every_remedy_ends_its_fault(Release::Old);
}

#[test]
fn on_1_34_every_remedy_ends_its_fault() {
    every_remedy_ends_its_fault(Release::New);
}
