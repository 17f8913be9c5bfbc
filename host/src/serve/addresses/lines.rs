//! The lines of the address log. docs/monitoring.md describes them, and `podsane_input` reads them.
//!
//! They go past `tracing`, which would stamp a line when it is written and not when its change was seen, and would drop
//! it when the log is full.

use std::net::IpAddr;
use std::sync::Arc;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use podsane_objects::object::ObjectKey;
use serde_json::{Value, json};

use crate::serve::log_queue::LogQueue;
use crate::serve::logging::text;

const FORMAT_VERSION: u32 = 1;

/// How often to try again while the log cannot be written, since each try is a whole listing.
const RETRY_AFTER_LOSS: SignedDuration = SignedDuration::from_mins(1);

/// What the lines tell of a pod besides its name.
pub struct Holder {
    pub uid: Option<Box<str>>,
    pub node: Option<String>,
    pub version: Option<u64>,
    pub addresses: Box<[IpAddr]>,
}

pub struct Lines {
    queue: Arc<LogQueue>,
    last_time: Timestamp,
    /// Every line up to this time is known to be written.
    written_until: Option<Timestamp>,
    /// The queue's count of failed writes when a loss was last told, and that time.
    last_loss: (usize, Timestamp),
}

impl Lines {
    pub fn new(queue: Arc<LogQueue>) -> Self {
        Self {
            queue,
            last_time: Timestamp::UNIX_EPOCH,
            written_until: None,
            last_loss: (0, Timestamp::UNIX_EPOCH),
        }
    }

    pub fn last_time(&self) -> Timestamp {
        self.last_time
    }

    pub fn taken(&mut self, time: Timestamp, pod: &ObjectKey, holder: &Holder, address: IpAddr) {
        self.write(
            time,
            "address taken",
            holding(pod, holder, address, holder.version),
        );
    }

    /// `version` is that of the write that ended it, unless the pod is gone.
    pub fn released(
        &mut self,
        time: Timestamp,
        pod: &ObjectKey,
        holder: &Holder,
        address: IpAddr,
        version: Option<u64>,
    ) {
        self.write(
            time,
            "address released",
            holding(pod, holder, address, version),
        );
    }

    pub fn listing<'a>(
        &mut self,
        time: Timestamp,
        holders: impl Iterator<Item = (&'a ObjectKey, &'a Holder)>,
    ) {
        let since = self.advance(time);
        let mut count = 0;
        for (pod, holder) in holders {
            for &address in &holder.addresses {
                self.write(
                    time,
                    "address held",
                    holding(pod, holder, address, holder.version),
                );
                count += 1;
            }
        }
        self.write(
            time,
            "addresses listed",
            json!({"since": rfc3339(since), "count": count}),
        );
    }

    /// Without `since`, it began with the last line of an earlier process.
    pub fn gap(&mut self, time: Timestamp, since: Option<Timestamp>, reason: &str) {
        self.write(
            time,
            "address log gap",
            json!({"since": since.map(rfc3339), "reason": reason}),
        );
    }

    pub fn alive(&mut self, time: Timestamp) {
        self.write(time, "address log alive", json!({}));
    }

    /// If writes have failed, as on a full disk, the time from which lines may be lost.
    pub fn take_loss(&mut self, now: Timestamp) -> Option<Timestamp> {
        let is_empty = self.queue.is_empty();
        let failures = self.queue.failed_writes();
        if failures == self.last_loss.0 {
            self.written_until = if is_empty {
                Some(self.last_time)
            } else {
                self.written_until
            };
        } else if now.duration_since(self.last_loss.1) >= RETRY_AFTER_LOSS {
            self.last_loss = (failures, now);
            return self.written_until;
        }
        None
    }

    /// No two lines have the same time, so a log store that sorts by it keeps their order.
    fn advance(&mut self, time: Timestamp) -> Timestamp {
        self.last_time = time.max(self.last_time + SignedDuration::from_nanos(1));
        self.written_until.get_or_insert(self.last_time);
        self.last_time
    }

    fn write(&mut self, time: Timestamp, message: &str, fields: Value) {
        let time = rfc3339(self.advance(time));
        let mut line = format!(
            r#"{{"timestamp":"{time}","level":"INFO","message":"{message}","addressLog":{FORMAT_VERSION}"#
        );
        for (name, value) in fields
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
        {
            line += &format!(r#","{name}":{value}"#);
        }
        self.queue.push_when_room((line + "}\n").into_bytes());
    }
}

fn holding(pod: &ObjectKey, holder: &Holder, address: IpAddr, version: Option<u64>) -> Value {
    json!({
        "address": address,
        "namespace": text(&pod.namespace),
        "pod": text(&pod.name),
        "uid": holder.uid.as_ref().map(text),
        "node": holder.node.as_ref().map(text),
        "resourceVersion": version.map(|version| version.to_string()),
    })
}

/// Always of one length, so that it sorts as text.
fn rfc3339(time: Timestamp) -> String {
    format!("{time:.9}")
}
