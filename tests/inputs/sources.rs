//! The shapes in which tools write a cluster.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{
    argument, assert_finds_evicted_pod, check_folder, input, location, mentions, packing, text_of,
};
use crate::harness::{Run, check, check_stdin, fixture, write};

#[test]
fn each_source_gives_the_same_finding_at_its_own_place() {
    for (source, file, line) in [
        ("kubectl/list.json", "", 18),
        ("kubectl/list.yaml", "", 13),
        ("kubectl/list.kyaml", "", 17),
        ("kubectl/bare-objects.json", "", 20),
        ("kubectl/with-warning.txt", "", 19),
        ("typed-lists", "/b.json", 8),
        ("cluster-info/dump.txt", "", 34),
        ("cluster-info/dump-yaml.txt", "", 22),
        ("watch/events.json", "", 4),
        ("watch/events.yaml", "", 41),
        ("watch/objects.json", "", 2),
        ("review", "/review.json", 8),
        ("must-gather", "/namespaces/shop/core/endpoints.yaml", 4),
        ("troubleshoot", "/cluster-resources/endpoints/shop.json", 2),
        (
            "sonobuoy",
            "/resources/ns/default/core_v1_endpoints.json",
            1,
        ),
        ("rancher", "/yamls/namespaced/shop/v1/endpoints.yaml", 3),
        ("velero", "/resources/endpoints/namespaces/shop/web.json", 1),
    ] {
        let run = check([input(source)]);
        assert_finds_evicted_pod(&run);
        assert_eq!(
            location(&run),
            json!({"path": format!("{}{file}", input(source).display()), "line": line})
        );
    }
}

#[test]
fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
    for (source, line) in [("kubectl/list.json", 18), ("kubectl/list.yaml", 13)] {
        let text = text_of(source).replace('\n', "\r\n");
        let marked = format!("\u{feff}{text}");
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
            text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
        };
        for saved in [
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            marked.into(),
        ] {
            let run = check_stdin(["-"], &saved);
            assert_finds_evicted_pod(&run);
            assert_eq!(location(&run)["line"], line);
        }
    }
}

#[test]
fn text_that_would_need_a_guess_is_refused_with_its_cause() {
    let text = format!("# A dump\n{}", text_of("kubectl/list.yaml"));
    let unmarked: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    check_stdin(["-"], &unmarked).assert_refused(&["NUL bytes", "UTF-16"]);
    check_stdin(["-"], text.replace('\n', "\r").as_bytes()).assert_refused(&["carriage return"]);
}

#[test]
fn a_latin_1_letter_in_yaml_is_let_through() {
    let yaml = [text_of("kubectl/list.yaml").as_bytes(), b"# caf\xe9\n"].concat();
    assert_finds_evicted_pod(&check_stdin(["-"], &yaml));
}

fn events() -> Vec<String> {
    text_of("watch/events.json")
        .lines()
        .map(String::from)
        .collect()
}

#[test]
fn the_highest_resource_version_wins_in_any_order() {
    let backwards: String = events().into_iter().rev().collect();
    assert_finds_evicted_pod(&check_stdin(["-"], backwards.as_bytes()));
}

#[test]
fn a_later_event_wins_at_an_equal_resource_version() {
    let dump: Value = serde_json::from_str(&text_of("kubectl/list.json")).unwrap();
    let mut evicted = dump["items"][0].clone();
    let endpoints = &dump["items"][1];
    evicted["metadata"]["resourceVersion"] = "7".into();
    let mut running = evicted.clone();
    running["status"]["phase"] = "Running".into();
    for events in [
        [("ADDED", &running), ("MODIFIED", &evicted)],
        [("DELETED", &running), ("ADDED", &evicted)],
    ] {
        let stream = events
            .map(|(change, pod)| json!({"type": change, "object": pod}).to_string())
            .concat();
        assert_finds_evicted_pod(&check_stdin(
            ["-"],
            format!("{endpoints}{stream}").as_bytes(),
        ));
    }
}

#[test]
fn a_namespace_named_like_a_kind_does_not_give_the_kind() {
    let [pods, endpoints] = ["Pods", "core_v1_endpoints"]
        .map(|name| text_of(&format!("sonobuoy/resources/ns/shop/{name}.json")));
    let others = r#"[{"metadata": {"name": "settings", "namespace": "shop", "uid": "u"}}]"#;
    for files in [
        [
            ("ns/jobs/Pods.json", &*pods),
            ("ns/jobs/Endpoints.json", &endpoints),
            ("ns/jobs/ConfigMaps.json", others),
        ],
        [
            ("cluster-resources/pods/jobs.json", &pods),
            ("cluster-resources/endpoints/jobs.json", &endpoints),
            ("cluster-resources/configmaps/jobs.json", others),
        ],
    ] {
        assert_finds_evicted_pod(&check_folder(&files));
    }
}

