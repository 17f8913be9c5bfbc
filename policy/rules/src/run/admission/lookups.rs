//! The view of the cluster in a review: look-ups by name and by index, each made once.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::view::{Lookup, View, holder_order};
use crate::model::{Decoder, Node, NodeJson, Pod, PodJson, Service, ServiceJson, Target};
use crate::{Kind, ObjectRef, Settings};

/// How many pods on one address a review looks at, so that its cost is bounded in any cluster.
const MAX_HOLDERS: u32 = 16;

/// The answer to a look-up by name.
#[derive(Clone, Debug)]
pub enum Reply {
    /// The object as JSON.
    Found(Vec<u8>),
    Absent,
    /// Holds the reason.
    Unknown(String),
}

/// What a host can tell a review about the cluster.
pub trait Lookups {
    /// One reply for each key. The keys that matter most come first. `fresh` asks to go past any cache.
    fn get(&self, keys: &[ObjectRef], fresh: bool) -> Vec<Reply>;

    /// At most `limit` of the objects that [`index`] files under `key`, as JSON. The error says why the host cannot tell.
    fn by_index(&self, kind: Kind, key: &str, limit: u32) -> Result<Vec<Vec<u8>>, String>;
}

/// For each of `objects`, the keys under which [`Lookups::by_index`] must find it: the addresses that a pod claims,
/// and a Service's cluster IPs. An object that does not decode has none.
pub fn index(
    settings: &Settings,
    kind: Kind,
    objects: &mut dyn Iterator<Item = &[u8]>,
) -> Vec<Vec<String>> {
    let decoder = &mut Decoder::new(settings);
    let mut keys = |json| match kind {
        Kind::Pod => {
            let pod = decode_pod(json, decoder).filter(|pod| pod.claims_addresses())?;
            let mut keys: Vec<_> = pod.ips().map(|ip| ip.to_string()).collect();
            if settings.network_key.is_some() || pod.network().is_some() {
                keys.extend(pod.ips().map(|ip| network_index_key(ip, &pod)));
            }
            Some(keys)
        }
        Kind::Service => {
            let service = decode_service(json, decoder)?;
            Some(
                service
                    .addresses()
                    .filter_map(|address| address.ip())
                    .map(|ip| ip.to_string())
                    .collect(),
            )
        }
        _ => None,
    };
    objects.map(|json| keys(json).unwrap_or_default()).collect()
}

/// Where many networks use one address, their pods must not crowd out a real duplicate.
fn network_index_key(ip: IpAddr, pod: &Pod) -> String {
    format!("{ip} in {}", pod.network().unwrap_or_default())
}

fn decode_pod(json: &[u8], decoder: &mut Decoder) -> Option<Rc<Pod>> {
    decoder
        .read::<PodJson<'_>>(Kind::Pod, str::from_utf8(json).ok()?)
        .ok()?
        .map(Rc::new)
}

fn decode_service(json: &[u8], decoder: &mut Decoder) -> Option<Rc<Service>> {
    decoder
        .read::<ServiceJson<'_>>(Kind::Service, str::from_utf8(json).ok()?)
        .ok()?
        .map(Rc::new)
}

fn decode_node(json: &[u8], decoder: &mut Decoder) -> Option<Rc<Node>> {
    decoder
        .read::<NodeJson<'_>>(Kind::Node, str::from_utf8(json).ok()?)
        .ok()?
        .map(Rc::new)
}

type Cache<T> = RefCell<FxHashMap<ObjectRef, Option<Rc<T>>>>;

/// A cache may be behind, so here nothing is ever absent, only unknown.
pub(super) struct ReviewView<'a> {
    lookups: &'a dyn Lookups,
    decoder: RefCell<Decoder>,
    /// The object under review, whose stored version is no holder to it.
    subject: ObjectRef,
    pods: Cache<Pod>,
    nodes: Cache<Node>,
    services: Cache<Service>,
    holders: RefCell<FxHashMap<String, Vec<Rc<Pod>>>>,
    missed_a_node: Cell<bool>,
    /// Why the first look-up that failed did.
    unchecked: OnceCell<String>,
}

impl<'a> ReviewView<'a> {
    pub(super) fn new(lookups: &'a dyn Lookups, decoder: Decoder, subject: ObjectRef) -> Self {
        Self {
            lookups,
            decoder: RefCell::new(decoder),
            subject,
            pods: Cache::default(),
            nodes: Cache::default(),
            services: Cache::default(),
            holders: RefCell::default(),
            missed_a_node: Cell::new(false),
            unchecked: OnceCell::new(),
        }
    }

    /// Whether a Node could not be read, which may be a lost or simulated one.
    pub(super) fn missed_a_node(&self) -> bool {
        self.missed_a_node.get()
    }

    /// Why the review could not see all that it asked for.
    pub(super) fn unchecked(&self) -> Option<String> {
        self.unchecked.get().cloned()
    }

    fn note_unchecked(&self, kind: Kind, reason: &str) {
        self.unchecked
            .get_or_init(|| format!("{} could not be looked up: {reason}", kind.plural()));
    }

