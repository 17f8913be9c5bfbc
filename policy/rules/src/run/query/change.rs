//! A write in a recording, and the time at which it happened.

use crate::model::{
    Decoder, EndpointSet, EndpointsJson, HeldAddress, HeldAddressJson, Meta, Pod, PodJson, Service,
    ServiceJson, SliceJson,
};
use crate::value::timestamp::Timestamp;
use crate::{Kind, Settings};

/// A write may be stored this long after the time that its object shows.
pub(super) const WRITE_DELAY_SECONDS: i64 = 5;

/// Gives the next writes that hold one of the texts, until none are left.
pub(super) type NextChanges<'a> = &'a mut dyn FnMut(&[String]) -> Vec<Change>;

/// Calls `take` for each write of the recording that holds the text.
pub(super) fn for_each_change(
    text: &str,
    next_changes: NextChanges<'_>,
    settings: &Settings,
    mut take: impl FnMut(&Change, &mut Decoder),
) {
    while let changes = next_changes(&[text.into()])
        && !changes.is_empty()
    {
        // A decoder keeps every text that it has read, so each batch gets a new one.
        let decoder = &mut Decoder::new(settings);
        changes.iter().for_each(|change| take(change, decoder));
    }
}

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
    Service(Service),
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

    /// Whether this is an object as a dump or the start of a watch lists it, and no real write.
    pub(super) fn is_initial_state(&self) -> bool {
        self.first && self.approximate && !self.removed
    }

    /// Whether this is the logged write that created the object.
    pub(super) fn creates(&self, meta: &Meta) -> bool {
        self.first && !self.approximate && meta.created >= Some(self.time - WRITE_DELAY_SECONDS)
    }

    pub(super) fn decode(&self, decoder: &mut Decoder) -> Result<Option<Changed>, String> {
        let json = &*String::from_utf8_lossy(&self.object);
        Ok(match self.kind {
            Some(kind @ Kind::Pod) => decoder.read::<PodJson<'_>>(kind, json)?.map(Changed::Pod),
            Some(kind @ Kind::Service) => decoder
                .read::<ServiceJson<'_>>(kind, json)?
                .map(Changed::Service),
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
