//! What the lines of an audit log do to the objects.

use super::*;

#[test]
fn each_way_to_delete_leaves_what_the_api_server_kept() {
    let objects = sound_objects(&read_text(&recorded(DELETIONS), None));
    let grace = |(name, object): (&String, &Value)| {
        let name = if name.starts_with("Pod gen-") {
            "Pod gen"
        } else {
            name
        };
        format!(
            "{name} {}",
            object["metadata"]["deletionGracePeriodSeconds"]
        )
    };
    // The server also listed `tab`, whose last write was answered with a table, and Endpoints that it never removed.
    let listed = [
        "Pod bind null",
        "Pod c3 0",
        "Pod ev 30",
        "Pod fin3 30",
        "Pod gen null",
    ];
    assert_eq!(
        objects.iter().map(grace).collect::<Vec<_>>(),
        [&listed[..], &["Service kubernetes null"]].concat()
    );
    assert_eq!(objects["Pod bind"]["spec"]["nodeName"], "n");
}

#[test]
fn each_request_takes_effect_at_its_own_time() {
    let log = recorded(DELETIONS);
    let events: Vec<Value> = log
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let after = |uri: &str, skipped: usize, name: &str| {
        let mut events = events
            .iter()
            .filter(|event| event["requestURI"].as_str().unwrap().ends_with(uri));
        let at = events.nth(skipped).unwrap()["stageTimestamp"].as_str();
        objects(&read_text(&log, at)).remove(name)
    };
    let grace = |object: Option<Value>| {
        object.map(|object| object["metadata"]["deletionGracePeriodSeconds"].as_i64())
    };
    for (uri, skipped, name, expected) in [
        ("/graceful", 1, "Pod graceful", Some(Some(30))),
        ("/graceful", 2, "Pod graceful", None),
        ("/fin", 1, "Pod fin", Some(Some(0))),
        ("/fin", 2, "Pod fin", None),
        // A dry run is in the body or, where there is no body, in the query.
        ("/dry", 0, "Pod dry", Some(None)),
        (
            "/dry?dryRun=All&gracePeriodSeconds=0",
            0,
            "Pod dry",
            Some(None),
        ),
        ("/dry?dryRun=All", 0, "Pod dry", None),
        ("/ev/eviction", 0, "Pod ev", Some(None)),
        ("/evf/eviction", 0, "Pod evf", None),
        // Of a collection, a pod that has finished or has no node goes at once.
        ("labelSelector=g%3Dc", 0, "Pod c1", Some(Some(30))),
        ("labelSelector=g%3Dc", 0, "Pod c2", None),
        ("labelSelector=g%3Dc", 0, "Pod c4", None),
        ("/services/f", 0, "Service f", Some(Some(0))),
        ("/services/web", 0, "Endpoints web", None),
    ] {
        assert_eq!(
            grace(after(uri, skipped, name)),
            expected,
            "{name} after {uri}"
        );
    }
    let meta = after("/meta", 0, "Pod meta").unwrap();
    assert_eq!(
        [&meta["metadata"]["labels"]["x"], &meta["status"]["phase"]],
        ["y", "Running"]
    );
    assert_eq!(
        after("/scale", 0, "Deployment d").unwrap()["spec"]["replicas"],
        3
    );
}

