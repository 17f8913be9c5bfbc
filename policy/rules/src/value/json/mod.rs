//! Lenient decoding of JSON text, with errors that name the field.

mod reader;
mod shape;
mod values;

pub(crate) use reader::{Read, Reader};
pub(crate) use shape::{Path, Shape, Unread, json_objects};
pub(crate) use values::{IntOrString, List, LooseText, Pairs, Raw, Text, Time};

/// Decodes one value. The error names the field at fault.
pub(crate) fn from_json<'a, T: Shape<'a>>(json: &'a str) -> Result<T, String> {
    let mut reader = Reader::new(json);
    let mut value = T::default();
    match value.read(&mut reader).and_then(|()| reader.end()) {
        Ok(()) => Ok(value),
        Err(_) => Err(reader.error()),
    }
}
