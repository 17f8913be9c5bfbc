//! The module that `podsane export kubewarden` writes, beside the component.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::guests::policies_flag;
use crate::harness::{Run, command, fixture, podsane, repository, write};
use crate::lab::objects::{self, PodState};

pub fn export(folder: &Path) -> PathBuf {
    let module = folder.join("podsane.wasm");
    assert_eq!(
        podsane(["export", "kubewarden", "--output", module.to_str().unwrap()]).exit,
        0
    );
    module
}

pub fn deployed(name: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(
        &fs::read_to_string(repository().join("deploy/kubewarden").join(name)).unwrap(),
    )
    .unwrap()
}

/// The module's entry in policies.yaml, with the grants of the ClusterAdmissionPolicy.
pub fn entry(module: &Path, mode: &str, settings: Value) -> Value {
    json!({
        "module": format!("file://{}", module.display()), "policyMode": mode, "settings": settings,
        "contextAwareResources": deployed("policy.yaml")[0]["spec"]["contextAwareResources"],
        "hostCapabilities": ["kubernetes/get_resource", "kubernetes/list_resources_all"],
    })
}

/// The component and the module in one configuration, the module also without its opt-in and without grants.
struct Builds {
    folder: tempfile::TempDir,
    flag: String,
}

impl Builds {
    fn new() -> Self {
        let folder = tempdir().unwrap();
        let module = export(folder.path());
        let policies = json!({
            "component": {"module": "builtin://podsane", "policyMode": "protect"},
            "module": entry(&module, "protect", json!({"listInAdmission": true})),
            "default": entry(&module, "protect", json!({})),
            "blind": {"module": module, "policyMode": "protect"},
        });
        Self {
            flag: policies_flag(folder.path(), policies),
            folder,
        }
    }

    fn response(&self, policy: &str, review: &Value, state: &Path) -> Value {
        let mut admit = command();
        admit
            .args(["admit", "-", &self.flag, "--policy", policy, "--state"])
            .arg(state);
        // Kubewarden's scanner names no user, which is how the module knows an audit.
        admit.args(
            review["request"]["userInfo"]["username"]
                .is_null()
                .then_some("--audit"),
        );
        Run::of(&mut admit, review.to_string().as_bytes()).json()["response"].take()
    }

    /// The module cannot verify its caller, so only the verdicts and the rules are compared, and not the wording.
    #[track_caller]
    fn agreed(&self, review: &Value, state: &Path) -> Value {
        let gist = |response: &Value| {
            let warnings = crate::lab::items(&response["warnings"]);
            let rules: Vec<_> = warnings
                .iter()
                .map(|line| line.as_str().unwrap().split(':').next())
                .collect();
            json!([response["allowed"], rules])
        };
        let response = self.response("module", review, state);
        assert_eq!(
            gist(&self.response("component", review, state)),
            gist(&response),
            "{review}"
        );
        assert!(!response.to_string().contains("node-"), "{response}");
        response
    }
}

/// As Kubewarden's audit scanner sends a stored object.
pub fn audit_of(object: &Value) -> Value {
    let mut review = objects::review("", object, None);
    review["request"]["userInfo"] = json!({});
    review["request"]["resource"]["resource"] = object["kind"].clone();
    review
}

#[test]
fn both_builds_answer_every_recorded_review_alike() {
    let builds = Builds::new();
    let state = fixture("control-plane/1.23.6-evicted-ip-reuse.json");
    let versions = fs::read_dir(fixture("reviews"))
        .unwrap()
        .map(|version| version.unwrap().path())
        .filter(|path| path.is_dir());
    let reviews: Vec<_> = versions
        .flat_map(|version| fs::read_dir(version).unwrap())
        .collect();
    assert!(reviews.len() > 20);
    for file in reviews {
        let review = serde_json::from_slice(&fs::read(file.unwrap().path()).unwrap()).unwrap();
        assert_eq!(builds.agreed(&review, &state)["allowed"], true);
    }
}

