//! Makes an address's history of its spans, and marks when a Service pointed at a pod that it did not mean.

use rustc_hash::FxHashMap;

use super::timeline::{Hold, Holding, Listing, Moment, Part, PodId, Span};
use crate::RelatedObject;
use crate::model::Fingerprint;
use crate::value::order;
use crate::value::timestamp::Timestamp;

/// A kubelet may report a pod's end a moment after it has given the address to the next.
const LONGEST_HANDOVER_SECONDS: i64 = 5;

/// A stretch of time in which an object played one part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Period {
    pub part: RelatedObject,
    /// None when it began before the recording did.
    pub from: Option<Timestamp>,
    /// None when it lasts to the recording's end, or to the time that is asked about.
    pub until: Option<Timestamp>,
    pub approximate: bool,
    /// A Service pointed at a pod that it did not mean, or two pods had the address.
    pub faulty: bool,
}

/// From the earliest to the latest, with nothing after `at`.
pub(super) fn periods(spans: Vec<Span<Part>>, at: Option<Timestamp>) -> Vec<Period> {
    let is_later = |moment: Moment| at.is_some_and(|at| moment.time > at);
    let (mut holdings, mut listings) = (Vec::new(), Vec::new());
    for Span { part, from, until } in spans.into_iter().filter(|span| !is_later(span.from)) {
        let until = if is_later(until) {
            Moment::OPEN_END
        } else {
            until
        };
        match part {
            Part::Holding(part) => holdings.push(Span { part, from, until }),
            Part::Listing(part) => listings.push(Span { part, from, until }),
        }
    }
    keep_better_witness(&mut holdings);
    // A forced deletion makes a pod terminating for no time at all.
    holdings.retain(|span| span.part.hold != Hold::Terminating || span.from.time < span.until.time);

    let mut all: Vec<_> = holdings
        .iter()
        .map(|span| period(holder(&span.part), span.from, span.until))
        .collect();
    mark_shared(&holdings, &mut all);
    // A Service's Endpoints and slices tell one story.
    fn story(span: &Span<Listing>) -> impl Ord {
        (&span.part.publisher, &span.part.target)
    }
    order::sort_by(&mut listings, |a, b| story(a).cmp(&story(b)));
    for alike in listings.chunk_by(|a, b| story(a) == story(b)) {
        all.extend(publications(alike, &holdings));
    }
    order::sort_by(&mut all, |a, b| a.from.cmp(&b.from));
    all
}

/// Where the address log and the pod's own writes both tell of a pod, its writes count if they are dated.
fn keep_better_witness(holdings: &mut Vec<Span<Holding>>) {
    let mut witnesses = FxHashMap::<PodId, (bool, bool)>::default();
    for Span { part, from, until } in &*holdings {
        let (is_logged, is_dated) = witnesses.entry(part.pod.clone()).or_default();
        *is_logged |= part.from_address_log;
        *is_dated |= !part.from_address_log && (!from.approximate || *until != Moment::OPEN_END);
    }
    holdings.retain(|span| {
        let (is_logged, is_dated) = witnesses[&span.part.pod];
        span.part.from_address_log == (is_logged && !is_dated)
    });
}

/// Marks each holder that got the address while another pod kept it. `periods` has one for each holding.
fn mark_shared(holdings: &[Span<Holding>], periods: &mut [Period]) {
    let mut holders: Vec<_> = holdings
        .iter()
        .zip(periods)
        .filter(|(span, _)| span.part.hold == Hold::Holder)
        .collect();
    order::sort_by(&mut holders, |(a, _), (b, _)| {
        (&a.part.network, a.from).cmp(&(&b.part.network, b.from))
    });
    let mut longest: Option<&Span<Holding>> = None;
    for (span, period) in holders {
        longest.take_if(|other| other.part.network != span.part.network);
        // An approximate end may be long after the true one.
        if let Some(other) =
            longest.filter(|other| other.part.pod != span.part.pod && !other.until.approximate)
            && other
                .until
                .time
                .min(span.until.time)
                .saturating_sub(span.from.time)
                > LONGEST_HANDOVER_SECONDS
        {
            let comma = if period.part.detail.is_empty() {
                ""
            } else {
                ", "
            };
            period.part.detail += &format!("{comma}while {} also had it", other.part.pod.name);
            period.faulty = true;
        }
        longest = longest
            .filter(|other| other.until >= span.until)
            .or(Some(span));
    }
}

fn holder(holding: &Holding) -> RelatedObject {
    let (role, label) = match holding.hold {
        Hold::Holder => ("holder", "held by"),
        Hold::Terminating => ("terminating", "held by the terminating"),
        Hold::HostNetwork => ("host-network", "used on the host by"),
    };
    RelatedObject::named(
        holding.pod.name.clone(),
        role,
        label,
        holding.detail.clone(),
    )
}