#[test]
fn endpoints_go_with_their_service_though_no_event_says_so() {
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": meta("web", 3, "00:00")});
    let deleting =
        json!({"metadata": {"deletionTimestamp": time("00:02"), "deletionGracePeriodSeconds": 0}});
    let deleting = with(service.clone(), deleting);
    let held = with(deleting.clone(), json!({"metadata": {"finalizers": ["a"]}}));
    let collection = |item: &Value| {
        let mut event = with(
            event("00:02", "deletecollection", item),
            json!({"objectRef": {"name": null}}),
        );
        event["responseObject"] =
            json!({"kind": "ServiceList", "apiVersion": "v1", "items": [item]});
        event
    };
    let delete = event("00:02", "delete", &service);
    let unseen = with(
        delete.clone(),
        json!({"level": "Metadata", "responseObject": null}),
    );
    let again = |object, version: &str| {
        with(
            object,
            json!({"metadata": {"uid": "another", "resourceVersion": version}}),
        )
    };
    let late = endpoints(2, "web-0", ADDRESS);
    for (case, events, are_kept) in [
        ("deleted", vec![delete.clone()], false),
        ("in a collection", vec![collection(&service)], false),
        ("below the level", vec![unseen], false),
        (
            "held by a finalizer",
            vec![event("00:02", "delete", &held)],
            true,
        ),
        ("held in a collection", vec![collection(&held)], true),
        (
            "let go",
            vec![
                event("00:02", "delete", &held),
                event("00:03", "patch", &deleting),
            ],
            false,
        ),
        (
            "in a dry run",
            vec![with(delete.clone(), json!({"requestURI": "/?dryRun=All"}))],
            true,
        ),
        (
            "with an update logged late",
            vec![delete.clone(), event("00:03", "update", &late)],
            false,
        ),
        (
            "made again",
            vec![
                delete.clone(),
                event("00:03", "create", &again(late.clone(), "9")),
            ],
            true,
        ),
        (
            "logged after its successor",
            vec![
                event("00:01", "create", &again(service.clone(), "8")),
                delete,
            ],
            true,
        ),
    ] {
        let log =
            lines(&[event("00:01", "update", &endpoints(1, "web-0", ADDRESS))]) + &lines(&events);
        assert_eq!(
            sound_objects(&read_text(&log, None)).contains_key("Endpoints web"),
            are_kept,
            "{case}"
        );
    }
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
        let input = read_text(
            &lines(&[real.clone(), with(ghost.clone(), change.clone())]),
            None,
        );
        assert_eq!(
            sound_objects(&input).keys().collect::<Vec<_>>(),
            ["Pod web-0"],
            "{change}"
        );
    }
}

#[test]
fn a_log_reads_alike_however_it_is_split_packed_ordered_or_printed() {
    let log = recorded(DELETIONS);
    let expected = sound_objects(&read_text(&log, None));
    let all = log.split_inclusive('\n').collect::<Vec<_>>();
    let events: Vec<Value> = all
        .iter()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let prefixed =
        |line: &&str| format!("I0302 02:13:00.1 1 trace.go:1] {{slow}}\n[pod/api/api] {line}");
    for (form, text) in [
        ("backwards", all.iter().rev().copied().collect::<String>()),
        ("twice", log.repeat(2)),
        ("with sorted keys", lines(&events)),
        (
            "indented",
            events.iter().map(|event| format!("{event:#}\n")).collect(),
        ),
        (
            "as a list",
            json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": events})
                .to_string(),
        ),
        ("as an array", json!(events).to_string()),
        (
            "in a log store's strings",
            json!({"events": all.iter().map(|line| json!({"message": line})).collect::<Vec<_>>()})
                .to_string(),
        ),
        ("on one line", log.replace('\n', "")),
        (
            "from Windows",
            format!("\u{feff}{}", log.replace('\n', "\r\n")),
        ),
        ("among other lines", all.iter().map(prefixed).collect()),
        (
            "from the middle of a line",
            format!("{}{log}", &all[3][700..]),
        ),
    ] {
        assert_eq!(sound_objects(&read_text(&text, None)), expected, "{form}");
    }

    // Two API servers, each with a rotated file.
    let part = |server, range: std::ops::Range<usize>| {
        all[range]
            .iter()
            .skip(server)
            .step_by(2)
            .copied()
            .collect::<String>()
    };
    let folder = tempdir().unwrap();
    let files = [
        write(folder.path(), "a/audit.log", part(0, 40..all.len())),
        write(folder.path(), "b/current", part(1, 40..all.len())),
        write(
            folder.path(),
            "logs/audit-2026-03-02T02-13-00.000.log.gz",
            gzip(part(0, 0..40).as_bytes()),
        ),
        write(
            folder.path(),
            "z.tar.zst",
            zstd(&tar(&[("audit.log.1", part(1, 0..40).as_bytes())])),
        ),
    ];
    assert_eq!(
        sound_objects(&read_at(&files.each_ref().map(|file| &**file), None)),
        expected
    );
    assert_eq!(sound_objects(&read_at(&[folder.path()], None)), expected);
}

#[test]
fn prose_that_quotes_an_event_is_no_log() {
    let readme = format!(
        "# Auditing\n\nA log looks like this:\n\n{}",
        recorded(REUSE)
    );
    assert!(
        read_at(&[folder_with(&[("README.md", &readme)]).path()], None)
            .snapshot
            .history
            .is_none()
    );
}