    fn by_index(&self, kind: Kind, key: &str, limit: u32) -> Vec<Vec<u8>> {
        self.lookups
            .by_index(kind, key, limit)
            .inspect_err(|reason| self.note_unchecked(kind, reason))
            .unwrap_or_default()
    }

    /// Reads the pods in one call. A fresh read that fails leaves what the cache said.
    pub(super) fn read_pods(&self, targets: &mut dyn Iterator<Item = &Target>, fresh: bool) {
        let mut seen = FxHashSet::default();
        let keys: Vec<_> = targets
            .map(Target::reference)
            .filter(|key| seen.insert(key.clone()))
            .collect();
        if keys.is_empty() {
            return;
        }
        let replies = self.lookups.get(&keys, fresh);
        let mut pods = self.pods.borrow_mut();
        for (key, reply) in keys.into_iter().zip(replies) {
            let pod = pods.entry(key).or_default();
            match reply {
                Reply::Found(json) => *pod = decode_pod(&json, &mut self.decoder.borrow_mut()),
                Reply::Absent => *pod = None,
                Reply::Unknown(reason) if !fresh => self.note_unchecked(Kind::Pod, &reason),
                Reply::Unknown(_) => {}
            }
        }
    }

    /// Reads the holders found so far afresh, and drops those that have let go. Says whether any had.
    pub(super) fn confirm_holders(&self) -> bool {
        let mut any_let_go = false;
        for holders in self
            .holders
            .borrow_mut()
            .values_mut()
            .filter(|holders| !holders.is_empty())
        {
            let keys: Vec<_> = holders.iter().map(|pod| pod.meta.reference()).collect();
            let mut replies = self.lookups.get(&keys, true).into_iter();
            holders.retain(|cached| {
                let holds = match replies.next() {
                    Some(Reply::Found(json)) => decode_pod(&json, &mut self.decoder.borrow_mut())
                        .is_some_and(|pod| pod.claims_addresses() && pod.ips().eq(cached.ips())),
                    Some(Reply::Absent) => false,
                    _ => true,
                };
                any_let_go |= !holds;
                holds
            });
        }
        any_let_go
    }

    fn get<T>(
        &self,
        cache: &Cache<T>,
        key: ObjectRef,
        decode: fn(&[u8], &mut Decoder) -> Option<Rc<T>>,
    ) -> Lookup<Rc<T>> {
        let read = |key: &ObjectRef| match self.lookups.get(std::slice::from_ref(key), false).pop()
        {
            Some(Reply::Found(json)) => decode(&json, &mut self.decoder.borrow_mut()),
            Some(Reply::Absent) | None => None,
            Some(Reply::Unknown(reason)) => {
                self.note_unchecked(key.kind, &reason);
                self.missed_a_node
                    .set(self.missed_a_node.get() || key.kind == Kind::Node);
                None
            }
        };
        cache
            .borrow_mut()
            .entry(key)
            .or_insert_with_key(read)
            .clone()
            .map_or(Lookup::Unknown, Lookup::Found)
    }
}

impl View for ReviewView<'_> {
    fn pod(&self, namespace: &str, name: &str) -> Lookup<Rc<Pod>> {
        self.get(
            &self.pods,
            ObjectRef::new(Kind::Pod, namespace.into(), name.into()),
            decode_pod,
        )
    }

    fn node(&self, name: &str) -> Lookup<Rc<Node>> {
        self.get(
            &self.nodes,
            ObjectRef {
                kind: Kind::Node,
                namespace: None,
                name: name.into(),
            },
            decode_node,
        )
    }

    fn service(&self, namespace: &str, name: &str, _: Option<u32>) -> Lookup<Rc<Service>> {
        self.get(
            &self.services,
            ObjectRef::new(Kind::Service, namespace.into(), name.into()),
            decode_service,
        )
    }

    fn holders(&self, ip: IpAddr, beside: Option<&Pod>) -> Cow<'_, [Rc<Pod>]> {
        let key = match beside
            .filter(|pod| self.decoder.borrow().network_key.is_some() || pod.network().is_some())
        {
            Some(pod) => network_index_key(ip, pod),
            None => ip.to_string(),
        };
        let mut cache = self.holders.borrow_mut();
        let holders = cache.entry(key).or_insert_with_key(|key| {
            let matches = self.by_index(Kind::Pod, key, MAX_HOLDERS);
            let pods = matches
                .iter()
                .filter_map(|json| decode_pod(json, &mut self.decoder.borrow_mut()));
            let others = pods.filter(|pod| pod.meta.reference() != self.subject);
            let mut holders: Vec<_> = others
                .filter(|pod| pod.has(ip) && self.is_holder(pod))
                .collect();
            holders.sort_by(holder_order);
            holders
        });
        Cow::Owned(holders.clone())
    }

    fn service_at(&self, ip: IpAddr) -> Option<Rc<Service>> {
        let matches = self.by_index(Kind::Service, &ip.to_string(), 1);
        decode_service(matches.first()?, &mut self.decoder.borrow_mut())
    }
}
