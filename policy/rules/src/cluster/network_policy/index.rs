//! Finds the policies that select a pod, by index, so that nothing costs policies times pods.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::matching::{CONTROLLER_LABELS, same_namespace};
use super::truth::{Truth, Uncertainty};
use crate::cluster::{Backend, Cluster, Labelled};
use crate::model::{
    Direction, Labels, Meta, Namespace, NetworkPolicy, Operator, PluginPolicy, Requirement,
};
use crate::report::wording::is_placeholder;
use crate::value::order;

/// Ordered by [`place`].
type Policies = Vec<Rc<NetworkPolicy>>;

type NamespacedName = (Rc<str>, Rc<str>);

#[derive(Default)]
pub(crate) struct PolicyIndex {
    /// By the key and the value of the rarest label that each requires.
    by_label: FxHashMap<Rc<str>, FxHashMap<Rc<str>, Policies>>,
    /// Those that require no particular label.
    general: Policies,
    /// The units that have a policy, by its namespace and name.
    units_by_name: FxHashMap<NamespacedName, Vec<Option<u32>>>,
    /// Ordered by unit.
    namespaces: FxHashMap<Rc<str>, Vec<Rc<Namespace>>>,
    /// Ordered by namespace, so those of the whole cluster come first.
    pub(super) plugin_policies: Vec<Rc<PluginPolicy>>,
    /// The position in `PLUGINS` of the network plugin that the cluster runs.
    pub(super) plugin: OnceCell<Option<usize>>,
}

/// An object's unit, and its namespace if it names one.
fn place(meta: &Meta) -> (Option<u32>, Option<&str>) {
    (
        meta.unit,
        (!meta.namespace_unset).then_some(&meta.namespace),
    )
}

/// The requirements of a policy by which every pod that it may select can be looked up.
fn indexable(policy: &NetworkPolicy) -> impl Iterator<Item = &Requirement> {
    policy.pods.0.iter().filter(|requirement| {
        requirement.operator == Operator::In
            && !CONTROLLER_LABELS.contains(&&*requirement.key)
            && !requirement.values.iter().any(|value| is_placeholder(value))
    })
}

impl PolicyIndex {
    fn new(cluster: &Cluster) -> Self {
        let mut index = Self::default();
        let mut policies = cluster.network_policies.clone();
        policies.sort_by(|a, b| place(&a.meta).cmp(&place(&b.meta)));
        let mut counts: FxHashMap<_, usize> = FxHashMap::default();
        for requirement in policies.iter().flat_map(|policy| indexable(policy)) {
            *counts
                .entry((&requirement.key, &requirement.values))
                .or_default() += 1;
        }
        for policy in &policies {
            let name = (policy.meta.namespace.clone(), policy.meta.name.clone());
            let units = index.units_by_name.entry(name).or_default();
            units.push(policy.meta.unit);
            match indexable(policy).min_by_key(|it| counts[&(&it.key, &it.values)]) {
                Some(rarest) => {
                    let by_value = index.by_label.entry(rarest.key.clone()).or_default();
                    for value in &rarest.values {
                        let list = by_value.entry(value.clone()).or_default();
                        list.push(policy.clone());
                    }
                }
                None => index.general.push(policy.clone()),
            }
        }
        let mut namespaces = cluster.namespaces.clone();
        namespaces.sort_by_key(|it| it.meta.unit);
        for namespace in namespaces {
            let namesakes = index.namespaces.entry(namespace.meta.name.clone());
            namesakes.or_default().push(namespace);
        }
        index.plugin_policies = cluster.plugin_policies.clone();
        index
            .plugin_policies
            .sort_by(|a, b| a.meta.sort_key().cmp(&b.meta.sort_key()));
        index
    }

    /// Every policy that may select a pod with `labels` is in one of these lists.
    fn candidates(&self, labels: &Labels) -> Vec<&Policies> {
        let mut lists = vec![&self.general];
        for (key, value) in labels.iter() {
            match self.by_label.get(key) {
                Some(by_value) if is_placeholder(value) => lists.extend(by_value.values()),
                Some(by_value) => lists.extend(by_value.get(value)),
                None => {}
            }
        }
        lists
    }
}

/// The policies of `unit` that may end up in the namespace of `pod`.
fn beside<'a>(
    policies: &'a [Rc<NetworkPolicy>],
    unit: Option<u32>,
    pod: &Meta,
) -> impl Iterator<Item = &'a Rc<NetworkPolicy>> + use<'a> {
    let of_unit = order::equal_range(policies, |policy| policy.meta.unit.cmp(&unit));
    let naming = |name| order::equal_range(of_unit, |policy| place(&policy.meta).1.cmp(&name));
    let parts = match place(pod).1 {
        None => [of_unit, &[]],
        name => [naming(name), naming(None)],
    };
    parts.into_iter().flatten()
}

