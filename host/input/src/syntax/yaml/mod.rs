//! Turns one YAML document into a stream of JSON with the same line numbers.
//!
//! A list is cut into chunks between its items. Each chunk goes to the fast path, or else
//! to the general parser. If that refuses it too, the cut may have been wrong, so the general parser streams the rest of
//! the document, and its verdict stands.

mod block;
mod chunk;
mod events;
mod scalar;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, Read};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScanError, Span};
use podsane_objects::text::buffer::{PeekBuffer, count_lines};
use podsane_objects::text::failure::Failure;
use podsane_objects::text::limits::InputLimits;

use self::chunk::{Chunk, Chunker};
pub use self::chunk::{ends_document, skip_document};
pub use self::events::Anchors;
use self::events::JsonWriter;
use super::stray;

/// This is put before a chunk that starts at a later item, to make it a document.
const RESUME_YAML: &str = "items:\n";
const RESUME_JSON: &[u8] = b"{\"items\":[\n";
/// This ends the JSON of a chunk that stops before a later item.
const SUSPEND_JSON: &[u8] = b"]}";
/// The general parser streams this many bytes at a time.
const BATCH: usize = 16 << 10;
/// This is more lines than the parser usually reads ahead of a fault.
const MOST_STRAYS: usize = 64;

type Events<'a> = Box<dyn Iterator<Item = Result<(Event<'static>, Span), ScanError>> + 'a>;

enum Stage<'a, 'r> {
    Chunks(&'a mut PeekBuffer<'r>),
    Streaming(Box<Stream<'a>>),
    Ended(Result<(), Failure>),
}

struct Stream<'a> {
    events: Events<'a>,
    writer: JsonWriter<'a>,
    source_state: Rc<SourceState>,
}

/// What the parser's source of characters shares with the reader of its events.
#[derive(Default)]
struct SourceState {
    since_event: Cell<usize>,
    failure: Cell<Option<Failure>>,
    /// The latest lines with a stray character, which may be why the parser fails on or near them.
    strays: RefCell<VecDeque<(u64, &'static str)>>,
}

impl SourceState {
    fn note(&self, character: char, line: u64) {
        let Some(stray) = stray::describe(character) else {
            return;
        };
        let mut strays = self.strays.borrow_mut();
        if strays.back().is_none_or(|&(last, _)| last != line) {
            if strays.len() == MOST_STRAYS {
                strays.pop_front();
            }
            strays.push_back((line, stray));
        }
    }

    /// A stray character often makes a line pass for text, and the parser then fails on the next.
    fn blame(&self, failure: Failure) -> Failure {
        let is_near = |line: u64| {
            failure
                .line
                .is_some_and(|failed| (line..=line + 1).contains(&failed))
        };
        match self.strays.borrow().iter().find(|(line, _)| is_near(*line)) {
            Some(&(line, stray)) => events::invalid(stray).at(line),
            None => failure,
        }
    }
}

/// Reads from the buffer up to the line that ends the document.
pub struct Document<'a, 'r> {
    stage: Stage<'a, 'r>,
    limits: &'a InputLimits,
    anchors: &'a mut Anchors,
    chunker: Chunker,
    is_resumed: bool,
    text: String,
    json: Vec<u8>,
    delivered: usize,
}

impl<'a, 'r> Document<'a, 'r> {
    pub fn new(
        buffer: &'a mut PeekBuffer<'r>,
        limits: &'a InputLimits,
        anchors: &'a mut Anchors,
    ) -> Self {
        anchors.end_document();
        let stage = Stage::Chunks(buffer);
        Self {
            stage,
            limits,
            anchors,
            chunker: Chunker::default(),
            is_resumed: false,
            text: String::new(),
            json: Vec::new(),
            delivered: 0,
        }
    }

    /// Reads the same document by the general parser alone, to compare the fast path with.
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn without_fast_path(
        buffer: &'a mut PeekBuffer<'r>,
        limits: &'a InputLimits,
        anchors: &'a mut Anchors,
    ) -> Self {
        let mut document = Self::new(buffer, limits, anchors);
        if let Stage::Chunks(buffer) = std::mem::replace(&mut document.stage, Stage::Ended(Ok(())))
        {
            document.stage = document.start_stream(buffer);
        }
        document
    }

    fn produce(&mut self) {
        self.json.clear();
        self.delivered = 0;
        self.stage = match std::mem::replace(&mut self.stage, Stage::Ended(Ok(()))) {
            Stage::Chunks(buffer) => self.read_chunk(buffer),
            Stage::Streaming(mut stream) => match self.pump(&mut stream) {
                Ok(true) => Stage::Streaming(stream),
                ended => {
                    stream.writer.commit(self.anchors);
                    Stage::Ended(ended.map(drop))
                }
            },
            ended @ Stage::Ended(_) => ended,
        };
    }

    fn read_chunk(&mut self, buffer: &'a mut PeekBuffer<'r>) -> Stage<'a, 'r> {
        self.json.clear();
        match self.chunker.next(buffer) {
            Some(chunk) if self.transcode(buffer, chunk).is_some() => {
                buffer.advance(chunk.length);
                self.is_resumed = true;
                if chunk.is_last {
                    Stage::Ended(Ok(()))
                } else {
                    Stage::Chunks(buffer)
                }
            }
            _ => self.start_stream(buffer),
        }
    }

