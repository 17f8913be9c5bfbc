use std::cell::RefCell;

use podsane_rules::{Kind, Lookups, ObjectRef, Reply, Review, Verdict, admit, index};
use serde_json::{Value, json};

use crate::host::{group_kind, live_needs, masked, settings};
use crate::objects::*;

const CONTROLLER: &str = "system:serviceaccount:kube-system:endpoint-controller";

/// A webhook's surroundings.
#[derive(Default)]
struct Webhook {
    /// None is a cache that has not synced.
    cache: Option<Vec<Value>>,
    /// Where the API server is ahead of the cache.
    server: Vec<Value>,
    settings: Value,
    audit: bool,
    is_anonymous: bool,
    may_mutate: bool,
    fresh_reads: RefCell<Vec<String>>,
}

fn webhook(cache: impl IntoIterator<Item = Value>) -> Webhook {
    Webhook {
        cache: Some(cache.into_iter().collect()),
        ..Webhook::default()
    }
}

fn repairing(cache: impl IntoIterator<Item = Value>) -> Webhook {
    Webhook {
        may_mutate: true,
        ..webhook(cache)
    }
}

impl Webhook {
    fn review(&self, request: &Value) -> Verdict {
        let request = request.to_string();
        let review = Review {
            request: request.as_bytes(),
            audit: self.audit,
            caller_is_verified: !self.is_anonymous,
            may_mutate: self.may_mutate,
            now: Some(NOW),
        };
        admit(&settings(&self.settings), &review, self).unwrap()
    }

    fn denies(&self, request: &Value) -> bool {
        self.review(request).denial.is_some()
    }

    fn only_warns(&self, request: &Value) -> bool {
        let verdict = self.review(request);
        verdict.denial.is_none() && !verdict.warnings.is_empty()
    }

    fn removals(&self, request: &Value) -> Vec<String> {
        let patch: Vec<Value> =
            serde_json::from_slice(&self.review(request).patch.unwrap_or(b"[]".into())).unwrap();
        assert!(patch.iter().all(|operation| operation["op"] == "remove"));
        patch
            .iter()
            .map(|operation| operation["path"].as_str().unwrap().into())
            .collect()
    }

    fn stored(&self, object: &Value) -> Vec<u8> {
        masked(object, live_needs(&self.settings))
            .unwrap()
            .to_string()
            .into_bytes()
    }
}

impl Lookups for Webhook {
    fn get(&self, keys: &[ObjectRef], fresh: bool) -> Vec<Reply> {
        let get = |key: &ObjectRef| {
            self.fresh_reads
                .borrow_mut()
                .extend(fresh.then(|| key.name.to_string()));
            let Some(cache) = &self.cache else {
                return Reply::Unknown("not synced".into());
            };
            let found = self
                .server
                .iter()
                .filter(|_| fresh)
                .chain(cache)
                .find(|object| {
                    let name = &object["metadata"]["name"];
                    let namespace = object["metadata"]["namespace"].as_str();
                    object["kind"] == key.kind.name()
                        && name == &*key.name
                        && namespace == key.namespace.as_deref()
                });
            found.map_or(Reply::Absent, |object| Reply::Found(self.stored(object)))
        };
        keys.iter().map(get).collect()
    }

    fn by_index(&self, kind: Kind, key: &str, limit: u32) -> Result<Vec<Vec<u8>>, String> {
        let objects = self
            .cache
            .as_ref()
            .ok_or("not synced")?
            .iter()
            .filter(|object| object["kind"] == kind.name());
        let keys =
            |json: &[u8]| index(&settings(&self.settings), kind, &mut [json].into_iter()).remove(0);
        Ok(objects
            .map(|object| self.stored(object))
            .filter(|json| keys(json).contains(&key.into()))
            .take(limit as usize)
            .collect())
    }
}

fn create(object: Value) -> Value {
    let (group, kind) = group_kind(&object);
    json!({
        "kind": {"group": group, "kind": kind}, "namespace": "shop", "operation": "CREATE",
        "userInfo": {"username": "alice"}, "object": object, "oldObject": null,
    })
}

