use podsane_objects::store::Coverage;
use podsane_objects::text::file::{File, Reached};
use serde_json::{Value, json};

use crate::Input;
use crate::differential::{self, read_files};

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

fn objects(input: &Input) -> Vec<Value> {
    input
        .snapshot
        .objects
        .iter()
        .map(|object| serde_json::from_slice(&object.json.bytes()).unwrap())
        .collect()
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

fn notes(input: &Input) -> String {
    input.notes.iter().map(|note| format!("{note}\n")).collect()
}

#[test]
fn a_row_gives_only_what_it_shows_and_never_a_complete_kind() {
    let input = read(&format!("{PODS}\n{NODES}"));
    let marked = json!({"podsane/table": "true"});
    let expected = json!([
        {
            "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "web-0", "annotations": marked},
            "spec": {"nodeName": "node-a"}, "status": {"podIP": "10.244.1.7", "reason": "Running"},
        },
        {
            "apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "web-1", "annotations": marked},
            "status": {"reason": "Init:0/1"},
        },
        {
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-a", "annotations": marked},
            "status": {
                "phase": "Ready,SchedulingDisabled",
                "addresses": [{"type": "InternalIP", "address": "192.0.2.11"}, {"type": "ExternalIP", "address": "2001:db8::1"}],
            },
        },
        {
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-b", "annotations": marked},
            "status": {"phase": "Unknown", "addresses": []},
        },
    ]);
    assert_eq!(json!(objects(&input)), expected);
    let lines: Vec<_> = input
        .snapshot
        .objects
        .iter()
        .map(|object| object.location.as_ref().unwrap().line)
        .collect();
    assert_eq!(lines, [2, 3, 6, 7].map(Some));
    let coverage: Vec<_> = input
        .snapshot
        .scope
        .iter()
        .map(|scope| scope.coverage.clone())
        .collect();
    assert_eq!(coverage, [Coverage::Inferred, Coverage::Inferred]);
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
    let found = |text: &str| pods_in(&[("notes.txt", text)]);
    assert_eq!(found(&format!("$ kubectl get pods -A -o wide\n{PODS}")), 2);
    assert_eq!(found(&format!("To see the pods, run this:\n{PODS}")), 0);
}

fn pods_in(files: &[(&str, &str)]) -> usize {
    let input = read_files(
        files
            .iter()
            .map(|(path, text)| (File::new(*path, Reached::Found), text.as_bytes())),
    );
    objects(&input)
        .iter()
        .filter(|object| object["kind"] == "Pod")
        .count()
}

#[test]
fn rows_give_way_to_a_dump_of_their_kind() {
    let dumped = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "shop", "name": "db-0", "uid": "u"}});
    let files = [
        ("tables.txt", format!("{PODS}\n{NODES}")),
        ("pods.json", dumped.to_string()),
    ];
    let input = read_files(
        files
            .iter()
            .map(|(path, text)| (File::new(*path, Reached::Named), text.as_bytes())),
    );
    let names: Vec<_> = input
        .snapshot
        .objects
        .iter()
        .map(|object| &*object.key.name)
        .collect();
    assert_eq!(names, ["db-0", "node-a", "node-b"]);
    assert!(
        notes(&input).contains("tables.txt:2: not read"),
        "{}",
        notes(&input)
    );
    let complete = input
        .snapshot
        .scope
        .iter()
        .filter(|scope| scope.coverage == Coverage::Complete);
    assert_eq!(
        complete.map(|scope| &*scope.kind.kind).collect::<Vec<_>>(),
        ["Pod"]
    );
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
