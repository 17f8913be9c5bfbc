//! Whatever was not read, or not judged, shows in the report.

use serde_json::json;

use super::packing::{gzip, tar, zip};
use super::{
    WRONG_PORT, argument, assert_finds_evicted_pod, check_folder, deployment, folder_with,
    location, mentions, service, text_of,
};
use crate::harness::{Run, check, check_stdin, set, write};

const SET_ASIDE: &str = "--complete is set aside";

/// A sound dump, with these files beside it.
fn beside_a_dump(files: &[(&str, &[u8])]) -> Run {
    let folder = folder_with(&[("cluster.json", &text_of("kubectl/list.json"))]);
    files
        .iter()
        .for_each(|(name, content)| drop(write(folder.path(), name, content)));
    check(["--complete", argument(folder.path())])
}

#[test]
fn a_skipped_data_file_gets_a_note_and_sets_complete_aside() {
    for (name, content, cause) in [
        (
            "pods.yaml",
            &b"\x1b[96mapiVersion\x1b[0m: v1\n"[..],
            "colour codes",
        ),
        ("pods.json", b"\x1b[1;39m{\x1b[0m\n", "colour codes"),
        ("pods.yaml.bz2", b"BZh91AY&SY", "extract it"),
        ("pods.json", b"", "empty"),
        ("pods.yaml", b"NAME    READY\nweb-0   1/1\n", "-o json"),
        (
            "pods.gz",
            &gzip(b"error: you must be logged in\n"),
            "does not start as",
        ),
        (
            "things.json",
            br#"[{"metadata": {"name": "a", "uid": "u"}}]"#,
            "no `kind`",
        ),
        (
            "in.tar",
            &tar(&[("pods.yaml", b"\0\0\0a\0\0\0p")]),
            "binary data",
        ),
    ] {
        let run = beside_a_dump(&[(name, content)]);
        assert_finds_evicted_pod(&run);
        assert!(
            [name, cause, SET_ASIDE]
                .iter()
                .all(|words| mentions(&run, words)),
            "{name}: {run:#?}"
        );
    }
}

#[test]
fn a_configuration_of_some_tool_is_no_doubt_on_the_dump() {
    let version = "apiVersion: troubleshoot.sh/v1beta2\nkind: SupportBundle\nspec: {versionNumber: v0.50.0}\n";
    let beside = |text: &str| beside_a_dump(&[("version.yaml", text.as_bytes())]);
    assert_eq!(
        beside(version).json()["notes"],
        beside_a_dump(&[]).json()["notes"]
    );
    assert!(mentions(
        &beside(&format!("{version}metadata: {{}}\n")),
        SET_ASIDE
    ));
}

#[test]
fn an_ignored_folder_gets_a_note_only_if_it_holds_data() {
    let ignoring = |name| beside_a_dump(&[(".gitignore", b"out/\n"), (name, b"")]);
    let run = ignoring("out/deep/pods.yaml");
    assert!(
        mentions(&run, "left out by .gitignore") && mentions(&run, SET_ASIDE),
        "{run:#?}"
    );
    assert_eq!(
        ignoring("out/deep/main.o").json()["notes"],
        beside_a_dump(&[]).json()["notes"]
    );
}

#[test]
fn what_is_known_to_be_something_else_gets_no_note() {
    let run = beside_a_dump(&[
        ("tsconfig.json", br#"{"strict": true}"#),
        ("app.log.1.gz", &gzip(b"started\n")),
        (
            "queue.libsonnet",
            b"{\n  apiVersion: 'v1',\n  data: { [k]: 'x' for k in ['a'] },\n} + { extra:: true }\n",
        ),
        (
            "queue.cue",
            b"queue: {\n\tapiVersion: \"v1\"\n\tkind: *\"Pod\" | string\n}\n",
        ),
        ("logo.png", b"\x89PNG\0\0"),
    ]);
    assert_finds_evicted_pod(&run);
    assert_eq!(run.json()["notes"], beside_a_dump(&[]).json()["notes"]);
}

#[test]
fn a_kind_that_is_nearly_a_judged_one_gets_a_note() {
    let notes = |api_version: &str, kind: &str| {
        let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        check_stdin(["-"], object.to_string().as_bytes()).json()["notes"].to_string()
    };
    for (api_version, kind, meant) in [
        ("v1", "service", "Service"),
        ("v1", "Servcie", "Service"),
        ("v1", "Pods", "Pod"),
        ("core/v1", "Service", "Service"),
        ("v1", "Deployment", "Deployment"),
        ("app/v1", "Deployment", "Deployment"),
        ("batch/v1", "Deployment", "Deployment"),
        ("discovery.k8s.oi/v1", "EndpointSlice", "EndpointSlice"),
    ] {
        assert!(
            notes(api_version, kind).contains(&format!("did you mean `{meant}`")),
            "{api_version} {kind}"
        );
    }
    for (api_version, kind) in [
        ("serving.knative.dev/v1", "Service"),
        ("events.k8s.io/v1", "Event"),
        ("v1", "Secret"),
    ] {
        assert_eq!(notes(api_version, kind), "[]");
    }
}

#[test]
fn an_object_that_wraps_others_gets_a_note() {
    let holding = |inner| {
        let outer = json!({"apiVersion": "template.openshift.io/v1", "kind": "Template", "metadata": {"name": "t"}, "objects": [inner]});
        mentions(
            &check_stdin(["-"], outer.to_string().as_bytes()),
            "wraps a Service",
        )
    };
    assert!(holding(
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}})
    ));
    assert!(!holding(
        json!({"apiVersion": "v1", "kind": "Service", "name": "only-a-reference"})
    ));
}

