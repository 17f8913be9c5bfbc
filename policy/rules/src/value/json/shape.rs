//! The shape of a kind's JSON. One declaration gives both its decoder and its field mask, so they
//! cannot disagree.
//!
//! An object is read over the one before it. Replicas repeat most of their text, and a map whose
//! text is the same as last time is not read again. The host does something similar in `json/pattern.rs`,
//! and together the two save 10 to 13% of a whole check of the benchmark's 150,000 varied pods.

use std::borrow::Cow;

use super::reader::{Read, Reader};

/// Keys from an object's root. A path passes through arrays, and keeps all that lies below its end.
pub(crate) type Path = Vec<&'static str>;

/// The default stands for absent, and for null.
pub(crate) trait Shape<'a>: Default {
    /// Adds the paths that this type reads when it stands at `prefix`. A plain value is read whole.
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        found.push(prefix.clone());
    }

    /// Replaces this with the next value. After a failure it holds nothing of use.
    fn read(&mut self, reader: &mut Reader<'a>) -> Read;

    /// For a map: reads the value that follows `key`.
    #[expect(
        clippy::ptr_arg,
        reason = "a map of any keys keeps them, and borrows them where it can"
    )]
    fn read_field(&mut self, _key: &Cow<'a, str>, reader: &mut Reader<'a>) -> Read {
        reader.skip()
    }

    /// For a map, after its last field: forgets the fields that only the map before it had.
    fn end_fields(&mut self) {}

    /// Reads the map whose opening brace comes next.
    #[inline(always)]
    fn read_fields(&mut self, reader: &mut Reader<'a>) -> Read {
        let mut is_first = true;
        while let Some(key) = reader.key(std::mem::take(&mut is_first))? {
            self.read_field(&key, reader)
                .map_err(|_| reader.failed_in_field(&key))?;
        }
        self.end_fields();
        Ok(())
    }

    /// Not inlined, since it is rare and each copy would be as large as the type.
    #[inline(never)]
    fn reset(&mut self) {
        *self = Self::default();
    }
}

/// A field that is not read, such as the labels of a kind whose labels no rule needs.
#[derive(Default)]
pub(crate) struct Unread;

impl<'a> Shape<'a> for Unread {
    fn paths(_: &mut Path, _: &mut Vec<Path>) {}

    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        reader.skip()
    }
}

impl<'a, T: Shape<'a>> Shape<'a> for Option<T> {
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        T::paths(prefix, found);
    }

    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        if reader.peek() == b'n' && reader.eat("null") {
            self.reset();
            return Ok(());
        }
        self.get_or_insert_default().read(reader)
    }
}

impl<'a, T: Shape<'a>> Shape<'a> for Box<T> {
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        T::paths(prefix, found);
    }

    fn read(&mut self, reader: &mut Reader<'a>) -> Read {
        T::read(self, reader)
    }
}

/// Declares JSON objects as structs whose fields are all optional. A last `..name: Type` gets the
/// remaining keys.
///
/// It takes null for any field, lets the last of two equal keys win, and lists the
/// paths that it reads.
macro_rules! json_objects {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$($parameter:ident),*>)? {
            $($key:literal => $field:ident: $type:ty,)*
            $(..$rest:ident: $rest_type:ty,)?
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Default)]
        $visibility struct $name<'a $($(, $parameter)*)?> {
            $($visibility $field: $type,)*
            $($visibility $rest: $rest_type,)?
            /// This is the text that it was read from.
            _text: &'a str,
            /// Each field that the last map had is a bit here.
            _earlier_fields: u32,
            /// Each field that the map in hand has had so far is a bit here.
            _new_fields: u32,
        }

        const _: () = {
            use $crate::value::json::{Path, Read, Reader, Shape, Unread};

            #[allow(non_camel_case_types, reason = "it numbers the fields")]
            enum Bit {
                $($field,)*
            }

            impl<'a $($(, $parameter: Shape<'a>)*)?> Shape<'a> for $name<'a $($(, $parameter)*)?> {
                fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
                    $(
                        prefix.push($key);
                        <$type as Shape<'a>>::paths(prefix, found);
                        prefix.pop();
                    )*
                    $(<$rest_type as Shape<'a>>::paths(prefix, found);)?
                }

                #[inline(never)]
                fn read(&mut self, reader: &mut Reader<'a>) -> Read {
                    if reader.peek() != b'{' {
                        self.reset();
                        return reader.null("an object");
                    }
                    if !reader.eat_again(self._text) {
                        let start = reader.position();
                        self.read_fields(reader)?;
                        self._text = reader.text_from(start);
                    }
                    Ok(())
                }

                #[inline]
                fn read_field(&mut self, key: &std::borrow::Cow<'a, str>, reader: &mut Reader<'a>) -> Read {
                    match &**key {
                        $($key => {
                            self._new_fields |= 1 << Bit::$field as u32;
                            self.$field.read(reader)
                        })*
                        _ => ($(&mut self.$rest,)? &mut Unread,).0.read_field(key, reader),
                    }
                }

                #[inline]
                fn end_fields(&mut self) {
                    let stale = self._earlier_fields & !self._new_fields;
                    if stale != 0 {
                        $(if stale & (1 << Bit::$field as u32) != 0 {
                            self.$field.reset();
                        })*
                    }
                    self._earlier_fields = std::mem::take(&mut self._new_fields);
                    $(self.$rest.end_fields();)?
                }
            }
        };
    )*};
}

pub(crate) use json_objects;
