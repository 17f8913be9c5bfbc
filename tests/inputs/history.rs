//! Audit logs, watches and the address log, as recordings: their state at a time, and an address's history.

use std::collections::BTreeMap;
use std::path::Path;

use podsane_input::{Input, InputLimits, ReadOptions};
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use podsane_objects::store::Coverage;
use serde_json::{Value, json};
use tempfile::tempdir;

use super::packing::{gzip, tar, zstd};
use super::{argument, folder_with, mentions};
use crate::harness::{Run, check, check_stdin, command, fixture, set, write};

const ADDRESS: &str = "10.244.1.10";
const REUSE: &str = "1.23.6-reuse.log";
const DELETIONS: &str = "1.34.3-deletions.log";

fn recorded(name: &str) -> String {
    std::fs::read_to_string(fixture("history").join(name)).unwrap()
}

fn read_at(paths: &[&Path], at: Option<&str>) -> Input {
    let kinds = KindPattern::Resource { group: "*".into(), plural: "*".into() };
    let selection = Selection(vec![Selected { kinds, mask: Mask::Whole, live: false, optional: false }]);
    let (limits, paths) = (InputLimits::default(), paths.iter().map(Into::into).collect::<Vec<_>>());
    let at = at.map(|at| at.parse().unwrap());
    podsane_input::read(&paths, &ReadOptions { at, ..ReadOptions::new(&selection, &limits) })
}

fn read_text(text: &str, at: Option<&str>) -> Input {
    read_at(&[&write(tempdir().unwrap().path(), "log", text)], at)
}

/// By "Kind name".
fn objects(input: &Input) -> BTreeMap<String, Value> {
    let objects = input.snapshot.objects.iter();
    objects
        .map(|it| (format!("{} {}", it.key.kind, it.key.name), serde_json::from_slice(&it.json.bytes()).unwrap()))
        .collect()
}

#[track_caller]
fn sound_objects(input: &Input) -> BTreeMap<String, Value> {
    assert_eq!(input.problems, []);
    objects(input)
}

#[track_caller]
fn assert_noted(input: &Input, words: &str) {
    assert!(input.notes.iter().any(|note| note.to_string().contains(words)), "{words}: {:#?}", input.notes);
}

fn ip(text: &str, args: &[&str]) -> Run {
    Run::of(command().args(["ip", ADDRESS, "--format=json", "-"]).args(args), text.as_bytes())
}

/// Each as "from-until role name", in minutes and seconds, with `~` if it is approximate and `!` if it is faulty.
#[track_caller]
fn history(run: &Run) -> Vec<String> {
    assert_eq!(run.exit, 0, "{run:#?}");
    let period = |period: &Value| {
        let [from, until] = ["from", "until"].map(|end| period[end].as_str().map_or("", |time| &time[14..19]));
        let [role, name] = ["role", "name"].map(|field| period[field].as_str().unwrap());
        let mark = |field: &str, mark| if period[field] == true { mark } else { "" };
        format!("{}{from}-{until} {role} {name}{}", mark("approximate", "~"), mark("faulty", "!"))
    };
    run.json()["history"].as_array().unwrap().iter().map(period).collect()
}

fn holders(run: &Run) -> Vec<Value> {
    let related = run.json()["related"].as_array().unwrap().clone();
    related.iter().filter(|part| part["role"] == "holder").map(|part| part["name"].clone()).collect()
}

/// For "12:34", that minute and second of one hour.
fn time(clock: &str) -> String {
    format!("2026-03-02T02:{clock}Z")
}

fn meta(name: &str, version: u64, created: &str) -> Value {
    let (uid, version) = (format!("uid-{name}"), version.to_string());
    json!({"namespace": "shop", "name": name, "uid": uid, "resourceVersion": version, "creationTimestamp": time(created)})
}

fn pod(name: &str, version: u64, created: &str, address: &str) -> Value {
    let mut metadata = meta(name, version, created);
    metadata["labels"] = json!({"app": name.split('-').next()});
    let status = json!({"phase": "Running", "podIP": address, "conditions": [{"type": "Ready", "status": "True"}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "node-a"}, "status": status})
}

