//! Pasted terminal output. The fixtures with a version in their name are what real kubectl printed.

use serde_json::{Value, json};

use super::{fixture, notes, objects, problems, read_folder, read_named};
use crate::{Input, differential};

const VERSIONS: [&str; 2] = ["1.23.6", "1.34.3"];

const PODS: &str = "\
NAMESPACE   NAME    READY   STATUS      RESTARTS     AGE     IP           NODE     NOMINATED NODE   READINESS GATES
shop        web-0   1/1     Running     3 (5m ago)   2d3h    10.244.1.7   node-a   <none>           <none>
shop        web-1   0/2     Init:0/1    0            4m20s   <none>       <none>   <none>           0/1
";

const NODES: &str = "\
NAME     STATUS                     ROLES           AGE   VERSION   INTERNAL-IP   EXTERNAL-IP   OS-IMAGE
node-a   Ready,SchedulingDisabled   control-plane   9d    v1.34.3   192.0.2.11    2001:db8::1   Debian GNU/Linux 13
node-b   Unknown                    <none>          9d              <none>        <none>        <unknown>
";

fn read(text: &str) -> Input {
    differential::read(&mut text.as_bytes())
}

/// Each as "namespace/name address".
fn pods(input: &Input) -> Vec<String> {
    let label = |pod: &Value| {
        let text = |pointer| pod.pointer(pointer).and_then(Value::as_str).unwrap_or("-");
        format!(
            "{}/{} {}",
            text("/metadata/namespace"),
            text("/metadata/name"),
            text("/status/podIP")
        )
    };
    assert_eq!(input.problems, []);
    objects(input).iter().map(label).collect()
}

#[test]
fn a_row_gives_only_what_it_shows() {
    let input = read(&format!("{PODS}\n{NODES}"));
    let expected = json!([
        {
            "apiVersion": "podsane/v1", "kind": "PodRow", "metadata": {"namespace": "shop", "name": "web-0"},
            "spec": {"nodeName": "node-a"}, "status": {"podIP": "10.244.1.7", "reason": "Running"},
            "row": {"ready": "1/1", "ageSeconds": 183_600, "showsAddress": true, "showsLabels": false, "listsAll": false},
        },
        {
            "apiVersion": "podsane/v1", "kind": "PodRow", "metadata": {"namespace": "shop", "name": "web-1"},
            "spec": {}, "status": {"reason": "Init:0/1"},
            "row": {"ready": "0/2", "ageSeconds": 260, "showsAddress": true, "showsLabels": false, "listsAll": false},
        },
        {
            "apiVersion": "podsane/v1", "kind": "NodeRow", "metadata": {"name": "node-a"},
            "status": {
                "phase": "Ready,SchedulingDisabled", "conditions": [{"type": "Ready", "status": "True"}],
                "addresses": [{"type": "InternalIP", "address": "192.0.2.11"}, {"type": "ExternalIP", "address": "2001:db8::1"}],
            },
            "row": {"ageSeconds": 777_600, "showsLabels": false, "listsAll": false},
        },
        {
            "apiVersion": "podsane/v1", "kind": "NodeRow", "metadata": {"name": "node-b"},
            "status": {"phase": "Unknown", "addresses": []},
            "row": {"ageSeconds": 777_600, "showsLabels": false, "listsAll": false},
        },
    ]);
    assert_eq!(json!(objects(&input)), expected);
    let lines = input
        .snapshot
        .objects
        .iter()
        .map(|object| object.location.as_ref().unwrap().line);
    assert_eq!(lines.collect::<Vec<_>>(), [2, 3, 6, 7].map(Some));
}

