//! Kubernetes objects, as a run of JSON values and YAML documents with logs between them.

mod documents;
mod envelope;
mod kinds;
mod list;
mod object;
mod rancher;
mod unjudged;

use podsane_objects::text::buffer::{HEAD, PeekBuffer};
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::is_yaml_name;
use podsane_objects::text::limits::InputLimits;
use podsane_objects::text::sniff::resembles_objects;

use self::documents::Documents;
use super::crictl::resembles_sandboxes;
use super::format::Text;
use super::log::put_summary;
use crate::item::{Item, Sink, Skip};
use crate::syntax::{json, separator, yaml};

/// A file with more broken documents than this is given up.
const MAX_FAILURES: usize = 10;
const NO_OBJECT: &str = "holds no Kubernetes object";
const NO_KIND: &str = "an object has no `kind`, and was not judged";

pub fn read(text: Text, sink: &mut dyn Sink) {
    text.buffer.peek(HEAD);
    let resembles_objects = resembles_objects(text.head()) || resembles_sandboxes(text.head());
    let Text {
        file,
        buffer,
        options,
        masks,
    } = text;
    let mut documents = Documents::new(file, options, masks, sink);
    let failures = read_documents(&mut documents, buffer, file.is_named() || resembles_objects);
    let (is_relevant, kindless_line) = (documents.is_relevant, documents.kindless_line);
    let has_configuration = documents.has_configuration;
    // A whole value that is no object outweighs a resemblance, as a log's JSON lines often quote objects.
    let is_broken =
        is_relevant || file.is_named() || (resembles_objects && !documents.has_whole_json);
    if let Some(reader) = documents.audit {
        put_summary(reader.finish(), sink);
    }

    if is_relevant {
        sink.put(Item::FileRead(file.clone()));
        if kindless_line.is_some() {
            sink.put(Item::Gap(file.notice(kindless_line, NO_KIND)));
        }
    }
    if is_broken && !failures.is_empty() {
        failures
            .into_iter()
            .for_each(|failure| sink.fail(file, failure));
    } else if !is_relevant {
        let doubt = match failures.into_iter().next() {
            Some(failure) => Some(failure.message),
            None if kindless_line.is_some() => Some(NO_KIND.into()),
            None if has_configuration => None,
            None => resembles_objects
                .then(|| "has an `apiVersion`, but no object that podsane can read".into()),
        };
        if file.is_named() {
            let note = file.notice(None, NO_OBJECT);
            sink.put(if doubt.is_some() {
                Item::Gap(note)
            } else {
                Item::Note(note)
            });
        }
        sink.skip(
            file,
            doubt
                .filter(|_| !file.is_named())
                .map_or(Skip::Unrelated(NO_OBJECT), Skip::Unread),
        );
    }
}

fn read_documents(
    documents: &mut Documents,
    buffer: &mut PeekBuffer,
    outlasts_failures: bool,
) -> Vec<Failure> {
    let (mut failures, mut anchors) = (Vec::new(), yaml::Anchors::default());
    let mut allows_yaml = is_yaml_name(documents.file.name());
    let mut follows_json = false;
    let limits = documents.limits();
    loop {
        let separator = match separator::skip(buffer) {
            Ok(_) if buffer.peek(1).is_empty() => return failures,
            Ok(separator) => separator,
            Err(failure) => {
                failures.push(failure.at(buffer.line()));
                return failures;
            }
        };
        allows_yaml |= separator.has_yaml_marks;
        documents.template = separator.template;
        let must_be_json = follows_json && !separator.has_yaml_marks;
        follows_json = must_be_json || is_json(buffer, allows_yaml);
        let result = if follows_json {
            documents.read_json(buffer)
        } else {
            read_yaml(documents, buffer, limits, &mut anchors)
        };
        let Err(failure) = result else { continue };
        failures.push(failure);
        // Nothing marks where the next JSON value starts.
        if follows_json
            || !outlasts_failures
            || failures.len() >= MAX_FAILURES
            || anchors.exceed(limits)
        {
            return failures;
        }
        yaml::skip_document(buffer);
        if buffer.check().is_err() {
            return failures;
        }
    }
}

fn read_yaml(
    documents: &mut Documents,
    buffer: &mut PeekBuffer,
    limits: &InputLimits,
    anchors: &mut yaml::Anchors,
) -> Result<(), Failure> {
    let line = buffer.line();
    documents.read_yaml(&mut PeekBuffer::from_line(
        &mut yaml::Document::new(buffer, limits, anchors),
        line,
    ))
}

/// What starts as JSON is held to JSON's grammar, unless the file has shown itself to be YAML.
fn is_json(buffer: &mut PeekBuffer, allows_yaml: bool) -> bool {
    if !json::starts_as_json(buffer.peek(1024)) {
        return false;
    }

    !allows_yaml || json::is_json_so_far(buffer.peek(HEAD))
}
