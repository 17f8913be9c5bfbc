//! Command lines that are typed with kubectl's habits.

use tempfile::tempdir;

use super::EXAMPLE;
use crate::harness::podsane;
use crate::lab::MockApi;
use crate::lab::objects::{PodState, node, pod};

#[test]
fn each_spelling_of_a_question_gets_the_same_answer() {
    let expected = podsane(["why", "service/web", "-n", "shop", "--format=json", EXAMPLE]).json();
    for typed in [
        "why service web -n shop -o json",
        "-n shop why service web -ojson",
        "--namespace=shop why -o json service/web",
        "why service web -A --output json",
    ] {
        let run = podsane(typed.split(' ').chain([EXAMPLE]));
        assert_eq!(run.json(), expected, "{typed}");
    }
}

#[test]
fn all_namespaces_wins_over_one_and_as_is_passed_on_to_suggested_commands() {
    let mut elsewhere = pod("ledger-0", "10.244.1.9", PodState::Ready);
    elsewhere["metadata"]["namespace"] = "billing".into();
    let web = pod("web-0", "10.244.1.8", PodState::Ready);
    let api = MockApi::start(&[node(), web, elsewhere]);
    let folder = tempdir().unwrap();
    let kubeconfig = format!("--kubeconfig={}", api.kubeconfig(folder.path()).display());
    let check = |flags: &[&str]| {
        let rest = [&kubeconfig, "-n", "shop", "check", "--live", "-o", "json"];
        podsane([flags, &rest].concat()).json()
    };
    assert_eq!(check(&[])["summary"]["objects"]["Pod"], 1);
    assert_eq!(check(&["-A"])["summary"]["objects"]["Pod"], 2);

    let tell = super::scripted_flag(folder.path(), serde_json::json!({"tell": true}));
    let run = podsane(["check", "--live", &kubeconfig, "--as", "viewer", &tell]);
    assert!(run.stdout.contains(" --as=viewer"), "{run:#?}");
    podsane(["check", "--as=viewer", EXAMPLE]).assert_refused(&["--live"]);
}