fn endpoints(version: u64, pod: &str, address: &str) -> Value {
    let target = json!({"kind": "Pod", "namespace": "shop", "name": pod, "uid": format!("uid-{pod}")});
    let subsets = json!([{"addresses": [{"ip": address, "targetRef": target}]}]);
    json!({"apiVersion": "v1", "kind": "Endpoints", "metadata": meta("web", version, "00:00"), "subsets": subsets})
}

fn event(clock: &str, verb: &str, object: &Value) -> Value {
    let resource = object["kind"].as_str().unwrap().to_lowercase().trim_end_matches('s').to_owned() + "s";
    json!({
        "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "RequestResponse", "auditID": clock,
        "stage": "ResponseComplete", "verb": verb, "responseStatus": {"code": 200}, "stageTimestamp": time(clock),
        "objectRef": {"resource": resource, "namespace": "shop", "name": object["metadata"]["name"], "apiVersion": "v1"},
        "responseObject": object,
    })
}

fn with(mut value: Value, patch: Value) -> Value {
    json_patch::merge(&mut value, &patch);
    value
}

fn removal(clock: &str, pod: &Value) -> Value {
    let deleted = json!({"metadata": {"deletionTimestamp": time(clock), "deletionGracePeriodSeconds": 0}});
    event(clock, "delete", &with(pod.clone(), deleted))
}

fn lines(values: &[Value]) -> String {
    values.iter().map(|value| format!("{value}\n")).collect()
}

#[test]
fn each_way_to_delete_leaves_what_the_api_server_kept() {
    let objects = sound_objects(&read_text(&recorded(DELETIONS), None));
    let grace = |(name, object): (&String, &Value)| {
        let name = if name.starts_with("Pod gen-") { "Pod gen" } else { name };
        format!("{name} {}", object["metadata"]["deletionGracePeriodSeconds"])
    };
    // The server also listed `tab`, whose last write was answered with a table, and Endpoints that it never removed.
    let listed = ["Endpoints web null", "Pod bind null", "Pod c3 0", "Pod ev 30", "Pod fin3 30", "Pod gen null"];
    assert_eq!(objects.iter().map(grace).collect::<Vec<_>>(), [&listed[..], &["Service kubernetes null"]].concat());
    assert_eq!(objects["Pod bind"]["spec"]["nodeName"], "n");
}

#[test]
fn each_request_takes_effect_at_its_own_time() {
    let log = recorded(DELETIONS);
    let events: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let after = |uri: &str, skipped: usize, name: &str| {
        let mut events = events.iter().filter(|event| event["requestURI"].as_str().unwrap().ends_with(uri));
        let at = events.nth(skipped).unwrap()["stageTimestamp"].as_str();
        objects(&read_text(&log, at)).remove(name)
    };
    let grace = |object: Option<Value>| object.map(|object| object["metadata"]["deletionGracePeriodSeconds"].as_i64());
    for (uri, skipped, name, expected) in [
        ("/graceful", 1, "Pod graceful", Some(Some(30))),
        ("/graceful", 2, "Pod graceful", None),
        ("/fin", 1, "Pod fin", Some(Some(0))),
        ("/fin", 2, "Pod fin", None),
        // A dry run is in the body or, where there is no body, in the query.
        ("/dry", 0, "Pod dry", Some(None)),
        ("/dry?dryRun=All&gracePeriodSeconds=0", 0, "Pod dry", Some(None)),
        ("/dry?dryRun=All", 0, "Pod dry", None),
        ("/ev/eviction", 0, "Pod ev", Some(None)),
        ("/evf/eviction", 0, "Pod evf", None),
        // Of a collection, a pod that has finished or has no node goes at once.
        ("labelSelector=g%3Dc", 0, "Pod c1", Some(Some(30))),
        ("labelSelector=g%3Dc", 0, "Pod c2", None),
        ("labelSelector=g%3Dc", 0, "Pod c4", None),
        ("/services/f", 0, "Service f", Some(Some(0))),
    ] {
        assert_eq!(grace(after(uri, skipped, name)), expected, "{name} after {uri}");
    }
    let meta = after("/meta", 0, "Pod meta").unwrap();
    assert_eq!([&meta["metadata"]["labels"]["x"], &meta["status"]["phase"]], ["y", "Running"]);
    assert_eq!(after("/scale", 0, "Deployment d").unwrap()["spec"]["replicas"], 3);
}