fn update(old: Value, new: Value) -> Value {
    create(new)
        .with("/operation", "UPDATE")
        .with("/oldObject", old)
}

fn status_update(new: Value) -> Value {
    update(pod("web-0", &[]), new).with("/subResource", "status")
}

fn by(user: &str, request: Value) -> Value {
    request.with("/userInfo/username", user)
}

#[test]
fn denies_a_new_fault_and_names_nothing_in_another_namespace() {
    let verdict = webhook([web().evicted(), stranger()]).review(&create(slice().namespace(())));
    let denial = verdict.denial.unwrap();
    assert!(denial.contains(
        "listed for Pod shop/web-0 (Failed: Evicted), now held by a Pod in another namespace"
    ));
    assert_eq!(verdict.warnings.join("; "), denial);
    assert!(!denial.contains("billing") && !denial.contains("ledger"));
    assert_eq!(&*verdict.findings[0].related[1].object.name, "ledger-0");
}

#[test]
fn an_unverified_caller_learns_no_name_in_the_namespace_that_it_claims() {
    let on_hidden_node = |pod: Value| pod.with("/spec/nodeName", "hidden-node");
    let webhook = Webhook {
        is_anonymous: true,
        ..webhook([
            on_hidden_node(web().evicted()),
            on_hidden_node(pod("hidden-pod", &[IP])),
            service().with("/metadata/name", "hidden-service"),
        ])
    };
    for request in [
        create(slice()),
        create(hand_written(IP)),
        create(hand_written("10.96.0.5")),
        status_update(web().fresh()),
    ] {
        let verdict = webhook.review(&request);
        let reply = format!("{:?} {:?}", verdict.denial, verdict.warnings);
        assert!(
            reply.contains("(10.") && !reply.contains("hidden"),
            "{reply}"
        );
        assert!(format!("{:?}", verdict.findings).contains("hidden"));
    }
}

#[test]
fn passes_healthy_writes_in_silence() {
    let webhook = webhook([web(), node(), service()]);
    for object in [slice(), endpoints(), service(), deployment()] {
        assert_eq!(webhook.review(&create(object)), Verdict::default());
    }
    assert_eq!(webhook.review(&status_update(web())), Verdict::default());
}

#[test]
fn never_denies_controllers_old_faults_finalizer_removals_or_deletes() {
    let webhook = Webhook {
        settings: json!({"neverDeny": ["ovn"]}),
        ..webhook([web().evicted()])
    };
    assert!(webhook.only_warns(&by(CONTROLLER, create(slice()))));
    assert!(webhook.only_warns(&create(slice()).with("/userInfo/groups", json!(["ovn"]))));
    assert!(webhook.only_warns(&update(slice(), slice().label("a", "b"))));
    let empty = slice().with("/endpoints", ());
    assert!(webhook.denies(&update(empty.clone(), slice())));
    assert!(webhook.only_warns(&update(
        empty.with("/metadata/finalizers", json!(["x"])),
        slice()
    )));
    let delete = update(slice(), slice())
        .with("/operation", "DELETE")
        .with("/object", ());
    assert_eq!(webhook.review(&delete), Verdict::default());
}

#[test]
fn what_the_cache_does_not_know_is_no_fault() {
    let replaced = web().evicted().with("/metadata/uid", "older");
    for webhook in [
        Webhook::default(),
        webhook([stranger()]),
        webhook([replaced, stranger()]),
    ] {
        assert_eq!(
            Verdict {
                unchecked: None,
                ..webhook.review(&create(slice()))
            },
            Verdict::default()
        );
    }
    assert!(Webhook::default().only_warns(&status_update(pod("web-0", &[IP6, IP]))));
}

#[test]
fn the_setting_lifts_a_denial_and_the_annotation_does_not() {
    let annotated = create(slice().annotate("podsane/ignore", "terminal-pod-in-endpoints: mine"));
    let mut webhook = webhook([web().evicted()]);
    assert!(webhook.denies(&annotated) && webhook.denies(&create(slice().mirror())));
    assert!(
        webhook
            .review(&by(CONTROLLER, annotated.clone()))
            .warnings
            .is_empty()
    );
    webhook.settings =
        json!({"ignore": [{"rule": "terminal-pod-in-endpoints", "reason": "known"}]});
    assert!(!webhook.denies(&annotated));
}

