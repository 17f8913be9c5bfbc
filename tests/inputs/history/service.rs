//! A Service's history: its ready backends, its outages and its edits.

use super::*;

fn service(version: u64, app: &str) -> Value {
    let ports = json!([{"port": 80, "targetPort": 8080}]);
    let spec = json!({"selector": {"app": app}, "clusterIP": "10.96.0.9", "ports": ports});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": meta("web", version, "00:00"), "spec": spec})
}

fn addresses(count: usize) -> Vec<String> {
    (0..count).map(|it| format!("10.244.1.{it}")).collect()
}

fn listing(version: u64, ready: usize) -> Value {
    let addresses: Vec<_> = addresses(ready)
        .iter()
        .map(|ip| json!({"ip": ip}))
        .collect();
    let subsets = json!({"subsets": [{"addresses": addresses}]});
    with(endpoints(version, "", ""), subsets)
}

fn slice_write(clock: &str, name: &str, writer: &str, version: u64, ready: usize) -> Value {
    let mut metadata = meta(name, version, "00:00");
    metadata["labels"] = json!({
        "kubernetes.io/service-name": "web", "endpointslice.kubernetes.io/managed-by": writer,
    });
    let endpoint = |ip: &String| json!({"addresses": [ip], "conditions": {"ready": true}});
    let slice = json!({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata,
        "addressType": "IPv4", "endpoints": addresses(ready).iter().map(endpoint).collect::<Vec<_>>(),
    });
    let group = json!({"objectRef": {"apiGroup": "discovery.k8s.io"}});
    with(event(clock, "update", &slice), group)
}

fn why(log: &[Value], args: &[&str]) -> Run {
    let arguments = ["why", "service/web", "-"];
    Run::of(command().args(arguments).args(args), lines(log).as_bytes())
}