#[test]
fn a_write_that_is_logged_late_undoes_no_later_one() {
    let web = |version, address| pod("web-0", version, "00:00", address);
    let status = json!({"kind": "Status", "metadata": {}, "status": "Success", "details": {"uid": "uid-web"}});
    let status = |clock| {
        with(
            with(
                event(clock, "delete", &endpoints(0, "", "")),
                json!({"responseObject": null}),
            ),
            json!({"responseObject": status}),
        )
    };
    let again = with(
        endpoints(9, "web-0", ADDRESS),
        json!({"metadata": {"uid": "another"}}),
    );
    let versions = |events: &[Value]| -> Vec<_> {
        sound_objects(&read_text(&lines(events), None))
            .values()
            .map(|it| it["metadata"]["resourceVersion"].clone())
            .collect()
    };
    assert_eq!(
        versions(&[
            event("00:01", "patch", &web(6, ADDRESS)),
            event("00:02", "patch", &web(5, ""))
        ]),
        ["6"]
    );
    assert!(
        versions(&[
            removal("00:01", &web(6, ADDRESS)),
            event("00:02", "patch", &web(5, ADDRESS))
        ])
        .is_empty()
    );
    assert!(
        versions(&[
            status("00:01"),
            event("00:02", "update", &endpoints(5, "web-0", ADDRESS))
        ])
        .is_empty()
    );
    assert_eq!(
        versions(&[event("00:01", "create", &again), status("00:02")]),
        ["9"]
    );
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
    for (cut, separator) in [
        (&log[last..last + 700], "\n"),
        (&log[last..last + 705], ""),
        (&read[..700], ""),
    ] {
        let input = read_text(
            &format!("{}{cut}{separator}{}", &log[..last], &log[last..]),
            None,
        );
        assert!(
            input.problems[0]
                .to_string()
                .contains("log:26: invalid JSON"),
            "{:?}",
            input.problems
        );
    }
}

#[test]
fn a_log_without_objects_says_which_level_is_needed() {
    let web = pod("web-0", 1, "00:00", ADDRESS);
    let log = lines(&[with(
        event("00:05", "patch", &web),
        json!({"level": "Metadata", "responseObject": null}),
    )]);
    check_stdin(["-"], log.as_bytes()).assert_refused(&["<stdin>", "RequestResponse"]);

    // A bundle's dump is no worse for such a log beside it.
    let input = read_at(
        &[folder_with(&[("audit.log", &log), ("pods.json", &web.to_string())]).path()],
        None,
    );
    assert_eq!(sound_objects(&input).len(), 1);
    assert_eq!(input.snapshot.scope[0].coverage, Coverage::Inferred);
    assert_noted(&input, "RequestResponse");
}

#[test]
fn an_object_whose_last_write_is_not_shown_is_left_out_until_one_is() {
    for (level, cause) in [
        ("Metadata", "pods at the level Metadata"),
        ("RequestResponse", "truncates"),
    ] {
        let web = |clock, version| event(clock, "patch", &pod("web-0", version, "00:00", ADDRESS));
        let log = lines(&[
            web("00:01", 1),
            with(
                web("00:02", 2),
                json!({"level": level, "responseObject": null}),
            ),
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
fn a_log_of_another_cluster_or_in_another_wrapping_is_told() {
    let service = |uid| {
        let metadata = json!({"namespace": "default", "name": "kubernetes", "uid": uid, "resourceVersion": "1"});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata})
    };
    let logged = event("00:01", "create", &service("b"));
    assert_noted(
        &read_text(&lines(&[service("a"), logged.clone()]), None),
        "looks like two clusters",
    );
    let google = json!([{"protoPayload": {"response": service("a")}}]);
    check_stdin(["-"], google.to_string().as_bytes()).assert_refused(&["Google Cloud's audit log"]);
}

#[test]
fn a_long_log_keeps_its_order_and_its_line_numbers() {
    // Its writes have one time and no version, so only their order tells which is the last.
    let line = |number: usize| {
        let metadata = json!({"resourceVersion": null, "annotations": {"line": number.to_string(), "x": "x".repeat(3000)}});
        lines(&[event(
            "00:01",
            "patch",
            &with(
                pod("web-0", 0, "00:00", ADDRESS),
                json!({"metadata": metadata}),
            ),
        )])
    };
    let mut log: Vec<_> = (1..=2000).map(line).collect();
    let input = read_text(&(log.concat() + &log[0][..500]), None);
    assert_eq!(
        sound_objects(&input)["Pod web-0"]["metadata"]["annotations"]["line"],
        "2000"
    );
    assert_noted(&input, "log:2001: the last line is cut short");

    log[1899].replace_range(500.., "\n");
    let problems = read_text(&log.concat(), None).problems;
    assert_eq!(problems.len(), 1);
    assert!(problems[0].to_string().contains("log:1900: invalid JSON"));
}
