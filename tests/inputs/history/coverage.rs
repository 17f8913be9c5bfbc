//! What a recording can show at a time, alone or beside a dump.

use super::*;

#[test]
fn check_and_why_judge_the_state_at_a_time() {
    let log = fixture("history").join(REUSE);
    let rules = |at: &str| {
        let run = check([argument(&log), "--at", &format!("2026-12-25T{at}")]);
        assert_eq!(
            run.json()["summary"]["now"].as_str().unwrap()[17..19],
            at[6..8]
        );
        run.findings()
            .iter()
            .map(|finding| finding.split(' ').next().unwrap().to_owned())
            .collect::<std::collections::BTreeSet<_>>()
    };
    assert_eq!(rules("18:14:30Z"), set([]));
    assert_eq!(rules("18:14:35.8Z"), set(["terminal-pod-in-endpoints"]));
    assert_eq!(
        rules("19:14:37+01:00"),
        set(["terminal-pod-in-endpoints", "endpoint-ip-reused"])
    );
    assert_eq!(check([argument(&log), "--settle=0s"]).findings(), set([]));
    let [at, now] =
        ["--at", "--now"].map(|flag| check([argument(&log), flag, "2026-12-25T18:14:37Z"]));
    assert_eq!(now.findings(), at.findings());

    let why = |at| {
        Run::of(
            command().args(["why", "pod/web-0", argument(&log), "--at", at]),
            b"",
        )
    };
    assert!(
        why("2026-12-25T18:14:37Z")
            .stdout
            .contains("billing/ledger-0")
    );
    why("2026-12-25T18:14:40Z").assert_refused(&["no Pod web-0", "an earlier --at"]);
}

#[test]
fn in_a_log_only_a_removal_that_was_seen_proves_an_absence() {
    let web = pod("web-0", 5, "00:00", ADDRESS);
    let other = pod("ledger-0", 7, "00:09", ADDRESS);
    let mut events = vec![
        event("00:01", "update", &endpoints(2, "web-0", ADDRESS)),
        event("00:09", "patch", &other),
    ];
    let judged = |text: String| check_stdin(["-", "--settle=0s", "--complete"], text.as_bytes());
    let run = judged(lines(&events));
    assert_eq!(
        (
            run.findings(),
            &run.rule("endpoint-target-missing")["status"]
        ),
        (set([]), &json!("partial"))
    );
    assert!(mentions(
        &run,
        "absence proves nothing, and --complete is set aside"
    ));

    let stale = set([
        "endpoint-ip-reused Endpoints shop/web",
        "endpoint-target-missing Endpoints shop/web",
    ]);
    let start = lines(&[pod("db-0", 1, "00:00", "10.244.1.2")]);
    assert_eq!(judged(start + &lines(&events)).findings(), stale);
    events.push(removal("00:05", &web));
    let run = judged(lines(&events));
    assert_eq!((run.exit, run.findings()), (1, stale));
}

#[test]
fn a_kind_that_the_audit_policy_seems_to_leave_out_is_not_judged_as_it_was() {
    let web = pod("web-0", 1, "00:00", ADDRESS);
    let created = |n| {
        event(
            "00:02",
            "create",
            &with(
                pod(&format!("job-{n}"), n, "00:02", ""),
                json!({"status": null}),
            ),
        )
    };
    let jobs: Vec<_> = (10..20).map(created).collect();
    let status = status_write("00:03", &web);
    let written = event("00:03", "update", &endpoints(3, "web-0", ADDRESS));
    let start = lines(&[
        web.clone(),
        endpoints(2, "web-0", ADDRESS),
        removal("00:05", &web),
    ]) + &lines(&jobs);
    let judged = |more: &[Value], flags: &[&str]| {
        check_stdin(
            [&["-", "--settle=0s"], flags].concat(),
            (start.clone() + &lines(more)).as_bytes(),
        )
    };
    let stale = set(["endpoint-target-missing Endpoints shop/web"]);
    assert_eq!(
        judged(&[status.clone(), written.clone()], &[]).findings(),
        stale
    );
    for (only, lacking) in [(status, "endpoints"), (written, "pods/status")] {
        let run = judged(std::slice::from_ref(&only), &[]);
        assert_eq!(
            (
                run.findings(),
                &run.rule("endpoint-target-missing")["status"]
            ),
            (set([]), &json!("skipped"))
        );
        assert!(
            mentions(
                &run,
                &format!("has no write of {lacking}, so its policy may leave them out")
            ),
            "{run:#?}"
        );
        assert_eq!(judged(&[only], &["--complete"]).findings(), stale);
    }
}

