//! Events, of either API: all about pods, and the Warnings about other objects.

use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::explanation::Explanation;
use super::meta::{Fingerprint, Meta, Object, PlainMetaJson, ReferenceJson};
use crate::value::json::{Text, Time, json_objects};
use crate::value::timestamp::Timestamp;
use crate::{Kind, ObjectRef};

json_objects! {
    pub(crate) struct EventJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "type" => severity: Text<'a>,
        "reason" => reason: Text<'a>,
        "message" => message: Text<'a>,
        "note" => note: Text<'a>,
        "involvedObject" => involved: ReferenceJson<'a>,
        "regarding" => regarding: ReferenceJson<'a>,
        "source" => source: EventSourceJson<'a>,
        "deprecatedSource" => deprecated_source: EventSourceJson<'a>,
        "count" => count: Option<i64>,
        "deprecatedCount" => deprecated_count: Option<i64>,
        "series" => series: SeriesJson<'a>,
        "eventTime" => time: Time,
        "lastTimestamp" => last: Time,
        "deprecatedLastTimestamp" => deprecated_last: Time,
    }

    pub(crate) struct EventSourceJson {
        "component" => component: Text<'a>,
        "host" => host: Text<'a>,
    }

    pub(crate) struct SeriesJson {
        "count" => count: Option<i64>,
        "lastObservedTime" => last: Time,
    }
}

/// How IPAM plugins say that they have no address left: host-local, Cilium, Calico, Whereabouts,
/// and those of AWS and Azure.
pub(crate) const OUT_OF_ADDRESSES: &[&str] = &[
    "no ip addresses available",
    "range is full",
    "no more ips available",
    "no ips available",
    "all cidr ranges are exhausted",
    "no ips currently available on the node",
    "assigned 0 out of",
    "no more free affine blocks",
    "could not allocate ip in range",
    "failed to assign an ip address to container",
    "no available addresses",
    "not enough ips available",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reason {
    SandboxChanged,
    FailedCreatePodSandBox { out_of_addresses: bool },
    NetworkNotReady,
    FailedKillPod,
    Killing,
    Other,
}

pub(crate) struct Event {
    pub meta: Meta,
    pub reason: Reason,
    /// What it is about.
    pub object: ObjectRef,
    pub object_uid: Option<Fingerprint>,
    /// What it says, if it is a Warning.
    pub warning: Option<Explanation>,
    /// The node whose kubelet sent it.
    pub node: Option<Rc<str>>,
    pub count: usize,
    pub last: Option<Timestamp>,
}

impl Object for Event {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for EventJson<'a> {
    type Model = Event;

    /// Of other Events, only the time matters. podsane's own are no evidence.
    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Event> {
        let times = [
            self.metadata.identity.created,
            self.time,
            self.last,
            self.deprecated_last,
            self.series.last,
        ];
        let last = times.into_iter().filter_map(|time| decoder.saw(time)).max();
        let sources = [&self.source, &self.deprecated_source];
        let object = [&self.involved, &self.regarding]
            .into_iter()
            .find(|object| !object.kind.is_empty())?;
        let object_kind = *Kind::ALL.iter().find(|kind| kind.name() == &*object.kind)?;
        let is_warning = &*self.severity == "Warning";
        let message = self.message.present().unwrap_or(&self.note);
        if object_kind != Kind::Pod && !is_warning {
            return None;
        }
        if sources.iter().any(|source| &*source.component == "podsane") {
            return None;
        }
        let reason = match &*self.reason {
            _ if object_kind != Kind::Pod => Reason::Other,
            "SandboxChanged" => Reason::SandboxChanged,
            "FailedCreatePodSandBox" => {
                let message = message.to_ascii_lowercase();
                Reason::FailedCreatePodSandBox {
                    out_of_addresses: OUT_OF_ADDRESSES.iter().any(|it| message.contains(it)),
                }
            }
            "NetworkNotReady" => Reason::NetworkNotReady,
            "FailedKillPod" => Reason::FailedKillPod,
            "Killing" => Reason::Killing,
            _ => Reason::Other,
        };
        let meta = self.metadata.meta(kind, decoder);
        let namespace = decoder.share(object.namespace.present().unwrap_or(&meta.namespace));
        let count = self
            .count
            .max(self.deprecated_count)
            .max(self.series.count)
            .unwrap_or(1)
            .max(1);
        Some(Event {
            meta,
            reason,
            object: ObjectRef::new(object_kind, namespace, (*object.name).into()),
            object_uid: Fingerprint::of(&object.uid),
            warning: is_warning.then(|| Explanation::new(&self.reason, message, decoder)),
            node: sources
                .iter()
                .find_map(|source| source.host.present())
                .map(|host| decoder.share(host)),
            count: usize::try_from(count).unwrap_or(usize::MAX),
            last,
        })
    }
}