#[test]
fn only_completed_and_successful_writes_count() {
    let ghost = event("00:02", "create", &pod("ghost", 2, "00:02", ADDRESS));
    let real = event("00:01", "create", &pod("web-0", 1, "00:01", ADDRESS));
    for change in [
        json!({"stage": "ResponseStarted"}),
        json!({"stage": "Panic"}),
        json!({"verb": "get"}),
        json!({"responseStatus": {"code": 409}}),
        json!({"requestURI": "/api/v1/namespaces/shop/pods?fieldManager=a&dryRun=All"}),
        json!({"objectRef": {"subresource": "exec"}}),
        json!({"objectRef": {"apiGroup": "metrics.k8s.io"}}),
    ] {
        let input = read_text(&lines(&[real.clone(), with(ghost.clone(), change.clone())]), None);
        assert_eq!(sound_objects(&input).keys().collect::<Vec<_>>(), ["Pod web-0"], "{change}");
    }
}

#[test]
fn a_log_reads_alike_however_it_is_split_packed_ordered_or_printed() {
    let log = recorded(DELETIONS);
    let (expected, all) = (sound_objects(&read_text(&log, None)), log.split_inclusive('\n').collect::<Vec<_>>());
    let events: Vec<Value> = all.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    let prefixed = |line: &&str| format!("I0302 02:13:00.1 1 trace.go:1] {{slow}}\n[pod/api/api] {line}");
    for (form, text) in [
        ("backwards", all.iter().rev().copied().collect::<String>()),
        ("twice", log.repeat(2)),
        ("with sorted keys", lines(&events)),
        ("indented", events.iter().map(|event| format!("{event:#}\n")).collect()),
        ("as a list", json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": events}).to_string()),
        ("as an array", json!(events).to_string()),
        ("on one line", log.replace('\n', "")),
        ("from Windows", format!("\u{feff}{}", log.replace('\n', "\r\n"))),
        ("among other lines", all.iter().map(prefixed).collect()),
        ("from the middle of a line", format!("{}{log}", &all[3][700..])),
    ] {
        assert_eq!(sound_objects(&read_text(&text, None)), expected, "{form}");
    }

    // Two API servers, each with a rotated file.
    let part =
        |server, range: std::ops::Range<usize>| all[range].iter().skip(server).step_by(2).copied().collect::<String>();
    let folder = tempdir().unwrap();
    let files = [
        write(folder.path(), "a/audit.log", part(0, 40..all.len())),
        write(folder.path(), "b/current", part(1, 40..all.len())),
        write(folder.path(), "logs/audit-2026-03-02T02-13-00.000.log.gz", gzip(part(0, 0..40).as_bytes())),
        write(folder.path(), "z.tar.zst", zstd(&tar(&[("audit.log.1", part(1, 0..40).as_bytes())]))),
    ];
    assert_eq!(sound_objects(&read_at(&files.each_ref().map(|file| &**file), None)), expected);
    assert_eq!(sound_objects(&read_at(&[folder.path()], None)), expected);
}

#[test]
fn prose_that_quotes_an_event_is_no_log() {
    let readme = format!("# Auditing\n\nA log looks like this:\n\n{}", recorded(REUSE));
    assert!(read_at(&[folder_with(&[("README.md", &readme)]).path()], None).snapshot.history.is_none());
}

#[test]
fn a_write_that_is_logged_late_undoes_no_later_one() {
    let web = |version, address| pod("web-0", version, "00:00", address);
    let status = json!({"kind": "Status", "metadata": {}, "status": "Success", "details": {"uid": "uid-web"}});
    let status = |clock| {
        with(
            with(event(clock, "delete", &endpoints(0, "", "")), json!({"responseObject": null})),
            json!({"responseObject": status}),
        )
    };
    let again = with(endpoints(9, "web-0", ADDRESS), json!({"metadata": {"uid": "another"}}));
    let versions = |events: &[Value]| -> Vec<_> {
        sound_objects(&read_text(&lines(events), None))
            .values()
            .map(|it| it["metadata"]["resourceVersion"].clone())
            .collect()
    };
    assert_eq!(versions(&[event("00:01", "patch", &web(6, ADDRESS)), event("00:02", "patch", &web(5, ""))]), ["6"]);
    assert!(versions(&[removal("00:01", &web(6, ADDRESS)), event("00:02", "patch", &web(5, ADDRESS))]).is_empty());
    assert!(versions(&[status("00:01"), event("00:02", "update", &endpoints(5, "web-0", ADDRESS))]).is_empty());
    assert_eq!(versions(&[event("00:01", "create", &again), status("00:02")]), ["9"]);
}

#[test]
fn a_last_line_cut_short_is_a_note_and_any_other_a_problem() {
    let log = recorded(REUSE);
    let last = log.trim_end().rfind('\n').unwrap() + 1;
    let expected = sound_objects(&read_text(&log[..last], None));
    for end in [last + 9, last + 200, log.len() - 900, log.len() - 2] {
        let input = read_text(&log[..end], None);
        assert_eq!(sound_objects(&input), expected);
        assert_noted(&input, "log:26: the last line is cut short");
    }
    // As after a crash, with or without a line break, and whether or not the event would have counted.
    let read = log[last..].replace("\"update\"", "\"get\"");
    for (cut, separator) in [(&log[last..last + 700], "\n"), (&log[last..last + 705], ""), (&read[..700], "")] {
        let input = read_text(&format!("{}{cut}{separator}{}", &log[..last], &log[last..]), None);
        assert!(input.problems[0].to_string().contains("log:26: invalid JSON"), "{:?}", input.problems);
    }
}

#[test]
fn a_log_without_objects_says_which_level_is_needed() {
    let web = pod("web-0", 1, "00:00", ADDRESS);
    let log = lines(&[with(event("00:05", "patch", &web), json!({"level": "Metadata", "responseObject": null}))]);
    check_stdin(["-"], log.as_bytes()).assert_refused(&["<stdin>", "RequestResponse"]);

    // A bundle's dump is no worse for such a log beside it.
    let input = read_at(&[folder_with(&[("audit.log", &log), ("pods.json", &web.to_string())]).path()], None);
    assert_eq!(sound_objects(&input).len(), 1);
    assert_eq!(input.snapshot.scope[0].coverage, Coverage::Inferred);
    assert_noted(&input, "RequestResponse");
}

#[test]
fn an_object_whose_last_write_is_not_shown_is_left_out_until_one_is() {
    for (level, cause) in [("Metadata", "pods/status"), ("RequestResponse", "truncates")] {
        let web = |clock, version| event(clock, "patch", &pod("web-0", version, "00:00", ADDRESS));
        let log = lines(&[
            web("00:01", 1),
            with(web("00:02", 2), json!({"level": level, "responseObject": null})),
            web("00:03", 3),
        ]);
        let between = read_text(&log, Some(&time("00:02")));
        assert!(sound_objects(&between).is_empty());
        assert_noted(&between, cause);
        assert_noted(&between, "does not show their last write: 1");
        assert_eq!(sound_objects(&read_text(&log, None)).len(), 1);
    }
}

#[test]
fn check_and_why_judge_the_state_at_a_time() {
    let log = fixture("history").join(REUSE);
    let rules = |at: &str| {
        let run = check([argument(&log), "--at", &format!("2026-12-25T{at}")]);
        assert_eq!(run.json()["summary"]["now"].as_str().unwrap()[17..19], at[6..8]);
        run.findings()
            .iter()
            .map(|finding| finding.split(' ').next().unwrap().to_owned())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(rules("18:14:30Z"), set([]));
    assert_eq!(rules("18:14:35.8Z"), set(["terminal-pod-in-endpoints"]));
    assert_eq!(rules("19:14:37+01:00"), set(["terminal-pod-in-endpoints", "endpoint-ip-reused"]));
    assert_eq!(check([argument(&log), "--settle=0s"]).findings(), set([]));

    let why = |at| Run::of(command().args(["why", "pod/web-0", argument(&log), "--at", at]), b"");
    assert!(why("2026-12-25T18:14:37Z").stdout.contains("billing/ledger-0"));
    why("2026-12-25T18:14:40Z").assert_refused(&["no Pod web-0"]);
}

#[test]
fn in_a_log_only_a_removal_that_was_seen_proves_an_absence() {
    let (web, other) = (pod("web-0", 5, "00:00", ADDRESS), pod("ledger-0", 7, "00:09", ADDRESS));
    let mut events = vec![event("00:01", "update", &endpoints(2, "web-0", ADDRESS)), event("00:09", "patch", &other)];
    let judged = |text: String| check_stdin(["-", "--settle=0s", "--complete"], text.as_bytes());
    let run = judged(lines(&events));
    assert_eq!((run.findings(), &run.rule("endpoint-target-missing")["status"]), (set([]), &json!("partial")));
    assert!(mentions(&run, "absence proves nothing, and --complete is set aside"));

    let stale = set(["endpoint-ip-reused Endpoints shop/web", "endpoint-target-missing Endpoints shop/web"]);
    let start = lines(&[pod("db-0", 1, "00:00", "10.244.1.2")]);
    assert_eq!(judged(start + &lines(&events)).findings(), stale);
    events.push(removal("00:05", &web));
    let run = judged(lines(&events));
    assert_eq!((run.exit, run.findings()), (1, stale));
}

#[test]
fn a_kind_that_the_audit_policy_seems_to_leave_out_is_not_judged_as_it_was() {
    let web = pod("web-0", 1, "00:00", ADDRESS);
    let created =
        |n| event("00:02", "create", &with(pod(&format!("job-{n}"), n, "00:02", ""), json!({"status": null})));
    let jobs: Vec<_> = (10..20).map(created).collect();
    let status = with(event("00:03", "patch", &web), json!({"objectRef": {"subresource": "status"}}));
    let written = event("00:03", "update", &endpoints(3, "web-0", ADDRESS));
    let start = lines(&[web.clone(), endpoints(2, "web-0", ADDRESS), removal("00:05", &web)]) + &lines(&jobs);
    let judged = |more: &[Value], flags: &[&str]| {
        check_stdin([&["-", "--settle=0s"], flags].concat(), (start.clone() + &lines(more)).as_bytes())
    };
    let stale = set(["endpoint-target-missing Endpoints shop/web"]);
    assert_eq!(judged(&[status.clone(), written.clone()], &[]).findings(), stale);
    for (only, lacking) in [(status, "endpoints"), (written, "pods/status")] {
        let run = judged(std::slice::from_ref(&only), &[]);
        assert_eq!((run.findings(), &run.rule("endpoint-target-missing")["status"]), (set([]), &json!("skipped")));
        assert!(mentions(&run, &format!("has no write of {lacking}, so its policy may leave them out")), "{run:#?}");
        assert_eq!(judged(&[only], &["--complete"]).findings(), stale);
    }
}

#[test]
fn a_log_of_another_cluster_or_in_another_wrapping_is_told() {
    let service = |uid| {
        let metadata = json!({"namespace": "default", "name": "kubernetes", "uid": uid, "resourceVersion": "1"});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata})
    };
    let logged = event("00:01", "create", &service("b"));
    assert_noted(&read_text(&lines(&[service("a"), logged.clone()]), None), "looks like two clusters");
    for (wrapped, hint) in [
        (json!({"events": [{"message": logged.to_string()}]}), "unwrap them with `jq"),
        (json!([{"protoPayload": {"response": service("a")}}]), "Google Cloud's audit log"),
    ] {
        check_stdin(["-"], wrapped.to_string().as_bytes()).assert_refused(&[hint]);
    }
}