#[test]
fn a_table_is_read_as_people_paste_it() {
    let each_line = |change: fn(&str) -> String| {
        PODS.lines()
            .map(|line| change(line) + "\n")
            .collect::<String>()
    };
    for pasted in [
        format!(
            "Two pods misbehave: see below.\n\n```console\n$ kubectl get pods -A -o wide\n{PODS}```\nAny idea?\n"
        ),
        each_line(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")),
        each_line(|line| line.replace(' ', "\u{a0}")),
        each_line(|line| line.replace("   ", "\t")),
        each_line(|line| format!("> {line}\r")),
        each_line(|line| format!("    {line}\n")),
        PODS.replace("web-", "pod/web-"),
        PODS.split_once('\n').unwrap().1.trim_end().into(),
    ] {
        let input = read(&pasted);
        assert_eq!(
            pods(&input),
            ["shop/web-0 10.244.1.7", "shop/web-1 -"],
            "{pasted}"
        );
        assert_eq!(notes(&input), "", "{pasted}");
    }
}

#[test]
fn without_a_namespace_column_pods_are_in_the_namespace_that_was_given() {
    assert_eq!(
        pods(&read("web-0 1/1 Running 0 5m fd00::7 node-a\n")),
        ["given/web-0 fd00::7"]
    );
}

#[test]
fn a_row_that_cannot_be_read_gets_a_note() {
    for row in [
        "shop web-2 1/1 Running 0 5m 10.x.x.7 node-a\n",
        "shop web-2 1/1 Running 0 5m\n",
    ] {
        let input = read(&format!("{PODS}{row}"));
        assert_eq!(pods(&input).len(), 2);
        assert!(
            notes(&input).contains("input:4: not read: a row"),
            "{}",
            notes(&input)
        );
    }
}

#[test]
fn a_table_without_addresses_is_refused_with_the_flag_to_add() {
    let input =
        read("NAME    READY   STATUS    RESTARTS   AGE\nweb-0   1/1     Running   0          5m\n");
    assert!(
        input.problems[0].message.contains("-o json"),
        "{:?}",
        input.problems
    );
}

#[test]
fn of_two_looks_at_the_same_pods_the_later_counts() {
    let later = "shop web-1 1/1 Running 0 5m 10.244.1.8 node-a\nshop web-2 1/1 Running 0 5s 10.244.1.7 node-a\n";
    let input = read(&format!("{PODS}After the restart:\n{later}"));
    assert_eq!(
        pods(&input),
        ["shop/web-1 10.244.1.8", "shop/web-2 10.244.1.7"]
    );
    assert!(
        notes(&input).contains("input:2: not read: a later table"),
        "{}",
        notes(&input)
    );

    let excerpt = read(&format!(
        "{PODS}This one:\n{}\n",
        PODS.lines().nth(1).unwrap()
    ));
    assert_eq!((pods(&excerpt).len(), notes(&excerpt)), (2, String::new()));
    assert_eq!(
        pods(&read(&format!(
            "{PODS}And elsewhere:\n{}",
            PODS.replace("shop", "infra")
        )))
        .len(),
        4
    );
}

#[test]
fn in_a_folder_a_file_must_start_with_its_table() {
    let found = |text: &str| objects(&read_folder(&[("notes.txt", text)])).len();
    assert_eq!(found(&format!("$ kubectl get pods -A -o wide\n{PODS}")), 2);
    assert_eq!(found(&format!("To see the pods, run this:\n{PODS}")), 0);
}

#[test]
fn rows_give_way_to_a_dump_of_their_kind() {
    let dumped = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "db-0", "uid": "u"}});
    let input = read_named(&[
        ("tables.txt", &format!("{PODS}\n{NODES}")),
        ("pods.json", &dumped.to_string()),
    ]);
    assert_eq!(
        names(&input),
        ["Pod shop/db-0", "NodeRow node-a", "NodeRow node-b"]
    );
    assert!(
        notes(&input).contains("tables.txt:2: not read"),
        "{input:?}"
    );
}

fn names(input: &Input) -> Vec<String> {
    input
        .snapshot
        .objects
        .iter()
        .map(|object| object.key.to_string())
        .collect()
}

#[test]
fn a_table_inside_an_object_is_that_objects_text() {
    let quoted: String = PODS.lines().map(|line| format!("    {line}\n")).collect();
    let input = read(&format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: notes}}\ndata:\n  pods: |\n{quoted}"
    ));
    assert_eq!(
        objects(&input)
            .iter()
            .map(|object| object["kind"].clone())
            .collect::<Vec<_>>(),
        ["ConfigMap"]
    );
}

/// Finds the row of this kind whose name is `name`, or is generated from it.
#[track_caller]
fn row(input: &Input, kind: &str, name: &str) -> Value {
    let is_it = |row: &Value| {
        let own = row["metadata"]["name"].as_str().unwrap();
        row["kind"] == kind && (own == name || own.starts_with(&format!("{name}-")))
    };
    objects(input).into_iter().find(is_it).unwrap()
}