fn period(part: RelatedObject, from: Moment, until: Moment) -> Period {
    Period {
        part,
        from: (from != Moment::BEFORE_RECORDING).then_some(from.time),
        until: (until != Moment::OPEN_END).then_some(until.time),
        approximate: from.approximate || until.approximate,
        faulty: false,
    }
}

/// What begins or ends at a moment.
#[derive(Clone, Copy)]
enum Edge<'a> {
    Listed { ready: bool },
    HeldByTarget,
    HeldByRival(&'a Holding),
}

/// The periods of one Service's listings for one pod. A new one starts when readiness or the address's holder changes.
fn publications(listings: &[Span<Listing>], holdings: &[Span<Holding>]) -> Vec<Period> {
    let listing = &listings[0].part;
    let (mut periods, mut current) = (Vec::new(), None);
    let (mut listed, mut ready, mut held_by_target, mut rivals) = (0, 0, 0, Vec::<&Holding>::new());
    let edges = edges(listings, holdings);
    for together in edges.chunk_by(|a, b| a.0.time == b.0.time) {
        for &(_, edge, step) in together {
            match edge {
                Edge::Listed { ready: is_ready } => {
                    (listed, ready) = (listed + step, ready + step * i32::from(is_ready))
                }
                Edge::HeldByTarget => held_by_target += step,
                Edge::HeldByRival(rival) if step > 0 => rivals.push(rival),
                Edge::HeldByRival(rival) => rivals.retain(|&other| !std::ptr::eq(other, rival)),
            }
        }
        let rival = rivals
            .first()
            .filter(|_| held_by_target == 0)
            .map(|rival| &rival.pod);
        let (moment, state) = (together[0].0, (listed > 0).then_some((ready > 0, rival)));
        if let Some((from, (ready, rival))) = current.take_if(|(_, old)| Some(*old) != state) {
            periods.push(publication(listing, ready, rival, from, moment));
        }
        current = current.or(state.map(|state| (moment, state)));
    }
    if periods.is_empty() {
        // It was listed for less than a second.
        periods.push(publication(
            listing,
            listing.ready,
            None,
            listings[0].from,
            listings[0].until,
        ));
    }
    periods
}

/// In the order of time, each with 1 for a beginning and -1 for an end.
fn edges<'a>(
    listings: &[Span<Listing>],
    holdings: &'a [Span<Holding>],
) -> Vec<(Moment, Edge<'a>, i32)> {
    let mut edges = Vec::new();
    let mut add = |from, until, edge| edges.extend([(from, edge, 1), (until, edge, -1)]);
    listings.iter().for_each(|span| {
        add(
            span.from,
            span.until,
            Edge::Listed {
                ready: span.part.ready,
            },
        )
    });
    if let Some(target) = listings[0]
        .part
        .target
        .as_ref()
        .filter(|_| listings.iter().any(|it| !it.part.third_party))
    {
        let is_target =
            |pod: &PodId| pod.name == target.name && !Fingerprint::differ(pod.uid, target.uid);
        let network = holdings
            .iter()
            .find(|span| is_target(&span.part.pod))
            .map_or("", |span| &span.part.network);
        let first = listings.iter().map(|span| span.from.time).min();
        let last = listings.iter().map(|span| span.until.time).max();
        for Span { part, from, until } in holdings {
            match part {
                _ if Some(until.time) < first || Some(from.time) > last => {}
                _ if is_target(&part.pod) => add(*from, *until, Edge::HeldByTarget),
                _ if part.hold != Hold::HostNetwork && part.network == network => {
                    add(*from, *until, Edge::HeldByRival(part));
                }
                _ => {}
            }
        }
    }
    order::sort_by(&mut edges, |a, b| a.0.time.cmp(&b.0.time));
    edges
}

fn publication(
    listing: &Listing,
    ready: bool,
    rival: Option<&PodId>,
    from: Moment,
    until: Moment,
) -> Period {
    let mut detail = String::from(if ready { "ready" } else { "not ready" });
    if let Some(target) = &listing.target {
        detail += &format!(", for {}", target.name);
    }
    match rival {
        Some(rival)
            if listing
                .target
                .as_ref()
                .is_some_and(|target| target.name == rival.name) =>
        {
            detail += ", while a newer pod of that name had the address";
        }
        Some(rival) => detail += &format!(", while {} had the address", rival.name),
        None => {}
    }
    let part = RelatedObject::named(
        listing.publisher.clone(),
        "publisher",
        "published by",
        detail,
    );
    Period {
        faulty: rival.is_some(),
        ..period(part, from, until)
    }
}