#[test]
fn the_history_marks_a_second_holder_but_no_handover() {
    let (first, second) = (pod("web-0", 1, "00:00", ADDRESS), pod("ledger-0", 2, "00:10", ADDRESS));
    for (removed, mark) in [("00:12", ""), ("01:00", "!")] {
        let log = [event("00:00", "create", &first), event("00:10", "create", &second), removal(removed, &first)];
        assert_eq!(history(&ip(&lines(&log), &[]))[1], format!("00:10- holder ledger-0{mark}"));
    }
}

#[test]
fn a_dump_is_whole_only_for_its_own_namespaces_and_up_to_a_gap() {
    let elsewhere = with(pod("other-0", 3, "00:03", "10.244.1.3"), json!({"metadata": {"namespace": "ops"}}));
    let later = event("30:00", "create", &pod("web-1", 4, "30:00", "10.244.1.4"));
    let text = lines(&[pod("web-0", 1, "00:00", ADDRESS), event("00:03", "create", &elsewhere), later]);
    let dumped = |input: &Input| match &input.snapshot.scope[0].coverage {
        Coverage::Logged(logged) => logged.dumped.clone(),
        other => panic!("{other:?}"),
    };
    assert_eq!(dumped(&read_text(&text, Some(&time("00:03")))), ["shop"]);
    for (at, note) in
        [("10:00", "is in a gap of the recording, from 2026-03-02T02:00:03Z"), ("30:00", "has a gap from")]
    {
        let input = read_text(&text, Some(&time(at)));
        assert!(dumped(&input).is_empty());
        assert_noted(&input, note);
    }
}

