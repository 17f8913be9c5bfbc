//! Logs under the audit policies that EKS, GCE and Kubespray ship.

use super::*;

const CONTROLLER: &str = "system:serviceaccount:kube-system:endpoint-controller";

fn renamed(object: Value, namespace: &str, name: &str) -> Value {
    let metadata = json!({"namespace": namespace, "name": name, "uid": format!("uid-{name}")});
    with(object, json!({"metadata": metadata}))
}

#[test]
fn endpoints_are_checked_only_where_the_log_shows_their_controllers_updates() {
    // web-0 goes and another pod gets its address, and no update of `web` is logged.
    let web = pod("web-0", 1, "00:00", ADDRESS);
    let start = lines(&[
        web.clone(),
        endpoints(2, "web-0", ADDRESS),
        removal("00:05", &web),
        event("00:09", "create", &pod("db-0", 7, "00:09", ADDRESS)),
    ]);
    let update = |user, namespace, name| {
        let other = with(endpoints(8, "", ""), json!({"subsets": null}));
        let updated = event("00:20", "update", &renamed(other, namespace, name));
        by(
            user,
            with(updated, json!({"objectRef": {"namespace": namespace}})),
        )
    };
    for (update, is_checked) in [
        (update(CONTROLLER, "shop", "other"), true),
        (
            update("system:kube-controller-manager", "shop", "other"),
            true,
        ),
        (update(CONTROLLER, "billing", "other"), false),
        // An operator's updates are logged where the controller's are not.
        (update("prometheus-operator", "shop", "kubelet"), false),
    ] {
        let log = start.clone() + &lines(&[update]);
        let run = check_stdin(["-", "--settle=0s"], log.as_bytes());
        let stale = "endpoint-ip-reused Endpoints shop/web";
        assert_eq!(run.findings().contains(stale), is_checked, "{run:#?}");
        assert_eq!(
            mentions(&run, "Endpoints in shop are not checked"),
            !is_checked
        );
        assert!(!mentions(&run, "pass --complete"), "{run:#?}");
        let is_marked = history(&ip(&log, &[])).iter().any(|it| it.ends_with('!'));
        assert_eq!(is_marked, is_checked);
    }
}

#[test]
fn endpoints_in_a_namespace_where_nothing_happened_are_checked_as_dumped() {
    let elsewhere = renamed(pod("db-0", 7, "00:09", "10.244.9.9"), "billing", "db-0");
    let log = lines(&[
        pod("web-1", 1, "00:00", "10.244.1.11"),
        endpoints(2, "web-0", ADDRESS),
        event("00:09", "create", &elsewhere),
    ]);
    let run = check_stdin(["-", "--settle=0s"], log.as_bytes());
    let stale = set(["endpoint-target-missing Endpoints shop/web"]);
    assert_eq!(run.findings(), stale);
}

#[test]
fn a_note_says_at_which_level_a_kind_is_logged() {
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
        "metadata": meta("web-abcde", 1, "00:00"), "addressType": "IPv4",
    });
    let updated = with(
        at_level("Metadata", event("00:03", "update", &slice)),
        json!({"objectRef": {"apiGroup": "discovery.k8s.io"}}),
    );
    let mut events = vec![slice, updated];
    for number in 10..30 {
        let job = pod(&format!("job-{number}"), number, "00:02", "");
        events.push(event("00:02", "create", &job));
        events.push(at_level("Request", status_write("00:04", &job)));
    }
    let run = check_stdin(["-"], lines(&events).as_bytes());
    let levels = "endpointslices at the level Metadata, and pods/status at the level Request";
    assert!(mentions(&run, levels), "{run:#?}");
    assert!(!mentions(&run, "no write of") && !mentions(&run, "pass --complete"));
}

#[test]
fn after_an_unseen_write_a_pod_is_no_second_holder() {
    let job = pod("job-0", 1, "00:00", ADDRESS);
    let web = |version, address| pod("web-0", version, "02:00", address);
    let finished = lines(&[at_level("Request", status_write("00:30", &job))]);
    let later = lines(&[
        event("02:00", "create", &web(3, "")),
        at_level("Request", status_write("02:03", &web(4, ADDRESS))),
        event("03:20", "patch", &web(5, ADDRESS)),
    ]);
    let start = lines(&[event("00:00", "create", &job)]);
    // The unseen write counts even if its file shows no object.
    let files = [("0.log", &*start), ("1.log", &finished), ("2.log", &later)];
    let folder = folder_with(&files);
    let arguments = ["ip", ADDRESS, "--format=json", argument(folder.path())];
    let run = Run::of(command().args(arguments), b"");
    assert_eq!(
        history(&run),
        [
            "00:00-00:30 holder job-0",
            "00:30- possible-holder job-0",
            "~03:20- holder web-0"
        ]
    );
    assert_eq!(holders(&run), ["web-0"]);
    assert_eq!(run.json()["related"].as_array().unwrap().len(), 1);

    let run = Run::of(
        command().args(arguments).args(["--at", &time("01:00")]),
        b"",
    );
    assert_eq!(run.json()["related"][0]["role"], "possible-holder");
}