/// Each period as its start, in minutes and seconds, and its detail. `!` marks a faulty one.
#[track_caller]
fn told(log: &[Value], args: &[&str]) -> Vec<String> {
    let run = why(log, &[args, &["--format=json"]].concat());
    assert_eq!(run.exit, 0, "{run:#?}");
    let line = |period: &Value| {
        let mark = if period["faulty"] == true { "!" } else { "" };
        let [from, detail] = ["from", "detail"].map(|field| period[field].as_str().unwrap());
        format!("{}{mark} {detail}", &from[14..19])
    };
    let answer = run.json();
    answer["history"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

/// A release breaks the selector, somebody fixes it and changes the port, and the Service goes.
fn incident() -> Vec<Value> {
    let moved = json!({"spec": {"ports": [{"port": 80, "targetPort": "http"}]}});
    let impersonation = json!({"impersonatedUser": {"username": "release-bot"}});
    let slip = by("admin", event("01:00", "patch", &service(4, "web-v2")));
    vec![
        by("alice", event("00:00", "create", &service(1, "web"))),
        event("00:00", "update", &listing(2, 0)),
        event("00:05", "update", &listing(3, 2)),
        with(slip, impersonation),
        event("01:00", "update", &listing(5, 0)),
        by(
            "bob",
            event("02:30", "patch", &with(service(6, "web"), moved.clone())),
        ),
        event("02:30", "update", &listing(7, 1)),
        event("02:30", "update", &listing(8, 2)),
        by(
            "carol",
            event("04:00", "delete", &with(service(9, "web"), moved)),
        ),
    ]
}

#[test]
fn it_tells_the_outages_and_who_made_each_edit() {
    assert_eq!(
        told(&incident(), &["-n", "shop"]),
        [
            "00:00 created by alice, with the selector app=web and the ports 80/TCP -> 8080",
            "00:00 no ready backend yet for 5s",
            "00:05 2 ready backends",
            "01:00 selector changed from app=web to app=web-v2 by release-bot (impersonated by admin)",
            "01:00! DOWN for 1m30s: no ready backend",
            "02:30 selector changed from app=web-v2 to app=web by bob",
            "02:30 ports changed from 80/TCP -> 8080 to 80/TCP -> \"http\" by bob",
            "02:30 2 ready backends",
            "04:00 deleted by carol",
            "04:00! DOWN: it does not exist",
        ]
    );
    let answer = why(&incident(), &["--format=json"]).json();
    let verdict = &answer["verdict"];
    assert_eq!(verdict["state"], "down");
    assert_eq!(verdict["summary"], "It was deleted by carol.");
    assert_eq!(verdict["since"], time("04:00"));
    assert_eq!(answer["history"][2]["readyBackends"], 2);
    assert_eq!(answer["history"][3]["user"], "release-bot");
}

#[test]
fn during_an_outage_the_edit_before_it_is_the_first_cause() {
    for flag in ["--at", "--now"] {
        let args = [flag, &time("02:00")];
        let history = told(&incident(), &args);
        assert_eq!(history.last().unwrap(), "01:00! DOWN: no ready backend");
        let text = why(&incident(), &args).stdout;
        let top = text
            .split_whitespace()
            .take(60)
            .collect::<Vec<_>>()
            .join(" ");
        assert!(top.contains("to app=web-v2 by release-bot"), "{text}");
        assert!(!text.contains("bob"), "{text}");
    }
}

#[test]
fn without_endpoints_it_goes_by_the_pods_and_says_that_it_is_not_sure() {
    let web = pod("web-0", 1, "00:00", ADDRESS);
    let log = [
        event("00:00", "create", &web),
        event("00:01", "create", &service(2, "web")),
        event("01:00", "patch", &service(3, "api")),
        event("01:20", "patch", &service(4, "web")),
        at_level("Request", status_write("02:00", &web)),
    ];
    let mut history = told(&log, &[]);
    history.retain(|line| !line.contains("selector app") && !line.contains("changed"));
    assert_eq!(
        history,
        [
            "00:01 1 ready backend, going by its pods",
            "01:00! probably DOWN for 20s: its selector matches no ready pod that the recording shows",
            "01:20 1 ready backend, going by its pods",
            "02:00 the recording does not show its backends",
        ]
    );
    let verdict = &why(
        &log,
        &["--at", &time("01:19"), "--settle=0s", "--format=json"],
    )
    .json()["verdict"];
    assert_ne!(verdict["state"], "degraded");
    // The log may just lack the pods.
    assert_eq!(told(&log[1..2], &[]).len(), 1);
}

#[test]
fn it_is_not_down_while_traffic_still_arrives() {
    let deleting =
        json!({"metadata": {"deletionTimestamp": time("01:30"), "deletionGracePeriodSeconds": 30}});
    let web = |version| pod("web-0", version, "00:00", ADDRESS);
    let external = json!({"spec": {"type": "ExternalName", "clusterIP": null}});
    for (writes, expected) in [
        (
            vec![event("01:00", "delete", &with(web(5), deleting))],
            "01:00 no ready backend, but a terminating pod still gets traffic",
        ),
        (
            vec![slice_write("01:00", "web-remote", "liqo.io", 5, 3)],
            "01:00 3 ready backends",
        ),
        (
            vec![event("01:00", "patch", &with(service(5, "web"), external))],
            "01:00 it is an ExternalName Service, which has no backends",
        ),
    ] {
        let start = vec![
            event("00:00", "create", &web(1)),
            event("00:00", "create", &service(2, "web")),
            event("00:00", "update", &listing(3, 1)),
        ];
        let emptied = vec![event("01:00", "update", &listing(6, 0))];
        let history = told(&[start, writes, emptied].concat(), &[]);
        assert_eq!(history.last().unwrap(), expected);
        assert!(!history.concat().contains('!'), "{history:#?}");
    }
}

#[test]
fn a_service_that_is_scaled_to_zero_is_idle_in_its_history_too() {
    let labels = json!({"app": "web"});
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app"}]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": template});
    let deployment = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": meta("web", 1, "00:00"), "spec": spec});
    let log = [
        deployment,
        pod("db-0", 2, "00:00", ADDRESS),
        service(3, "web"),
        event("00:10", "update", &listing(4, 1)),
        event("01:00", "update", &listing(5, 0)),
    ];
    assert_eq!(
        told(&log, &[]).last().unwrap(),
        "01:00 no ready backend, as its workloads are scaled to zero"
    );
}