#[test]
fn a_dump_shows_nothing_before_its_time_and_has_the_last_word_after_the_log() {
    let web = |version, address| pod("web-0", version, "00:00", address);
    let text = lines(&[
        web(7, "10.244.1.7"),
        pod("late-0", 9, "05:00", "10.244.1.9"),
        event("00:01", "patch", &web(5, "10.244.1.5")),
        event("00:02", "patch", &pod("gone-0", 6, "00:00", "10.244.1.9")),
        event("00:09", "patch", &web(7, "10.244.1.7")),
    ]);
    let addresses = |at: &str| -> Vec<_> {
        let objects = sound_objects(&read_text(&text, Some(&time(at))));
        objects.iter().map(|(name, pod)| format!("{name} {}", &pod["status"]["podIP"].as_str().unwrap()[9..])).collect()
    };
    assert_eq!(addresses("00:05"), ["Pod gone-0 9", "Pod web-0 5"]);
    assert_eq!(addresses("05:00"), ["Pod late-0 9", "Pod web-0 7"]);
}

#[test]
fn a_time_that_the_input_cannot_show_is_said() {
    let (log, dump) = (fixture("history").join(REUSE), fixture("control-plane/1.23.6-evicted-ip-reuse.json"));
    let at = |path: &Path, at| check([argument(path), "--at", at]);
    at(&dump, "2026-12-25T18:14:30Z").assert_refused(&["--at needs a recording", "1.23.6-evicted-ip-reuse.json"]);
    at(&log, "2026-12-25 18:14:30").assert_refused(&["a zone, as in"]);
    check(["--live", "--at", "2026-12-25T18:14:30Z"]).assert_refused(&["no history"]);
    at(&log, "2026-12-25T18:00:00Z")
        .assert_refused(&[REUSE, "before the recording, which starts at 2026-12-25T18:14:26"]);
    assert!(mentions(&at(&log, "2026-12-25T19:00:00Z"), "after the recording, which ends at 2026-12-25T18:14:40"));

    let file =
        |clocks: [&str; 2]| lines(&clocks.map(|clock| event(clock, "patch", &pod("web-0", 1, "00:00", ADDRESS))));
    let folder = folder_with(&[("audit.log", &file(["03:00", "03:10"])), ("audit.log.2", &file(["00:00", "00:10"]))]);
    assert_noted(&read_at(&[folder.path()], None), "a rotated file may be missing");
}

