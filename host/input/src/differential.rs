//! Holds the fast readers against plain ones. Property tests and fuzzers both feed these checks, and each
//! panics where the two disagree.

use std::io::{self, Read};

use podsane_objects::json::masker::Masker;
use podsane_objects::json::packed::Packer;
use podsane_objects::json::pattern::Pattern;
use podsane_objects::json::project::{CompiledMask, IdentityField, Pass, Projection};
use podsane_objects::json::token;
use podsane_objects::mask::{Mask, Selection};
use podsane_objects::text::buffer::{PeekBuffer, count_lines};
use podsane_objects::text::file::{File, Reached};
use podsane_objects::text::limits::InputLimits;
use serde_json::Value;

use crate::masks::Masks;
use crate::merge::{Input, Merger};
use crate::options::ReadOptions;
use crate::syntax::yaml;

/// Gives at most this many bytes at a time, as a slow pipe does.
pub struct Trickle<'a>(pub &'a [u8], pub usize);

impl Read for Trickle<'_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let length = target.len().min(self.1);
        self.0.read(&mut target[..length])
    }
}

fn cut(value: Value, mask: &Mask) -> Value {
    match (value, mask) {
        (Value::Array(items), Mask::Fields(_)) => {
            items.into_iter().map(|item| cut(item, mask)).collect()
        }
        (Value::Object(map), Mask::Fields(fields)) => map
            .into_iter()
            .filter_map(|(name, value)| fields.get(&name).map(|mask| (name, cut(value, mask))))
            .collect(),
        (value, _) => value,
    }
}

/// `paths` has one path on each line, with dots between the keys.
fn mask_of(paths: &str) -> Mask {
    let path = |line: &str| {
        line.split_terminator('.')
            .take(16)
            .map(String::from)
            .collect()
    };
    Mask::of(&paths.lines().map(path).collect::<Vec<Vec<_>>>())
}

/// An object is masked and stored the same way, whatever object came before it.
pub fn neighbours(paths: &str, earlier: &[u8], json: &[u8]) {
    let mask = CompiledMask::new(&mask_of(paths));
    let pass = || Pass::whole(64);
    let summary = |projection: Projection, masked: &[u8]| {
        let fields = [
            IdentityField::Kind,
            IdentityField::Metadata,
            IdentityField::Name,
            IdentityField::Uid,
        ];
        let offsets = fields.map(|field| projection.offset(field));
        (projection.end, offsets, masked.escape_ascii().to_string())
    };
    let mut masked = Vec::new();
    let alone = mask.project(json, &mut masked, pass());
    let alone = alone.map(|projection| summary(projection, &masked));

    let mut pattern = Pattern::default();
    let _ = pattern.project(&mask, earlier, &mut masked, pass());
    let after = pattern.project(&mask, json, &mut masked, pass());
    assert_eq!(after.map(|projection| summary(projection, &masked)), alone);

    let mut packer = Packer::default();
    packer.pack(earlier);
    assert_eq!(packer.pack(json).bytes(), json);
}

/// The mask accepts what serde_json accepts, and keeps what cutting its tree keeps.
pub fn mask(paths: &str, json: &[u8]) {
    let mask = mask_of(paths);
    // A number is known to have ended only when something follows it.
    let json = [json, b"\n"].concat();
    let mut masked = Vec::new();
    let is_accepted = Masker::new(&mask).apply(&json, &mut masked).is_ok();
    let is_sound = str::from_utf8(&json)
        .is_ok_and(|json| serde_json::from_str::<serde::de::IgnoredAny>(json).is_ok());
    assert_eq!(is_accepted, is_sound, "{}", json.escape_ascii());
    // A tree has further limits, on its numbers, its escapes and its depth.
    if let Ok(tree) = serde_json::from_slice(&json) {
        assert!(!masked.contains(&b'\n'));
        assert_eq!(
            serde_json::from_slice(&masked).ok(),
            Some(cut(tree, &mask)),
            "{}",
            json.escape_ascii()
        );
    }
}

/// The JSON of a document on one line, and the line of each key and of each map in a list.
type Reading = (String, Vec<(usize, Box<str>, u64)>);

