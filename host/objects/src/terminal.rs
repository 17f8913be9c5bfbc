//! Keeps text from objects and file names from acting on a terminal or forging a line.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Write;

/// Puts the text on one line, with every control character spelt out.
pub fn escape_controls(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    let mut spelt = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
            spelt.extend(character.escape_default());
        } else {
            spelt.push(character);
        }
    }
    spelt.into()
}

/// Controls, the marks that reorder text or break lines, and the two characters that XML cannot hold.
pub fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `escape_controls`, for a line that a CI runner may read: GitHub, Azure and TeamCity obey `##[`, `##vso[` and
/// `##teamcity[` anywhere in one.
pub fn shown(text: impl Display) -> String {
    let text = escape_controls(&text.to_string()).into_owned();
    if !text.contains("##") {
        return text;
    }
    text.replace("##[", "#\\#[")
        .replace("##vso[", "#\\#vso[")
        .replace("##teamcity[", "#\\#teamcity[")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// One line on stderr, whose loss is no reason to stop.
pub fn print_error(label: &str, message: impl Display) {
    let _ = writeln!(
        std::io::stderr(),
        "podsane: {label}: {}",
        shown(format_args!("{message:#}"))
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelt_out_and_other_text_is_kept() {
        assert_eq!(
            shown("a\x1b[2J\r\n\u{9b}\u{202e}é"),
            r"a\u{1b}[2J\r\n\u{9b}\u{202e}é"
        );
        assert_eq!(shown("##[error]x"), r"#\#[error]x");
    }
}
