//! Why the reading of a file, or of one document in it, stopped.

use std::{fmt, io};

use serde_json::error::Category;

/// The message never quotes the input, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub message: String,
    pub line: Option<u64>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            line: None,
        }
    }

    pub fn archive_cut_short() -> Self {
        Self::new("cut short: the archive ends too soon")
    }

    /// Describes a fault in the JSON that `command` prints, since serde's own message may quote the input.
    /// `lines_before` is the number of the file's lines before the JSON.
    pub fn from_json(error: serde_json::Error, lines_before: u64, command: &str) -> Self {
        let line = lines_before + error.line() as u64;
        match error.classify() {
            Category::Io => io::Error::from(error).into(),
            Category::Eof => {
                Self::new("cut short: the JSON ends in the middle of a value").at(line)
            }
            Category::Syntax | Category::Data => {
                Self::new(format!("not the JSON that `{command}` prints")).at(line)
            }
        }
    }

    pub fn is_cut_short(&self) -> bool {
        self.message.starts_with("cut short")
    }

    /// Keeps a line that is known already, as that is the more exact.
    pub fn at(mut self, line: u64) -> Self {
        self.line.get_or_insert(line);
        self
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Self>() {
            Ok(failure) => failure,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Self::new("cut short: the compressed data ends too soon")
            }
            Err(error) => Self::new(format!("cannot be read: {error}")),
        }
    }
}

impl From<Failure> for io::Error {
    fn from(failure: Failure) -> Self {
        Self::other(failure)
    }
}