#[test]
fn a_pods_fault_is_denied_only_to_other_writers_of_its_status() {
    let mut webhook = webhook([stranger(), node()]);
    for faulty in [web().fresh(), pod("web-0", &[IP6, OTHER_IP])] {
        assert!(webhook.denies(&status_update(faulty.clone())));
        assert!(webhook.only_warns(
            &status_update(faulty.clone()).with("/userInfo/groups", json!(["system:nodes"]))
        ));
        assert!(repairing([stranger(), node()]).only_warns(&create(faulty)));
    }
    webhook.server = vec![stranger().evicted()];
    assert_eq!(webhook.review(&status_update(web())), Verdict::default());
}

#[test]
fn other_networks_do_not_crowd_out_a_duplicate() {
    let others =
        (0..40).map(|number| pod(&format!("a-{number}"), &[IP]).label("vpc", &number.to_string()));
    let webhook = Webhook {
        settings: json!({"networkKey": "vpc"}),
        ..webhook(others)
    };
    assert!(webhook.denies(&status_update(web().label("vpc", "39"))));
    assert!(!webhook.denies(&status_update(web().label("vpc", "40"))));
}

#[test]
fn an_audit_fails_a_stored_object_without_settling_and_patches_nothing() {
    let webhook = Webhook {
        audit: true,
        ..repairing([web().evicted(), stranger()])
    };
    assert!(webhook.denies(&create(pod("twin", &[IP]).fresh()).with("/userInfo", json!({}))));
    let verdict = webhook.review(&by(CONTROLLER, update(slice(), slice())));
    assert!(verdict.denial.is_some() && verdict.patch.is_none());
}

#[test]
fn runs_the_manifest_rules_that_one_review_can_decide() {
    let webhook = Webhook {
        settings: json!({"podCIDRs": ["10.244.0.0/16"]}),
        ..webhook([service()])
    };
    assert!(webhook.denies(&create(hand_written(IP))));
    assert!(webhook.only_warns(&create(hand_written("10.96.0.5"))));
    let dual = service().with("/spec/ipFamilies", json!(["IPv4", "IPv6"]));
    let single = dual.clone().with("/spec/ipFamilyPolicy", "SingleStack");
    assert!(webhook.denies(&create(single.clone())));
    assert_eq!(
        webhook.review(&update(dual, single)),
        Verdict::default(),
        "the API server drops the second family"
    );
}

#[test]
fn repair_strips_terminal_pods_from_the_back_and_removes_emptied_subsets() {
    let entry = |name| json!({"ip": IP, "targetRef": target(name)});
    let subsets = json!([
        {"notReadyAddresses": [entry("web-0")]},
        {"addresses": [entry("web-0"), entry("other")], "notReadyAddresses": [entry("other"), entry("web-0")]},
    ]);
    let webhook = repairing([web().evicted(), bystander()]);
    let removals = webhook.removals(&by(
        CONTROLLER,
        create(endpoints().with("/subsets", subsets)),
    ));
    assert_eq!(
        removals,
        [
            "/subsets/1/notReadyAddresses/1",
            "/subsets/1/addresses/0",
            "/subsets/0"
        ]
    );
    assert_eq!(webhook.removals(&create(slice())), ["/endpoints/0"]);
}

#[test]
fn repair_reads_afresh_what_turns_unready_and_never_strips_a_live_pod() {
    let turns_unready = by(
        CONTROLLER,
        update(
            slice(),
            slice().with("/endpoints/0/conditions/ready", false),
        ),
    );
    let behind = Webhook {
        server: vec![web().evicted()],
        ..repairing([web()])
    };
    assert!(
        behind
            .removals(&by(CONTROLLER, update(slice(), slice())))
            .is_empty()
    );
    assert!(behind.fresh_reads.borrow().is_empty());
    assert_eq!(behind.removals(&turns_unready), ["/endpoints/0"]);
    assert_eq!(
        behind.removals(&turns_unready.clone().with("/oldObject/endpoints", ())),
        ["/endpoints/0"]
    );

    assert!(
        repairing([web().unready()])
            .removals(&turns_unready)
            .is_empty()
    );
    assert!(
        repairing([web().evicted().with("/metadata/uid", "older")])
            .removals(&turns_unready)
            .is_empty()
    );
    assert!(
        repairing([web().evicted()])
            .removals(&turns_unready.with("/object/endpoints/0/targetRef/uid", ()))
            .is_empty()
    );
}

