//! Lenient decoding of JSON text, with errors that name the field.

mod reader;
mod shape;
mod values;

pub(crate) use reader::{Read, Reader};
pub(crate) use shape::{Path, Shape, Unread, json_objects};
pub(crate) use values::{IntOrString, List, Pairs, Raw, Scalar, Text, Time};

/// Decodes one value. The error names the field at fault.
pub(crate) fn from_json<'a, T: Shape<'a>>(json: &'a str) -> Result<T, String> {
    let mut value = T::default();
    read_over(&mut value, json).map(|()| value)
}

/// Decodes one value in place of another, which is the quicker the more alike they are.
pub(crate) fn read_over<'a, T: Shape<'a>>(value: &mut T, json: &'a str) -> Result<(), String> {
    let mut reader = Reader::new(json);
    let read = value.read(&mut reader).and_then(|()| reader.end());
    read.map_err(|_| {
        *value = T::default();
        reader.error()
    })
}