#[test]
fn both_builds_deny_warn_and_pass_alike_in_reviews_and_audits() {
    let builds = Builds::new();
    for (dump, kind, name, rule) in [
        (
            "1.23.6-evicted-ip-reuse",
            "Endpoints",
            "web",
            Some("terminal-pod-in-endpoints"),
        ),
        (
            "1.23.6-evicted-ip-reuse",
            "EndpointSlice",
            "web-89tf7",
            Some("endpoint-ip-reused"),
        ),
        ("1.23.6-evicted-ip-reuse", "Pod", "ledger-0", None),
        (
            "1.23.6-duplicate-live-ip",
            "Pod",
            "six-1",
            Some("duplicate-pod-ip"),
        ),
        (
            "1.34.3-family-order",
            "Pod",
            "v6-only",
            Some("pod-ip-family-order"),
        ),
        ("1.34.3-family-order", "Pod", "good", None),
    ] {
        let state = fixture(&format!("control-plane/{dump}.json"));
        let dump: Value = serde_json::from_slice(&fs::read(&state).unwrap()).unwrap();
        let is_it = |item: &&Value| item["kind"] == kind && item["metadata"]["name"] == name;
        let object = dump["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(is_it)
            .unwrap();
        for (review, may_be_denied) in [
            (objects::review("alice", object, None), true),
            (audit_of(object), true),
            (
                objects::review("system:kube-controller-manager", object, None),
                false,
            ),
        ] {
            let response = builds.agreed(&review, &state);
            assert_eq!(
                response["allowed"],
                !(may_be_denied && rule.is_some()),
                "{name}: {response}"
            );
            assert!(
                rule.is_none_or(|rule| response["warnings"].to_string().contains(rule)),
                "{name}: {response}"
            );
        }
    }
}

#[test]
fn both_builds_deny_a_manifest_fault_that_one_review_decides() {
    let mut service = objects::service("web");
    service["spec"]["ipFamilies"] = json!(["IPv4", "IPv4"]);
    let response = Builds::new().agreed(
        &objects::review("alice", &service, None),
        &repository().join("examples/evicted-pod.yaml"),
    );
    assert!(
        response["status"]["message"]
            .as_str()
            .unwrap()
            .contains("ip-families-invalid"),
        "{response}"
    );
}

#[test]
fn the_module_lists_only_in_audits_and_a_failed_look_up_is_no_denial() {
    let builds = Builds::new();
    let [first, second] =
        ["web-0", "web-1"].map(|name| objects::pod(name, "10.244.1.10", PodState::Ready));
    let state = write(
        builds.folder.path(),
        "state.json",
        json!([objects::node(), first, second]).to_string(),
    );
    let allowed =
        |policy, review: &Value| builds.response(policy, review, &state)["allowed"] == true;
    assert!(allowed("default", &objects::review("alice", &second, None)));
    assert!(!allowed("default", &audit_of(&second)));
    assert!(allowed("blind", &audit_of(&second)));
}

#[test]
fn the_deployed_resources_repeat_the_module_s_metadata() {
    let wasm = fs::read(export(tempdir().unwrap().path())).unwrap();
    let name = b"io.kubewarden.metadata";
    let start = wasm
        .windows(name.len())
        .position(|window| window == name)
        .unwrap()
        + name.len();
    let metadata: Value = serde_json::Deserializer::from_slice(&wasm[start..])
        .into_iter()
        .next()
        .unwrap()
        .unwrap();
    let policy = &deployed("policy.yaml")[0]["spec"];
    let package = &deployed("artifacthub-pkg.yml")[0];
    for key in ["rules", "contextAwareResources"] {
        let listed: Value = serde_saphyr::from_str(
            package["annotations"][format!("kubewarden/{key}")]
                .as_str()
                .unwrap(),
        )
        .unwrap();
        assert_eq!([&policy[key], &listed], [&metadata[key]; 2]);
    }
    assert_eq!(package["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn the_module_reads_few_pods_for_a_controller_and_the_changed_entry_first() {
    let builds = Builds::new();
    let pod = |number| {
        objects::pod(
            &format!("web-{number}"),
            &format!("10.244.1.{number}"),
            PodState::Evicted,
        )
    };
    let pods: Vec<_> = (1..=9).map(pod).collect();
    let state = write(builds.folder.path(), "state.json", json!(pods).to_string());
    let slice = |last_is_ready| {
        objects::slice(
            "web",
            &pods
                .iter()
                .map(|pod| (pod, last_is_ready || *pod != pods[8]))
                .collect::<Vec<_>>(),
        )
    };
    let review = objects::review(
        "system:kube-controller-manager",
        &slice(false),
        Some(&slice(true)),
    );
    let warnings = builds.response("default", &review, &state)["warnings"].take();
    assert!(
        warnings.as_array().unwrap().len() == 3 && warnings.to_string().contains("10.244.1.9"),
        "{warnings}"
    );
}