#[test]
fn keys_may_come_in_any_order_and_a_broken_request_is_an_error() {
    let webhook = webhook([web().evicted()]);
    let review = |request: String| {
        admit(
            &settings(&Value::Null),
            &Review {
                request: request.as_bytes(),
                audit: false,
                caller_is_verified: true,
                may_mutate: false,
                now: None,
            },
            &webhook,
        )
    };
    let reordered = format!(
        r#"{{"object": {}, "operation": "CREATE", "kind": {{"kind": "Endpoints"}}}}"#,
        endpoints()
    );
    assert!(review(reordered).unwrap().denial.is_some());
    let broken = review(format!("{:#}", create(slice().with("/endpoints", 1)))).unwrap_err();
    assert!(
        broken.contains("object.endpoints: expected a list"),
        "{broken}"
    );
}

#[test]
fn repair_beats_the_cache_under_publish_not_ready_addresses() {
    let webhook = Webhook {
        server: vec![web().evicted()],
        ..repairing([web()])
    };
    let not_serving = slice().with(
        "/endpoints/0/conditions",
        json!({"ready": true, "serving": false}),
    );
    assert_eq!(
        webhook.removals(&by(CONTROLLER, update(slice(), not_serving))),
        ["/endpoints/0"]
    );
    let at = |version: &str| endpoints_of(IP, target("web-0").with("/resourceVersion", version));
    assert_eq!(
        webhook.removals(&by(CONTROLLER, update(at("7"), at("8")))),
        ["/subsets/0"]
    );
    assert!(
        webhook
            .removals(&by(CONTROLLER, update(at("7"), at("7"))))
            .is_empty()
    );
}

#[test]
fn an_entry_without_a_uid_is_not_denied_for_its_pod_s_cached_predecessor() {
    let request = create(slice_of(IP, json!({"kind": "Pod", "name": "web-0"})));
    assert!(webhook([web().evicted()]).denies(&request));
    assert_eq!(
        Webhook {
            server: vec![web()],
            ..webhook([web().evicted()])
        }
        .review(&request),
        Verdict::default()
    );
}

#[test]
fn a_service_s_annotation_stops_repair_and_audits_but_lifts_no_denial() {
    let cluster = || {
        [
            web().evicted(),
            service().annotate(
                "podsane/ignore",
                "terminal-pod-in-endpoints: kept on purpose",
            ),
        ]
    };
    let verdict = repairing(cluster()).review(&by(CONTROLLER, create(slice())));
    assert_eq!((verdict.patch, verdict.warnings), (None, Vec::new()));
    assert!(
        !Webhook {
            audit: true,
            ..webhook(cluster())
        }
        .denies(&create(slice()))
    );
    assert!(webhook(cluster()).denies(&create(slice())));
}

#[test]
fn an_ordinary_ending_gets_no_finding_and_no_patch() {
    let write = |pod: Value, slice: Value| {
        repairing([pod, service()]).review(&by(CONTROLLER, create(slice)))
    };
    assert_eq!(
        write(web().evicted().terminating(), unready_slice()),
        Verdict::default()
    );
    assert_eq!(
        write(web().evicted().turned(JUST_NOW), slice()),
        Verdict::default()
    );
    assert!(
        write(web().evicted().turned(JUST_NOW), unready_slice())
            .patch
            .is_some()
    );
}

#[test]
fn a_review_that_could_not_look_says_so() {
    for object in [web(), slice()] {
        let request = create(object);
        assert!(
            Webhook::default()
                .review(&request)
                .unchecked
                .unwrap()
                .ends_with("could not be looked up: not synced")
        );
        assert_eq!(webhook([]).review(&request).unchecked, None);
    }
}
