//! Makes the JSON of a list's item from that of the item before it, when the two differ only in some scalars.

use podsane_objects::json::token::common_prefix;
use podsane_objects::text::buffer::count_lines;

use super::block::{self, Scalar};

/// The last item that the fast path read whole.
#[derive(Default)]
pub struct Pattern {
    /// Empty when there is no such item.
    yaml: Vec<u8>,
    json: Vec<u8>,
    scalars: Vec<Scalar>,
    pub line_breaks: usize,
}

impl Pattern {
    /// How much text an item like it is unlikely to exceed.
    pub fn reach(&self) -> usize {
        self.yaml.len() * 2
    }

    /// The item starts at these offsets in the texts that the scalars were found in.
    pub fn set(
        &mut self,
        (yaml, yaml_start): (&str, usize),
        (json, json_start): (&[u8], usize),
        scalars: &[Scalar],
    ) {
        yaml.as_bytes()[yaml_start..].clone_into(&mut self.yaml);
        json[json_start..].clone_into(&mut self.json);
        self.line_breaks = count_lines(&self.yaml) as usize;
        self.scalars.clear();
        self.scalars
            .extend(scalars.iter().map(|Scalar { yaml, json }| Scalar {
                yaml: yaml.start - yaml_start..yaml.end - yaml_start,
                json: json.start - json_start..json.end - json_start,
            }));
    }

    /// If `yaml` starts with the pattern, but for other scalars in the place of its own, writes the JSON of that much
    /// and gives its length.
    pub fn follow(&self, yaml: &[u8], json: &mut Vec<u8>) -> Option<usize> {
        self.yaml.first()?;
        let (mut scalars, mut in_own, mut in_yaml, mut in_json) = (self.scalars.iter(), 0, 0, 0);
        loop {
            let same = common_prefix(&self.yaml[in_own..], &yaml[in_yaml..]);
            let differs_at = in_own + same;
            if differs_at == self.yaml.len() {
                json.extend_from_slice(&self.json[in_json..]);
                return Some(in_yaml + same);
            }
            // A longer scalar first differs where the pattern's has ended.
            let old = scalars
                .find(|old| old.yaml.end >= differs_at)
                .filter(|old| old.yaml.start <= differs_at)?;
            let start = in_yaml + (old.yaml.start - in_own);
            let end = start + memchr::memchr(b'\n', &yaml[start..])?;
            json.extend_from_slice(&self.json[in_json..old.json.start]);
            block::transcode_scalar(str::from_utf8(&yaml[start..=end]).ok()?, json)?;
            (in_own, in_yaml, in_json) = (old.yaml.end, end, old.json.end);
        }
    }
}
