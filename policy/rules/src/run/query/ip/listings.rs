//! When a Service listed an address, and when another pod than the listed one had it meanwhile.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::timeline::{Hold, Holding, Listing, PodId, Span};
use crate::run::query::change::Moment;
use crate::run::query::period::Period;
use crate::{ObjectRef, RelatedObject};

/// While one stale listing lasts, only this many changes of the holder get a period of their own.
/// Without a limit, many stale listings and many holders would need a period for each pair.
const MOST_HANDOVERS: usize = 20;

/// From this moment on the pod has the address, or no pod has it.
type Handover<'a> = (Moment, Option<&'a PodId>);

/// The holders of one address, indexed so that a listing visits only those of its own time.
pub(super) struct Holders<'a> {
    by_pod: FxHashMap<&'a PodId, Vec<&'a Span<Holding>>>,
    by_name: FxHashMap<&'a ObjectRef, Vec<&'a Span<Holding>>>,
    /// For each network, the handovers in the order of time. Of several holders the oldest counts.
    handovers: FxHashMap<&'a str, Vec<Handover<'a>>>,
}

impl<'a> Holders<'a> {
    pub(super) fn new(holdings: &'a [Span<Holding>]) -> Self {
        let mut by_pod = FxHashMap::<_, Vec<_>>::default();
        let mut by_name = FxHashMap::<_, Vec<_>>::default();
        let mut by_network = FxHashMap::<_, Vec<_>>::default();
        for span in holdings.iter().filter(|it| it.part.hold != Hold::Unknown) {
            by_pod.entry(&span.part.pod).or_default().push(span);
            by_name.entry(&span.part.pod.name).or_default().push(span);
            if span.part.hold != Hold::HostNetwork {
                by_network
                    .entry(&*span.part.network)
                    .or_default()
                    .push(span);
            }
        }
        let handovers = by_network
            .into_iter()
            .map(|(network, spans)| (network, handovers(&spans)));
        Self {
            by_pod,
            by_name,
            handovers: handovers.collect(),
        }
    }

    /// The holdings of the pod that an endpoint names. Where a uid is missing, the name decides.
    fn of(&self, target: &PodId) -> Vec<&'a Span<Holding>> {
        if target.uid.is_none() {
            return self.by_name.get(&target.name).cloned().unwrap_or_default();
        }
        let without_uid = PodId {
            name: target.name.clone(),
            uid: None,
        };
        let exact = self.by_pod.get(target).into_iter();
        let all = exact.chain(self.by_pod.get(&without_uid));
        all.flatten().copied().collect()
    }

    /// Splits a stretch in which the listed pod did not have the address by who had it.
    fn split(&self, network: &str, stretch: Stretch<'a>) -> Vec<Stretch<'a>> {
        let all = self.handovers.get(network).map_or(&[][..], Vec::as_slice);
        let start = all.partition_point(|(moment, _)| moment.time <= stretch.from.time);
        let end = all.partition_point(|(moment, _)| moment.time < stretch.until.time);
        let within = &all[start..end.max(start)];
        let holder = |pod: Option<&'a PodId>| pod.map_or(Holder::Nobody, Holder::Other);

        let mut parts = Vec::new();
        let mut current = Stretch {
            holder: holder(all[..start].last().and_then(|(_, pod)| *pod)),
            ..stretch
        };
        for (position, &(moment, pod)) in within.iter().enumerate() {
            parts.push(Stretch {
                until: moment,
                ..current
            });
            current.from = moment;
            current.holder = holder(pod);
            if position >= MOST_HANDOVERS && pod.is_some() && position + 1 < within.len() {
                current.holder = Holder::Many;
                break;
            }
        }
        parts.push(current);
        parts
    }
}

fn handovers<'a>(holdings: &[&'a Span<Holding>]) -> Vec<Handover<'a>> {
    let mut edges = Vec::new();
    for (position, span) in holdings.iter().enumerate() {
        let key = (span.from.time, position);
        edges.extend([(span.from, key, true), (span.until, key, false)]);
    }
    edges.sort_by_key(|edge| edge.0.time);
    let mut current = BTreeSet::new();
    let mut handovers: Vec<Handover<'a>> = Vec::new();
    for together in edges.chunk_by(|a, b| a.0.time == b.0.time) {
        for &(_, key, begins) in together {
            if begins {
                current.insert(key);
            } else {
                current.remove(&key);
            }
        }
        let oldest = current.first().map(|&(_, at)| &holdings[at].part.pod);
        if handovers.last().and_then(|(_, pod)| *pod) != oldest {
            handovers.push((together[0].0, oldest));
        }
    }
    handovers
}

