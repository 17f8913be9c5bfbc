//! JSON that is safe to print: serde_json escapes only ASCII controls, and reports reach terminals and CI logs.

use std::io::{self, Write};

use podsane_objects::terminal::is_active;
use serde::Serialize;
use serde_json::ser::{Formatter, PrettyFormatter, Serializer};

pub fn write_json(value: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    value.serialize(&mut Serializer::with_formatter(
        &mut *out,
        Escaping(PrettyFormatter::new()),
    ))?;
    writeln!(out)
}

struct Escaping<'a>(PrettyFormatter<'a>);

macro_rules! pretty {
    ($($method:ident($($argument:ident: $type:ty)?)),*) => {$(
        fn $method<W: ?Sized + Write>(&mut self, out: &mut W $(, $argument: $type)?) -> io::Result<()> {
            self.0.$method(out $(, $argument)?)
        }
    )*};
}

impl Formatter for Escaping<'_> {
    pretty!(begin_array(), end_array(), begin_array_value(first: bool), end_array_value());
    pretty!(begin_object(), end_object(), begin_object_key(first: bool), begin_object_value(), end_object_value());

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let is_escaped = |(at, character): &(usize, char)| {
            is_active(*character) || (*character == '#' && text[*at..].starts_with("##"))
        };
        let mut written = 0;
        for (at, character) in text.char_indices().filter(is_escaped) {
            write!(out, "{}\\u{:04x}", &text[written..at], u32::from(character))?;
            written = at + character.len_utf8();
        }
        out.write_all(&text.as_bytes()[written..])
    }
}
