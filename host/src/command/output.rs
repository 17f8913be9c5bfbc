//! What a command hands back: its output and its exit status.

use std::env;
use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use podsane_objects::terminal::print_error;

use crate::report::Layout;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum PlainFormat {
    Text,
    Json,
}

/// In rising order: the highest that applies is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Clean = 0,
    Findings = 1,
    Failure = 2,
}

/// Writes to stdout, with the layout that suits it. A reader that stops early, as `head` does, is no error.
pub fn print(write: impl FnOnce(&mut dyn Write, Layout) -> io::Result<()>) -> Result<()> {
    let colour = anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never;
    let mut stdout = io::BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(
        &mut stdout,
        Layout {
            colour,
            width: width(),
            verbose: false,
        },
    )
    .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::Error::from(error).context("stdout"))
        }
        _ => Ok(()),
    }
}

/// Writes each problem to stderr, and gives the exit status of a command that has only these.
pub fn print_problems(problems: &[impl Display]) -> Exit {
    for problem in problems {
        print_error("error", problem);
    }
    if problems.is_empty() {
        Exit::Clean
    } else {
        Exit::Failure
    }
}

/// POSIX lets COLUMNS overrule the terminal.
fn width() -> Option<usize> {
    let columns = env::var("COLUMNS")
        .ok()
        .and_then(|columns| columns.parse().ok())
        .filter(|&columns| columns > 0);
    columns
        .or_else(|| terminal_size::terminal_size_of(io::stdout()).map(|(width, _)| width.0.into()))
}
