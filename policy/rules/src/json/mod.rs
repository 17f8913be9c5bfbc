//! Lenient decoding of JSON text, with errors that name the field.

mod shape;
mod values;

use serde::Deserialize;
pub(crate) use shape::{Key, Path, Shape, Unread, json_objects};
pub(crate) use values::{IntOrString, List, Pairs, Scalar, Text, Time, nullable};

/// Decodes one object. The error names the field at fault.
pub(crate) fn from_json<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    // Tracking the path is slow, so only an object that has failed is read that way.
    serde_json::from_str(json).map_err(|error| {
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        tracked.err().map_or_else(|| error.to_string(), |error| explain(error.path(), error.inner()))
    })
}

/// The field and the cause. The line and column are left out, since they are those of the masked object.
pub(crate) fn explain(path: &serde_path_to_error::Path, error: &serde_json::Error) -> String {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    if path.iter().next().is_some() { format!("{path}: {cause}") } else { cause.into() }
}
