//! Reads a text as a run of JSON values and YAML documents, with logs between them.

use std::io::{self, Read};
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;

use super::document::Documents;
use super::failure::Failure;
use super::limits::InputLimits;
use super::reader::{File, Reader};
use super::sniff::{self, LOGS_END, LOGS_START};
use super::template::{TEMPLATE, is_template};
use super::window::Window;
use super::{json, yaml};

/// How much of a file its recognition rests on.
pub const HEAD: usize = 128 << 10;
const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";
/// A file with more broken documents than this is given up.
const MAX_FAILURES: usize = 10;

/// Old Mac OS ended its lines with a carriage return alone.
struct CarriageReturnsAsNewlines<R>(R);

impl<R: Read> Read for CarriageReturnsAsNewlines<R> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(target)?;
        target[..length].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(length)
    }
}

/// What came between two documents.
#[derive(Default)]
pub struct Gap {
    has_yaml_marks: bool,
    /// The template that Helm made the next document from.
    template: Option<Arc<str>>,
}

impl Reader<'_> {
    pub fn read_encoded(&mut self, file: &File, window: &mut Window) {
        let missing_bom: &[u8] = match window.peek(4) {
            [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => &[],
            [1..0x80, 0, 1..0x80, 0, ..] => &[0xff, 0xfe],
            [0, 1..0x80, 0, 1..0x80, ..] => &[0xfe, 0xff],
            _ => return self.read_utf8(file, window),
        };
        self.read_utf8(file, &mut Window::new(&mut DecodeReaderBytes::new(missing_bom.chain(window))));
    }

    fn read_utf8(&mut self, file: &File, window: &mut Window) {
        if window.peek(UTF8_BOM.len()).starts_with(UTF8_BOM) {
            window.advance(UTF8_BOM.len());
        }
        let head = window.peek(HEAD);
        if memchr::memchr(b'\n', head).is_none() && memchr::memchr(b'\r', head).is_some() {
            return self.read_text(file, &mut Window::new(&mut CarriageReturnsAsNewlines(window)));
        }
        self.read_text(file, window);
    }

    fn read_text(&mut self, file: &File, window: &mut Window) {
        let length = window.peek(HEAD).len();
        let head = &window.at_hand()[..length.min(HEAD)];
        let resembles_objects = sniff::resembles_objects(head);
        // With this little to go by, a broken stream may have been anything.
        if let Err(failure) = window.check()
            && !resembles_objects
            && (file.is_named || length < 512)
        {
            return self.fail(file, failure);
        }
        let below_named = file.path.strip_prefix(&*self.named).unwrap_or(&file.path);
        if self.evidence.read_lease(file, head) || sniff::is_empty_sandbox_list(head) {
            self.input.files_read += 1;
        } else if length < HEAD && head.trim_ascii().is_empty() {
            if self.options.allow_empty {
                return self.skip(file, "empty");
            }
            self.refuse(file, if file.is_named { "empty; --allow-empty accepts that" } else { "empty" });
        } else if let Some(format) = sniff::foreign_format(head) {
            self.refuse(file, format);
        } else if !file.is_named && !sniff::may_hold_objects(below_named, head) {
            self.skip(file, "a log or other text");
        } else if is_template(file, head, self.options.limits) {
            self.refuse(file, TEMPLATE);
        } else {
            let is_expected = resembles_objects || sniff::resembles_sandboxes(head);
            self.read_recognised(file, window, is_expected);
        }
    }

    fn read_recognised(&mut self, file: &File, window: &mut Window, resembles_objects: bool) {
        let mut documents = Documents::new(self, file);
        let failures = read_documents(&mut documents, window, file.is_named || resembles_objects);
        let is_relevant = documents.is_relevant;
        // A whole value that is no object outweighs a resemblance, as a log's JSON lines often quote objects.
        let resembles_objects = resembles_objects && !documents.has_whole_json;
        if is_relevant {
            self.input.files_read += 1;
        }
        if !failures.is_empty() && (is_relevant || resembles_objects || file.is_named) {
            failures.into_iter().for_each(|failure| self.fail(file, failure));
        } else if !is_relevant {
            let reason = "holds no Kubernetes object";
            self.skip(file, reason);
            self.input.notes.extend(file.is_named.then(|| file.notice(None, reason)));
        }
    }
}

