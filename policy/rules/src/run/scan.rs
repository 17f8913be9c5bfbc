//! Runs every enabled rule over a whole cluster.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::cluster::tables::Tables;
use crate::cluster::view::View;
use crate::report::collector::Findings;
use crate::report::finding::consolidate;
use crate::report::status::{MissingInput, RuleStatus};
use crate::report::wording::counted;
use crate::rules::RULES;
use crate::rules::prerequisite::{absence, addresses};
use crate::rules::rule::{Check, Checked, Rule};
use crate::run::statuses::Statuses;
use crate::run::suppress;
use crate::settings::suppression::Suppression;
use crate::value::kind::KINDS;
use crate::{Finding, Kind, Note};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    pub findings: Vec<Box<Finding>>,
    pub rules: Vec<RuleStatus>,
    pub missing: Vec<MissingInput>,
    pub notes: Vec<Note>,
    /// Objects that could not be decoded.
    pub problems: Vec<Note>,
    pub suppressions: Vec<Suppression>,
    /// The time that stood for now.
    pub now: Option<i64>,
    /// Before this time, the same input gives the same findings.
    pub valid_until: i64,
}

pub(crate) fn run(cluster: &Cluster, context: &Context<'_>) -> Outcome {
    let mut statuses = Statuses::new(cluster, context.kubectl);
    let start = |rule: &'static Rule| {
        let level = statuses.start(rule, context.settings)?;
        Some((
            rule,
            Findings::new(rule.name, level, &context.clock, &cluster.scope.units),
        ))
    };
    let mut running: Vec<_> = RULES.iter().filter_map(start).collect();
    check_objects(&mut running, cluster, context);
    let mut findings = drain(&mut running, cluster);
    for (rule, causes) in &mut running {
        for check in rule.checks {
            if let Check::Cause(check) = check {
                check(cluster, context, &mut findings, causes);
            }
        }
        statuses.finish(rule, &causes.gaps);
    }
    findings.append(&mut drain(&mut running, cluster));
    findings.append(&mut check_rows(cluster, context, &mut statuses));

    let (rules, missing) = statuses.into_lists();
    let mut notes = notes(cluster);
    let suppressions =
        suppress::apply(cluster, context.settings, &rules, &mut findings, &mut notes);
    forget_suppressed_causes(&mut findings);
    let now = context.clock.now;
    let valid_until = context.clock.due();
    Outcome {
        findings,
        rules,
        missing,
        notes,
        problems: Vec::new(),
        suppressions,
        now,
        valid_until,
    }
}