#[test]
fn the_history_marks_when_a_service_pointed_at_a_pod_that_it_did_not_mean() {
    let log = recorded(REUSE);
    let run = ip(&log, &[]);
    let until_eviction = ["14:28-14:32 holder web-0", "14:28-14:32 publisher web"];
    let after = ["14:32-14:35 publisher web", "14:35- holder ledger-0", "14:35-14:40 publisher web!"];
    assert_eq!(history(&run), [&until_eviction[..], &after].concat());
    let detail = "not ready, for Pod shop/web-0, while Pod billing/ledger-0 had the address";
    assert_eq!(run.json()["history"][4]["detail"], detail);

    for flag in ["--at", "--now"] {
        let run = ip(&log, &[flag, "2026-12-25T18:14:30Z"]);
        assert_eq!(history(&run), ["14:28- holder web-0", "14:28- publisher web"]);
        assert_eq!(holders(&run), ["web-0"]);
    }
}

#[test]
fn a_pod_that_is_older_than_the_log_is_dated_by_its_own_times() {
    let deleted = json!({"metadata": {"deletionTimestamp": time("08:30"), "deletionGracePeriodSeconds": 30}});
    let log = lines(&[
        event("05:00", "patch", &pod("db-0", 1, "00:00", "10.244.1.100")),
        event("08:00", "delete", &with(pod("web-0", 2, "01:00", ADDRESS), deleted)),
        removal("08:10", &pod("web-0", 3, "01:00", ADDRESS)),
        event("08:20", "create", &pod("ledger-0", 4, "08:20", "")),
        event("09:00", "patch", &pod("ledger-0", 5, "08:20", "010.244.001.010")),
    ]);
    assert_eq!(
        history(&ip(&log, &[])),
        ["~01:00-08:00 holder web-0", "08:00-08:10 terminating web-0", "09:00- holder ledger-0"]
    );
    let run = ip(&log, &["--at", &time("06:00")]);
    assert_eq!((history(&run), holders(&run)), (vec!["~01:00- holder web-0".to_owned()], vec![json!("web-0")]));
}

