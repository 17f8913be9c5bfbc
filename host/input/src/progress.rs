//! The progress bars of a long read.

use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A read that ends sooner shows nothing.
const QUIET_START: Duration = Duration::from_millis(500);

/// Clears itself when its last copy is dropped. The default shows nothing.
#[derive(Clone, Default)]
pub struct Progress(Option<(ProgressBar, Instant)>);

impl Progress {
    pub fn new(paths: &[PathBuf]) -> Self {
        if !io::stderr().is_terminal() {
            return Self::default();
        }
        let size = |path: &PathBuf| {
            path.metadata()
                .ok()
                .filter(|found| found.is_file())
                .map(|file| file.len())
        };
        let total: Option<u64> = paths.iter().map(size).sum();
        let template = match total {
            Some(_) => "Reading {wide_bar} {bytes}/{total_bytes}",
            None => "Reading {spinner} {bytes}",
        };
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(
                ProgressStyle::with_template(template)
                    .unwrap_or_else(|_| ProgressStyle::default_bar()),
            )
            .with_finish(ProgressFinish::AndClear);
        Self(Some((bar, Instant::now())))
    }

    pub fn track<R: Read>(&self, reader: R) -> Tracked<R> {
        Tracked {
            reader,
            progress: self.clone(),
        }
    }
}

pub struct Tracked<R> {
    reader: R,
    progress: Progress,
}

impl<R: Read> Read for Tracked<R> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(target)?;
        if let Some((bar, started)) = &self.progress.0 {
            if bar.is_hidden() && started.elapsed() > QUIET_START {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.inc(length as u64);
        }
        Ok(length)
    }
}