fn reading(document: &mut dyn Read) -> Option<Reading> {
    let mut json = Vec::new();
    let mut compact = Vec::new();
    let mut trace = Vec::new();
    document.read_to_end(&mut json).ok()?;
    json.push(b'\n');
    if token::next(&json, 0).is_ok() {
        let pass = Pass {
            trace: Some(&mut trace),
            ..Pass::whole(usize::MAX)
        };
        let projection = CompiledMask::WHOLE.project(&json, &mut compact, pass);
        assert!(
            projection.is_ok(),
            "the YAML reader wrote {}",
            json.escape_ascii()
        );
    }
    // The parser puts an empty element, or a block scalar, at the line where its text would start.
    let is_key =
        |at| json[at] == b'"' && token::string(&json, at).is_ok_and(|(end, _)| json[end] == b':');
    trace.retain(|&(_, _, offset)| json[offset] == b'{' || is_key(offset));
    let lines = trace
        .into_iter()
        .map(|(depth, step, offset)| (depth, step, count_lines(&json[..offset])));
    Some((String::from_utf8_lossy(&compact).into(), lines.collect()))
}

/// Cutting a document into chunks for the fast path gives what the general parser gives alone. Tells
/// whether the document is sound.
pub fn yaml(text: &[u8], read_size: usize) -> bool {
    let limits = InputLimits {
        max_alias_expansion: bytesize::ByteSize::kib(64),
        ..InputLimits::default()
    };
    let mut whole = text;
    let mut trickle = Trickle(text, read_size.max(1));
    let mut anchors = yaml::Anchors::default();
    let plain = reading(&mut yaml::Document::without_fast_path(
        &mut PeekBuffer::new(&mut whole),
        &limits,
        &mut anchors,
    ));
    let mut anchors = yaml::Anchors::default();
    let fast = reading(&mut yaml::Document::new(
        &mut PeekBuffer::new(&mut trickle),
        &limits,
        &mut anchors,
    ));
    assert_eq!(fast, plain, "{}", text.escape_ascii());
    plain.is_some()
}

/// Reads a stream with every field kept.
pub fn read(stream: &mut dyn Read) -> Input {
    read_files([(File::new("input", Reached::Piped), stream)])
}

pub(crate) fn read_files(files: impl IntoIterator<Item = (File, impl Read)>) -> Input {
    let selection = Selection::everything();
    let limits = InputLimits {
        max_compression_ratio: 8,
        ..InputLimits::default()
    };
    let options = ReadOptions {
        complete: true,
        namespace: Some("given"),
        ..ReadOptions::new(&selection, &limits)
    };
    let mut merger = Merger::new(&options);
    let mut masks = Masks::new(&selection);
    for (file, mut bytes) in files {
        crate::stream::read(&file, &mut bytes, &options, &mut masks, &mut merger);
    }
    merger.finish(&["input".into()])
}

/// Any bytes give sound objects or a problem, and the same objects however they arrive.
pub fn stream(bytes: &[u8], read_size: usize) {
    let at_once = read(&mut &*bytes);
    let trickled = read(&mut Trickle(bytes, read_size.max(1)));
    assert_eq!(at_once.problems.is_empty(), trickled.problems.is_empty());
    let objects = || at_once.snapshot.objects.iter();
    assert!(
        objects().next().is_some()
            || at_once.snapshot.history.is_some()
            || !at_once.problems.is_empty()
    );
    for object in objects() {
        let json = object.json.bytes();
        assert_eq!(
            token::value(&json, 0, usize::MAX, &mut Vec::new()),
            Ok(json.len())
        );
        assert!(!json.contains(&b'\n'));
    }
    if at_once.problems.is_empty() {
        assert_eq!(
            format!("{:?}", at_once.snapshot),
            format!("{:?}", trickled.snapshot)
        );
    }
}

/// The last change that a recording tells of each object is that object in the snapshot.
pub fn recording(bytes: &[u8]) {
    let snapshot = read(&mut &*bytes).snapshot;
    let Some(history) = snapshot.history.clone() else {
        return;
    };
    let mut last = std::collections::BTreeMap::new();
    for change in history.changes(&[String::new()]) {
        let change = change.unwrap_or_else(|error| panic!("{error}"));
        assert!(
            last.insert(change.object.key.clone(), change.clone())
                .is_some()
                || change.is_first
        );
    }
    for object in snapshot
        .objects
        .iter()
        .filter(|object| object.unit.is_none())
    {
        assert!(
            last.get(&object.key)
                .is_none_or(|change| !change.is_removal && change.object.json == object.json)
        );
    }
    stream(bytes, 1 + bytes.len() % 61);
}