#[test]
fn a_service_that_was_never_written_has_the_history_of_its_endpoints() {
    let controller = "endpointslice-controller.k8s.io";
    let log = [
        slice_write("00:10", "web-a", controller, 1, 2),
        slice_write("00:20", "web-a", controller, 2, 0),
        event("00:30", "update", &listing(3, 0)),
    ];
    assert_eq!(
        told(&log, &[]),
        [
            "00:10 2 ready backends in the EndpointSlices that the log shows",
            "00:20! probably DOWN for 10s: no ready backend in the EndpointSlices that the log shows",
            "00:30! DOWN: no ready backend",
        ]
    );
    let state = |log| why(log, &["--format=json"]).json()["verdict"]["state"].clone();
    assert_eq!([state(&log[..2]), state(&log)], ["unknown", "down"]);
    why(&log, &["-n", "billing"]).assert_refused(&["Service"]);
}

#[test]
fn a_dump_is_one_state_and_shows_what_the_first_edit_changed() {
    let written = json!({"metadata": {"creationTimestamp": time("00:40")}});
    let dump = vec![
        service(1, "web"),
        pod("web-0", 2, "00:20", ADDRESS),
        with(listing(3, 1), written),
    ];
    let edit = by("bob", event("01:00", "patch", &service(4, "api")));
    let log = vec![edit, event("01:00", "update", &listing(5, 0))];
    assert_eq!(
        told(&[dump, log.clone()].concat(), &[]),
        [
            "00:40 1 ready backend",
            "01:00 selector changed from app=web to app=api by bob",
            "01:00! DOWN: no ready backend",
        ]
    );
    let alone = &told(&log, &[])[0];
    assert!(alone.starts_with("01:00 written by bob, which left it with the selector app=api"));
}

#[test]
fn a_deletion_is_that_of_the_user_who_asked_for_it() {
    let deleting =
        json!({"metadata": {"deletionTimestamp": time("01:00"), "deletionGracePeriodSeconds": 0}});
    let deleting = with(service(2, "web"), deleting);
    let held = with(
        deleting.clone(),
        json!({"metadata": {"finalizers": ["lb"]}}),
    );
    let released = with(deleting, json!({"metadata": {"resourceVersion": "3"}}));
    let delete = by("carol", event("01:00", "delete", &held));
    let status = json!({"kind": "Status", "apiVersion": "v1", "metadata": null, "spec": null});
    for writes in [
        vec![
            delete.clone(),
            by("cloud", event("01:09", "patch", &released)),
        ],
        // Older API servers answer with a Status.
        vec![with(delete.clone(), json!({"responseObject": status}))],
        vec![at_level("Metadata", delete)],
    ] {
        let other = vec![event("00:00", "create", &pod("db-0", 1, "00:00", ADDRESS))];
        let answer = why(&[other, writes].concat(), &["--format=json"]).json();
        assert_eq!(answer["verdict"]["summary"], "It was deleted by carol.");
    }
}

#[test]
fn a_long_history_is_cut_in_the_text_and_keeps_its_outages() {
    let mut log = incident()[..6].to_vec();
    for second in 0..60 {
        let clock = format!("03:{second:02}");
        log.push(event(
            &clock,
            "update",
            &listing(10 + second, 1 + second as usize % 2),
        ));
    }
    let text = why(&log, &[]).stdout;
    assert!(
        text.contains("DOWN for 2m0s") && text.contains("which -v lists"),
        "{text}"
    );
    assert_eq!(text.matches("T02:03:").count(), 8, "{text}");
    assert_eq!(why(&log, &["-v"]).stdout.matches("T02:03:").count(), 60);
}

#[test]
fn html_draws_the_outage_and_keeps_a_user_name_as_text() {
    let mut log = incident();
    log[5] = by("<b>bob", log[5].clone());
    let html = why(&log, &["--format=html"]).stdout;
    // The history runs for 240 seconds, and the outage from second 60 to second 150.
    assert!(
        html.contains(r#"<rect class="faulty" x="28.00%" width="33.00%""#),
        "{html}"
    );
    assert!(html.contains(">DOWN</text>"), "{html}");
    assert!(html.contains("selector changed by &lt;b&gt;bob") && !html.contains("<b>bob"));
}
