//! Kubernetes objects, as a run of JSON values and YAML documents with logs between them.

mod documents;
mod envelope;
mod kinds;
mod list;
mod object;
mod rancher;
mod unchecked;

use podsane_evidence::crictl::resembles_sandboxes;
use podsane_objects::text::buffer::{HEAD, PeekBuffer};
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::{File, is_yaml_name};
use podsane_objects::text::limits::InputLimits;
use podsane_objects::text::sniff::{resembles_objects, starts_as_json};

use self::documents::{Documents, Lack, Leftover};
use super::format::Text;
use super::log::{self, put_summary};
use super::unsupported::unread_log;
use crate::item::{Item, Sink, Skip};
use crate::syntax::{json, separator, yaml};

const NO_OBJECT: &str = "holds no Kubernetes object";
const UNRELATED: &str = "not read: this document is no Kubernetes object";
const NO_KIND: &str = "an object has no `kind`, and was not checked";

/// What a text turned out to be.
struct Outcome {
    /// It was about Kubernetes.
    is_relevant: bool,
    /// Its start looks as if it was meant to be.
    resembles_objects: bool,
    /// It holds a whole JSON value, which may be no object.
    has_whole_json: bool,
    /// It holds the configuration of some tool.
    has_configuration: bool,
    has_kindless_object: bool,
    failures: Vec<Failure>,
}

pub fn read(text: Text, sink: &mut dyn Sink) {
    let file = text.file;
    text.buffer.peek(HEAD);
    let hint = unread_log(text.head());
    let outcome = read_text(text, sink);
    if outcome.is_relevant {
        sink.put(Item::FileRead(file.clone()));
    } else if let Some(hint) = hint {
        return sink.refuse(file, hint);
    }
    // A whole value that is no object outweighs a resemblance, as a log's JSON lines often quote objects.
    let is_meant_as_objects = outcome.is_relevant
        || file.is_named()
        || (outcome.resembles_objects && !outcome.has_whole_json);
    if is_meant_as_objects && !outcome.failures.is_empty() {
        for failure in outcome.failures {
            sink.fail(file, failure);
        }
    } else if !outcome.is_relevant {
        skip(file, outcome, sink);
    }
}

/// Reads a part of a file, among other text. Tells whether that part held objects, be they sound or broken.
pub fn read_part(text: Text, sink: &mut dyn Sink) -> bool {
    let file = text.file;
    let outcome = read_text(text, sink);
    let is_broken =
        !outcome.failures.is_empty() && (outcome.is_relevant || outcome.resembles_objects);
    if is_broken {
        for failure in outcome.failures {
            sink.fail(file, failure);
        }
    }
    outcome.is_relevant || is_broken
}

fn read_text(text: Text, sink: &mut dyn Sink) -> Outcome {
    text.buffer.peek(HEAD);
    let resembles_objects = resembles_objects(text.head()) || resembles_sandboxes(text.head());
    let file = text.file;
    let mut documents = Documents::new(file, text.options, text.masks, sink);
    let failures = read_documents(
        &mut documents,
        text.buffer,
        file.is_named() || resembles_objects,
    );
    let leftovers = std::mem::take(&mut documents.leftovers);
    let outcome = Outcome {
        is_relevant: documents.is_relevant,
        resembles_objects,
        has_whole_json: documents.has_whole_json,
        has_configuration: documents.has_configuration,
        has_kindless_object: leftovers
            .iter()
            .any(|leftover| leftover.lacks == Lack::Kind),
        failures,
    };
    if let Some(reader) = documents.audit {
        put_summary(reader.finish(), sink);
    }
    if outcome.is_relevant
        || (resembles_objects && !outcome.has_whole_json && !outcome.failures.is_empty())
    {
        name_leftovers(file, &leftovers, outcome.has_whole_json, sink);
    }
    outcome
}

/// Each map gets a note of its own. But JSON may be a log with many unrelated lines, and those share one.
fn name_leftovers(file: &File, leftovers: &[Leftover], is_json: bool, sink: &mut dyn Sink) {
    let mut unrelated_lines = Vec::new();
    for &Leftover { line, lacks } in leftovers {
        match lacks {
            Lack::Kind => sink.put(Item::Gap(file.notice(Some(line), NO_KIND))),
            Lack::Name => {
                let message = "an object has no `metadata.name`, and was not checked";
                sink.put(Item::Gap(file.notice(Some(line), message)));
            }
            Lack::Everything if is_json => unrelated_lines.push(line),
            Lack::Everything => sink.put(Item::Note(file.notice(Some(line), UNRELATED))),
        }
    }
    let message = match unrelated_lines.len() {
        0 => return,
        1 => UNRELATED.to_owned(),
        count => format!(
            "not read: this document and {} more are no Kubernetes objects",
            count - 1
        ),
    };
    sink.put(Item::Note(file.notice(Some(unrelated_lines[0]), message)));
}

/// Accounts for a file that gave no object, and that is not reported as broken.
fn skip(file: &File, outcome: Outcome, sink: &mut dyn Sink) {
    let why_unread = match outcome.failures.into_iter().next() {
        Some(failure) => Some(failure.message),
        None if outcome.has_kindless_object => Some(NO_KIND.into()),
        None if outcome.resembles_objects && !outcome.has_configuration => {
            Some("has an `apiVersion`, but no object that podsane can read".into())
        }
        None => None,
    };
    let why = match why_unread {
        Some(reason) if !file.is_named() => Skip::Unread(reason),
        Some(_) => {
            sink.put(Item::Gap(file.notice(None, NO_OBJECT)));
            Skip::Unrelated(NO_OBJECT)
        }
        None if file.is_named() => {
            sink.put(Item::Note(file.notice(None, NO_OBJECT)));
            Skip::Unrelated(NO_OBJECT)
        }
        None => Skip::Unrelated(NO_OBJECT),
    };
    sink.skip(file, why);
}

/// Goes on after a broken YAML document if `outlasts_failures` is set, or if objects have been found.
fn read_documents(
    documents: &mut Documents,
    buffer: &mut PeekBuffer,
    outlasts_failures: bool,
) -> Vec<Failure> {
    let mut failures = Vec::new();
    let mut anchors = yaml::Anchors::default();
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
        let Err(mut failure) = result else { continue };
        if follows_json
            && documents.is_relevant
            && log::read_rest(documents.file, buffer, documents.options, documents.sink)
        {
            // The reader of logs has named a broken event, but it cannot tell a broken object.
            failures.extend(documents.audit.is_none().then_some(failure));
            return failures;
        }
        // Nothing marks where the next JSON value starts.
        let stops =
            follows_json || anchors.exceed(limits) || !(outlasts_failures || documents.is_relevant);
        if stops && !failure.is_cut_short() && (outlasts_failures || documents.is_relevant) {
            failure.message += "; the rest of the file was not read";
        } else if documents.is_in_list && !failure.is_cut_short() {
            failure.message += "; the rest of this list was not read";
        }
        failures.push(failure);
        if stops {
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
    if !starts_as_json(buffer.peek(1024)) {
        return false;
    }

    !allows_yaml || json::is_json_so_far(buffer.peek(HEAD))
}
