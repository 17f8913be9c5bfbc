//! The general path: any YAML, from the parser's events to JSON.

use std::rc::Rc;

use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, Options, ScalarStyle, ScanError, Span, Tag};
use podsane_objects::json::write_string;
use podsane_objects::text::buffer::count_lines;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::limits::InputLimits;
use serde_json::value::RawValue;

use super::scalar;
use crate::syntax::stray::{self, NO_BREAK_SPACE};

/// The levels that lists and watch events put around an object. The JSON side holds the exact limit.
const ENVELOPE_LEVELS: usize = 8;

pub fn parser_options(limits: &InputLimits) -> Options {
    let mut options = Options::default();
    options.emit_comments = false;
    // An alias may name an anchor in an earlier chunk of the document, so names are looked up here.
    options.emit_anchor_events = true;
    options.emit_unresolved_aliases = true;
    options.block_scalar_eof_without_line_feed = true;
    options.flow_nesting_limit = limits.max_nesting.saturating_add(ENVELOPE_LEVELS);
    options.block_nesting_limit = options.flow_nesting_limit;
    options
}

/// The JSON of each anchor so far in one document, and what the file's aliases have cost.
#[derive(Default)]
pub struct Anchors {
    values: HashMap<Box<str>, Rc<[u8]>>,
    spent: u64,
}

impl Anchors {
    pub fn end_document(&mut self) {
        self.values.clear();
    }

    pub fn exceed(&self, limits: &InputLimits) -> bool {
        self.spent > limits.max_alias_expansion.as_u64()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Element,
    Key,
    Value,
    /// The value of a `<<` key.
    Merged,
}

struct Frame {
    /// Where the next node goes.
    next: Place,
    is_empty: bool,
    own: Node,
}

/// A node whose JSON has begun.
struct Node {
    place: Place,
    start: usize,
    /// This is the parser's id of its anchor, or zero if it has none.
    anchor: usize,
}

impl Node {
    fn is_needed_later(&self) -> bool {
        self.anchor != 0 || self.place == Place::Merged
    }
}

/// Writes each key and list element on the line that it has in the YAML. A merge writes its members in
/// place, which is right because the last of two equal keys wins.
pub struct JsonWriter<'a> {
    limits: &'a InputLimits,
    /// The file's line that comes before the parser's first.
    line_before: u64,
    line: u64,
    frames: Vec<Frame>,
    /// This many open nodes are anchored or merged, so their JSON is still needed.
    held_nodes: usize,
    /// The JSON before this offset is final. What follows may be a merge that is only half written.
    final_length: usize,
    /// The anchors of this text, by the parser's ids. They are kept apart until it is known to be sound.
    names: Vec<(usize, Box<str>)>,
    values: HashMap<usize, Rc<[u8]>>,
    spent: u64,
}

impl<'a> JsonWriter<'a> {
    pub fn new(limits: &'a InputLimits, first_line: u64, earlier: &Anchors) -> Self {
        Self {
            limits,
            line_before: first_line - 1,
            line: 1,
            frames: Default::default(),
            held_nodes: 0,
            final_length: 0,
            names: Default::default(),
            values: Default::default(),
            spent: earlier.spent,
        }
    }

    pub fn commit(&mut self, anchors: &mut Anchors) {
        anchors.values.extend(
            self.names
                .drain(..)
                .filter_map(|(id, name)| Some((name, self.values.remove(&id)?))),
        );
        anchors.spent = self.spent;
    }

    /// Tells whether the JSON so far must stay where it is, for an anchor or a merge that is still open.
    pub fn holds_json(&self) -> bool {
        self.held_nodes > 0
    }

    pub fn write(
        &mut self,
        parsed: Result<(Event, Span), ScanError>,
        earlier: &Anchors,
        json: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        if !self.holds_json() {
            self.final_length = json.len();
        }
        let written = parsed
            .map_err(|error| self.explain(&error))
            .and_then(|(event, span)| {
                let line = span.start.line() as u64;
                self.write_event(event, line, earlier, json)
                    .map_err(|failure| failure.at(self.line_before + line))
            });
        // The reader of the JSON would fail on a half-written part, and blame its syntax.
        written.inspect_err(|_| json.truncate(self.final_length))
    }

    fn explain(&self, error: &ScanError) -> Failure {
        let failure = match error.kind() {
            ErrorKind::RecursionLimitExceeded => self.limits.nested_too_deep(),
            // The parser's own message would quote it, and it may be part of a secret.
            ErrorKind::UnexpectedCharacter { .. } => {
                invalid("a control character, or a character that needs quotes")
            }
            _ => invalid(&error.info()),
        };
        failure.at(self.line_before + error.marker().line() as u64)
    }

