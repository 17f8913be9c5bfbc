//! Hands the writes of a recording to a guest, a few at a time.

use anyhow::{Result, ensure};
use podsane_objects::history::{Change, Changes};
use podsane_objects::store::Snapshot;

use super::grants::Grants;

/// The host searches every write for each text, outside the guest's time limit.
const MOST_TEXTS: usize = 16;
const BATCH_BYTES: usize = 128 * 1024;

#[derive(Default)]
pub struct ChangeFeed(Option<Changes>);

impl ChangeFeed {
    pub fn next(
        &mut self,
        snapshot: &Snapshot,
        texts: Vec<String>,
        grants: &Grants,
    ) -> Result<Vec<(Change, Vec<u8>)>> {
        ensure!(
            texts.len() <= MOST_TEXTS,
            "it asked for changes by more than {MOST_TEXTS} texts"
        );
        let Some(history) = &snapshot.history else {
            return Ok(Vec::new());
        };
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for change in self.0.get_or_insert_with(|| history.changes(&texts)) {
            let (change, mut json) = (change?, Vec::new());
            if grants.context.wants(&change.object.key.kind) {
                grants.writer(&change.object.key.kind)(&change.object, &mut json)?;
                bytes += json.len();
                batch.push((change, json));
            }
            if bytes >= BATCH_BYTES {
                break;
            }
        }
        Ok(batch)
    }
}