fn pending(name: &str, version: u64) -> Value {
    with(
        pod(name, version, "00:02", ""),
        json!({"status": {"phase": "Pending", "podIP": null, "conditions": null}}),
    )
}

#[test]
fn a_log_that_lacks_the_writes_of_another_api_server_is_not_judged() {
    // Of so many pods, this log has the creation and the deletion, and for the others the address as well.
    let judged = |missed: u64, whole: u64, flags: &[&str]| {
        let web = pod("web-0", 1, "00:00", ADDRESS);
        let mut events = vec![
            status_write("00:03", &web),
            event("00:03", "update", &endpoints(2, "web-0", ADDRESS)),
        ];
        for n in 0..missed + whole {
            let job = |version| {
                pod(
                    &format!("job-{n}"),
                    version,
                    "00:02",
                    &format!("10.244.2.{n}"),
                )
            };
            events.push(event("00:02", "create", &pending(&format!("job-{n}"), 10)));
            events.extend((n >= missed).then(|| status_write("00:03", &job(11))));
            events.push(removal("00:04", &job(12)));
        }
        events.push(removal("00:05", &web));
        check_stdin(
            [&["-", "--settle=0s"], flags].concat(),
            lines(&events).as_bytes(),
        )
    };
    let stale = set(["endpoint-target-missing Endpoints shop/web"]);
    let note = |count: &str| {
        format!("gave an address to {count} new pods, so the files of an API server may be")
    };

    let run = judged(10, 20, &[]);
    assert_eq!(
        (
            run.findings(),
            &run.rule("endpoint-target-missing")["status"]
        ),
        (set([]), &json!("skipped"))
    );
    assert!(
        mentions(&run, "Endpoints, Pod objects are left out") && mentions(&run, &note("10 of 30")),
        "{run:#?}"
    );
    for (run, count) in [
        (judged(10, 20, &["--complete"]), "10 of 30"),
        (judged(9, 0, &[]), "9 of 9"),
        (judged(10, 91, &[]), "10 of 101"),
    ] {
        assert_eq!(run.findings(), stale, "{count}: {run:#?}");
        assert!(mentions(&run, &note(count)), "{run:#?}");
    }
    let run = judged(0, 20, &[]);
    assert_eq!(
        (run.findings(), mentions(&run, "may be missing")),
        (stale, false)
    );
}

#[test]
fn only_an_address_that_no_write_gave_counts_as_a_missing_write() {
    let web = |version| pod("web-0", version, "00:02", ADDRESS);
    let deleting =
        json!({"metadata": {"deletionTimestamp": time("00:33"), "deletionGracePeriodSeconds": 30}});
    let terminating = |version| with(web(version), deleting.clone());
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": meta("web", 1, "00:00")});
    let service = event(
        "00:01",
        "create",
        &with(service, json!({"spec": {"selector": {"app": "web"}}})),
    );
    let published = event("00:04", "update", &endpoints(5, "web-0", ADDRESS));
    let namesake = with(pending("web-0", 6), json!({"metadata": {"uid": "another"}}));
    let unseen = with(
        status_write("00:03", &web(2)),
        json!({"level": "Metadata", "responseObject": null}),
    );
    let label = json!({"metadata": {"labels": {"podIP": "none"}}});
    // Whether a write is missing, and whether there are findings.
    for (case, events, expected) in [
        ("published", vec![published.clone()], (true, false)),
        (
            "with a label named like the field",
            vec![event("00:03", "patch", &with(pending("web-0", 2), label))],
            (false, false),
        ),
        (
            "labelled",
            vec![
                event("00:03", "patch", &web(3)),
                status_write("00:04", &web(4)),
            ],
            (true, false),
        ),
        (
            "given while it is deleted",
            vec![status_write("00:03", &terminating(3))],
            (false, false),
        ),
        (
            "logged late",
            vec![
                event("00:03", "delete", &terminating(3)),
                status_write("00:04", &web(2)),
            ],
            (false, false),
        ),
        (
            "logged after the removal",
            vec![removal("00:03", &web(3)), status_write("00:04", &web(2))],
            (false, false),
        ),
        (
            "below the level",
            vec![unseen, event("00:04", "patch", &web(3))],
            (false, false),
        ),
        (
            "taken back",
            vec![
                status_write("00:03", &web(2)),
                published.clone(),
                status_write("00:05", &pending("web-0", 6)),
            ],
            (false, true),
        ),
        (
            "of a namesake",
            vec![published, event("00:05", "create", &namesake)],
            (false, true),
        ),
    ] {
        let log = lines(&[
            service.clone(),
            event("00:02", "create", &pending("web-0", 1)),
        ]) + &lines(&events);
        let run = check_stdin(["-", "--settle=0s"], log.as_bytes());
        assert_eq!(
            (mentions(&run, "may be missing"), !run.findings().is_empty()),
            expected,
            "{case}: {run:#?}"
        );
    }
}

