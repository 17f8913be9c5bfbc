//! What `why` says of policies, DNS and load balancers without `--from`.

use std::fmt::Write;

use podsane_rules::{Answer, Coverage, Health, Kind};
use serde_json::json;

use crate::objects::*;
use crate::reach_objects::*;
use crate::reach_rules::{balanced, cilium_policy, deny_all, opening, pending, warning};

fn told(answer: &Answer) -> String {
    let causes = answer
        .diagnosis
        .iter()
        .flat_map(|diagnosis| &diagnosis.causes);
    let causes = causes.map(|it| {
        format!(
            "cause: {} {}",
            it.text,
            it.quote.as_deref().unwrap_or_default()
        )
    });
    let sections = answer
        .sections
        .iter()
        .filter(|section| matches!(section.name, "policies" | "exposure"));
    let facts = sections.flat_map(|section| &section.facts);
    let facts = facts.map(|fact| format!("{} {}", if fact.faulty { "!" } else { "-" }, fact.text));
    let unchecked = answer
        .unchecked
        .iter()
        .filter(|it| it.contains("who may connect"))
        .cloned();
    let lines: Vec<_> = causes
        .chain(facts)
        .chain(unchecked)
        .map(|line| format!("    {}\n", line.trim_end()))
        .collect();
    format!("{}\n{}", answer.summary, lines.concat())
}

#[test]
fn what_keeps_clients_away_feeds_the_verdict() {
    use Health::{Degraded, Down, NoFaultFound};
    let by_app = |app: &str| admitting(json!({"podSelector": {"matchLabels": {"app": app}}}));
    let exposed = balanced("web")
        .with("/spec/externalTrafficPolicy", "Local")
        .with("/spec/ports/0/nodePort", 30080);
    let second_node = node()
        .named("node-b")
        .with("/spec", ())
        .with("/status/addresses", ());
    let mut text = String::new();
    for (name, subject, input, state) in [
        ("open", "service/web", cluster([]), NoFaultFound),
        (
            "one client",
            "service/web",
            cluster([deny_all(), by_app("client")]),
            NoFaultFound,
        ),
        (
            "a default denial",
            "service/web",
            cluster([deny_all()]),
            Down,
        ),
        (
            "the Service's port",
            "service/web",
            cluster([opening(json!([{"port": 80}]))]),
            Down,
        ),
        (
            "a client that does not exist",
            "service/web",
            cluster([by_app("clinet")]),
            Down,
        ),
        (
            "a client that may exist",
            "service/web",
            cluster([by_app("clinet")]).covering(Kind::Pod, Coverage::Inferred),
            NoFaultFound,
        ),
        (
            "only the second port is open",
            "service/web",
            cluster([
                service().with("/spec/ports", json!([{"name": "http", "port": 80, "targetPort": "http"}, {"name": "metrics", "port": 9090}])),
                slice().with("/ports", json!([{"name": "http", "port": 8080}, {"name": "metrics", "port": 9090}])),
                opening(json!([{"port": 9090}])),
            ]),
            Degraded,
        ),
        (
            "one of two pods",
            "service/web",
            one_of_two_isolated(),
            Degraded,
        ),
        (
            "a plugin's policy",
            "service/web",
            cluster([deny_all(), cilium_policy()]),
            Health::Unknown,
        ),
        (
            "not read",
            "service/web",
            cluster([]).covering(Kind::NetworkPolicy, Coverage::Inferred),
            NoFaultFound,
        ),
        (
            "pending",
            "service/web",
            cluster([pending(), warning("AllocationFailed")]),
            Degraded,
        ),
        (
            "pending for seconds",
            "service/web",
            cluster([pending().fresh()]),
            Degraded,
        ),
        (
            "exposed",
            "service/web",
            cluster([exposed, second_node.clone()]),
            NoFaultFound,
        ),
        (
            "Local",
            "service/web",
            cluster([local(), second_node]),
            NoFaultFound,
        ),
        ("no DNS", "service/web", cluster(dns_down()), Degraded),
        (
            "an isolated backend",
            "pod/web-0",
            cluster([deny_all()]),
            Down,
        ),
        (
            "an isolated client",
            "pod/client",
            cluster([deny_all(), egress(json!([{"ports": [{"port": 8080}]}]))]),
            NoFaultFound,
        ),
    ] {
        let answer = input.ask("why", subject).unwrap();
        assert_eq!(
            answer.diagnosis.as_ref().unwrap().state,
            state,
            "{name}: {}",
            told(&answer)
        );
        write!(text, "{name}: {}", told(&answer)).unwrap();
    }
    assert_snapshot("what-keeps-clients-away", &text);
}
