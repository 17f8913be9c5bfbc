//! How far each rule got, and what the input would need for all of them to run.

use crate::cluster::Cluster;
use crate::report::collector::Gaps;
use crate::report::remedy::Kubectl;
use crate::report::status::{MissingInput, RuleStatus, Status};
use crate::report::wording::{counted, listed};
use crate::rules::prerequisite::{
    Prerequisite, collect_command, is_node_evidence, plurals, unavailability,
};
use crate::rules::rule::Rule;
use crate::run::network_plugin::NetworkPlugin;
use crate::{Kind, Settings, Severity};

pub(crate) struct Statuses<'a> {
    cluster: &'a Cluster,
    kubectl: &'a Kubectl,
    rules: Vec<RuleStatus>,
    lacking: Vec<Kind>,
    plugin: Option<NetworkPlugin>,
}

impl<'a> Statuses<'a> {
    pub(crate) fn new(cluster: &'a Cluster, kubectl: &'a Kubectl) -> Self {
        Self {
            cluster,
            kubectl,
            rules: Vec::new(),
            lacking: Vec::new(),
            plugin: NetworkPlugin::of(cluster),
        }
    }

    /// The level at which `rule` runs. None if it is off or is skipped.
    pub(crate) fn start(&mut self, rule: &Rule, settings: &Settings) -> Option<Severity> {
        let level = rule.level(settings);
        let status = if level.is_some() {
            Status::Evaluated
        } else {
            Status::Off
        };
        self.rules.push(RuleStatus {
            rule: rule.name,
            status,
            reason: None,
            remedy: None,
        });
        let mut reasons = Vec::new();
        let mut kinds = Vec::new();
        for prerequisite in rule.prerequisites.iter().filter(|_| level.is_some()) {
            if let Some(reason) = prerequisite.unmet(self.cluster) {
                kinds.extend(prerequisite.kinds());
                if !reasons.contains(&reason) {
                    reasons.push(reason);
                }
            }
        }
        self.lower(rule, Status::Skipped, &reasons, &kinds, None);
        level.filter(|_| reasons.is_empty())
    }

    /// Marks `rule` as partial if it could not see all that it needed.
    pub(crate) fn finish(&mut self, rule: &Rule, gaps: &Gaps) {
        let cluster = self.cluster;
        let mut kinds: Vec<_> = gaps.kinds.iter().map(|(kind, _)| *kind).collect();
        let mut places = gaps
            .kinds
            .iter()
            .filter(|(kind, _)| kind.is_namespaced())
            .map(|(_, place)| place.as_deref());
        let mut namespace = places
            .next()
            .flatten()
            .filter(|&first| places.all(|other| other == Some(first)));
        let mut reasons = Vec::new();
        if gaps.objects > 0 {
            let place = namespace
                .map(|namespace| format!(" in namespace {namespace}"))
                .unwrap_or_default();
            let lacking = listed(&plurals(&kinds), "and");
            let objects = counted(gaps.objects, "object");
            reasons.push(format!("needs {lacking}{place} to check {objects}"));
        }
        if rule.prerequisites.contains(&Prerequisite::AllNamespaces)
            && cluster.scope.is_narrowed(Kind::Pod)
        {
            reasons.push(
                "the pods of other namespaces were not read, and may have the same addresses"
                    .into(),
            );
            kinds.push(Kind::Pod);
            namespace = None;
        }
        let required = rule
            .prerequisites
            .iter()
            .flat_map(|prerequisite| prerequisite.kinds());
        kinds.extend(required.filter(|&kind| cluster.scope.unavailable(kind).is_some()));
        for &kind in Kind::ALL.iter().filter(|kind| kinds.contains(kind)) {
            if let Some(reason) = unavailability(cluster, kind) {
                reasons.push(reason);
                namespace = None;
            }
        }
        self.lower(rule, Status::Partial, &reasons, &kinds, namespace);
    }

    /// Marks a skipped rule as partial, since it has checked what a table shows.
    pub(crate) fn note_partial_run(&mut self, rule: &Rule) {
        let is_skipped =
            |own: &&mut RuleStatus| own.rule == rule.name && own.status == Status::Skipped;
        if let Some(own) = self.rules.iter_mut().find(is_skipped) {
            own.status = Status::Partial;
        }
    }

    /// Does nothing if there is no reason to.
    fn lower(
        &mut self,
        rule: &Rule,
        status: Status,
        reasons: &[String],
        kinds: &[Kind],
        namespace: Option<&str>,
    ) {
        if let Some(own) = self
            .rules
            .iter_mut()
            .rfind(|own| own.rule == rule.name && !reasons.is_empty())
        {
            let remedy = match self.plugin {
                Some(plugin) => plugin.collect_command(kinds, namespace, self.kubectl),
                None => Some(collect_command(kinds, namespace, self.kubectl)),
            };
            *own = RuleStatus {
                rule: rule.name,
                status,
                reason: Some(reasons.join("; ")),
                remedy,
            };
            self.lacking.extend(kinds);
        }
    }

    pub(crate) fn into_lists(self) -> (Vec<RuleStatus>, Vec<MissingInput>) {
        let scope = &self.cluster.scope;
        if !self.lacking.is_empty() && !scope.has_cluster() {
            return (
                self.rules,
                vec![MissingInput {
                    what: "a cluster's state".into(),
                    command: None,
                }],
            );
        }
        let is_rare = |kind: &Kind| kind.resource().optional && scope.unavailable(*kind).is_none();
        let lacking = self.lacking.iter().copied().filter(|kind| !is_rare(kind));
        let (mut on_node, served): (Vec<_>, Vec<_>) =
            lacking.partition(|&kind| is_node_evidence(kind));
        let mut missing = Vec::new();
        if !served.is_empty() {
            // One dump of all kinds is closer to one instant than two dumps are.
            let present = Kind::ALL
                .iter()
                .copied()
                .filter(|&kind| scope.has_objects(kind) && !is_node_evidence(kind));
            let command = collect_command(
                &present.chain(served.iter().copied()).collect::<Vec<_>>(),
                None,
                self.kubectl,
            );
            missing.push(MissingInput {
                what: what_is_missing(self.cluster, &served),
                command: Some(command),
            });
        }
        if let Some(plugin) = self.plugin {
            missing.extend(plugin.missing_service_maps(&on_node));
            on_node.retain(|&kind| plugin.is_collected_by_script(kind));
        }
        if !on_node.is_empty() {
            let command = Some(collect_command(&on_node, None, self.kubectl));
            let mut evidence = Kind::ALL
                .iter()
                .filter(|&&kind| is_node_evidence(kind) && kind != Kind::HeldAddress);
            let has_some = evidence.any(|&kind| scope.has_objects(kind));
            let what = if has_some {
                "more node evidence"
            } else {
                "node evidence"
            };
            missing.push(MissingInput {
                what: what.into(),
                command,
            });
        }
        (self.rules, missing)
    }
}

/// As in "Nodes and a full dump of Pods". A kind is in the second part when the input has some of
/// its namespaces or fields, as in kubectl's table, and not enough.
fn what_is_missing(cluster: &Cluster, kinds: &[Kind]) -> String {
    let (partial, absent): (Vec<_>, Vec<_>) = kinds
        .iter()
        .partition(|&&kind| cluster.scope.has(kind) || cluster.scope.has_rows(kind));
    let mut parts = plurals(&absent);
    if !partial.is_empty() {
        parts.push(format!(
            "a full dump of {}",
            listed(&plurals(&partial), "and")
        ));
    }
    listed(&parts, "and")
}