#[test]
fn a_dump_is_whole_only_for_its_own_namespaces_and_up_to_a_gap() {
    let elsewhere = with(
        pod("other-0", 3, "00:03", "10.244.1.3"),
        json!({"metadata": {"namespace": "ops"}}),
    );
    let later = event("30:00", "create", &pod("web-1", 4, "30:00", "10.244.1.4"));
    let text = lines(&[
        pod("web-0", 1, "00:00", ADDRESS),
        event("00:03", "create", &elsewhere),
        later,
    ]);
    let dumped = |input: &Input| match &input.snapshot.scope[0].coverage {
        Coverage::Logged(logged) => logged.dumped.clone(),
        other => panic!("{other:?}"),
    };
    assert_eq!(dumped(&read_text(&text, Some(&time("00:03")))), ["shop"]);
    for (at, note) in [
        (
            "10:00",
            "is in a gap of the recording, from 2026-03-02T02:00:03Z",
        ),
        ("30:00", "has a gap from"),
    ] {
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
        objects
            .iter()
            .map(|(name, pod)| format!("{name} {}", &pod["status"]["podIP"].as_str().unwrap()[9..]))
            .collect()
    };
    assert_eq!(addresses("00:05"), ["Pod gone-0 9", "Pod web-0 5"]);
    assert_eq!(addresses("05:00"), ["Pod late-0 9", "Pod web-0 7"]);
}

#[test]
fn a_time_that_the_input_cannot_show_is_said() {
    let log = fixture("history").join(REUSE);
    let dump = fixture("control-plane/1.23.6-evicted-ip-reuse.json");
    let at = |path: &Path, at| check([argument(path), "--at", at]);
    at(&dump, "2026-12-25T18:14:30Z")
        .assert_refused(&["--at needs a recording", "1.23.6-evicted-ip-reuse.json"]);
    at(&log, "2026-12-25 18:14:30").assert_refused(&["a zone, as in"]);
    check(["--live", "--at", "2026-12-25T18:14:30Z"]).assert_refused(&["no history"]);
    at(&log, "2026-12-25T18:00:00Z").assert_refused(&[
        REUSE,
        "before the recording, which starts at 2026-12-25T18:14:26",
    ]);
    assert!(mentions(
        &at(&log, "2026-12-25T19:00:00Z"),
        "after the recording, which ends at 2026-12-25T18:14:40"
    ));

    let file = |clocks: [&str; 2]| {
        lines(&clocks.map(|clock| event(clock, "patch", &pod("web-0", 1, "00:00", ADDRESS))))
    };
    let folder = folder_with(&[
        ("audit.log", &file(["03:00", "03:10"])),
        ("audit.log.2", &file(["00:00", "00:10"])),
    ]);
    assert_noted(
        &read_at(&[folder.path()], None),
        "a rotated file may be missing",
    );
}

#[test]
fn a_saved_state_of_a_log_gives_the_same_findings() {
    let folder = tempdir().unwrap();
    let log = fixture("history").join(REUSE);
    let saved = folder.path().join("saved.json");
    let run = check([
        argument(&log),
        "--at=2026-12-25T18:14:37Z",
        "--save",
        argument(&saved),
    ]);
    let again = check([&saved]);
    assert_eq!(
        (again.exit, again.findings(), &again.json()["rules"]),
        (1, run.findings(), &run.json()["rules"])
    );
}
