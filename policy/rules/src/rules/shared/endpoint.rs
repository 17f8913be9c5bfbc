//! What the rules about endpoints share: the state of an endpoint's target, when it went stale, and
//! the remedy.
//!
//! A target is in one state, so those rules never overlap.

use std::rc::Rc;

use crate::cluster::context::{Context, Management};
use crate::cluster::scope::Proof;
use crate::cluster::view::Lookup;
use crate::model::{
    Endpoint, EndpointSet, Fingerprint, Meta, Phase, Pod, Service, SetWriter, Target,
};
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::report::finding::Hop;
use crate::report::remedy::{Fix, Step};
use crate::value::timestamp::Timestamp;
use crate::{Finding, Kind, ObjectRef, RelatedObject};

/// How long a healthy controller may take to see that a pod has turned unready.
const REACTION_SECONDS: u64 = 10;

pub(crate) enum TargetState {
    Gone(Proof),
    /// Another object has the target's name. Holds when that was created.
    Replaced(Option<Timestamp>),
    Terminal(Rc<Pod>),
    /// The pod lacks the endpoint's address. That is a fault only in a managed set.
    Elsewhere(Rc<Pod>),
    /// The endpoint is its live pod's.
    Current(Rc<Pod>),
}

/// Finds what became of an endpoint's target. Returns None if there is nothing to check, or if the
/// input does not cover the target. The second case is noted as unchecked.
pub(crate) fn target_state(
    set: &EndpointSet,
    endpoint: &Endpoint,
    context: &Context<'_>,
    findings: &mut Findings<'_>,
) -> Option<TargetState> {
    let target = endpoint.target.as_ref()?;
    let replaced = |meta: &Meta| {
        Fingerprint::differ(meta.uid, target.uid).then_some(TargetState::Replaced(meta.created))
    };
    let state = if target.kind == Kind::Pod {
        match context.view.pod_of_target(target) {
            Lookup::Found(pod) if pod.phase == Phase::Unreported => replaced(&pod.meta),
            Lookup::Found(pod) => {
                return replaced(&pod.meta).or_else(|| state_of_pod(set, endpoint, pod, context));
            }
            // A manifest that names no namespace may be meant for one that the input does not show.
            Lookup::Absent(proof) if !set.meta.namespace_unset => Some(TargetState::Gone(proof)),
            _ => None,
        }
    } else {
        match (!context.in_review).then(|| context.view.node(&target.name))? {
            Lookup::Found(node) => return replaced(&node.meta),
            Lookup::Absent(proof) => Some(TargetState::Gone(proof)),
            Lookup::Unknown => None,
        }
    };
    if state.is_none() {
        findings.unchecked(set.meta.source, target.kind, &target.namespace);
    }
    state
}

fn state_of_pod(
    set: &EndpointSet,
    endpoint: &Endpoint,
    pod: Rc<Pod>,
    context: &Context<'_>,
) -> Option<TargetState> {
    let lacks = |ip| {
        pod.addresses
            .iter()
            .all(|own| own.ip().is_some_and(|own| own != ip))
    };
    let is_elsewhere = endpoint.address.ip().is_some_and(lacks);
    let has_uid = endpoint
        .target
        .as_ref()
        .is_some_and(|target| target.uid.is_some());
    match pod.is_terminal() {
        // It may be the namesake of a pod in another cluster.
        true if set.writer == SetWriter::ThirdParty && is_elsewhere && !has_uid => None,
        true if context.in_review && is_ordinary_ending(set, endpoint, &pod, context) => None,
        true => Some(TargetState::Terminal(pod)),
        false if is_elsewhere => Some(TargetState::Elsewhere(pod)),
        false => Some(TargetState::Current(pod)),
    }
}

/// Whether a terminal pod is listed only because its ending is under way. From Kubernetes 1.27 a
/// kubelet makes every deleted pod terminal before it removes it.
pub(crate) fn is_ordinary_ending(
    set: &EndpointSet,
    endpoint: &Endpoint,
    pod: &Pod,
    context: &Context<'_>,
) -> bool {
    pod.meta.is_terminating() || is_about_to_change(set, endpoint, pod, context)
}