/// Who has the address instead of the listed pod.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Holder<'a> {
    Nobody,
    Other(&'a PodId),
    /// More pods in turn than `MOST_HANDOVERS` allows to name.
    Many,
}

/// A time in which nothing about a listing changed.
#[derive(Clone, Copy)]
struct Stretch<'a> {
    from: Moment,
    until: Moment,
    ready: bool,
    holder: Holder<'a>,
}

/// How many listings and holdings last at one time. An edge holds what it adds to each.
#[derive(Clone, Copy, Default)]
struct Counts {
    listed: i32,
    ready: i32,
    held_by_target: i32,
}

/// Returns the periods of one Service's listings for one pod. A new period starts when the
/// endpoint's readiness or the address's holder changes.
pub(super) fn listing_periods(listings: &[Span<Listing>], holders: &Holders<'_>) -> Vec<Period> {
    let listing = &listings[0].part;
    // Another controller's pod may be in another cluster, where the address means something else.
    let is_own = listings.iter().any(|span| !span.part.third_party);
    let target = listing.target.as_ref().filter(|_| is_own);
    let held = target.map(|pod| holders.of(pod)).unwrap_or_default();
    let network = held.first().map_or("", |span| &span.part.network);

    let mut stretches = Vec::<Stretch<'_>>::new();
    for (stretch, is_held) in listed_stretches(listings, &held) {
        let parts = match target {
            Some(_) if !is_held => holders.split(network, stretch),
            _ => vec![stretch],
        };
        for part in parts {
            match stretches.last_mut() {
                Some(last) if last.goes_on_as(&part) => last.until = part.until,
                _ => stretches.push(part),
            }
        }
    }
    if stretches.is_empty() {
        // It was listed for less than a second.
        stretches.push(Stretch {
            from: listings[0].from,
            until: listings[0].until,
            ready: listing.ready,
            holder: Holder::Nobody,
        });
    }
    stretches.iter().map(|it| it.period(listing)).collect()
}

/// The times in which the address was listed, each with whether the listed pod had it.
fn listed_stretches<'a>(
    listings: &[Span<Listing>],
    held: &[&Span<Holding>],
) -> Vec<(Stretch<'a>, bool)> {
    let mut edges = Vec::new();
    for span in listings {
        let counts = Counts {
            listed: 1,
            ready: span.part.ready.into(),
            held_by_target: 0,
        };
        edges.extend([(span.from, counts, 1), (span.until, counts, -1)]);
    }
    for span in held {
        let counts = Counts {
            held_by_target: 1,
            ..Counts::default()
        };
        edges.extend([(span.from, counts, 1), (span.until, counts, -1)]);
    }
    edges.sort_by_key(|edge| edge.0.time);

    let mut stretches = Vec::new();
    let mut total = Counts::default();
    let mut from = Moment::BEFORE_RECORDING;
    for together in edges.chunk_by(|a, b| a.0.time == b.0.time) {
        let until = together[0].0;
        if total.listed > 0 {
            let stretch = Stretch {
                from,
                until,
                ready: total.ready > 0,
                holder: Holder::Nobody,
            };
            stretches.push((stretch, total.held_by_target > 0));
        }
        for (_, counts, sign) in together {
            total.listed += sign * counts.listed;
            total.ready += sign * counts.ready;
            total.held_by_target += sign * counts.held_by_target;
        }
        from = until;
    }
    stretches
}

impl Stretch<'_> {
    fn goes_on_as(&self, next: &Self) -> bool {
        self.until.time == next.from.time && self.ready == next.ready && self.holder == next.holder
    }

    fn period(&self, listing: &Listing) -> Period {
        let mut detail = String::from(if self.ready { "ready" } else { "not ready" });
        let target = listing.target.as_ref().map(|target| &target.name);
        if let Some(target) = target {
            detail += &format!(", for {target}");
        }
        match self.holder {
            Holder::Nobody => {}
            Holder::Other(pod) if Some(&pod.name) == target => {
                detail += ", while a newer pod of that name had the address";
            }
            Holder::Other(pod) => detail += &format!(", while {} had the address", pod.name),
            Holder::Many => detail += ", while more pods had the address in turn, too many to name",
        }
        let publisher = listing.publisher.clone();
        let part = RelatedObject::named(publisher, "publisher", "published by", detail);
        Period {
            faulty: self.holder != Holder::Nobody,
            ..Period::new(part, self.from, self.until)
        }
    }
}