fn read_documents(documents: &mut Documents, window: &mut Window, outlasts_failures: bool) -> Vec<Failure> {
    let (mut failures, mut anchors) = (Vec::new(), yaml::Anchors::default());
    let mut allows_yaml = sniff::has_yaml_extension(documents.file.name());
    let mut follows_json = false;
    let limits = documents.limits();
    loop {
        let gap = match skip_gap(window) {
            Ok(_) if window.peek(1).is_empty() => return failures,
            Ok(gap) => gap,
            Err(failure) => {
                failures.push(failure.at(window.line()));
                return failures;
            }
        };
        allows_yaml |= gap.has_yaml_marks;
        documents.template = gap.template;
        let must_be_json = follows_json && !gap.has_yaml_marks;
        follows_json = must_be_json || is_json(window, allows_yaml);
        let result =
            if follows_json { documents.read_json(window) } else { read_yaml(documents, window, limits, &mut anchors) };
        let Err(failure) = result else { continue };
        failures.push(failure);
        // Nothing marks where the next JSON value starts.
        if follows_json || !outlasts_failures || failures.len() >= MAX_FAILURES || anchors.exceed(limits) {
            return failures;
        }
        yaml::skip_document(window);
        if window.check().is_err() {
            return failures;
        }
    }
}

fn read_yaml(
    documents: &mut Documents,
    window: &mut Window,
    limits: &InputLimits,
    anchors: &mut yaml::Anchors,
) -> Result<(), Failure> {
    let line = window.line();
    documents.read_yaml(&mut Window::from_line(&mut yaml::Document::new(window, limits, anchors), line))
}

/// What starts as JSON is held to JSON's grammar, unless the file has shown itself to be YAML.
fn is_json(window: &mut Window, allows_yaml: bool) -> bool {
    if !sniff::starts_as_json(window.peek(1024)) {
        return false;
    }

    !allows_yaml || sniff::is_json_so_far(window.peek(HEAD))
}

/// Moves to the next document, and keeps the indentation of its first line.
pub fn skip_gap(window: &mut Window) -> Result<Gap, Failure> {
    let mut gap = Gap::default();
    loop {
        let bytes = window.peek(4096);
        let indent = bytes.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
        match &bytes[indent..] {
            [] if indent == 0 => return window.check().map(|()| gap),
            [] => window.advance(indent),
            [b'\n', ..] => window.advance(indent + 1),
            [b'#', comment @ ..] => {
                if let Some(rest) = comment.strip_prefix(b" Source: ") {
                    gap.template = gap.template.or_else(|| template_path(rest));
                }
                gap.has_yaml_marks = true;
                window.skip_line();
            }
            _ if bytes.starts_with(UTF8_BOM) => window.advance(UTF8_BOM.len()),
            _ if bytes.starts_with(LOGS_START) => {
                if !window.skip_to(LOGS_END) {
                    return Err(window.cut_short("the dump ends in the middle of a container's logs"));
                }
                window.skip_line();
                gap.has_yaml_marks = true;
            }
            _ if yaml::ends_document(bytes) => {
                gap = Gap { has_yaml_marks: true, template: None };
                window.advance("---".len());
            }
            _ if bytes.starts_with(b"%YAML") || sniff::is_chatter(bytes) => window.skip_line(),
            [b'{' | b'[', ..] => {
                json::skip_space(window);
                return Ok(gap);
            }
            _ => return Ok(gap),
        }
    }
}

/// Helm's path starts with the chart's name. A person's comment holds a link or a sentence.
fn template_path(rest: &[u8]) -> Option<Arc<str>> {
    let path = str::from_utf8(&rest[..memchr::memchr(b'\n', rest)?]).ok()?.trim();
    (!path.contains("://") && (path.contains("/templates/") || path.contains("crds/"))).then(|| path.into())
}