#[test]
fn real_tables_give_what_they_show() {
    for path in VERSIONS
        .iter()
        .flat_map(|version| ["each", "all"].map(|name| format!("tables/{version}-{name}.txt")))
    {
        let input = read(&fixture(&path));
        assert_eq!(problems(&input), "", "{path}");
        assert!(
            !notes(&input).contains("a row"),
            "{path}: {}",
            notes(&input)
        );

        let cart = row(&input, "PodRow", "cart");
        assert_eq!(
            cart["metadata"],
            json!({"namespace": "shop", "name": "cart-0", "labels": {"app": "cart"}})
        );
        assert_eq!(
            cart["status"],
            json!({"podIP": "10.244.1.30", "reason": "CrashLoopBackOff"})
        );
        assert_eq!(cart["row"]["listsAll"], true);

        let spec = json!({
            "type": "ClusterIP", "clusterIP": "10.96.0.82", "ports": [{"port": 80, "protocol": "TCP"}],
            "selector": {"app": "safe", "component": "safe"},
        });
        assert_eq!(row(&input, "ServiceRow", "safe")["spec"], spec, "{path}");
        let edge = row(&input, "ServiceRow", "edge");
        assert_eq!(edge["row"]["pending"], true);
        assert_eq!(
            edge["spec"]["ports"][3],
            json!({"port": 443, "nodePort": 30443, "protocol": "TCP"})
        );
        assert_eq!(
            row(&input, "ServiceRow", "peers")["spec"]["clusterIP"],
            "None"
        );
        assert_eq!(
            row(&input, "ServiceRow", "mail")["spec"],
            json!({"type": "ExternalName", "ports": []})
        );

        // Each is the number of addresses, the number of entries left out, and whether none is ready.
        let shown = |kind: &str, name: &str| {
            let row = &row(&input, kind, name)["row"];
            json!([
                row["addresses"].as_array().unwrap().len(),
                row["more"],
                row["onlyUnready"]
            ])
        };
        assert_eq!(shown("EndpointsRow", "web"), json!([3, 2, false]), "{path}");
        assert_eq!(
            shown("EndpointsRow", "peers"),
            json!([3, 2, false]),
            "{path}"
        );
        assert_eq!(shown("EndpointsRow", "cart"), json!([0, 0, true]), "{path}");
        assert_eq!(
            shown("EndpointsRow", "safe"),
            json!([0, 0, false]),
            "{path}"
        );
        assert_eq!(
            shown("EndpointSliceRow", "edge"),
            json!([3, 2, false]),
            "{path}"
        );
        assert_eq!(
            shown("EndpointSliceRow", "cart"),
            json!([1, 0, false]),
            "{path}"
        );
        assert_eq!(
            shown("EndpointSliceRow", "safe"),
            json!([0, 0, false]),
            "{path}"
        );
    }
}

#[test]
fn real_output_is_read_alike_behind_any_prompt_and_with_any_line_ending() {
    for version in VERSIONS {
        for name in ["each", "all", "mixed"] {
            let text = fixture(&format!("tables/{version}-{name}.txt"));
            let clean = read(&text);
            let each_line = |start: &str| {
                text.lines()
                    .map(|line| format!("{start}{line}\n"))
                    .collect::<String>()
            };
            for pasted in [
                text.replace('\n', "\r\n"),
                text.replace("$ kubectl", r"PS C:\Users\Sam Lee> kubectl")
                    .replace('\n', "\r\n"),
                text.replace("$ kubectl", r"C:\>kubectl.exe"),
                text.replace("$ kubectl", "[root@control ~]# k"),
                text.replace("$ kubectl", "# oc"),
                each_line("> "),
                each_line("    "),
            ] {
                let input = read(&pasted);
                assert_eq!(problems(&input), "", "{pasted}");
                assert_eq!(objects(&input), objects(&clean), "{pasted}");
                assert_eq!(notes(&input), notes(&clean), "{pasted}");
            }
        }
    }
}

#[test]
fn whole_objects_between_tables_are_read_and_other_output_is_named() {
    for version in VERSIONS {
        let text = fixture(&format!("tables/{version}-mixed.txt"));
        let input = read(&text);
        let names = names(&input);
        assert_eq!(names[..2], ["Service shop/cart", "Service shop/web"]);
        assert_eq!(names.len(), 2 + 7 + 1);
        let line = |start: &str| {
            text.lines()
                .position(|line| line.starts_with(start))
                .unwrap()
                + 1
        };
        let location = input.snapshot.objects[0].location.as_ref().unwrap();
        assert_eq!(location.line, Some(line("apiVersion") as u64));
        let notes = notes(&input);
        let describe = format!(
            "input:{}: not read: the output of `kubectl describe`",
            line("Name:")
        );
        assert!(
            notes.contains(&describe) && notes.contains("a table of another kind"),
            "{notes}"
        );
        assert_eq!(input.notes.len(), 2, "{notes}");
    }
}

const SERVICE: &str =
    "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\nspec:\n  selector:\n    app: web\n";

#[test]
fn objects_are_read_between_prompts_and_in_fences() {
    let other = SERVICE.replace("name: web", "name: db");
    for text in [
        format!("$ cat web.yaml\n{SERVICE}$ cat db.yaml\n{other}$ \n"),
        format!(
            "Mine:\n```yaml\n{SERVICE}\n{other}```\nIt answers this:\n```\n{{\n  \"error\": oops\n}}\n```\n"
        ),
    ] {
        let input = read(&text);
        assert_eq!(
            names(&input),
            ["Service given/web", "Service given/db"],
            "{text}"
        );
        assert_eq!(problems(&input) + &notes(&input), "", "{text}");
    }
}

