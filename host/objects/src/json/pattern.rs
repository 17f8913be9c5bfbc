//! Masks an object by comparing it with an earlier one. Replicas differ only in some values, and comparing bytes is
//! many times quicker than parsing them.
//!
//! The policy also reuses the object before, on another thread. Together the two save 10 to 13% of a whole check of
//! the benchmark's 150,000 varied pods. One alone saves almost nothing, because the other thread then sets the pace. Pods
//! with managedFields gain nothing here, since each has its address in a key.

use super::project::{CompiledMask, Pass, Projection, ScalarSpan};
use super::token::{self, Scan};

/// A larger object is rare, so it is not worth a copy.
const LARGEST_BYTES: usize = 1 << 20;

/// The last object that was not like the one before it. It serves one mask and one limit on nesting.
#[derive(Default)]
pub struct Pattern {
    /// It is empty when there is no such object. The other fields then mean nothing.
    text: Vec<u8>,
    masked: Vec<u8>,
    /// These are all the scalars of `text`, in order.
    scalars: Vec<ScalarSpan>,
    projection: Projection,
}

impl Pattern {
    /// Gives what [`CompiledMask::project`] gives, but empties `out` first.
    pub fn project(
        &mut self,
        mask: &CompiledMask,
        json: &[u8],
        out: &mut Vec<u8>,
        pass: Pass,
    ) -> Scan<Projection> {
        out.clear();
        if let Some(projection) = self.follow(json, out) {
            return Ok(projection);
        }
        out.clear();
        self.text.clear();
        self.scalars.clear();
        let projection = mask.project_with_scalars(json, out, pass, |scalar| {
            if scalar.end <= LARGEST_BYTES {
                self.scalars.push(scalar);
            }
        })?;
        let text = &json[..projection.end];
        if text.ends_with(b"}") && text.len() <= LARGEST_BYTES && projection.can_be_reused() {
            self.text.extend_from_slice(text);
            self.masked.clone_from(out);
            self.projection = projection.clone();
        }
        Ok(projection)
    }

    /// Returns None unless `json` starts with the pattern's text, in which only scalars may differ.
    fn follow(&self, json: &[u8], out: &mut Vec<u8>) -> Option<Projection> {
        if self.text.is_empty() {
            return None;
        }
        let mut projection = self.projection.clone();
        let mut scalars = self.scalars.iter();
        // Each of the three texts has been used up to this offset.
        let mut in_text = 0;
        let mut in_masked = 0;
        let mut in_json = 0;
        loop {
            let same = token::common_prefix(&self.text[in_text..], &json[in_json..]);
            let differs_at = in_text + same;
            if differs_at == self.text.len() {
                out.extend_from_slice(&self.masked[in_masked..]);
                projection.end = in_json + same;
                return Some(projection);
            }
            // A longer number first differs where the pattern's has ended.
            let old = scalars.find(|old| old.end >= differs_at)?;
            if old.start > differs_at {
                return None;
            }
            let old_length = old.end - old.start;
            let start = in_json + (old.start - in_text);
            let end = token::scalar(json, start, *json.get(start)?).ok()?;
            let new = &json[start..end];
            if !new.is_ascii() {
                token::check_encoding(new).ok()?;
            }
            if let Some(kept_at) = old.kept_at {
                out.extend_from_slice(&self.masked[in_masked..kept_at]);
                out.extend_from_slice(new);
                in_masked = kept_at + old_length;
            }
            if new.len() != old_length {
                projection.resize_scalar(start, old_length, new.len());
            }
            in_text = old.end;
            in_json = end;
        }
    }
}
