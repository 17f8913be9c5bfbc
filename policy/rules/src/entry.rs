//! How a set's entry stands with its `targetRef`. An entry gets one standing, so the entry rules never overlap.

use std::rc::Rc;

use crate::finding::Findings;
use crate::model::{Entry, Fingerprint, Meta, Phase, Pod, Service, Set, Target};
use crate::time::Timestamp;
use crate::view::{Context, Lookup, Management, Proof};
use crate::wording::resync;
use crate::{Finding, Kind, Party};

pub(crate) enum Standing {
    /// The target is gone. With no proof, another object has taken its name, which needs none.
    Missing {
        proof: Option<Proof>,
        changed: Option<Timestamp>,
    },
    Terminal(Rc<Pod>),
    /// The pod lacks the entry's address. That is a fault only in a managed set.
    Elsewhere(Rc<Pod>),
    /// The entry is its live pod's.
    Current(Rc<Pod>),
}

/// None for an entry with nothing to judge, and for one whose target is out of scope, which is noted as unjudged.
pub(crate) fn standing(set: &Set, entry: &Entry, context: &Context<'_>, findings: &mut Findings) -> Option<Standing> {
    let target = entry.target.as_ref()?;
    let replaced = |meta: &Meta| {
        let missing = Standing::Missing { proof: None, changed: meta.changed };
        Fingerprint::differ(meta.uid, target.uid).then_some(missing)
    };
    let gone = |proof| Standing::Missing { proof: Some(proof), changed: None };
    let standing = match target.kind {
        Kind::Pod => match context.view.pod(&target.namespace, &target.name) {
            Lookup::Found(pod) => replaced(&pod.meta).or_else(|| standing_with(entry, pod)),
            // A manifest that names no namespace may be meant for one that the input does not show.
            Lookup::Absent(proof) if !set.meta.unplaced => Some(gone(proof)),
            _ => None,
        },
        Kind::Node if !context.in_review => match context.view.node(&target.name) {
            Lookup::Found(node) => return replaced(&node.meta),
            Lookup::Absent(proof) => Some(gone(proof)),
            Lookup::Unknown => None,
        },
        _ => return None,
    };
    if standing.is_none() {
        findings.unjudged(set.meta.source, target.kind, &target.namespace);
    }
    standing
}

fn standing_with(entry: &Entry, pod: Rc<Pod>) -> Option<Standing> {
    let lacks = |ip| pod.addresses.iter().all(|own| own.ip().is_some_and(|own| own != ip));
    Some(match pod.phase {
        Phase::Unreported => return None,
        _ if pod.is_terminal() => Standing::Terminal(pod),
        _ if entry.address.ip().is_some_and(lacks) => Standing::Elsewhere(pod),
        _ => Standing::Current(pod),
    })
}

/// The entries that name a pod.
pub(crate) fn of_pods(set: &Set) -> impl Iterator<Item = &Entry> {
    set.entries.iter().filter(|entry| entry.target_pod().is_some())
}

/// The Service of a managed set. A set whose Service is out of scope is noted as unjudged.
pub(crate) fn managing_service(set: &Set, context: &Context<'_>, findings: &mut Findings) -> Option<Rc<Service>> {
    match context.management(set) {
        Management::Managed(service) => return Some(service),
        Management::Unknown => findings.unjudged(set.meta.source, Kind::Service, &set.meta.namespace),
        Management::Unmanaged => {}
    }
    None
}

/// A finding that reads "Service shop/web publishes ADDRESS`rest`", grouped with the Service's other sets.
pub(crate) fn finding(set: &Set, entry: &Entry, rest: &str) -> Finding {
    let message = format!("{} publishes {}{rest}", set.publisher(), entry.address);
    let target = entry.target.as_ref().map(|target| format!(" {}", target.reference())).unwrap_or_default();
    let group = message.clone() + &target;
    Finding::on(&set.meta, message).group(group).address(&entry.address).pointer(entry.address_pointer())
}

/// The party for a target that is missing.
pub(crate) fn missing_party(target: &Target, proof: Option<Proof>) -> Party {
    let detail = match proof {
        None => "replaced by one with another uid",
        Some(Proof::Vouched) => "gone",
        Some(Proof::Inferred) => "not in the input",
    };
    Party { object: target.reference(), source: None, role: "target", label: "listed for", detail: detail.into() }
}

/// How to be rid of a stale entry.
pub(crate) fn refresh_help(set: &Set, context: &Context<'_>) -> String {
    let command = set.service.as_ref().map(|service| resync(&set.meta.namespace, service));
    match (context.management(set), command) {
        (Management::Managed(_), Some(command)) => format!("make the controllers write the entries again: {command}"),
        (Management::Unknown, Some(command)) => {
            format!("remove the entry or, if the Service has a selector, make the controllers do so: {command}")
        }
        _ => "remove the entry, or have the controller that writes it do so".into(),
    }
}
