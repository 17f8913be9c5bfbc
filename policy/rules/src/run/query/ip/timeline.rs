//! Follows the writes of a recording, and keeps when each object held or listed one address.

use std::net::IpAddr;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Decoder, EndpointSet, Fingerprint, HeldAddress, Pod, SetWriter};
use crate::run::query::change::{Change, Changed, Moment, WRITE_DELAY_SECONDS};
use crate::value::timestamp::Timestamp;
use crate::{Kind, ObjectRef};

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
    /// It had the address, and was then written in a way that the log does not show.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Holding {
    pub pod: PodId,
    pub hold: Hold,
    /// As in "on node-a".
    pub detail: String,
    /// This is empty for the usual network. Pods whose networks differ may have the same address.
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

#[derive(Clone, Debug)]
pub(super) struct Span<T> {
    pub part: T,
    pub from: Moment,
    pub until: Moment,
}

#[derive(Clone, Debug)]
pub struct Timeline {
    pub(crate) ip: IpAddr,
    /// The time that is asked about.
    pub(crate) at: Option<Timestamp>,
    pub(super) undecodable: usize,
    spans: Vec<Span<Part>>,
    /// For each object, the positions of its spans that have not ended.
    open: FxHashMap<(ObjectRef, Option<Fingerprint>), Vec<usize>>,
    /// The pods whose last write the log does not show.
    unseen: FxHashSet<ObjectRef>,
}

impl Timeline {
    pub(crate) fn new(ip: IpAddr) -> Self {
        Self {
            ip,
            at: None,
            undecodable: 0,
            spans: Vec::new(),
            open: FxHashMap::default(),
            unseen: FxHashSet::default(),
        }
    }

    pub(crate) fn add(&mut self, change: &Change, decoder: &mut Decoder) {
        match change.decode(decoder) {
            Ok(Some(Changed::Pod(pod))) => self.add_pod(&pod, change),
            Ok(Some(Changed::Endpoints(endpoints))) => self.add_endpoints(&endpoints, change),
            Ok(Some(Changed::HeldAddress(held))) => self.add_logged(held, change),
            Ok(_) => {}
            Err(_) => self.undecodable += 1,
        }
    }

    pub(super) fn finish(self) -> Vec<Span<Part>> {
        self.spans
    }

    fn add_pod(&mut self, pod: &Pod, change: &Change) {
        let key = (pod.meta.reference(), None);
        let hold = match pod {
            _ if pod.is_terminal() || pod.has_lost_sandbox() => None,
            _ if pod.host_network => Some(Hold::HostNetwork),
            _ if change.unseen => Some(Hold::Unknown),
            _ if pod.meta.is_terminating() => Some(Hold::Terminating),
            _ => Some(Hold::Holder),
        };
        if change.first {
            self.add_past(pod, hold.is_none(), change);
        }
        let parts = hold
            .filter(|_| !change.removed)
            .map(|hold| holdings(pod, self.ip, hold));
        let mut moment = change.moment();
        // What this write shows may have come about by the unseen one before it.
        moment.approximate |= self.unseen.remove(&key.0);
        if change.unseen && !change.removed {
            self.unseen.insert(key.0.clone());
        }
        self.set(&key, parts.unwrap_or_default(), moment);
    }

    /// Only the pod's own times tell what happened before its first write in the recording.
    fn add_past(&mut self, pod: &Pod, has_ended: bool, change: &Change) {
        let key = (pod.meta.reference(), None);
        let before = |time: Option<Timestamp>, limit: Timestamp| {
            time.filter(|&time| time < limit)
                .map_or(change.moment(), Moment::about)
        };
        let well_before = change.time - WRITE_DELAY_SECONDS;
        let started = match pod.has_lost_sandbox() {
            true => pod.meta.created,
            false => pod.sandbox_changed,
        };
        let began = before(started, well_before);
        let ended = has_ended.then(|| before(pod.finished().or(pod.sandbox_changed), change.time));
        let requested = pod.meta.deletion_requested().filter(|_| !pod.host_network);
        let deleted = requested.map(|time| before(Some(time), well_before));

        let hold = match pod.host_network {
            true => Hold::HostNetwork,
            false => Hold::Holder,
        };
        self.set(&key, holdings(pod, self.ip, hold), began);
        if let Some(deleted) = deleted
            && ended.is_none_or(|ended| deleted.time < ended.time)
        {
            let parts = holdings(pod, self.ip, Hold::Terminating);
            self.set(&key, parts, deleted.max(began));
        }
        if let Some(ended) = ended {
            self.set(&key, Vec::new(), ended.max(began));
        }
    }

    fn add_endpoints(&mut self, set: &EndpointSet, change: &Change) {
        let listed = set
            .all_endpoints()
            .filter(|endpoint| endpoint.address.ip() == Some(self.ip));
        let parts = listed
            .filter(|_| !change.removed && !change.unseen)
            .map(|endpoint| {
                Part::Listing(Listing {
                    publisher: set.publisher(),
                    target: endpoint.target_pod().map(|target| PodId {
                        name: target.reference(),
                        uid: target.uid,
                    }),
                    ready: endpoint.ready,
                    third_party: set.writer == SetWriter::ThirdParty,
                })
            });
        let parts = parts.collect();
        let mut moment = change.moment();
        moment.approximate |= change.unseen;
        // An object that is older than the recording may have listed the address for long.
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

/// Returns one part for each network on which the pod has the address.
fn holdings(pod: &Pod, ip: IpAddr, hold: Hold) -> Vec<Part> {
    let place = || pod.node.as_ref().map(|node| format!("on {node}"));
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
            place().into_iter().collect(),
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
                place()
                    .into_iter()
                    .chain([format!("on the network {network}")])
                    .collect(),
                &network,
            )
        });
    primary.into_iter().chain(secondary).collect()
}
