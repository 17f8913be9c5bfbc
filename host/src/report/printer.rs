//! Writes lines that fit a terminal, in colour where that is wanted.

use std::fmt::Display;
use std::io::{self, Write};

use anstream::adapter::strip_str;
use anstyle::Style;
use podsane_objects::terminal::shown;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub colour: bool,
    /// None leaves long lines whole, for `grep` and logs.
    pub width: Option<usize>,
    /// No list is cut short.
    pub verbose: bool,
}

pub struct Printer<'a> {
    pub layout: Layout,
    /// The spaces before every line.
    pub indent: usize,
    out: &'a mut dyn Write,
}

impl<'a> Printer<'a> {
    pub fn new(layout: Layout, out: &'a mut dyn Write) -> Self {
        Self {
            layout,
            indent: 0,
            out,
        }
    }

    /// The text, made safe to print, in this style.
    pub fn paint(&self, style: Style, text: impl Display) -> String {
        let style = if self.layout.colour {
            style
        } else {
            Style::new()
        };
        format!("{style}{}{style:#}", shown(text))
    }

    /// Wraps text that `shown` or `paint` has made safe. Its later lines start with `hanging` more spaces.
    pub fn wrapped(&mut self, hanging: usize, text: &str) -> io::Result<()> {
        self.fill(hanging, words(text))
    }

    /// Does the same for pieces of text that each stay whole.
    pub fn fill<'t>(
        &mut self,
        hanging: usize,
        pieces: impl IntoIterator<Item = &'t str>,
    ) -> io::Result<()> {
        let Some(width) = self.layout.width else {
            return self.line(&pieces.into_iter().collect::<String>());
        };
        let mut line = String::new();
        let mut column = self.indent;
        for piece in pieces {
            if column + display_width(piece.trim_end()) > width && column > self.indent + hanging {
                self.line(&line)?;
                line = " ".repeat(hanging);
                column = self.indent + hanging;
            }
            line.push_str(piece);
            column += display_width(piece);
        }
        self.line(&line)
    }

    /// Writes a command on one line however long it is, so that it can be pasted.
    pub fn command(&mut self, indent: usize, command: &str) -> io::Result<()> {
        self.line(&format!(
            "{:indent$}{} {}",
            "",
            self.paint(Style::new().dimmed(), "$"),
            shown(command)
        ))
    }

    /// Writes one line of safe text as it is.
    pub fn line(&mut self, text: &str) -> io::Result<()> {
        match text.trim_end() {
            "" => writeln!(self.out),
            // GitHub obeys a line that starts with `::`, even after spaces.
            text if text.trim_start().starts_with("::") => {
                writeln!(
                    self.out,
                    "{:1$}{2}",
                    "",
                    self.indent,
                    text.replacen("::", "\\::", 1)
                )
            }
            text => writeln!(self.out, "{:1$}{text}", "", self.indent),
        }
    }
}

pub fn display_width(text: &str) -> usize {
    strip_str(text).map(UnicodeWidthStr::width).sum()
}

/// The pieces between which a line may break, each with the spaces after it. A span in backticks may be a command,
/// so it stays whole. An IPv6 address such as `::1` stays with the word before it.
fn words(text: &str) -> Vec<&str> {
    let last_backtick = text.rfind('`');
    let mut words = Vec::new();
    let mut start = 0;
    let mut is_in_span = false;
    let mut previous = '\0';
    for (at, character) in text.char_indices() {
        if previous == ' ' && !is_in_span && !matches!(character, ' ' | ':') {
            words.push(&text[start..at]);
            start = at;
        }
        if character == '`' {
            is_in_span = !is_in_span && Some(at) != last_backtick;
        }
        previous = character;
    }
    words.push(&text[start..]);
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(width: usize, text: &str) -> String {
        let mut out = Vec::new();
        Printer::new(
            Layout {
                width: Some(width),
                ..Layout::default()
            },
            &mut out,
        )
        .wrapped(2, text)
        .unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_line_is_filled_to_the_width_as_it_is_displayed() {
        assert_eq!(wrapped(7, "one two three"), "one two\n  three\n");
        assert_eq!(
            wrapped(7, "\x1b[1mone\x1b[0m two"),
            "\x1b[1mone\x1b[0m two\n"
        );
        assert_eq!(wrapped(7, "日本語 語"), "日本語\n  語\n");
    }

    #[test]
    fn a_command_or_a_long_name_is_never_broken() {
        assert_eq!(
            wrapped(8, "run `kubectl get pods` now"),
            "run\n  `kubectl get pods`\n  now\n"
        );
        assert_eq!(wrapped(4, "a-long-name"), "a-long-name\n");
        assert_eq!(wrapped(6, "a ` b c d"), "a ` b\n  c d\n");
    }

    #[test]
    fn no_line_starts_as_a_workflow_command() {
        assert_eq!(wrapped(6, "is at ::error::x"), "is\n  at ::error::x\n");
        assert_eq!(wrapped(80, " ::error::x"), " \\::error::x\n");
    }
}
