//! Masks an object by comparing it with an earlier one. In a dump most objects differ from their neighbours only in
//! some values, and comparing bytes is many times quicker than stepping over them.

use super::project::{CompiledMask, Pass, Projection};
use super::token::{self, Scan};

/// A larger object is rare, and has no like.
const LARGEST: usize = 1 << 20;

/// A string, number, boolean or null in the text, but not a key.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub start: usize,
    pub end: usize,
    /// Where it is in the masked text, if it is kept.
    pub kept_at: Option<usize>,
}

/// The last object that was not like the one before it. It serves one mask and one limit on nesting.
#[derive(Default)]
pub struct Pattern {
    /// Empty when there is no such object.
    text: Vec<u8>,
    masked: Vec<u8>,
    scalars: Vec<Scalar>,
    projection: Projection,
}

impl Pattern {
    /// As [`CompiledMask::project`], but `out` is emptied first.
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
        let mut note = |scalar: Scalar| {
            self.scalars
                .extend((scalar.end <= LARGEST).then_some(scalar))
        };
        let mut projection = mask.project_noting(json, out, pass, &mut note)?;
        let text = &json[..projection.end];
        if text.ends_with(b"}")
            && text.len() <= LARGEST
            && !projection.is_rewritten
            && !projection.has_items()
        {
            projection.line_breaks = Some(memchr::memchr_iter(b'\n', text).count());
            self.text.extend_from_slice(text);
            self.masked.clone_from(out);
            self.projection = projection.clone();
        }
        Ok(projection)
    }

    /// None unless `json` starts with the pattern's text, but for other scalars in the place of its own.
    fn follow(&self, json: &[u8], out: &mut Vec<u8>) -> Option<Projection> {
        self.text.first()?;
        let (mut projection, mut scalars) = (self.projection.clone(), self.scalars.iter());
        let (mut in_text, mut in_json, mut in_masked) = (0, 0, 0);
        loop {
            let same = token::common_prefix(&self.text[in_text..], &json[in_json..]);
            let differs_at = in_text + same;
            if differs_at == self.text.len() {
                out.extend_from_slice(&self.masked[in_masked..]);
                projection.end = in_json + same;
                return Some(projection);
            }
            // A longer number first differs where the pattern's has ended.
            let old = scalars
                .find(|old| old.end >= differs_at)
                .filter(|old| old.start <= differs_at)?;
            let start = in_json + (old.start - in_text);
            let end = token::scalar(json, start, *json.get(start)?).ok()?;
            let new = &json[start..end];
            if !new.is_ascii() {
                token::check_encoding(new).ok()?;
            }
            if let Some(kept_at) = old.kept_at {
                out.extend_from_slice(&self.masked[in_masked..kept_at]);
                out.extend_from_slice(new);
                in_masked = kept_at + (old.end - old.start);
            }
            if new.len() != old.end - old.start {
                projection.shift(start, new.len() as isize - (old.end - old.start) as isize);
            }
            (in_text, in_json) = (old.end, end);
        }
    }
}