impl Cluster {
    pub(super) fn policy_index(&self) -> &PolicyIndex {
        self.policy_index.get_or_init(|| PolicyIndex::new(self))
    }

    /// The Namespace of an object. None if the input has none, or has several that may be meant.
    pub(super) fn namespace_of(&self, meta: &Meta) -> Option<&Namespace> {
        let namesakes = self.policy_index().namespaces.get(&meta.namespace)?;
        let own = order::equal_range(namesakes, |it| it.meta.unit.cmp(&meta.unit));
        let agree = || namesakes.iter().all(|it| it.labels == namesakes[0].labels);
        let found = own.first().or_else(|| agree().then(|| &namesakes[0]))?;
        (!meta.namespace_unset).then_some(found)
    }

    /// The policies that isolate the pods of `backend` or may do so, with whether they do. Ordered by name.
    pub(crate) fn isolating<'a>(
        &'a self,
        backend: &'a Backend,
        direction: Direction,
    ) -> Vec<(&'a NetworkPolicy, Truth<'a>)> {
        let mut found: Vec<_> = self
            .isolating_from_own_unit(backend, direction)
            .chain(self.isolating_from_other_units(backend, direction))
            .collect();
        found.sort_by(|a, b| a.0.meta.sort_key().cmp(&b.0.meta.sort_key()));
        found.dedup_by(|a, b| std::ptr::eq(a.0, b.0));
        found
    }

    /// The part of [`Self::isolating`] that is in the cluster or in the unit of `backend`, in no order.
    pub(crate) fn isolating_from_own_unit<'a>(
        &'a self,
        backend: &'a Backend,
        direction: Direction,
    ) -> impl Iterator<Item = (&'a NetworkPolicy, Truth<'a>)> {
        let meta = backend.meta();
        let lists = self.policy_index().candidates(backend.labels());
        let policies = lists.into_iter().flat_map(move |list| {
            let units = [None].into_iter().chain(meta.unit.map(Some));
            units.flat_map(move |unit| beside(list, unit, meta))
        });
        policies
            .map(move |policy| (&**policy, self.isolates(policy, backend, direction)))
            .filter(|(_, isolates)| !isolates.is_no())
    }

    /// The rest of [`Self::isolating`], in no order.
    pub(crate) fn isolating_from_other_units<'a>(
        &'a self,
        backend: &'a Backend,
        direction: Direction,
    ) -> impl Iterator<Item = (&'a NetworkPolicy, Truth<'a>)> {
        let meta = backend.meta();
        let lists = self.policy_index().candidates(backend.labels());
        let of_units = lists
            .into_iter()
            .flat_map(|list| &list[list.partition_point(|policy| policy.meta.unit.is_none())..]);
        of_units
            .filter(move |policy| policy.meta.unit != meta.unit)
            .map(move |policy| (&**policy, self.isolates(policy, backend, direction)))
            .filter(|(_, isolates)| !isolates.is_no())
            .map(move |(policy, isolates)| {
                (policy, isolates.and(self.is_deployed_with(policy, meta)))
            })
            .filter(|(_, isolates)| !isolates.is_no())
    }

    fn isolates<'a>(
        &'a self,
        policy: &'a NetworkPolicy,
        backend: &'a Backend,
        direction: Direction,
    ) -> Truth<'a> {
        let is_beside = same_namespace(&policy.meta, backend.meta());
        if is_beside.is_no() || policy.rules(direction).is_none() {
            return Truth::No;
        }
        is_beside.and(self.selects_pods(&policy.pods, backend))
    }

    /// Whether a manifest of another unit will be in the same cluster as `pod`.
    fn is_deployed_with<'a>(&self, policy: &'a NetworkPolicy, pod: &Meta) -> Truth<'a> {
        let name = (policy.meta.namespace.clone(), policy.meta.name.clone());
        let units = &self.policy_index().units_by_name[&name];
        // A unit that has its own copy of the policy or of the workload is another environment.
        let workload = self.meta_of(&pod.reference(), policy.meta.unit);
        let has_own_workload = workload.is_some_and(|it| it.unit == policy.meta.unit);
        if pod.unit.is_some() && (has_own_workload || units.binary_search(&pod.unit).is_ok()) {
            return Truth::No;
        }
        let is_placed = |meta: &Meta| !meta.namespace_unset && !self.scope.is_closed(meta.unit);
        if units.len() == 1 && (pod.unit.is_none() || is_placed(pod) && is_placed(&policy.meta)) {
            Truth::Yes
        } else {
            Truth::Unknown(Uncertainty::OtherUnit(policy))
        }
    }
}