#[test]
fn bytes_after_an_archive_get_a_note_and_padding_does_not() {
    let dump = text_of("kubectl/list.json");
    let members = [("cluster.json", dump.as_bytes())];
    for packed in [
        zip(&members),
        tar(&members),
        gzip(dump.as_bytes()),
        gzip(&tar(&members)),
    ] {
        for (after, is_noted) in [(zip(&members), true), (vec![0; 600], false)] {
            let run = check_stdin(["-"], &[&packed[..], &after].concat());
            assert_finds_evicted_pod(&run);
            assert_eq!(mentions(&run, "bytes follow the end"), is_noted, "{run:#?}");
        }
    }
}

#[test]
fn a_syntax_error_names_the_stray_character() {
    let yaml = service("web", "http");
    let json = text_of("kubectl/list.json");
    for (text, words) in [
        (format!("{yaml}`\n"), "invalid YAML: a backtick"),
        (format!("{json}`\n"), "invalid JSON: a backtick"),
        (
            yaml.replace("kind:", "\x1b[96mkind\x1b[0m:"),
            "<stdin>:2: invalid YAML: an escape",
        ),
        (
            json.replacen("\"v1\"", "\x1b[32m\"v1\"", 1),
            "<stdin>:2: invalid JSON: an escape",
        ),
        (
            yaml.replace("\n  ", "\n\u{a0}\u{a0}"),
            "invalid YAML: a no-break space",
        ),
        (
            yaml.replace("kind: ", "kind:\u{a0}"),
            "<stdin>:2: invalid YAML: a no-break space",
        ),
        (
            yaml.replace(": ", ":\u{a0}").replace(":\n", ":\u{a0}\n"),
            "<stdin>:1: invalid YAML: a no-break space",
        ),
        (
            r#"{"apiVersion": "v1",}"#.into(),
            "invalid JSON: a comma follows the last member",
        ),
        (
            json.replace("\"kind\": ", "\"kind\":\u{a0}"),
            "invalid JSON: a no-break space",
        ),
    ] {
        check_stdin(["-"], text.as_bytes()).assert_refused(&[words]);
    }
    let in_text = yaml.replace(
        "name: web",
        "name: web\n  annotations:\n    a: one\u{a0}`two`",
    );
    assert_eq!(check_stdin(["-"], in_text.as_bytes()).exit, 0);
}

#[test]
fn programs_own_lines_are_passed_over() {
    for source in ["kubectl/list.json", "kubectl/list.yaml"] {
        let before = "WARNING: Kubernetes configuration file is group-readable\nwalk.go:75: found symbolic link: a\n";
        let text = format!(
            "{before}{}Cluster info dumped to standard output\n",
            text_of(source)
        );
        assert_finds_evicted_pod(&check_stdin(["-"], text.as_bytes()));
    }
}

#[test]
fn null_is_an_absent_field_only_in_ranchers_files() {
    for source in ["kubectl/list.json", "kubectl/list.yaml"] {
        let text = text_of(source)
            .replace("\"shop\"", "shop")
            .replace("shop", "\"null\"");
        assert_eq!(
            check_stdin(["-"], text.as_bytes()).findings(),
            set(["terminal-pod-in-endpoints Endpoints null/web"])
        );
    }
    let [pods, endpoints] = ["pods", "endpoints"]
        .map(|name| text_of(&format!("rancher/yamls/namespaced/shop/v1/{name}.yaml")));
    assert_finds_evicted_pod(&check_stdin(
        ["-"],
        format!("{pods}\n---\n{endpoints}").as_bytes(),
    ));
}

#[test]
fn the_insights_archive_tells_kinds_by_its_folders() {
    let object = |name: &str| {
        json!({"metadata": {"name": name, "namespace": "shop", "uid": name}}).to_string()
    };
    let run = check_folder(&[
        ("config/pod/shop/web-0.json", &object("web-0")),
        ("config/pod/node/web-1.json", &object("web-1")),
        ("config/node/node-a.json", &object("node-a")),
        (
            "config/configmaps/kube-system/cluster-config-v1/install-config",
            "apiVersion: v1\nmetadata:\n  name: demo\n",
        ),
    ]);
    assert_eq!(
        (run.exit, &run.json()["summary"]["objects"]),
        (0, &json!({"Node": 1, "Pod": 2})),
        "{run:#?}"
    );
}

#[test]
fn a_field_keeps_its_line_beside_a_namesake_at_another_depth() {
    let with_label =
        service("web", "htp").replace("name: web", "name: web\n  labels: {spec: a, ports: b}");
    let run = check_stdin(["-"], (with_label + &deployment("web", "http")).as_bytes());
    assert_eq!(
        (run.findings(), &location(&run)["line"]),
        (set([WRONG_PORT]), &json!(10))
    );
}
