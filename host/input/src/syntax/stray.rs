//! Characters that get into a file when it is copied from a terminal, a web page or a chat.

pub const NO_BREAK_SPACE: char = '\u{a0}';

/// Names the character in words, as it is hard to see and no message quotes the input.
pub fn describe(character: char) -> Option<&'static str> {
    match character {
        '\u{1b}' => Some(
            "an escape character, as in a terminal's colour codes; save the output without colour",
        ),
        NO_BREAK_SPACE => Some("a no-break space (U+00A0); replace it with a plain space"),
        '`' => Some("a backtick, as in a Markdown fence; remove the fence"),
        _ => None,
    }
}

pub fn describe_first(bytes: &[u8]) -> Option<&'static str> {
    describe(
        bytes[..bytes.len().min(4)]
            .utf8_chunks()
            .next()?
            .valid()
            .chars()
            .next()?,
    )
}
