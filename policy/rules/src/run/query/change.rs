//! A write in a recording, and the time at which it happened.

use crate::Kind;
use crate::model::{
    Decoder, EndpointSet, EndpointsJson, HeldAddress, HeldAddressJson, Pod, PodJson, SliceJson,
};
use crate::value::timestamp::Timestamp;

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
    /// The log does not show this write's object, so `object` is only the last known state.
    pub unseen: bool,
    /// Who made the write, if an audit log tells that.
    pub user: Option<String>,
    /// The user who really signed in, if the request impersonated `user`.
    pub impersonator: Option<String>,
}

/// The object of a change, if it is of a kind that a history is made of.
pub(super) enum Changed {
    Pod(Pod),
    Endpoints(EndpointSet),
    HeldAddress(HeldAddress),
}

impl Change {
    /// Takes in one of the contract's extensions. Unknown names are ignored.
    pub fn extend(&mut self, name: &str, json: &[u8]) {
        match name {
            "unseen" => self.unseen = json == b"true",
            "user" => self.user = serde_json::from_slice(json).ok(),
            "impersonator" => self.impersonator = serde_json::from_slice(json).ok(),
            _ => {}
        }
    }

    pub(super) fn moment(&self) -> Moment {
        Moment {
            time: self.time,
            approximate: self.approximate,
        }
    }

    pub(super) fn decode(&self, decoder: &mut Decoder) -> Result<Option<Changed>, String> {
        let json = &*String::from_utf8_lossy(&self.object);
        Ok(match self.kind {
            Some(kind @ Kind::Pod) => decoder.read::<PodJson<'_>>(kind, json)?.map(Changed::Pod),
            Some(kind @ Kind::Endpoints) => decoder
                .read::<EndpointsJson<'_>>(kind, json)?
                .map(Changed::Endpoints),
            Some(kind @ Kind::EndpointSlice) => decoder
                .read::<SliceJson<'_>>(kind, json)?
                .map(Changed::Endpoints),
            Some(kind @ Kind::HeldAddress) => decoder
                .read::<HeldAddressJson<'_>>(kind, json)?
                .map(Changed::HeldAddress),
            _ => None,
        })
    }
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

    pub(super) fn about(time: Timestamp) -> Self {
        Self {
            time,
            approximate: true,
        }
    }
}
