//! Follows the writes of a recording, and keeps the spans in which each object had to do with one address.

use std::net::IpAddr;

use rustc_hash::FxHashMap;

use crate::model::{
    Decoder, EndpointSet, EndpointsJson, Fingerprint, HeldAddress, HeldAddressJson, Pod, PodJson,
    SliceJson, Writer,
};
use crate::value::timestamp::Timestamp;
use crate::{Kind, ObjectRef, Settings};

/// An object's own time and that of the write which stores it differ by up to this, with nothing between them.
const WRITE_DELAY_SECONDS: i64 = 5;

/// A write in a recording.
#[derive(Clone, Debug)]
pub struct Change {
    /// None for a kind that the rules do not know.
    pub kind: Option<Kind>,
    pub object: Vec<u8>,
    pub time: Timestamp,
    pub approximate: bool,
    /// The recording has no earlier state of the object.
    pub first: bool,
    pub removed: bool,
}

/// One pod, and not a later one of its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PodId {
    pub name: ObjectRef,
    pub uid: Option<Fingerprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hold {
    Holder,
    /// It has the address until its sandbox is gone.
    Terminating,
    HostNetwork,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Holding {
    pub pod: PodId,
    pub hold: Hold,
    /// As in "on node-a".
    pub detail: String,
    /// Empty for the usual one. Pods whose networks differ may have the same address.
    pub network: String,
    pub from_address_log: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Listing {
    pub publisher: ObjectRef,
    pub target: Option<PodId>,
    pub ready: bool,
    /// Another controller may list the pods of other networks and clusters.
    pub third_party: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Part {
    Holding(Holding),
    Listing(Listing),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment {
    pub time: Timestamp,
    pub approximate: bool,
}

impl Moment {
    pub(super) const BEFORE_RECORDING: Self = Self {
        time: Timestamp::MIN,
        approximate: false,
    };
    pub(super) const OPEN_END: Self = Self {
        time: Timestamp::MAX,
        approximate: false,
    };

    fn about(time: Timestamp) -> Self {
        Self {
            time,
            approximate: true,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Span<T> {
    pub part: T,
    pub from: Moment,
    pub until: Moment,
}

#[derive(Clone, Debug)]
pub struct Timeline {
    pub(super) ip: IpAddr,
    /// The time that is asked about.
    pub(super) at: Option<Timestamp>,
    pub(super) undecodable: usize,
    spans: Vec<Span<Part>>,
    /// For each object, the positions of its spans that have not ended.
    open: FxHashMap<(ObjectRef, Option<Fingerprint>), Vec<usize>>,
}

impl Timeline {
    pub(super) fn new(ip: IpAddr) -> Self {
        Self {
            ip,
            at: None,
            undecodable: 0,
            spans: Vec::new(),
            open: FxHashMap::default(),
        }
    }

    /// Texts of which the address holds one in JSON, with or without leading zeros, and few other addresses do.
    pub(super) fn texts(&self) -> Vec<String> {
        // An annotation holds its JSON in a string, where the quote is escaped.
        let ends = |text: String| [format!("{text}\""), format!("{text}\\")];
        match self.ip {
            IpAddr::V4(ip) => {
                let [.., third, last] = ip.octets();
                let with_zeros = [
                    format!("0{third}.{last}\""),
                    format!(".0{last}\""),
                    format!("00{last}\""),
                ];
                ends(format!(".{third}.{last}"))
                    .into_iter()
                    .chain(with_zeros)
                    .collect()
            }
            IpAddr::V6(ip) => {
                let last = format!("{:x}", ip.segments()[7]);
                let spellings = |last: String| {
                    ends(format!(":{last}"))
                        .into_iter()
                        .chain([format!("0{last}\"")])
                };
                spellings(last.to_ascii_uppercase())
                    .chain(spellings(last))
                    .chain(ends("::".into()))
                    .collect()
            }
        }
    }

    pub(super) fn add(&mut self, change: &Change, settings: &Settings) {
        // A new decoder each time, or it would keep a text of every pod that ever was.
        let (json, decoder) = (
            &*String::from_utf8_lossy(&change.object),
            &mut Decoder::new(settings),
        );
        let read = match change.kind {
            Some(kind @ Kind::Pod) => decoder
                .read::<PodJson<'_>>(kind, json)
                .map(|pod| pod.map(|pod| self.add_pod(&pod, change))),
            Some(kind @ Kind::Endpoints) => decoder
                .read::<EndpointsJson<'_>>(kind, json)
                .map(|set| set.map(|set| self.add_set(&set, change))),
            Some(kind @ Kind::EndpointSlice) => decoder
                .read::<SliceJson<'_>>(kind, json)
                .map(|set| set.map(|set| self.add_set(&set, change))),
            Some(kind @ Kind::HeldAddress) => decoder
                .read::<HeldAddressJson<'_>>(kind, json)
                .map(|it| it.map(|it| self.add_logged(it, change))),
            _ => return,
        };
        self.undecodable += usize::from(read.is_err());
    }

    pub(super) fn finish(self) -> Vec<Span<Part>> {
        self.spans
    }

    fn add_pod(&mut self, pod: &Pod, change: &Change) {
        let (key, written) = ((pod.meta.reference(), None), change.moment());
        let hold = match pod {
            _ if pod.is_terminal() || pod.has_lost_sandbox() => None,
            _ if pod.host_network => Some(Hold::HostNetwork),
            _ if pod.meta.is_terminating() => Some(Hold::Terminating),
            _ => Some(Hold::Holder),
        };
        let parts = |hold| holdings(pod, self.ip, hold);
        let current = hold.map(parts).unwrap_or_default();
        if change.first {
            // What went before the first write is known only by the pod's own times.
            let own = |time: Option<Timestamp>| {
                time.filter(|&time| time < change.time - WRITE_DELAY_SECONDS)
                    .map_or(written, Moment::about)
            };
            let began = own(if pod.has_lost_sandbox() {
                pod.meta.created
            } else {
                pod.sandbox_changed
            });
            let ended = hold.is_none().then(|| {
                let time = pod
                    .finished()
                    .or(pod.sandbox_changed)
                    .filter(|&time| time < change.time);
                time.map_or(written, Moment::about)
            });
            let deleted = pod
                .meta
                .deletion_requested()
                .filter(|_| !pod.host_network)
                .map(|time| own(Some(time)));
            let deleted =
                deleted.filter(|deleted| ended.is_none_or(|ended| deleted.time < ended.time));
            let steps = [
                (
                    Some(began),
                    parts(if pod.host_network {
                        Hold::HostNetwork
                    } else {
                        Hold::Holder
                    }),
                ),
                (deleted, parts(Hold::Terminating)),
                (ended, Vec::new()),
            ];
            for (moment, parts) in steps {
                moment
                    .into_iter()
                    .for_each(|moment| self.set(&key, parts.clone(), moment.max(began)));
            }
        }
        self.set(
            &key,
            if change.removed { Vec::new() } else { current },
            written,
        );
    }

    fn add_set(&mut self, set: &EndpointSet, change: &Change) {
        let listed = set
            .all_endpoints()
            .filter(|endpoint| endpoint.address.ip() == Some(self.ip));
        let parts = listed.filter(|_| !change.removed).map(|endpoint| {
            Part::Listing(Listing {
                publisher: set.publisher(),
                target: endpoint.target_pod().map(|target| PodId {
                    name: target.reference(),
                    uid: target.uid,
                }),
                ready: endpoint.ready,
                third_party: set.writer == Writer::ThirdParty,
            })
        });
        let (parts, mut moment) = (parts.collect(), change.moment());
        // A set that was there before may have listed the address for long.
        moment.approximate |=
            change.first && set.meta.created < Some(change.time - WRITE_DELAY_SECONDS);
        self.set(&(set.meta.reference(), None), parts, moment);
    }

    fn add_logged(&mut self, held: HeldAddress, change: &Change) {
        if held.ip != self.ip {
            return;
        }
        let key = (
            ObjectRef {
                kind: Kind::HeldAddress,
                ..held.pod.clone()
            },
            held.pod_uid,
        );
        let part = Part::Holding(Holding {
            pod: PodId {
                name: held.pod,
                uid: held.pod_uid,
            },
            hold: Hold::Holder,
            detail: held
                .node
                .map(|node| format!("on {node}"))
                .unwrap_or_default(),
            network: String::new(),
            from_address_log: true,
        });
        if change.first {
            let is_later = self.at.is_some_and(|at| change.time > at);
            let from = match held.just_taken {
                true => change.moment(),
                false if change.removed || is_later => Moment::BEFORE_RECORDING,
                false => Moment::about(change.time),
            };
            self.set(&key, vec![part], from);
        }
        if change.removed {
            self.set(&key, Vec::new(), change.moment());
        }
    }

    /// From `moment` on, the object plays these parts and no others.
    fn set(&mut self, key: &(ObjectRef, Option<Fingerprint>), parts: Vec<Part>, moment: Moment) {
        let mut open = self.open.remove(key).unwrap_or_default();
        open.retain(|&position| {
            let span = &mut self.spans[position];
            let lasts = parts.contains(&span.part);
            if !lasts {
                span.until = Moment {
                    time: moment.time.max(span.from.time),
                    ..moment
                };
            }
            lasts
        });
        for part in parts {
            if open
                .iter()
                .all(|&position| self.spans[position].part != part)
            {
                open.push(self.spans.len());
                self.spans.push(Span {
                    part,
                    from: moment,
                    until: Moment::OPEN_END,
                });
            }
        }
        if !open.is_empty() {
            self.open.insert(key.clone(), open);
        }
    }
}

impl Change {
    fn moment(&self) -> Moment {
        Moment {
            time: self.time,
            approximate: self.approximate,
        }
    }
}

/// One for each network on which the pod has the address.
fn holdings(pod: &Pod, ip: IpAddr, hold: Hold) -> Vec<Part> {
    let place = pod.node.as_ref().map(|node| format!("on {node}"));
    let holding = |detail: Vec<String>, network: &str| {
        Part::Holding(Holding {
            pod: PodId {
                name: pod.meta.reference(),
                uid: pod.meta.uid,
            },
            hold,
            detail: detail.join(", "),
            network: network.into(),
            from_address_log: false,
        })
    };
    let primary = pod.has(ip).then(|| {
        holding(
            place.iter().cloned().collect(),
            pod.network().unwrap_or_default(),
        )
    });
    let secondary = pod
        .secondary_addresses()
        .iter()
        .filter(|secondary| secondary.ip == ip)
        .map(|secondary| {
            let network = secondary.network.to_string();
            holding(
                place
                    .iter()
                    .cloned()
                    .chain([format!("on the network {network}")])
                    .collect(),
                &network,
            )
        });
    primary.into_iter().chain(secondary).collect()
}
