//! What the API server does when an object is deleted, and what an object's own times tell.

use std::sync::LazyLock;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use memchr::memmem::Finder;
use podsane_objects::json::members::{member, members, parse};
use podsane_objects::json::project::{CompiledMask, Pass};
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Mask;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

const DEFAULT_GRACE_SECONDS: i64 = 30;

/// A replay keeps these fields whether or not a policy reads them.
pub fn mask() -> Mask {
    let paths = [
        "metadata.creationTimestamp",
        "metadata.deletionGracePeriodSeconds",
        "metadata.deletionTimestamp",
        "metadata.finalizers",
        "spec.finalizers",
        "spec.nodeName",
        "spec.terminationGracePeriodSeconds",
        "status.phase",
        "status.podIP",
    ];
    Mask::of(&paths.map(|path| path.split('.').map(String::from).collect()))
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lifecycle {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    deletion_grace_period_seconds: Option<i64>,
    finalizers: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    /// A Namespace has finalizers here too.
    finalizers: Option<Vec<IgnoredAny>>,
    node_name: Option<String>,
    termination_grace_period_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
struct Status {
    phase: Option<String>,
}

impl Lifecycle {
    fn has_finalizers(&self) -> bool {
        [&self.metadata.finalizers, &self.spec.finalizers]
            .into_iter()
            .flatten()
            .any(|list| !list.is_empty())
    }
}

impl Metadata {
    fn of(object: &[u8]) -> Self {
        member(object, "metadata")
            .and_then(parse)
            .unwrap_or_default()
    }

    fn grace(&self) -> i64 {
        self.deletion_grace_period_seconds.unwrap_or(0)
    }

    /// `deletionTimestamp` is the deadline, which lies ahead.
    fn deletion_requested(&self) -> Option<Timestamp> {
        self.deletion_timestamp
            .as_ref()?
            .0
            .checked_sub(SignedDuration::from_secs(self.grace()))
            .ok()
    }
}

/// Whether the controllers list a pod in an object of this kind, once the pod has an address.
pub fn lists_pods(kind: &GroupKind) -> bool {
    kind.is("", "Endpoints") || kind.is("discovery.k8s.io", "EndpointSlice")
}

pub fn has_address(pod: &[u8]) -> bool {
    status_field(pod, "podIP").is_some_and(|address| !matches!(address, b"\"\"" | b"null"))
}

pub fn is_pending(pod: &[u8]) -> bool {
    status_field(pod, "phase").is_some_and(|phase| phase == b"\"Pending\"")
}

fn status_field<'j>(object: &'j [u8], name: &str) -> Option<&'j [u8]> {
    member(member(object, "status")?, name)
}

pub fn created(object: &[u8]) -> Option<Timestamp> {
    Metadata::of(object).creation_timestamp.map(|time| time.0)
}

/// Whether the write that answered with this object removed it, for example by taking away the
/// last finalizer.
pub fn is_gone(object: &[u8], is_delete: bool) -> bool {
    // This runs for every write, so it parses the object only if a search finds the key.
    static DELETION: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"deletionTimestamp\""));
    static FINALIZERS: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"finalizers\""));
    let has_finalizers = || {
        FINALIZERS.find(object).is_some()
            && parse(object).is_some_and(|it: Lifecycle| it.has_finalizers())
    };
    match DELETION.find(object).map(|_| Metadata::of(object)) {
        Some(metadata) if metadata.deletion_timestamp.is_some() => {
            metadata.grace() == 0 && !has_finalizers()
        }
        _ => is_delete,
    }
}

/// The object after a request to delete it, or None if that removes it.
pub fn deleted(
    kind: &GroupKind,
    object: &[u8],
    grace: Option<i64>,
    time: Timestamp,
) -> Option<Vec<u8>> {
    let stored: Lifecycle = parse(object).unwrap_or_default();
    let Lifecycle {
        metadata,
        spec,
        status,
    } = &stored;
    // Only a kubelet needs time, and only for a pod that still runs.
    let is_graceful = kind.is("", "Pod")
        && spec.node_name.as_ref().is_some_and(|name| !name.is_empty())
        && !matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
    let grace = grace.map(|seconds| if seconds < 0 { 1 } else { seconds });
    let (requested, grace) = match metadata.deletion_requested() {
        Some(requested) => (requested, metadata.grace().min(grace.unwrap_or(i64::MAX))),
        None if is_graceful => (
            time,
            grace
                .or(spec.termination_grace_period_seconds)
                .unwrap_or(DEFAULT_GRACE_SECONDS),
        ),
        None => (time, 0),
    };
    (grace > 0 || stored.has_finalizers()).then(|| {
        let deadline = Timestamp::from_second(requested.as_second().saturating_add(grace))
            .unwrap_or(requested);
        let fields =
            json!({"deletionTimestamp": deadline.to_string(), "deletionGracePeriodSeconds": grace});
        with_fields(object, "metadata", fields.to_string().as_bytes())
    })
}

/// The object, with the members of the map `fields` set in its map `section`.
pub fn with_fields(object: &[u8], section: &str, fields: &[u8]) -> Vec<u8> {
    with_member(
        object,
        section,
        &joined(member(object, section).unwrap_or_default(), fields),
    )
}

pub fn with_member(object: &[u8], key: &str, value: &[u8]) -> Vec<u8> {
    joined(
        object,
        &[format!("{{\"{key}\":").as_bytes(), value, b"}"].concat(),
    )
}

/// Merges two maps. Where both have a key, the second wins.
fn joined(first: &[u8], second: &[u8]) -> Vec<u8> {
    let insides = [first, second].map(|map| map.strip_prefix(b"{")?.strip_suffix(b"}"));
    let insides = insides.into_iter().flatten();
    let insides: Vec<_> = insides.filter(|inside| !inside.is_empty()).collect();
    let both = [b"{", &*insides.join(&b','), b"}"].concat();
    let mut without_repeats = Vec::with_capacity(both.len());
    CompiledMask::WHOLE
        .project(&both, &mut without_repeats, Pass::whole(usize::MAX))
        .map_or(both, |_| without_repeats)
}

/// The newest time that the object shows, before which it cannot have been written. Labels,
/// annotations and a custom resource's status may name the future, and do not count.
pub fn own_time(kind: &GroupKind, object: &[u8]) -> Timestamp {
    let newest_in = |json: &[u8]| {
        let is_time =
            |text: &&[u8]| matches!(text, [_, _, _, _, b'-', _, _, b'-', _, _, b'T', .., b'Z']);
        str::from_utf8(json.split(|&byte| byte == b'"').filter(is_time).max()?)
            .ok()?
            .parse()
            .ok()
    };
    let times = members(object).filter_map(|(key, value)| match key {
        b"metadata" => {
            let metadata: Metadata = parse(value).unwrap_or_default();
            let written = member(value, "managedFields").and_then(newest_in);
            metadata
                .deletion_requested()
                .max(metadata.creation_timestamp.map(|time| time.0))
                .max(written)
        }
        b"status" | b"series" | b"eventTime" | b"lastTimestamp" if !kind.is_custom() => {
            newest_in(value)
        }
        _ => None,
    });
    times.max().unwrap_or(Timestamp::MIN)
}