    fn prefix(&self) -> &'static str {
        if self.is_resumed { RESUME_YAML } else { "" }
    }

    fn writer(&self, buffer: &PeekBuffer) -> JsonWriter<'a> {
        JsonWriter::new(
            self.limits,
            buffer.line() - u64::from(self.is_resumed),
            self.anchors,
        )
    }

    fn transcode(&mut self, buffer: &PeekBuffer, chunk: Chunk) -> Option<()> {
        let yaml = simdutf8::basic::from_utf8(&buffer.buffered()[..chunk.length]).ok()?;
        self.text.clear();
        self.text.push_str(self.prefix());
        match memchr::memchr(b'\r', yaml.as_bytes()) {
            // A lone `\r` is a line break to YAML, and the chunks were not cut or counted by it.
            Some(_) => {
                self.text.push_str(&yaml.replace("\r\n", "\n"));
                if self.text.contains('\r') {
                    return None;
                }
            }
            None => self.text.push_str(yaml),
        }
        let mut writer = self.writer(buffer);
        if block::transcode(&self.text, &mut self.json).is_none() {
            self.json.clear();
            for parsed in
                Parser::new_from_str_with_options(&self.text, events::parser_options(self.limits))
            {
                writer.write(parsed, self.anchors, &mut self.json).ok()?;
            }
        }
        if !chunk.is_last {
            self.json
                .truncate(self.json.strip_suffix(SUSPEND_JSON)?.len());
            let missing_lines =
                count_lines(self.text.as_bytes()).saturating_sub(count_lines(&self.json));
            self.json.extend((0..missing_lines).map(|_| b'\n'));
        }
        self.join()?;
        writer.commit(self.anchors);
        Some(())
    }

    /// Makes the JSON of a resumed chunk follow on from that of the one before.
    fn join(&mut self) -> Option<()> {
        if std::mem::take(&mut self.is_resumed) {
            if !self.json.starts_with(RESUME_JSON) {
                self.is_resumed = true;
                return None;
            }
            self.delivered = RESUME_JSON.len() - 1;
            self.json[self.delivered] = b',';
        }
        Some(())
    }

    fn start_stream(&mut self, buffer: &'a mut PeekBuffer<'r>) -> Stage<'a, 'r> {
        self.json.clear();
        let writer = self.writer(buffer);
        let source_state = Rc::new(SourceState::default());
        let limits = self.limits;
        let shared = source_state.clone();
        let mut characters = chunk::Characters::new(buffer);
        let mut is_in_margin = true;
        let source = std::iter::from_fn(move || {
            let next = match shared.since_event.replace(shared.since_event.get() + 1) {
                count if count > limits.object_bytes().saturating_add(BATCH) => {
                    Err(limits.object_too_large())
                }
                _ => characters.next(),
            };
            if let Ok(Some(character)) = next {
                // Inside a line, a backtick is ordinary text.
                if character != '`' || is_in_margin {
                    shared.note(character, characters.line());
                }
                is_in_margin = character == '\n' || (is_in_margin && character == ' ');
            }
            next.unwrap_or_else(|failure| {
                shared.failure.set(Some(failure.at(characters.line())));
                None
            })
        });
        let source = self.prefix().chars().chain(source.fuse());
        let events = Box::new(Parser::new_from_iter_with_options(
            source,
            events::parser_options(limits),
        ));
        Stage::Streaming(Box::new(Stream {
            events,
            writer,
            source_state,
        }))
    }

    /// Writes the next batch of JSON. Returns false at the end of the document.
    fn pump(&mut self, stream: &mut Stream) -> Result<bool, Failure> {
        let mut write_batch = || {
            while self.json.len() < BATCH || stream.writer.holds_json() {
                let parsed = stream.events.next();
                stream.source_state.since_event.set(0);
                // The parser takes a failed source for the end, and would close what is still open.
                if let Some(failure) = stream.source_state.failure.take() {
                    return Err(failure);
                }
                let Some(parsed) = parsed else {
                    return Ok(false);
                };
                let is_syntax_error = parsed.is_err();
                let written = stream.writer.write(parsed, self.anchors, &mut self.json);
                written.map_err(|failure| {
                    if is_syntax_error {
                        stream.source_state.blame(failure)
                    } else {
                        failure
                    }
                })?;
            }
            Ok(true)
        };
        let has_more = write_batch();
        if self.join().is_none() {
            self.json.clear();
            return has_more.and(Err(events::invalid("expected an item of the list")));
        }
        has_more
    }
}

impl Read for Document<'_, '_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        while self.delivered == self.json.len() {
            if let Stage::Ended(result) = &self.stage {
                return Ok(result.clone().map(|()| 0)?);
            }
            self.produce();
        }
        let length = (&self.json[self.delivered..]).read(target)?;
        self.delivered += length;
        Ok(length)
    }
}
