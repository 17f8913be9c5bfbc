//! Makes an address's history from its spans, and marks when two pods had the address.

use rustc_hash::FxHashMap;

use super::listings::{Holders, listing_periods};
use super::timeline::{Hold, Holding, Listing, Part, PodId, Span};
use crate::RelatedObject;
use crate::run::query::change::Moment;
use crate::run::query::period::Period;
use crate::value::timestamp::Timestamp;

/// A kubelet may report a pod's end a moment after it has given the address to the next.
const LONGEST_HANDOVER_SECONDS: i64 = 5;

/// Returns the periods from the earliest to the latest, with nothing after `at`.
pub(super) fn periods(spans: Vec<Span<Part>>, at: Option<Timestamp>) -> Vec<Period> {
    let is_later = |moment: Moment| at.is_some_and(|at| moment.time > at);
    let mut holdings = Vec::new();
    let mut listings = Vec::new();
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
    keep_better_source(&mut holdings);
    // A forced deletion makes a pod terminating for no time at all.
    holdings.retain(|span| span.part.hold != Hold::Terminating || span.from.time < span.until.time);

    let mut all: Vec<_> = holdings
        .iter()
        .map(|span| Period::new(holder(&span.part), span.from, span.until))
        .collect();
    mark_shared(&holdings, &mut all);
    // A Service's Endpoints and EndpointSlices get common periods for each pod that they list.
    fn key(span: &Span<Listing>) -> impl Ord {
        (&span.part.publisher, &span.part.target)
    }
    listings.sort_by(|a, b| key(a).cmp(&key(b)));
    let holders = Holders::new(&holdings);
    for alike in listings.chunk_by(|a, b| key(a) == key(b)) {
        all.extend(listing_periods(alike, &holders));
    }
    all.sort_by_key(|period| period.from);
    all
}

/// What the recording tells of one pod.
#[derive(Default)]
struct Sources {
    is_in_address_log: bool,
    has_dated_write: bool,
    has_unseen_write: bool,
}

/// The address log and a pod's own writes may both tell of it. Its writes are the better source if
/// they are dated and the log shows all of them.
fn keep_better_source(holdings: &mut Vec<Span<Holding>>) {
    let mut by_pod = FxHashMap::<PodId, Sources>::default();
    for Span { part, from, until } in &*holdings {
        let sources = by_pod.entry(part.pod.clone()).or_default();
        let is_dated = !from.approximate || *until != Moment::OPEN_END;
        sources.is_in_address_log |= part.from_address_log;
        sources.has_dated_write |= !part.from_address_log && is_dated;
        sources.has_unseen_write |= part.hold == Hold::Unknown;
    }
    holdings.retain(|span| {
        let sources = &by_pod[&span.part.pod];
        let has_good_writes = sources.has_dated_write && !sources.has_unseen_write;
        span.part.from_address_log == (sources.is_in_address_log && !has_good_writes)
    });
}

/// Marks each holder that got the address while another pod kept it. `periods` has one item for
/// each holding.
fn mark_shared(holdings: &[Span<Holding>], periods: &mut [Period]) {
    let mut holders: Vec<_> = holdings
        .iter()
        .zip(periods)
        .filter(|(span, _)| span.part.hold == Hold::Holder)
        .collect();
    holders.sort_by(|(a, _), (b, _)| (&a.part.network, a.from).cmp(&(&b.part.network, b.from)));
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
        Hold::Unknown => ("possible-holder", "perhaps still held by"),
        Hold::HostNetwork => ("host-network", "used on the host by"),
    };
    RelatedObject::named(
        holding.pod.name.clone(),
        role,
        label,
        holding.detail.clone(),
    )
}