/// The controllers ignore a change of phase alone. They do act on a pod that has just turned
/// unready.
fn is_about_to_change(
    set: &EndpointSet,
    endpoint: &Endpoint,
    pod: &Pod,
    context: &Context<'_>,
) -> bool {
    let is_just_now =
        |time| context.clock.now.is_some() && !context.clock.has_lasted(time, REACTION_SECONDS);
    let follows_readiness =
        || matches!(context.management(set), Management::Managed(it) if !it.publishes_unready);
    endpoint.ready
        && !pod.ready
        && pod.ready_changed.is_some_and(is_just_now)
        && follows_readiness()
}

impl TargetState {
    /// When the endpoint went stale.
    pub(crate) fn onset(
        &self,
        set: &EndpointSet,
        endpoint: &Endpoint,
        context: &Context<'_>,
    ) -> Onset {
        let onset = match self {
            Self::Terminal(pod) if pod.meta.is_terminating() => {
                return Onset::at(pod.finished().max(pod.meta.deletion_requested()));
            }
            // A finished pod never comes back, so it needs no time to settle.
            Self::Terminal(pod) => {
                return Onset::certain(pod.finished())
                    .unconfirmed_if(is_about_to_change(set, endpoint, pod, context));
            }
            Self::Gone(_) => Onset::after(context.last_write(set)),
            Self::Replaced(created) => Onset::at(*created),
            Self::Elsewhere(pod) | Self::Current(pod) if pod.dates_sandbox => {
                Onset::at(pod.sandbox_changed)
            }
            // A new sandbox restarts the containers, which shows as a change of readiness.
            Self::Elsewhere(pod) | Self::Current(pod) => {
                Onset::at(pod.sandbox_changed.max(pod.ready_changed))
            }
        };
        onset.unconfirmed_if(context.is_newer_than_pods(set))
    }

    pub(crate) fn pod(&self) -> Option<&Pod> {
        match self {
            Self::Gone(_) | Self::Replaced(_) => None,
            Self::Terminal(pod) | Self::Elsewhere(pod) | Self::Current(pod) => Some(pod),
        }
    }

    pub(crate) fn related(&self, target: &Target) -> RelatedObject {
        let detail = match self {
            Self::Terminal(pod) | Self::Elsewhere(pod) | Self::Current(pod) => {
                return pod.related("target", "listed for");
            }
            Self::Replaced(_) => "replaced by one with another uid",
            Self::Gone(Proof::Complete) => "gone",
            Self::Gone(Proof::Inferred) => "not in the input",
        };
        RelatedObject::named(target.reference(), "target", "listed for", detail)
    }
}

/// The Service of a managed set. A set whose Service is out of scope is noted as unchecked.
pub(crate) fn managing_service(
    set: &EndpointSet,
    context: &Context<'_>,
    findings: &mut Findings<'_>,
) -> Option<Rc<Service>> {
    match context.management(set) {
        Management::Managed(service) => return Some(service),
        Management::Unknown => {
            findings.unchecked(set.meta.source, Kind::Service, &set.meta.namespace)
        }
        Management::Unmanaged => {}
    }
    None
}

/// A finding that reads "Service shop/web publishes ADDRESS`rest`", grouped with the Service's
/// other sets.
pub(crate) fn finding(
    set: &EndpointSet,
    endpoint: &Endpoint,
    rest: &str,
    context: &Context<'_>,
) -> Finding {
    let message = format!("{} publishes {}{rest}", set.publisher(), endpoint.address);
    let mut finding = set
        .finding(message.clone())
        .address(&endpoint.address)
        .pointer(endpoint.address_pointer());
    if let Some(target) = &endpoint.target {
        finding = finding.keyed(&target.name);
    }
    let group = format!("{message}{} {:?}", finding.key, set.meta.unit);
    with_impact(finding.group(group), set, endpoint, context)
}