/// Each object meets all rules in turn, while it and what it refers to are in the processor's
/// cache.
fn check_objects(running: &mut [(&Rule, Findings<'_>)], cluster: &Cluster, context: &Context<'_>) {
    let pods = cluster.pods.iter().map(|pod| Checked::Pod(pod));
    let sets = cluster.sets.iter().map(|set| Checked::EndpointSet(set));
    let services = cluster
        .services
        .iter()
        .map(|service| Checked::Service(service, Some(cluster)));
    for checked in pods
        .chain(sets)
        .chain(services)
        .chain([Checked::Cluster(cluster)])
    {
        for (rule, findings) in &mut *running {
            rule.check(checked, context, findings);
        }
    }
}

/// Runs the checks of kubectl's tables. A rule that was skipped for lack of whole objects has then
/// run in part.
fn check_rows(
    cluster: &Cluster,
    context: &Context<'_>,
    statuses: &mut Statuses<'_>,
) -> Vec<Box<Finding>> {
    let tables = Tables::new(cluster);
    let mut running = Vec::new();
    for rule in RULES {
        for check in rule.checks {
            if let Check::Rows(kinds, check) = check
                && kinds.iter().any(|&kind| tables.has(kind, cluster))
                && let Some(level) = rule.level(context.settings)
            {
                let mut findings =
                    Findings::new(rule.name, level, &context.clock, &cluster.scope.units);
                check(&tables, &mut findings);
                statuses.note_partial_run(rule);
                running.push((rule, findings));
            }
        }
    }
    drain(&mut running, cluster)
}

/// Takes what the rules have found so far, in their order.
fn drain(running: &mut [(&Rule, Findings<'_>)], cluster: &Cluster) -> Vec<Box<Finding>> {
    let mut all = Vec::new();
    for (_, findings) in running {
        let mut found = std::mem::take(&mut findings.found);
        consolidate(&mut found);
        found
            .iter_mut()
            .for_each(|finding| add_nodes(finding, cluster));
        all.append(&mut found);
    }
    all
}

/// A finding concerns the nodes that it names, and those of the pods that it names or only counts.
fn add_nodes(finding: &mut Finding, cluster: &Cluster) {
    let omitted = std::mem::take(&mut finding.omitted_pods);
    let objects = [&finding.object]
        .into_iter()
        .chain(&omitted)
        .chain(finding.related.iter().map(|related| &related.object));
    finding.nodes.extend(objects.filter_map(|object| {
        match object.kind {
            Kind::Node | Kind::CiliumNode => Some(object.name.clone()),
            Kind::Pod => cluster
                .pod(object.namespace(), &object.name)
                .found()?
                .node
                .clone(),
            _ => None::<Rc<str>>,
        }
    }));
    finding.nodes.sort();
    finding.nodes.dedup();
    finding.nodes.shrink_to_fit();
}

/// Silencing a cause does not silence its symptoms, which then stand alone.
fn forget_suppressed_causes(findings: &mut [Box<Finding>]) {
    let suppressed = findings
        .iter()
        .filter(|finding| finding.suppressed.is_some());
    let suppressed: FxHashSet<_> = suppressed.map(|finding| finding.key.clone()).collect();
    for finding in findings {
        finding.cause.take_if(|cause| suppressed.contains(cause));
    }
}

fn notes(cluster: &Cluster) -> Vec<Note> {
    let mut notes: Vec<_> = redaction_note(cluster)
        .into_iter()
        .chain(replacement_note(cluster))
        .chain(cluster.sampling_notes())
        .collect();
    if cluster.scope.has(Kind::HeldAddress) {
        notes.push(
            String::from("no rule reads an address log, which only answers `podsane ip`").into(),
        );
    }
    // One kind of set often freezes while the other is right, so seeing one says little about the
    // other.
    if let Some(set) = cluster.sets.iter().find(|set| set.meta.from_cluster) {
        for &kind in KINDS.sets.iter().filter(|&&kind| !cluster.scope.has(kind)) {
            notes.push(
                format!(
                    "only {} were checked: {}",
                    set.meta.kind.plural(),
                    absence(cluster, &[kind])
                )
                .into(),
            );
        }
    }
    notes
}

/// A manifest says what a Service will be, which a cluster's sets cannot reflect yet.
fn replacement_note(cluster: &Cluster) -> Option<Note> {
    let manifests = cluster
        .services
        .iter()
        .filter(|service| !service.meta.from_cluster && service.selects_pods());
    let count = manifests
        .filter(|service| {
            cluster
                .sets_of(service)
                .iter()
                .any(|set| set.meta.from_cluster)
        })
        .count();
    let services = counted(count, "Service");
    let note = format!(
        "manifests replace {services} of the cluster, whose endpoints were not compared with its pods"
    );
    (count > 0).then(|| note.into())
}

pub(crate) fn redaction_note(cluster: &Cluster) -> Option<Note> {
    let of_nodes = cluster.nodes.iter().flat_map(|node| &node.addresses);
    let of_services = cluster
        .services
        .iter()
        .flat_map(|service| service.addresses());
    let count = addresses(cluster, &[Kind::Pod, Kind::Endpoints])
        .chain(of_nodes)
        .filter(|it| it.is_redacted())
        .count()
        + of_services.filter(|it| it.is_redacted()).count();
    let note = || {
        format!(
            "the input has {}, which cannot be compared",
            counted(count, "redacted address")
        )
        .into()
    };
    (count > 0).then(note)
}
