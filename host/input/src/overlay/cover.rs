//! Joins folders into sets that can be applied together.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use super::{Definition, Set, differ};

/// Definitions that are applied together, and do not contradict each other.
pub struct Unit<'d> {
    pub folder: Vec<&'d str>,
    pub definitions: Set<'d>,
}

type Branch<'u> = &'u [&'u str];

impl Unit<'_> {
    fn shared_depth(&self, other: &Self) -> usize {
        self.folder.iter().zip(&other.folder).take_while(|(ours, theirs)| ours == theirs).count()
    }

    /// By the start of the path, and then by names anywhere in it, as `prod` is in `web/prod` and `db/prod`.
    fn closeness(&self, other: &Self) -> (usize, usize) {
        (self.shared_depth(other), self.folder.iter().filter(|step| other.folder.contains(step)).count())
    }

    fn is_beside(&self, other: &Self) -> bool {
        self.shared_depth(other) < self.folder.len().min(other.folder.len())
    }

    /// An overlay builds on what it does not redefine of its base.
    fn is_base(&self) -> bool {
        self.folder.iter().any(|step| matches!(*step, "base" | "bases"))
    }

    fn branches(&self) -> impl Iterator<Item = Branch<'_>> {
        (1..=self.folder.len()).map(|depth| &self.folder[..depth])
    }
}

/// Definitions that look alike may differ in fields that were masked away. Unrelated folders often repeat a
/// Namespace or the like, so such a repeat says nothing.
fn collide<'d>((left, ours): (&Unit<'d>, &Definition), (right, theirs): (&Unit<'d>, &Definition)) -> bool {
    (left.is_beside(right) && !ours.object.key.namespace.is_empty()) || differ(ours, theirs)
}

/// Each unit is in one set or more. A set starts from one unit and takes all that fit, the nearest first, so
/// that a Service is not judged without a workload from a folder that has no quarrel with it.
pub fn cover<'d>(units: &[Unit<'d>]) -> Vec<Set<'d>> {
    let (is_contested, rivals) = find_rivals(units);
    let mut is_covered = vec![false; units.len()];
    let mut sets = Vec::new();
    while let Some(seed) = (0..units.len()).filter(|&unit| !is_covered[unit]).min_by_key(|&unit| !is_contested[unit]) {
        let mut order: Vec<_> = (0..units.len()).collect();
        order.sort_by_cached_key(|&unit| {
            (unit != seed, !is_contested[unit], Reverse(units[unit].closeness(&units[seed])), is_covered[unit])
        });
        let mut chosen: HashMap<usize, (&Unit, &Definition)> = HashMap::default();
        let mut barred: HashSet<Branch> = HashSet::default();
        for index in order {
            let unit = &units[index];
            let rival = |new: &&Definition| Some(chosen.get(&new.slot).filter(|&&old| collide(old, (unit, new)))?.0);
            let is_overridden = |rival: &Unit| unit.is_base() && !rival.is_base();
            if unit.branches().any(|branch| barred.contains(branch))
                || !unit.definitions.iter().filter_map(rival).all(is_overridden)
            {
                continue;
            }
            is_covered[index] |= unit.definitions.iter().find_map(rival).is_none();
            barred.extend(unit.branches().filter_map(|branch| rivals.get(branch)).flatten());
            for &definition in &unit.definitions {
                chosen.entry(definition.slot).or_insert((unit, definition));
            }
        }
        let mut set: Set = chosen.into_values().map(|(_, definition)| definition).collect();
        set.sort_unstable_by_key(|definition| definition.slot);
        sets.push(set);
    }
    sets
}

/// Which units collide, and which folders are environments: when `dev/web` and `prod/web` collide, nothing
/// else in `dev` belongs with `prod` either.
fn find_rivals<'u>(units: &'u [Unit<'u>]) -> (Vec<bool>, HashMap<Branch<'u>, HashSet<Branch<'u>>>) {
    let mut is_contested = vec![false; units.len()];
    let mut rivals: HashMap<Branch, HashSet<Branch>> = HashMap::default();
    let mut definers: HashMap<usize, Vec<(usize, &Definition)>> = HashMap::default();
    for (index, unit) in units.iter().enumerate() {
        let mut colliding = HashSet::default();
        for &definition in &unit.definitions {
            let earlier = definers.entry(definition.slot).or_default();
            let collides = |&&(other, old): &&(usize, &Definition)| collide((&units[other], old), (unit, definition));
            colliding.extend(earlier.iter().filter(collides).map(|&(other, _)| other));
            earlier.push((index, definition));
        }
        for other_index in colliding {
            (is_contested[index], is_contested[other_index]) = (true, true);
            let other = &units[other_index];
            let depth = unit.shared_depth(other) + 1;
            let has_base = unit.is_base() != other.is_base();
            if unit.is_beside(other) && unit.folder[depth..] == other.folder[depth..] && !has_base {
                let (ours, theirs) = (&unit.folder[..depth], &other.folder[..depth]);
                rivals.entry(ours).or_default().insert(theirs);
                rivals.entry(theirs).or_default().insert(ours);
            }
        }
    }
    (is_contested, rivals)
}