/// A finding about an endpoint that no longer says what its target does. `fault` marks the link to
/// the target.
pub(crate) fn stale_finding(
    (set, endpoint): (&EndpointSet, &Endpoint),
    state: &TargetState,
    (rest, fault): (&str, &'static str),
    context: &Context<'_>,
) -> Finding {
    let mut finding =
        finding(set, endpoint, rest, context).onset(state.onset(set, endpoint, context));
    finding = refresh(finding, set, context);
    let Some(target) = &endpoint.target else {
        return finding;
    };
    if let TargetState::Terminal(pod) = state
        && pod.meta.namespace == set.meta.namespace
        && !matches!(context.management(set), Management::Unmanaged)
    {
        let text =
            "if the endpoint stays, as it does up to Kubernetes 1.24.1, delete the finished pod";
        finding = finding.step(context.delete_pod(text, pod));
    }
    if let TargetState::Gone(proof) = state {
        finding = finding.at_most(proof.max_severity());
    }
    let hops = [
        Hop::to(&set.publisher()),
        Hop::named("Endpoint", &endpoint.address),
        Hop::to(&target.reference()).broken(fault),
    ];
    // Every rule's findings on one target are one fault, in both families and in both kinds of set.
    let group = format!(
        "{} for {} {:?}",
        set.publisher(),
        target.reference(),
        set.meta.unit
    );
    finding
        .related(state.related(target))
        .group(group)
        .path(hops)
        .hop_to_node(state.pod().and_then(|pod| pod.node.as_ref()))
}

/// kube-proxy sends traffic to ready endpoints, or to terminating ones when there is no other.
fn with_impact(
    finding: Finding,
    set: &EndpointSet,
    endpoint: &Endpoint,
    context: &Context<'_>,
) -> Finding {
    let ready = endpoint
        .address
        .family()
        .and_then(|family| context.view.ready_addresses(set, family));
    match ready.filter(|_| set.meta.from_cluster) {
        None => finding,
        Some(1) if endpoint.ready => finding.impact(true, "its only ready backend"),
        Some(ready) if endpoint.ready => {
            finding.impact(true, format!("1 of {ready} ready backends"))
        }
        Some(0) if endpoint.terminating => {
            finding.impact(true, "a terminating backend, used while none is ready")
        }
        Some(_) => finding.impact(
            false,
            "not ready, so only clients that read unready addresses go there",
        ),
    }
}

/// Adds the remedy that has `set` written again.
pub(crate) fn refresh(finding: Finding, set: &EndpointSet, context: &Context<'_>) -> Finding {
    let publisher = set.publisher();
    match context.management(set) {
        Management::Managed(_) => resync(finding, publisher, vec![set.meta.kind], context),
        Management::Unknown => {
            let text =
                "remove the endpoint or, if the Service has a selector, make the controllers do so";
            finding.step(Step::command(text, context.kubectl.resync(publisher)))
        }
        Management::Unmanaged if set.writer == SetWriter::Mirror && set.service.is_some() => {
            let command = context.kubectl.resync(ObjectRef {
                kind: Kind::Endpoints,
                ..publisher
            });
            finding.step(Step::command(
                "correct the Endpoints that this EndpointSlice mirrors, or have them mirrored again",
                command,
            ))
        }
        Management::Unmanaged => {
            finding.advice("remove the endpoint, or have the controller that writes it do so")
        }
    }
}

/// Adds the remedy, and the fix, that make the controllers write the endpoints of `service` again.
pub(crate) fn resync(
    finding: Finding,
    service: ObjectRef,
    stale_kinds: Vec<Kind>,
    context: &Context<'_>,
) -> Finding {
    let step = Step::command(
        "make the controllers write the endpoints again",
        context.kubectl.resync(service.clone()),
    );
    Finding {
        fix: context.clock.now.map(|now| Fix::resync(service, now)),
        stale_kinds,
        ..finding.step(step)
    }
}
