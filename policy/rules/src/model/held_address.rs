//! An address that a pod holds, which the host makes from a line of `serve`'s address log.

use std::net::IpAddr;
use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::meta::{Fingerprint, Object, ReferenceJson};
use crate::value::address::Address;
use crate::value::json::{Text, json_objects};
use crate::{Kind, ObjectRef};

json_objects! {
    pub(crate) struct HeldAddressJson {
        "address" => address: Text<'a>,
        "pod" => pod: ReferenceJson<'a>,
        "node" => node: Text<'a>,
        "justTaken" => just_taken: Option<bool>,
    }
}

pub(crate) struct HeldAddress {
    pub ip: IpAddr,
    pub pod: ObjectRef,
    pub pod_uid: Option<Fingerprint>,
    pub node: Option<Rc<str>>,
    /// The line tells that the pod took the address, and not only that it had it.
    pub just_taken: bool,
}

impl Object for HeldAddress {}

impl<'a> Decode<'a> for HeldAddressJson<'a> {
    type Model = HeldAddress;

    fn decode(&self, _: Kind, decoder: &mut Decoder) -> Option<HeldAddress> {
        Some(HeldAddress {
            ip: Address::parse(&self.address).ip()?,
            pod: ObjectRef::new(
                Kind::Pod,
                decoder.share(&self.pod.namespace),
                (*self.pod.name).into(),
            ),
            pod_uid: Fingerprint::of(&self.pod.uid),
            node: self.node.present().map(|node| decoder.share(node)),
            just_taken: self.just_taken == Some(true),
        })
    }
}