#[test]
fn an_ipv6_address_is_followed_in_any_spelling() {
    let spellings = ["fd00::1a", "FD00:0:0:0:0:0:0:1A", "fd00::001a", "fd00::1:1a"].into_iter().zip(1..);
    let log: Vec<_> =
        spellings.map(|(text, n)| event("00:01", "patch", &pod(&format!("p{n}"), n, "00:01", text))).collect();
    let run = Run::of(command().args(["ip", "fd00:0::1A", "--format=json", "-"]), lines(&log).as_bytes());
    assert_eq!(history(&run), ["00:01- holder p1", "00:01- holder p2!", "00:01- holder p3!"]);
}

#[test]
fn a_watch_is_dated_by_its_objects_and_says_so() {
    let watch = recorded("watch-reuse.json");
    let expected = ["~12:17-15:42 holder checkout-7d9f6b8c4-0x5z1", "~15:47-15:55 holder backup-29001-abcde"];
    assert_eq!(history(&ip(&watch, &[])), [&expected[..], &["~15:58- holder ledger-0"]].concat());
    let run = ip(&watch, &["--at", "2026-12-25T17:15:49Z"]);
    assert_eq!(holders(&run), ["backup-29001-abcde"]);
    assert!(mentions(&run, "this is approximate") && !mentions(&run, "ledger-0"), "{run:#?}");
}

#[test]
fn a_dump_names_no_pod_that_was_not_there_yet_and_says_what_it_cannot_show() {
    let dump = lines(&[pod("web-0", 1, "10:00", ADDRESS), endpoints(2, "web-0", ADDRESS)]);
    let run = ip(&dump, &["--now", &time("05:00")]);
    assert!(!mentions(&run, "web-0") && mentions(&run, "created after that time"), "{run:#?}");
    assert!(mentions(&run, "was deleted since"), "{run:#?}");
    assert_eq!(holders(&ip(&dump, &["--now", &time("15:00")])), ["web-0"]);
}

fn logged(clock: &str, message: &str, fields: Value) -> Value {
    with(json!({"timestamp": time(clock), "level": "INFO", "message": message, "addressLog": 1}), fields)
}

fn holding(clock: &str, what: &str, pod: &str, version: Option<&str>) -> Value {
    let fields = json!({"address": ADDRESS, "namespace": "shop", "pod": pod, "uid": pod, "resourceVersion": version});
    logged(clock, &format!("address {what}"), fields)
}