#[test]
fn a_part_of_an_object_gives_no_object() {
    let shortened = read(&format!(
        "{PODS}{}",
        SERVICE.replace("  selector:", "  ...\n  selector:")
    ));
    assert_eq!(names(&shortened).len(), 2);
    assert!(
        problems(&shortened).contains("input:9: lines of this object were left out"),
        "{shortened:?}"
    );
    let fragment = read(&format!("{PODS}spec:\n  selector:\n    app: web\n"));
    assert!(
        notes(&fragment).contains("input:4: not read: YAML that is not a whole object"),
        "{fragment:?}"
    );
}

#[test]
fn other_output_is_a_note_beside_something_else_and_a_problem_alone() {
    for (output, command) in [
        ("Name:       web\nNamespace:  shop\n", "kubectl get -o yaml"),
        ("Endpoints: <none>\n", "kubectl get -o yaml"),
        (
            "Chain KUBE-SERVICES (2 references)\ntarget prot opt source destination\n",
            "iptables-save",
        ),
        ("-A KUBE-SVC-A -j KUBE-SEP-B\n", "iptables-save"),
        ("table ip kube-proxy {\n}\n", "nft -j list ruleset"),
        (
            "ID   Frontend   Service Type   Backend\n",
            "cilium-dbg service list -o json",
        ),
        (
            "NAME       POD-SELECTOR   AGE\ndeny-all   <none>         5m\n",
            "-o json",
        ),
    ] {
        let alone = read(output);
        assert!(
            problems(&alone).contains(command) && alone.problems.len() == 1,
            "{alone:?}"
        );
        for beside in [
            read(&format!("{PODS}\n{output}")),
            read_named(&[("pods.txt", PODS), ("other.txt", output)]),
            read_folder(&[("pods.txt", PODS), ("other.txt", output)]),
        ] {
            assert_eq!(pods(&beside).len(), 2);
            assert!(notes(&beside).contains(command), "{beside:?}");
        }
    }
}

#[test]
fn only_a_whole_listing_at_one_time_lists_all() {
    let lists_all = |text: &str| objects(&read(text))[0]["row"]["listsAll"] == true;
    let after = |command: &str| format!("$ kubectl {command}\n{PODS}");
    for command in [
        "get pods -A -o wide",
        "--context=prod get po,svc -owide -nshop",
    ] {
        assert!(lists_all(&after(command)), "{command}");
    }
    for command in [
        "get pods -l app=web -o wide",
        "get pod web-0",
        "get pod/web-0",
        "get pods -o wide | grep web",
    ] {
        assert!(!lists_all(&after(command)), "{command}");
    }
    let whole = after("get pods -A -o wide");
    assert!(!lists_all(&format!("{whole}...\n")));
    assert!(!lists_all(&format!(
        "{whole}{}",
        whole.replace("10.244.1.7", "10.244.1.8")
    )));
}

#[test]
fn a_second_look_with_labels_adds_them_to_the_rows() {
    let labelled = "NAMESPACE NAME READY STATUS RESTARTS AGE LABELS\nshop web-0 1/1 Running 3 (6m ago) 2d4h app=web\n";
    let web = row(&read(&format!("{PODS}{labelled}")), "PodRow", "web-0");
    assert_eq!(web["metadata"]["labels"], json!({"app": "web"}));
    assert_eq!(web["status"]["podIP"], "10.244.1.7");
}

#[test]
fn a_row_of_endpoints_that_is_cut_never_passes_for_a_shorter_list() {
    let table =
        "NAME ENDPOINTS AGE\nweb 10.244.1.5:8080,10.244.1.6:8080,10.244.1.7:8080 + 2 more... 26h";
    for length in table.find("web").unwrap()..table.len() {
        assert_eq!(
            names(&read(&table[..length])),
            [""; 0],
            "{}",
            &table[..length]
        );
    }
    assert_eq!(names(&read(table)).len(), 1);
}

#[test]
fn evidence_and_coloured_rows_in_a_paste_are_named() {
    let map = json!([{"spec": {"frontend-address": {"ip": "10.96.0.10", "port": 80}}}]);
    for (output, hint) in [
        (format!("{map:#}"), "cilium-dbg"),
        (map.to_string(), "cilium-dbg"),
        (
            json!({"nftables": [{"metainfo": {}}]}).to_string(),
            "nft -j",
        ),
        (PODS.replace("web-", "\u{1b}[36mdb-"), "without colour"),
    ] {
        let notes = notes(&read(&format!("{PODS}\n{output}\n")));
        assert!(notes.contains(hint), "{output}: {notes}");
    }
}
