//! What kubelets and nodes say about sandboxes: Events, the runtime's sandboxes, and host-local's leases.

use std::net::IpAddr;
use std::rc::Rc;

use super::meta::{MetaJson, ReferenceJson};
use super::{Fingerprint, Meta};
use crate::address::Address;
use crate::decode::{Decoder, List, Text, Time, from_json, json_objects};
use crate::time::Timestamp;
use crate::{Kind, ObjectRef, Party};

json_objects! {
    struct EventJson {
        "metadata" => metadata: MetaJson<'a>,
        "reason" => reason: Text<'a>,
        "involvedObject" => involved: ReferenceJson<'a>,
        "regarding" => regarding: ReferenceJson<'a>,
        "count" => count: Option<i64>,
        "deprecatedCount" => deprecated_count: Option<i64>,
        "series" => series: SeriesJson<'a>,
        "eventTime" => time: Time,
        "lastTimestamp" => last: Time,
        "deprecatedLastTimestamp" => deprecated_last: Time,
    }

    struct SeriesJson {
        "count" => count: Option<i64>,
        "lastObservedTime" => last: Time,
    }

    struct SandboxJson {
        "source" => folder: Text<'a>,
        "id" => id: Text<'a>,
        "pod" => pod: ReferenceJson<'a>,
        "attempt" => attempt: Option<i64>,
        "state" => state: Text<'a>,
        "createdAt" => created: Time,
        "configSource" => config_source: Text<'a>,
        "inspected" => inspected: Option<bool>,
        "addresses" => addresses: List<Text<'a>>,
        "hostNetwork" => host_network: Option<bool>,
    }

    struct LeaseJson {
        "source" => folder: Text<'a>,
        "network" => network: Text<'a>,
        "address" => address: Text<'a>,
        "sandboxId" => sandbox_id: Text<'a>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SandboxTrouble {
    Changed,
    FailedToCreate,
}

/// An Event, of either API, about a pod's sandbox.
pub(crate) struct SandboxEvent {
    pub meta: Meta,
    pub trouble: SandboxTrouble,
    pub pod: ObjectRef,
    pub pod_uid: Option<Fingerprint>,
    pub count: usize,
}

impl SandboxEvent {
    /// None for any other Event, of which only the time matters.
    pub(crate) fn decode(json: &str, decoder: &mut Decoder) -> Result<Option<Self>, String> {
        let json: EventJson<'_> = from_json(json)?;
        for time in [json.metadata.created, json.time, json.last, json.deprecated_last, json.series.last] {
            decoder.saw(time);
        }
        let trouble = match &*json.reason {
            "SandboxChanged" => SandboxTrouble::Changed,
            "FailedCreatePodSandBox" => SandboxTrouble::FailedToCreate,
            _ => return Ok(None),
        };
        let Some(pod) = [&json.involved, &json.regarding].into_iter().find(|object| &*object.kind == "Pod") else {
            return Ok(None);
        };
        let meta = Meta::new(Kind::Event, &json.metadata, decoder);
        let namespace = decoder.share(pod.namespace.present().unwrap_or(&meta.namespace));
        let count = json.count.max(json.deprecated_count).max(json.series.count).unwrap_or(1).max(1);
        Ok(Some(Self {
            meta,
            trouble,
            pod: ObjectRef::new(Kind::Pod, namespace, (*pod.name).into()),
            pod_uid: Fingerprint::of(&pod.uid),
            count: usize::try_from(count).unwrap_or(usize::MAX),
        }))
    }
}

pub(crate) struct Sandbox {
    pub source: Option<u32>,
    /// The folder that holds one node's evidence.
    pub folder: Rc<str>,
    pub id: Box<str>,
    pub pod: ObjectRef,
    pub pod_uid: Option<Fingerprint>,
    pub ready: bool,
    pub created: Option<Timestamp>,
    attempt: i64,
    pub of_static_pod: bool,
    /// `crictl inspectp` was run on it. Without that its addresses are unknown.
    pub inspected: bool,
    pub addresses: Vec<Address>,
    pub host_network: bool,
}

impl Sandbox {
    pub(crate) fn decode(json: &str, decoder: &mut Decoder) -> Result<Self, String> {
        let json: SandboxJson<'_> = from_json(json)?;
        // The kubelet makes a static pod's uid from a hash, with none of the dashes that the API server's have.
        let has_hashed_uid = json.pod.uid.len() == 32 && json.pod.uid.bytes().all(|byte| byte.is_ascii_hexdigit());
        let namespace = decoder.share(json.pod.namespace.present().unwrap_or("default"));
        Ok(Self {
            source: decoder.source,
            folder: decoder.share(&json.folder),
            id: (*json.id).into(),
            pod: ObjectRef::new(Kind::Pod, namespace, (*json.pod.name).into()),
            pod_uid: Fingerprint::of(&json.pod.uid),
            ready: &*json.state == "SANDBOX_READY",
            created: decoder.saw(json.created),
            attempt: json.attempt.unwrap_or(0),
            of_static_pod: json.config_source.present().map_or(has_hashed_uid, |source| source != "api"),
            inspected: json.inspected == Some(true),
            addresses: json.addresses.iter().filter_map(Text::present).map(Address::parse).collect(),
            host_network: json.host_network == Some(true),
        })
    }

    /// Keeps one pod's sandboxes together, from the oldest to the newest.
    pub(crate) fn rank(&self) -> impl Ord {
        (&self.pod, self.pod_uid, self.created, self.attempt, &self.id, &self.folder)
    }

    pub(crate) fn has(&self, ip: IpAddr) -> bool {
        self.addresses.iter().any(|address| address.ip() == Some(ip))
    }

    /// Readers know a sandbox by its pod.
    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef { kind: Kind::Sandbox, ..self.pod.clone() }
    }

    pub(crate) fn short_id(&self) -> &str {
        short_id(&self.id)
    }

    pub(crate) fn party(&self, role: &'static str, label: &'static str) -> Party {
        let mut detail = format!("{}, {}", self.short_id(), if self.ready { "ready" } else { "not ready" });
        detail.extend(self.addresses.iter().map(|address| format!(", {address}")));
        Party { object: self.reference(), source: self.source, role, label, detail }
    }
}

/// A file in which the host-local IPAM plugin records that an address is taken.
pub(crate) struct Lease {
    pub source: Option<u32>,
    pub folder: Rc<str>,
    pub network: Rc<str>,
    pub address: Address,
    /// Empty if the file is.
    pub sandbox_id: Box<str>,
}

impl Lease {
    pub(crate) fn decode(json: &str, decoder: &mut Decoder) -> Result<Self, String> {
        let json: LeaseJson<'_> = from_json(json)?;
        Ok(Self {
            source: decoder.source,
            folder: decoder.share(&json.folder),
            network: decoder.share(&json.network),
            address: Address::parse(&json.address),
            sandbox_id: (*json.sandbox_id).into(),
        })
    }

    /// Readers know a lease by its address.
    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef { kind: Kind::IpLease, namespace: None, name: self.address.to_string().into() }
    }

    pub(crate) fn holder(&self) -> String {
        if self.sandbox_id.is_empty() { "no sandbox".into() } else { format!("sandbox {}", short_id(&self.sandbox_id)) }
    }
}

/// As `crictl pods` prints it.
fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(13)]
}
