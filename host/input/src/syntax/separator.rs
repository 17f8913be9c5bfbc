//! What lies between two documents of a stream: separators, comments, logs and programs' own lines.

use std::io::Read;
use std::sync::Arc;

use podsane_objects::text::buffer::{HEAD, PeekBuffer, exactly};
use podsane_objects::text::console::{LOGS_END, LOGS_START, is_console_message};
use podsane_objects::text::failure::Failure;
use podsane_objects::text::limits::InputLimits;
use serde_json::Value;

use super::{json, yaml};
use crate::decode::UTF8_BOM;

#[derive(Default)]
pub struct Separator {
    pub has_yaml_marks: bool,
    /// The template that Helm made the next document from.
    pub template: Option<Arc<str>>,
}

/// Moves to the next document, and keeps the indentation of its first line.
pub fn skip(buffer: &mut PeekBuffer) -> Result<Separator, Failure> {
    let mut separator = Separator::default();
    loop {
        let bytes = buffer.peek(4096);
        let indent = bytes
            .iter()
            .take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'))
            .count();
        match &bytes[indent..] {
            [] if indent == 0 => return buffer.check().map(|()| separator),
            [] => buffer.advance(indent),
            [b'\n', ..] => buffer.advance(indent + 1),
            [b'#', comment @ ..] => {
                if let Some(rest) = comment.strip_prefix(b" Source: ") {
                    separator.template = separator.template.or_else(|| template_path(rest));
                }
                separator.has_yaml_marks = true;
                buffer.skip_line();
            }
            _ if bytes.starts_with(UTF8_BOM) => buffer.advance(UTF8_BOM.len()),
            _ if bytes.starts_with(LOGS_START) => {
                if !buffer.skip_to(LOGS_END) {
                    return Err(
                        buffer.cut_short("the dump ends in the middle of a container's logs")
                    );
                }
                buffer.skip_line();
                separator.has_yaml_marks = true;
            }
            _ if bytes.starts_with(b"%YAML") || is_console_message(bytes) => buffer.skip_line(),
            _ if yaml::ends_document(bytes) => {
                separator = Separator {
                    has_yaml_marks: true,
                    template: None,
                };
                buffer.advance("---".len());
            }
            [b'{' | b'[', ..] => {
                json::skip_space(buffer);
                return Ok(separator);
            }
            _ => return Ok(separator),
        }
    }
}

/// Helm's path starts with the chart's name. A person's comment holds a link or a sentence.
fn template_path(rest: &[u8]) -> Option<Arc<str>> {
    let path = str::from_utf8(&rest[..memchr::memchr(b'\n', rest)?])
        .ok()?
        .trim();
    (!path.contains("://") && (path.contains("/templates/") || path.contains("crds/")))
        .then(|| path.into())
}

/// Gives the YAML documents at the start of a file as JSON, up to the first fault.
pub fn head_as_json(head: &[u8], limits: &InputLimits) -> (Vec<u8>, Option<Failure>) {
    // The end of a head is not the end of its file, so no fault is seen there.
    let mut rest = exactly(head, (head.len() + usize::from(head.len() == HEAD)) as u64);
    let mut buffer = PeekBuffer::new(&mut rest);
    let mut anchors = yaml::Anchors::default();
    let mut json = Vec::new();
    while skip(&mut buffer).is_ok() && !buffer.peek(1).is_empty() {
        if let Err(error) =
            yaml::Document::new(&mut buffer, limits, &mut anchors).read_to_end(&mut json)
        {
            return (
                json,
                Some(Failure::from(error))
                    .filter(|failure| failure.message != Failure::archive_cut_short().message),
            );
        }
        json.push(b'\n');
    }
    (json, None)
}

/// Gives the first document of a small YAML file, or null if it is broken.
pub fn first_document(yaml: &[u8], limits: &InputLimits) -> Value {
    serde_json::from_slice(&head_as_json(yaml, limits).0).unwrap_or_default()
}
