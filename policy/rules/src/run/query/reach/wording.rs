//! The sentences that tell what NetworkPolicies do with a connection.

use super::outcome::{ReachStep, Reachability, Stage};
use crate::cluster::network_policy::{Connection, Decision, RuleMatch, Truth};
use crate::model::{Direction, NetworkPolicy, PortSet};
use crate::report::wording::listed;

/// A sentence lists this many names, and counts the rest.
const MOST_NAMES: usize = 4;

/// As in "a, b, c, d and 7 more", sorted and each name once.
pub(super) fn some_of(names: impl Iterator<Item = String>) -> String {
    let mut names: Vec<_> = names.collect();
    names.sort();
    names.dedup();
    if names.len() > MOST_NAMES + 1 {
        let more = names.split_off(MOST_NAMES).len();
        names.push(format!("{more} more"));
    }
    listed(&names, "and")
}

/// As in "shop/deny-all".
pub(super) fn policy_name(policy: &NetworkPolicy) -> String {
    format!("{}/{}", policy.meta.namespace, policy.meta.name)
}

pub(super) fn policy_step(
    connection: &Connection<'_>,
    direction: Direction,
    decision: &Decision<'_>,
) -> ReachStep {
    let (stage, pod) = match direction {
        Direction::Egress => (Stage::Egress, "the client"),
        Direction::Ingress => (Stage::Ingress, "the pod"),
    };
    let port = format!("{}/{}", connection.port, connection.protocol);
    let policies: Vec<_> = decision
        .isolating
        .iter()
        .map(|it| policy_name(it))
        .collect();
    let isolating = some_of(policies.iter().cloned());
    let text = match (decision.allows, &decision.nearest) {
        (Truth::Yes, _) if connection.stays_in_pod() => "A pod always reaches itself.".into(),
        (Truth::Yes, Some(rule)) if rule.allows.is_yes() => {
            format!(
                "{} allows {port}.{}",
                rule_name(rule, direction),
                range_caveat(rule, connection.port)
            )
        }
        (Truth::Yes, _)
            if direction == Direction::Ingress && connection.destination.backend().is_none() =>
        {
            "The endpoint is outside the cluster, so no NetworkPolicy isolates it.".into()
        }
        (Truth::Yes, _) => format!("No NetworkPolicy isolates {pod}."),
        (Truth::No, nearest) => {
            let nearest = match nearest {
                Some(rule) => describe_nearest(rule, direction),
                None => format!("There is no {direction} rule."),
            };
            format!(
                "NetworkPolicy does not allow {port}, and {pod} is isolated by {isolating}. {nearest}"
            )
        }
        (Truth::Unknown(reason), _) if policies.is_empty() => {
            format!("This is not known, since {reason}.")
        }
        (Truth::Unknown(reason), _) => {
            format!("For {port} this is not known, since {reason}. See NetworkPolicy {isolating}.")
        }
    };
    ReachStep {
        policies,
        ..stage.step(decision.allows.into(), text)
    }
}

/// As in "ingress[0] of shop/web".
fn rule_name(rule: &RuleMatch<'_>, direction: Direction) -> String {
    format!(
        "Rule {direction}[{}] of {}",
        rule.index,
        policy_name(rule.policy)
    )
}

fn range_caveat(rule: &RuleMatch<'_>, port: i64) -> &'static str {
    let is_inside = |ports: &PortSet| matches!(ports, PortSet::Range(range) if *range.start() < port && port <= *range.end());
    if rule.rule.ports.iter().any(|it| is_inside(&it.ports)) {
        " Its range needs a network plugin that supports endPort."
    } else {
        ""
    }
}

fn describe_nearest(nearest: &RuleMatch<'_>, direction: Direction) -> String {
    let rule = nearest.rule;
    let other_end = match direction {
        Direction::Egress => "the destination",
        Direction::Ingress => "the client",
    };
    let miss = match (nearest.has_peer.is_no(), nearest.has_port.is_no()) {
        _ if nearest.has_service_port => {
            "That is the Service's port, but policies match the pod's.".into()
        }
        _ if nearest.has_other_protocol => "That is the right number, but another protocol.".into(),
        (true, true) => format!("That is neither {other_end} nor the port."),
        (true, false) => format!("That does not include {other_end}."),
        (false, _) => "That does not include the port.".into(),
    };
    format!(
        "{} comes nearest: it allows {} {} {}. {miss}",
        rule_name(nearest, direction),
        rule.describe_ports(),
        direction.peers_field(),
        rule.describe_peers()
    )
}

/// Backs the result for the connection, and tells of DNS where that is in the way too.
pub(super) fn summary(connection: Reachability, dns: Reachability, steps: &[ReachStep]) -> String {
    let first_with = |results: &[Reachability]| {
        let mut steps = steps.iter().filter(|step| step.stage != Stage::Dns);
        steps.find(|step| results.contains(&step.result))
    };
    let is_of_policy = |step: &ReachStep| matches!(step.stage, Stage::Egress | Stage::Ingress);
    let stop = first_with(&[Reachability::Denied, Reachability::Partly]);
    let doubt = first_with(&[Reachability::Unknown]);
    let of_connection = match (connection, stop, doubt) {
        (Reachability::Denied, Some(step), _) if is_of_policy(step) => {
            "NetworkPolicy does not allow this connection."
        }
        (Reachability::Partly, Some(step), _) if is_of_policy(step) => {
            "NetworkPolicy does not allow some of these connections."
        }
        (Reachability::Partly, ..) => "Some connections do not arrive.",
        (Reachability::Denied, Some(step), _) | (Reachability::Unknown, _, Some(step)) => {
            &step.text
        }
        (Reachability::Allowed, ..) => "Nothing that was read stops the connection.",
        _ => "The input does not decide this.",
    };
    let of_dns = match dns {
        Reachability::Denied => " The client cannot look the name up.",
        Reachability::Partly => " Some of the client's DNS look-ups fail.",
        Reachability::Allowed | Reachability::Unknown => "",
    };
    format!("{of_connection}{of_dns}")
}