#[test]
fn prompts_and_client_logs_before_a_dump_are_passed_over() {
    let klog =
        "E0302 12:00:00.1 1 memcache.go:287] couldn't get resource list: unavailable\nWarning: old";
    for before in [
        klog,
        "$ kubectl get pods -A -o json",
        "[root@a ~]# kubectl get pods",
    ] {
        for source in ["kubectl/list.json", "kubectl/list.yaml"] {
            assert_finds_evicted_pod(&check_folder(&[(
                "pods.txt",
                &format!("{before}\n{}", text_of(source)),
            )]));
        }
    }
}

#[test]
fn two_clusters_get_a_warning() {
    let service = |uid| {
        let metadata = json!({"name": "kubernetes", "namespace": "default", "uid": uid});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata}).to_string()
    };
    let warns = |other| {
        mentions(
            &check_stdin(["-"], (service("a") + &service(other)).as_bytes()),
            "two clusters",
        )
    };
    assert_eq!((warns("a"), warns("b")), (false, true));
}

#[test]
fn lists_joined_without_a_separator_are_both_read() {
    let endpoints = text_of("must-gather/namespaces/shop/core/endpoints.yaml").replace("---\n", "");
    let run = check_stdin(
        ["-"],
        (text_of("typed-lists/a.yaml") + &endpoints).as_bytes(),
    );
    assert_finds_evicted_pod(&run);
    assert!(mentions(&run, "without `---`"));
}

#[test]
fn an_alias_reaches_an_anchor_in_an_earlier_item() {
    let yaml = text_of("kubectl/list.yaml").replace("podIP: ", "podIP: &address ");
    assert_finds_evicted_pod(&check_stdin(
        ["-"],
        yaml.replace("ip: 10.244.1.10", "ip: *address").as_bytes(),
    ));
}

/// All that a finding says, apart from where it was read.
fn verdicts(run: &Run) -> (i32, Vec<String>, Value) {
    let mut report = run.json();
    let without_location = |finding: &mut Value| {
        finding["location"].take();
        finding["related"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .for_each(|party| drop(party["location"].take()));
        finding.to_string()
    };
    let mut findings: Vec<_> = report["findings"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .map(without_location)
        .collect();
    findings.sort();
    (run.exit, findings, report["summary"]["objects"].take())
}

fn faulty_cluster() -> Vec<Value> {
    let dump = std::fs::read(fixture("control-plane/1.23.6-evicted-ip-reuse.json")).unwrap();
    serde_json::from_slice::<Value>(&dump).unwrap()["items"]
        .as_array()
        .unwrap()
        .clone()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 5,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 20,
        ..ProptestConfig::default()
    })]

    #[test]
    fn one_cluster_gives_the_same_findings_in_every_form(
        objects in prop::sample::subsequence(faulty_cluster(), 30..40).prop_shuffle(),
        per_file in 1..12usize,
    ) {
        let list = |items: &[Value]| json!({"apiVersion": "v1", "items": items, "kind": "List"});
        let yaml = |items: &[Value]| serde_saphyr::to_string(&list(items)).unwrap();
        let expected = verdicts(&check_stdin(["--complete", "-"], list(&objects).to_string().as_bytes()));
        prop_assert_eq!(expected.0, 1);

        let file = |(index, items)| match index % 2 {
            0 => (format!("part-{index}/objects.json"), format!("{:#}", list(items))),
            _ => (format!("part-{index}.yaml"), yaml(items)),
        };
        let files: Vec<_> = objects.chunks(per_file).enumerate().map(file).collect();
        let members: Vec<_> = files.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect();
        let folder = tempfile::tempdir().unwrap();
        members.iter().for_each(|(name, text)| drop(write(folder.path(), name, text)));
        for (path, stdin) in [
            (Path::new("-"), yaml(&objects).into_bytes()),
            (Path::new("-"), packing::gzip(&packing::tar(&members))),
            (Path::new("-"), packing::zip(&members)),
            (folder.path(), Vec::new()),
        ] {
            prop_assert_eq!(&verdicts(&check_stdin(["--complete", argument(path)], &stdin)), &expected);
        }
    }
}
