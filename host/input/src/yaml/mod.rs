//! Turns one YAML document into a stream of JSON with the same line numbers.
//!
//! A list is cut into pieces between its items. Each piece goes to the fast path, or else to the general
//! parser. If that refuses it too, the cut may have been wrong, so the general parser streams the rest of
//! the document, and its verdict stands.

mod block;
mod events;
mod piece;
mod scalar;

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use granit_parser::{Event, Parser, ScanError, Span};

pub use self::events::Anchors;
use self::events::Writer;
use self::piece::{Cutter, Piece};
pub use self::piece::{ends_document, skip_document};
use super::failure::Failure;
use super::limits::InputLimits;
use super::window::{Window, count_lines};

/// Put before a piece that starts at a later item, to make it a document.
const RESUME_YAML: &str = "items:\n";
const RESUME_JSON: &[u8] = b"{\"items\":[\n";
/// Ends the JSON of a piece that stops before a later item.
const SUSPEND_JSON: &[u8] = b"]}";
/// How much the general parser streams at a time.
const BATCH: usize = 16 << 10;

type Events<'a> = Box<dyn Iterator<Item = Result<(Event<'static>, Span), ScanError>> + 'a>;

enum State<'a, 'r> {
    Pieces(&'a mut Window<'r>),
    Streaming(Box<Stream<'a>>),
    Ended(Result<(), Failure>),
}

struct Stream<'a> {
    events: Events<'a>,
    writer: Writer<'a>,
    feed: Rc<Feed>,
}

/// What the parser's source of characters shares with the reader of its events.
#[derive(Default)]
struct Feed {
    since_event: Cell<usize>,
    failure: Cell<Option<Failure>>,
}

/// Reads from the window up to the line that ends the document.
pub struct Document<'a, 'r> {
    state: State<'a, 'r>,
    limits: &'a InputLimits,
    anchors: &'a mut Anchors,
    cutter: Cutter,
    is_resumed: bool,
    text: String,
    json: Vec<u8>,
    delivered: usize,
}

impl<'a, 'r> Document<'a, 'r> {
    pub fn new(window: &'a mut Window<'r>, limits: &'a InputLimits, anchors: &'a mut Anchors) -> Self {
        anchors.end_document();
        let (cutter, text, json) = Default::default();
        Self { state: State::Pieces(window), limits, anchors, cutter, is_resumed: false, text, json, delivered: 0 }
    }

    /// The same document by the general parser alone, to compare the fast path with.
    #[cfg(any(test, feature = "fuzzing"))]
    pub fn unhurried(window: &'a mut Window<'r>, limits: &'a InputLimits, anchors: &'a mut Anchors) -> Self {
        let mut document = Self::new(window, limits, anchors);
        if let State::Pieces(window) = std::mem::replace(&mut document.state, State::Ended(Ok(()))) {
            document.state = document.start_stream(window);
        }
        document
    }

    fn produce(&mut self) {
        self.json.clear();
        self.delivered = 0;
        self.state = match std::mem::replace(&mut self.state, State::Ended(Ok(()))) {
            State::Pieces(window) => match self.cutter.next(window) {
                Some(piece) if self.transcode(window, piece).is_some() => {
                    window.advance(piece.length);
                    self.is_resumed = true;
                    if piece.is_last { State::Ended(Ok(())) } else { State::Pieces(window) }
                }
                _ => self.start_stream(window),
            },
            State::Streaming(mut stream) => match self.pump(&mut stream) {
                Ok(true) => State::Streaming(stream),
                ended => {
                    stream.writer.commit(self.anchors);
                    State::Ended(ended.map(drop))
                }
            },
            ended @ State::Ended(_) => ended,
        };
    }

    fn prefix(&self) -> &'static str {
        if self.is_resumed { RESUME_YAML } else { "" }
    }

    fn writer(&self, window: &Window) -> Writer<'a> {
        Writer::new(self.limits, window.line() - u64::from(self.is_resumed), self.anchors)
    }

    fn transcode(&mut self, window: &Window, piece: Piece) -> Option<()> {
        let yaml = simdutf8::basic::from_utf8(&window.at_hand()[..piece.length]).ok()?;
        self.text.clear();
        self.text.push_str(self.prefix());
        match memchr::memchr(b'\r', yaml.as_bytes()) {
            // A lone `\r` is a line break to YAML, and the pieces were not cut or counted by it.
            Some(_) => self.text.push_str(&Some(yaml.replace("\r\n", "\n")).filter(|text| !text.contains('\r'))?),
            None => self.text.push_str(yaml),
        }
        let mut writer = self.writer(window);
        if block::transcode(&self.text, &mut self.json).is_none() {
            self.json.clear();
            for parsed in Parser::new_from_str_with_options(&self.text, events::parser_options(self.limits)) {
                writer.write(parsed, self.anchors, &mut self.json).ok()?;
            }
        }
        if !piece.is_last {
            self.json.truncate(self.json.strip_suffix(SUSPEND_JSON)?.len());
            let missing_lines = count_lines(self.text.as_bytes()).saturating_sub(count_lines(&self.json));
            self.json.extend((0..missing_lines).map(|_| b'\n'));
        }
        self.join()?;
        writer.commit(self.anchors);
        Some(())
    }

    /// Makes the JSON of a resumed piece follow on from that of the one before.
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

    fn start_stream(&mut self, window: &'a mut Window<'r>) -> State<'a, 'r> {
        self.json.clear();
        let (writer, feed) = (self.writer(window), Rc::new(Feed::default()));
        let (limits, shared) = (self.limits, feed.clone());
        let mut characters = piece::Characters::new(window);
        let source = std::iter::from_fn(move || {
            let next = match shared.since_event.replace(shared.since_event.get() + 1) {
                count if count > limits.object_bytes().saturating_add(BATCH) => Err(limits.object_too_large()),
                _ => characters.next(),
            };
            next.unwrap_or_else(|failure| {
                shared.failure.set(Some(failure.at(characters.line())));
                None
            })
        });
        let source = self.prefix().chars().chain(source.fuse());
        let events = Box::new(Parser::new_from_iter_with_options(source, events::parser_options(limits)));
        State::Streaming(Box::new(Stream { events, writer, feed }))
    }

    /// False at the end of the document.
    fn pump(&mut self, stream: &mut Stream) -> Result<bool, Failure> {
        let mut write_batch = || {
            while self.json.len() < BATCH || stream.writer.holds_json() {
                let parsed = stream.events.next();
                stream.feed.since_event.set(0);
                // The parser takes a failed source for the end, and would close what is still open.
                if let Some(failure) = stream.feed.failure.take() {
                    return Err(failure);
                }
                let Some(parsed) = parsed else { return Ok(false) };
                stream.writer.write(parsed, self.anchors, &mut self.json)?;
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
            if let State::Ended(result) = &self.state {
                return Ok(result.clone().map(|()| 0)?);
            }
            self.produce();
        }
        let length = (&self.json[self.delivered..]).read(target)?;
        self.delivered += length;
        Ok(length)
    }
}
