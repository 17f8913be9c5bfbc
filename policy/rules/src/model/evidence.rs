//! Node evidence, which the host makes from files: the runtime's sandboxes and host-local's leases.

use std::net::IpAddr;
use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::meta::{Fingerprint, Object, ReferenceJson};
use crate::value::address::Address;
use crate::value::json::{List, Text, Time, json_objects};
use crate::value::timestamp::Timestamp;
use crate::{Kind, ObjectRef, RelatedObject};

json_objects! {
    pub(crate) struct SandboxJson {
        "source" => folder: Text<'a>,
        "id" => id: Text<'a>,
        "pod" => pod: ReferenceJson<'a>,
        "attempt" => attempt: Option<i64>,
        "state" => state: Text<'a>,
        "createdAt" => created: Time,
        "configSource" => config_source: Text<'a>,
        "runtime" => runtime: Text<'a>,
        "inspected" => inspected: Option<bool>,
        "addresses" => addresses: List<Text<'a>>,
        "hostNetwork" => host_network: Option<bool>,
    }

    pub(crate) struct LeaseJson {
        "source" => folder: Text<'a>,
        "network" => network: Text<'a>,
        "address" => address: Text<'a>,
        "sandboxId" => sandbox_id: Text<'a>,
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
    /// The output of `crictl inspectp` names CRI-O as the runtime.
    pub of_cri_o: bool,
    /// `crictl inspectp` was run on it. Without that its addresses are unknown.
    pub inspected: bool,
    pub addresses: Vec<Address>,
    pub host_network: bool,
}

impl Object for Sandbox {}

impl<'a> Decode<'a> for SandboxJson<'a> {
    type Model = Sandbox;

    fn decode(&self, _: Kind, decoder: &mut Decoder) -> Option<Sandbox> {
        // The kubelet makes a static pod's uid from a hash, with none of the dashes that the API
        // server's have.
        let has_hashed_uid =
            self.pod.uid.len() == 32 && self.pod.uid.bytes().all(|byte| byte.is_ascii_hexdigit());
        let namespace = decoder.share(self.pod.namespace.present().unwrap_or("default"));
        Some(Sandbox {
            source: decoder.source,
            folder: decoder.share(&self.folder),
            id: (*self.id).into(),
            pod: ObjectRef::new(Kind::Pod, namespace, (*self.pod.name).into()),
            pod_uid: Fingerprint::of(&self.pod.uid),
            ready: &*self.state == "SANDBOX_READY",
            created: self.created.0,
            attempt: self.attempt.unwrap_or(0),
            of_static_pod: self
                .config_source
                .present()
                .map_or(has_hashed_uid, |source| source != "api"),
            of_cri_o: &*self.runtime == "cri-o",
            inspected: self.inspected == Some(true),
            addresses: self
                .addresses
                .iter()
                .filter_map(Text::present)
                .map(Address::parse)
                .collect(),
            host_network: self.host_network == Some(true),
        })
    }
}

impl Sandbox {
    /// Keeps one pod's sandboxes together, from the oldest to the newest.
    pub(crate) fn sort_key(&self) -> impl Ord {
        (
            &self.pod,
            self.pod_uid,
            self.created,
            self.attempt,
            &self.id,
            &self.folder,
        )
    }

    pub(crate) fn has(&self, ip: IpAddr) -> bool {
        self.addresses
            .iter()
            .any(|address| address.ip() == Some(ip))
    }

    /// People know a sandbox by its pod.
    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef {
            kind: Kind::Sandbox,
            ..self.pod.clone()
        }
    }

    pub(crate) fn short_id(&self) -> &str {
        short_id(&self.id)
    }

    pub(crate) fn related(&self, role: &'static str, label: &'static str) -> RelatedObject {
        let mut detail = format!(
            "{}, {}",
            self.short_id(),
            if self.ready { "ready" } else { "not ready" }
        );
        detail.extend(self.addresses.iter().map(|address| format!(", {address}")));
        RelatedObject {
            source: self.source,
            ..RelatedObject::named(self.reference(), role, label, detail)
        }
    }
}

/// A file in which the host-local IPAM plugin records that an address is taken.
pub(crate) struct IpLease {
    pub source: Option<u32>,
    pub folder: Rc<str>,
    pub network: Rc<str>,
    pub address: Address,
    /// The id in the lease file. It is empty if the file is empty.
    pub sandbox_id: Box<str>,
}

impl Object for IpLease {}

impl<'a> Decode<'a> for LeaseJson<'a> {
    type Model = IpLease;

    fn decode(&self, _: Kind, decoder: &mut Decoder) -> Option<IpLease> {
        Some(IpLease {
            source: decoder.source,
            folder: decoder.share(&self.folder),
            network: decoder.share(&self.network),
            address: Address::parse(&self.address),
            sandbox_id: (*self.sandbox_id).into(),
        })
    }
}

impl IpLease {
    /// People know a lease by its address.
    pub(crate) fn reference(&self) -> ObjectRef {
        ObjectRef {
            kind: Kind::IpLease,
            namespace: None,
            name: self.address.to_string().into(),
        }
    }

    pub(crate) fn holder(&self) -> String {
        if self.sandbox_id.is_empty() {
            "no sandbox".into()
        } else {
            format!("sandbox {}", short_id(&self.sandbox_id))
        }
    }
}

/// As `crictl pods` prints it.
fn short_id(id: &str) -> &str {
    &id[..id.floor_char_boundary(13)]
}
