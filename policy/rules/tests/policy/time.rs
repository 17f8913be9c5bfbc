//! The time model: how old a fault is, and what a dump that is not one instant can prove.

use podsane_rules::{Finding, Severity};
use serde_json::{Value, json};

use crate::host::{Input, input};
use crate::objects::*;

const TRIGGER: &str = "endpoints.kubernetes.io/last-change-trigger-time";

fn only(rule: &str, objects: impl IntoIterator<Item = Value>) -> Finding {
    let mut findings = input(objects).complete().findings(rule);
    assert_eq!(findings.len(), 1);
    findings.remove(0)
}

fn is_confirmed(slice: Value) -> bool {
    only(
        "endpoint-readiness-mismatch",
        [
            web().version(10),
            stranger().fresh().with("/status", ()),
            service().version(1),
            slice,
        ],
    )
    .unconfirmed
    .is_none()
}

#[test]
fn a_set_that_may_be_newer_than_the_pods_proves_nothing() {
    assert!(is_confirmed(unready_slice().version(9)));
    assert!(!is_confirmed(unready_slice().version(11)));
    let written = |time| {
        unready_slice()
            .version(11)
            .with("/metadata/managedFields", json!([{"time": time}]))
    };
    assert!(is_confirmed(written(AN_HOUR_AGO)));
    assert!(!is_confirmed(written(JUST_NOW)));
}

#[test]
fn that_doubt_settles_once_now_is_long_after_the_reading() {
    let objects = [
        web().version(10),
        service().version(1),
        unready_slice().version(11),
    ];
    assert_eq!(
        only("endpoint-readiness-mismatch", objects).unconfirmed,
        None
    );
}

#[test]
fn a_busy_set_does_not_make_an_old_fault_new() {
    assert!(is_confirmed(
        unready_slice().version(9).annotate(TRIGGER, JUST_NOW)
    ));
    // With no version to tell that it is older than the pods, its own time must.
    assert!(!is_confirmed(unready_slice().annotate(TRIGGER, JUST_NOW)));
}

#[test]
fn a_set_whose_time_was_dropped_is_as_new_as_the_pods_written_before_it() {
    let missing = |version| {
        only(
            "endpoint-target-missing",
            [
                bystander().fresh().version(5),
                stranger().version(9),
                slice().version(version),
            ],
        )
    };
    assert_eq!(
        (missing(4).severity, missing(4).unconfirmed),
        (Severity::Error, None)
    );
    assert_eq!(
        (missing(6).severity, missing(6).unconfirmed),
        (Severity::Info, Some(Severity::Error))
    );
    assert_eq!(missing(4).since(), None, "a deletion leaves no date");
}

#[test]
fn a_fault_dates_from_the_facts_that_make_it_one() {
    let holder = stranger()
        .with("/status/startTime", AN_HOUR_AGO)
        .unready()
        .turned(JUST_NOW);
    let duplicates = input([web(), holder.clone()]).findings("duplicate-pod-ip");
    assert_eq!(
        duplicates.iter().map(Finding::since).collect::<Vec<_>>(),
        [Some(NOW - 3600); 2]
    );
    let evicted = [web().evicted(), holder, slice()];
    assert_eq!(
        only("terminal-pod-in-endpoints", evicted.clone()).since(),
        Some(NOW - 3 * 3600)
    );
    assert_eq!(
        only("endpoint-ip-reused", evicted).since(),
        Some(NOW - 3600)
    );
}

#[test]
fn a_settle_time_of_zero_confirms_everything() {
    let moving = input([
        web().evicted().turned(JUST_NOW).version(1),
        pod("web-1", &[OTHER_IP]).fresh(),
        pod("new", &[]).waiting().fresh(),
        service(),
        slice().version(2),
        lease(IP, "gone"),
        node(),
    ]);
    let unconfirmed = |input: &Input| {
        input
            .scan()
            .findings
            .iter()
            .filter(|finding| finding.unconfirmed.is_some())
            .count()
    };
    assert_eq!(unconfirmed(&moving), 3);
    assert_eq!(
        unconfirmed(&Input {
            settle_seconds: 0,
            ..moving
        }),
        0
    );
}

#[test]
fn later_node_evidence_does_not_age_a_dump() {
    let outcome = Input {
        now: None,
        ..input([
            bystander(),
            sandbox("a", IP).with("/createdAt", AN_HOUR_AGO),
        ])
    }
    .scan();
    assert_eq!(outcome.now, Some(NOW - 3 * 3600));
    assert!(
        outcome
            .findings
            .iter()
            .all(|finding| finding.unconfirmed.is_some())
            && !outcome.findings.is_empty()
    );
}

#[test]
fn an_outcome_says_when_time_alone_would_change_it() {
    let at = |now| {
        Input {
            now: Some(now),
            ..input([
                node(),
                web().fresh(),
                service(),
                endpoints().with("/subsets", ()),
            ])
        }
        .scan()
    };
    let verdicts = |now| {
        at(now)
            .findings
            .iter()
            .map(|finding| (finding.rule, finding.severity))
            .collect::<Vec<_>>()
    };
    let due = at(NOW).valid_until;
    assert_eq!(verdicts(due - 1), verdicts(NOW));
    assert_ne!(verdicts(due), verdicts(NOW));
    assert_eq!(at(NOW + 86_400).valid_until, i64::MAX);
}
