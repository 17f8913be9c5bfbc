//! `--manifests-only`: leaves out the files that hold a cluster's state, as a repository's test fixtures may.

use podsane_objects::text::file::File;

use crate::item::{Item, Sink, Skip};

/// Takes the items of one file, and holds them back until it is known whether the file is a dump.
#[derive(Default)]
pub struct ManifestFilter {
    /// How many items were of a cluster's state. These are dropped as they come.
    dropped: usize,
    held: Vec<Item>,
}

impl Sink for ManifestFilter {
    fn put(&mut self, item: Item) {
        match item {
            Item::Object(_)
            | Item::Write(_)
            | Item::Log(_)
            | Item::TableRow(_)
            | Item::Sandbox(_)
            | Item::NodeRecords(_)
            | Item::Unsupported(_)
            | Item::Skipped(_, Skip::Unsupported(_)) => self.dropped += 1,
            Item::Kind(_) => {}
            other => self.held.push(other),
        }
    }
}

impl ManifestFilter {
    /// Of a dump nothing is passed on, not even that it is damaged. An archive with a dump in it counts as one.
    pub fn finish(self, file: &File, sink: &mut dyn Sink) {
        let is_own_manifest =
            |item: &&Item| matches!(item, Item::Manifest(it) if it.file.path == file.path);
        if self.dropped > self.held.iter().filter(is_own_manifest).count() {
            return sink.skip(file, Skip::ClusterState);
        }
        if self.dropped > 0 {
            let message =
                "--manifests-only leaves out its objects that have a uid or a resourceVersion";
            sink.put(Item::Gap(file.notice(None, message)));
        }
        for item in self.held {
            sink.put(item);
        }
    }
}
