//! Hands the writes of a recording to a guest, a few at a time.

use anyhow::{Result, ensure};
use podsane_objects::history::{Changes, RecordedChange};
use podsane_objects::store::Snapshot;
use serde_json::Value;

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
    ) -> Result<Vec<(RecordedChange, Vec<u8>)>> {
        ensure!(
            texts.len() <= MOST_TEXTS,
            "it asked for changes by more than {MOST_TEXTS} texts"
        );
        let Some(history) = &snapshot.history else {
            return Ok(Vec::new());
        };
        let mut batch = Vec::new();
        let mut bytes = 0;
        for change in self.0.get_or_insert_with(|| history.changes(&texts)) {
            let change = change?;
            if grants.context.wants(&change.object.key.kind) {
                let mut json = Vec::new();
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

/// What the contract's `change` record has no field for, as names and JSON values.
pub fn extensions(change: &RecordedChange) -> Vec<(String, Vec<u8>)> {
    let author = change.author.as_deref();
    let values = [
        ("unseen", change.is_unseen.then_some(Value::Bool(true))),
        ("user", author.map(|author| Value::from(&*author.user))),
        (
            "impersonator",
            author.and_then(|author| author.impersonator.as_deref().map(Value::from)),
        ),
    ];
    values
        .into_iter()
        .filter_map(|(name, value)| Some((name.to_owned(), value?.to_string().into_bytes())))
        .collect()
}
