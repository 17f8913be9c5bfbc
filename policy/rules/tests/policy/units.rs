//! A repository is many things that are deployed apart.

use podsane_rules::Unit;
use serde_json::Value;

use crate::host::{Input, input};
use crate::objects::*;

fn manifest() -> Value {
    service().manifest()
}

fn portless() -> Value {
    deployment().with("/spec/template/spec/containers/0/ports", ())
}

fn misspelled() -> Value {
    manifest().with("/spec/selector/app", "wbe")
}

fn repository() -> Input {
    input([])
}

#[track_caller]
fn assert_finds(input: Input, expected: &[&str]) {
    let findings = input
        .scan()
        .findings
        .into_iter()
        .filter(|finding| finding.suppressed.is_none());
    assert_eq!(
        findings
            .map(|it| format!("{:?} {}", it.severity, it.key))
            .collect::<Vec<_>>(),
        expected
    );
}

const PORT: &str = r#"Error target-port-missing Service shop/web TCP port "http" in unit-0"#;
const NOTHING: &str = "Info service-selects-nothing Service shop/web in unit-0";
const SLIP: &str = "Warning service-selects-nothing Service shop/web in unit-0";

#[test]
fn a_service_is_checked_with_its_own_unit() {
    assert_finds(
        repository()
            .folder([manifest(), portless()])
            .folder([manifest(), deployment()]),
        &[PORT],
    );
    assert_finds(
        repository()
            .folder([manifest(), deployment()])
            .folder([portless(), job()]),
        &[],
    );
}

#[test]
fn a_service_that_selects_nothing_there_needs_every_match_elsewhere_to_be_at_fault() {
    assert_finds(
        repository()
            .folder([manifest()])
            .folder([portless()])
            .folder([portless()]),
        &[PORT],
    );
    assert_finds(
        repository()
            .folder([manifest()])
            .folder([portless()])
            .folder([deployment()]),
        &[],
    );
    assert_finds(
        repository()
            .folder([manifest()])
            .folder([deployment()])
            .folder([job()]),
        &[],
    );
}

#[test]
fn rendered_output_stands_alone() {
    assert_finds(
        repository().rendered([manifest()]).folder([portless()]),
        &[NOTHING],
    );
    assert_finds(
        repository().folder([manifest()]).rendered([portless()]),
        &[NOTHING],
    );
}

#[test]
fn a_slip_is_found_across_folders() {
    assert_finds(
        repository().folder([misspelled()]).folder([deployment()]),
        &[SLIP],
    );
}

#[test]
fn what_an_unapplied_patch_could_undo_is_info() {
    let patched = || Unit {
        unapplied: Some("its patches".into()),
        ..Unit::default()
    };
    let info = PORT.replace("Error", "Info");
    assert_finds(
        repository().unit(patched(), [manifest(), portless()]),
        &[&info],
    );
    assert_finds(
        repository()
            .folder([manifest()])
            .unit(patched(), [portless()]),
        &[&info],
    );
    let finding = repository()
        .unit(patched(), [manifest(), portless()])
        .scan()
        .findings
        .remove(0);
    assert!(finding.remedy[0].text.contains("rendered output"));
}

#[test]
fn a_unit_that_was_not_read_whole_is_never_said_to_lack_a_workload() {
    let partial = Unit {
        unread: Some("2 templates".into()),
        ..Unit::default()
    };
    let input = repository()
        .unit(partial, [manifest()])
        .folder([portless()]);
    assert!(
        input.scan().findings[0]
            .message
            .ends_with("podsane did not read 2 templates")
    );
    assert_finds(input, &[NOTHING]);
}

#[test]
fn hand_written_sets_and_suppressions_stay_in_their_unit() {
    let bare = || selectorless().manifest();
    let unnamed = hand_written("198.51.100.1").with("/ports/0/name", ());
    let mismatch = "Error endpoint-port-name-mismatch Service shop/web http in unit-0";
    assert_finds(
        repository()
            .folder([bare(), unnamed])
            .folder([bare(), hand_written("198.51.100.1")]),
        &[mismatch],
    );
    let silenced = manifest().annotate("podsane/ignore", "target-port-missing: known");
    assert_finds(
        repository()
            .folder([manifest(), portless()])
            .folder([silenced, portless()]),
        &[PORT],
    );
}

#[test]
fn a_manifest_is_checked_with_the_cluster_that_it_is_given_beside() {
    assert_finds(
        input([web().with("/spec/containers/0/ports", ())]).rendered([manifest()]),
        &[PORT],
    );
}

#[test]
fn another_units_namespace_adds_no_sidecar_unless_it_is_named() {
    let injected = || {
        [object("v1", "Namespace", "shop")
            .manifest()
            .label("istio-injection", "enabled")]
    };
    let unset = [manifest(), portless()].map(|object| object.namespace(()));
    assert_finds(
        repository().folder(unset).folder(injected()),
        &[&PORT.replace("shop", "default")],
    );
    assert_finds(
        repository()
            .folder([manifest(), portless()])
            .folder(injected()),
        &[&PORT.replace("Error", "Warning")],
    );
}

/// The outcome for 20 Services that each select the same 200 Deployments. The first Service targets a
/// port that none has, and the second one that only the last has.
fn overlapping(port_of: fn(u16) -> u16) -> podsane_rules::Outcome {
    const PORT: &str = "/spec/template/spec/containers/0/ports/0";
    let deployments = (100..300).map(|number| {
        let name = if number == 299 { "rare" } else { "http" };
        let port = serde_json::json!({"name": name, "containerPort": port_of(number)});
        deployment().named(&format!("d{number}")).with(PORT, port)
    });
    let targets = ["absent", "rare"].into_iter().chain(["http"; 18]);
    let services = targets.enumerate().map(|(number, target)| {
        manifest()
            .named(&format!("s{number}"))
            .with("/spec/ports/0/targetPort", target)
    });
    let input = input(deployments.chain(services));
    input.run(&input.settings, false)
}

#[test]
fn many_services_with_one_selector_meet_a_sample_that_has_every_port() {
    let outcome = overlapping(|_| 8080);
    let missing = outcome
        .findings
        .iter()
        .filter(|it| it.rule == "target-port-missing");
    assert_eq!(
        missing.map(|it| &*it.object.name).collect::<Vec<_>>(),
        ["s0"]
    );
    assert!(
        outcome.notes[0]
            .message
            .starts_with("20 Services share a selector")
    );
}

#[test]
fn workloads_that_are_too_varied_to_sample_raise_no_alarm_and_get_a_note() {
    let outcome = overlapping(|number| number);
    assert_eq!(outcome.findings, []);
    assert!(
        outcome.notes[0]
            .message
            .ends_with("not checked against those workloads")
    );
}
