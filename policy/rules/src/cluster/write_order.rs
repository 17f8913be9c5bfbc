//! What `resourceVersion` tells of the order of writes. A dump is not one instant: its kinds are
//! listed in turn.
//!
//! Versions compare officially only within a kind. So they can leave a finding unconfirmed, but
//! never confirm one.

use std::cell::OnceCell;
use std::num::NonZeroU64;
use std::rc::Rc;

use super::objects::Objects;
use crate::model::{Meta, Pod};
use crate::report::clock::Clock;
use crate::value::timestamp::Timestamp;

#[derive(Default)]
pub(super) struct WriteOrder {
    /// The highest version of any Pod or Node.
    newest: Option<NonZeroU64>,
    /// The newest time in the input, which is about when it was read.
    read_at: Option<Timestamp>,
    /// Pods' versions in order, each with the latest creation up to there.
    creations: OnceCell<Vec<(NonZeroU64, Option<Timestamp>)>>,
}

impl WriteOrder {
    pub(super) fn new(objects: &Objects, read_at: Option<Timestamp>) -> Self {
        let metas = objects
            .pods
            .iter()
            .map(|pod| &pod.meta)
            .chain(objects.nodes.iter().map(|node| &node.meta));
        Self {
            newest: metas.filter_map(|meta| meta.version).max(),
            read_at,
            creations: OnceCell::new(),
        }
    }

    /// Whether the object may have been written after the pods were read. `written` is the time of
    /// its last write, and `written_after` the earliest that this can be.
    pub(super) fn may_follow_pods(
        &self,
        meta: &Meta,
        written: Option<Timestamp>,
        written_after: Option<Timestamp>,
        clock: &Clock,
    ) -> bool {
        match (meta.version, self.newest) {
            _ if written.is_some() && !clock.is_recent(written) => false,
            // Such a write is as old as the reading, and settles as any other change does.
            (Some(own), Some(newest)) if own != newest => {
                own > newest && clock.is_recent(self.read_at.or(clock.now))
            }
            _ => clock.is_recent(written_after),
        }
    }

    /// The earliest that the write of `version` can be: when the last pod with a lower version was
    /// created.
    pub(super) fn earliest(
        &self,
        version: Option<NonZeroU64>,
        pods: &[Rc<Pod>],
    ) -> Option<Timestamp> {
        let version = version?;
        let creations = self.creations.get_or_init(|| {
            let mut creations: Vec<_> = pods
                .iter()
                .filter_map(|pod| Some((pod.meta.version?, pod.meta.created)))
                .collect();
            creations.sort_unstable_by_key(|(version, _)| *version);
            let mut latest = None;
            for (_, created) in &mut creations {
                latest = latest.max(*created);
                *created = latest;
            }
            creations
        });
        creations[..creations.partition_point(|(own, _)| *own < version)]
            .last()?
            .1
    }
}