#[test]
fn the_address_log_of_two_replicas_is_one_history() {
    let other = json!({"timestamp": time("00:00"), "level": "INFO", "message": "listening"});
    let first = [other, holding("00:10", "released", "old", None), holding("00:20", "taken", "job", Some("5"))];
    let rest = [holding("00:21", "released", "job", Some("6")), holding("00:30", "taken", "web-0", Some("7"))];
    let lagging = [holding("00:23", "taken", "job", Some("5")), holding("00:24", "released", "job", Some("6"))];
    let alive = logged("00:01", "address log alive", json!({}));
    let log = lines(&[&first[..], &rest, &lagging, &[alive]].concat()).replace("{\"", "[pod/podsane-a/podsane] {\"");
    assert_eq!(history(&ip(&log, &[])), ["-00:10 holder old", "00:20-00:21 holder job", "00:30- holder web-0"]);
    for (at, expected) in [("00:05", vec!["old"]), ("00:20", vec!["job"]), ("00:23", vec![]), ("00:30", vec!["web-0"])]
    {
        assert_eq!(holders(&ip(&log, &["--at", &time(at)])), expected, "{at}");
    }
}

#[test]
fn a_listing_after_a_restart_ends_the_holders_that_it_lacks() {
    let log = |count: u64| {
        lines(&[
            holding("00:10", "taken", "gone", Some("1")),
            logged("02:00", "address log gap", json!({"reason": "podsane started"})),
            holding("02:01", "held", "web-0", Some("2")),
            logged("02:01", "addresses listed", json!({"since": time("02:01"), "count": count})),
        ])
    };
    assert_eq!(history(&ip(&log(1), &[])), ["~00:10-02:01 holder gone", "~02:01- holder web-0"]);
    let in_gap = ip(&log(1), &["--at", &time("01:00")]);
    assert!(holders(&in_gap) == ["gone"] && mentions(&in_gap, "is in a gap of the recording"), "{in_gap:#?}");
    let lossy = ip(&log(2), &[]);
    assert!(holders(&lossy) == ["gone", "web-0"] && mentions(&lossy, "lack lines"), "{lossy:#?}");
}

#[test]
fn an_address_log_that_cannot_be_read_says_why() {
    let line = holding("00:10", "taken", "web-0", None);
    for (text, cause) in [
        (lines(&[with(line.clone(), json!({"addressLog": 2}))]), "needs a newer podsane"),
        (lines(&[with(line, json!({"pod": null}))]), "missing or wrong"),
        (r#"{"timestamp":"2026-03-02T02:00:00Z","level":"INFO","message":"listening"}"#.into(), "--log-addresses"),
    ] {
        assert!(read_text(&text, None).problems[0].message.contains(cause), "{cause}");
    }
}

#[test]
fn a_saved_state_of_a_log_gives_the_same_findings() {
    let folder = tempdir().unwrap();
    let (log, saved) = (fixture("history").join(REUSE), folder.path().join("saved.json"));
    let run = check([argument(&log), "--at=2026-12-25T18:14:37Z", "--save", argument(&saved)]);
    let again = check([&saved]);
    assert_eq!((again.exit, again.findings(), &again.json()["rules"]), (1, run.findings(), &run.json()["rules"]));
}

#[test]
fn markdown_and_html_show_the_history_and_keep_its_text_as_text() {
    let log = recorded("address.log").replace("web-0", "<b>*web*");
    let shown = |log: &str, format| Run::of(command().args(["ip", ADDRESS, format, "-"]), log.as_bytes()).stdout;
    let markdown = shown(&log, "--format=markdown");
    assert!(
        markdown.contains("02:01:10Z (approximate): held by Pod shop/&lt;b&gt;\\*web\\* (on node-a)\n"),
        "{markdown}"
    );
    let html = shown(&log, "--format=html");
    assert!(html.contains("<span>Pod shop/&lt;b&gt;*web*</span>") && !html.contains("<b>*"), "{html}");

    // The history runs for 12 seconds, and the fault for the last 5 of them.
    let html = shown(&recorded(REUSE), "--format=html");
    assert!(html.contains(r#"<rect class="faulty" x="57.33%" width="36.67%""#), "{html}");
}