    fn write_event(
        &mut self,
        event: Event,
        line: u64,
        earlier: &Anchors,
        json: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        match event {
            Event::Anchor(id, name) => self.names.push((id, name.into())),
            Event::Scalar(text, style, anchor, tag) => {
                let is_plain = is_resolved(style, tag.as_deref());
                if let Some(frame) = self.frames.last_mut()
                    && (frame.next, is_plain, &*text) == (Place::Key, true, "<<")
                {
                    frame.next = Place::Merged;
                    return Ok(());
                }
                let node = self.begin(anchor, line, json);
                // To YAML it is a letter. So a key would silently be another one, or a whole map would be text.
                let stands_for_space = match node.place {
                    Place::Key => {
                        text.starts_with(NO_BREAK_SPACE) || text.ends_with(NO_BREAK_SPACE)
                    }
                    Place::Root => text.contains(NO_BREAK_SPACE),
                    _ => false,
                };
                if is_plain && stands_for_space {
                    return Err(invalid(stray::describe(NO_BREAK_SPACE).unwrap_or_default()));
                }
                if is_plain {
                    scalar::write_plain(json, &text)
                } else {
                    write_string(json, &text)
                }
                self.end(node, json)?;
            }
            Event::Alias(id) => self.write_alias(self.values.get(&id).cloned(), line, json)?,
            Event::UnresolvedAlias(name) => {
                self.write_alias(earlier.values.get(&*name).cloned(), line, json)?
            }
            Event::MappingStart(_, anchor, _) => self.open(b'{', Place::Key, anchor, line, json)?,
            Event::SequenceStart(_, anchor, _) => {
                self.open(b'[', Place::Element, anchor, line, json)?
            }
            Event::MappingEnd | Event::SequenceEnd => {
                if let Some(frame) = self.frames.pop() {
                    json.push(if frame.next == Place::Element {
                        b']'
                    } else {
                        b'}'
                    });
                    self.end(frame.own, json)?;
                }
            }
            _ => {}
        }
        if self.holds_json() && json.len() > self.limits.object_bytes() {
            return Err(self.limits.object_too_large());
        }
        Ok(())
    }

    fn write_alias(
        &mut self,
        value: Option<Rc<[u8]>>,
        line: u64,
        json: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let value = value.ok_or_else(|| invalid("an alias names no anchor that ends before it"))?;
        self.spend(value.len())?;
        let node = self.begin(0, line, json);
        json.extend_from_slice(&value);
        self.end(node, json)
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Failure> {
        self.spent += bytes as u64;
        if self.spent > self.limits.max_alias_expansion.as_u64() {
            return Err(self.limits.aliases_too_large());
        }
        Ok(())
    }

    fn open(
        &mut self,
        opener: u8,
        next: Place,
        anchor: usize,
        line: u64,
        json: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let own = self.begin(anchor, line, json);
        if own.place == Place::Key {
            return Err(invalid(COLLECTION_AS_KEY));
        }
        json.push(opener);
        self.frames.push(Frame {
            next,
            is_empty: true,
            own,
        });
        Ok(())
    }

    fn begin(&mut self, anchor: usize, line: u64, json: &mut Vec<u8>) -> Node {
        let place = self.frames.last().map_or(Place::Root, |frame| frame.next);
        if matches!(place, Place::Key | Place::Element) {
            self.separate(json);
        }
        if !matches!(place, Place::Value | Place::Merged) {
            json.extend((self.line..line).map(|_| b'\n'));
            self.line = self.line.max(line);
        }
        let node = Node {
            place,
            start: json.len(),
            anchor,
        };
        self.held_nodes += usize::from(node.is_needed_later());
        node
    }

    fn separate(&mut self, json: &mut Vec<u8>) {
        if self
            .frames
            .last_mut()
            .is_some_and(|frame| !std::mem::replace(&mut frame.is_empty, false))
        {
            json.push(b',');
        }
    }

    fn end(&mut self, node: Node, json: &mut Vec<u8>) -> Result<(), Failure> {
        self.held_nodes -= usize::from(node.is_needed_later());
        if node.anchor != 0 {
            let value = on_one_line(&json[node.start..]);
            self.spend(value.len())?;
            self.values.insert(node.anchor, value.into());
        }
        let next = match node.place {
            Place::Root | Place::Element => return Ok(()),
            Place::Value => Place::Key,
            Place::Key => {
                finish_key(node.start, json)?;
                Place::Value
            }
            Place::Merged => {
                self.merge(node.start, json)?;
                Place::Key
            }
        };
        if let Some(frame) = self.frames.last_mut() {
            frame.next = next;
        }
        Ok(())
    }

    fn merge(&mut self, start: usize, json: &mut Vec<u8>) -> Result<(), Failure> {
        self.line -= count_lines(&json[start..]);
        let value = on_one_line(&json[start..]);
        json.truncate(start);
        let maps = match serde_json::from_slice::<Vec<&RawValue>>(&value) {
            Ok(list) => list.into_iter().map(|map| map.get().as_bytes()).collect(),
            Err(_) => vec![&value[..]],
        };
        // In a list of maps, the first wins.
        for map in maps.into_iter().rev() {
            let [b'{', members @ .., b'}'] = map else {
                return Err(invalid("`<<` needs a map or a list of maps"));
            };
            if !members.is_empty() {
                self.separate(json);
                json.extend_from_slice(members);
            }
        }
        Ok(())
    }
}

const COLLECTION_AS_KEY: &str = "a key is a map or a list";

fn finish_key(start: usize, json: &mut Vec<u8>) -> Result<(), Failure> {
    match json[start] {
        b'"' => {}
        b'{' | b'[' => return Err(invalid(COLLECTION_AS_KEY)),
        _ => {
            json.insert(start, b'"');
            json.push(b'"');
        }
    }
    json.push(b':');
    Ok(())
}

/// Tells whether the scalar may be something other than a string.
fn is_resolved(style: ScalarStyle, tag: Option<&Tag>) -> bool {
    match tag {
        Some(tag) => tag.core_suffix().is_some_and(|suffix| suffix != "str"),
        None => style == ScalarStyle::Plain,
    }
}

fn on_one_line(json: &[u8]) -> Vec<u8> {
    json.iter().copied().filter(|&byte| byte != b'\n').collect()
}

pub fn invalid(cause: &str) -> Failure {
    Failure::new(format!("invalid YAML: {cause}"))
}
