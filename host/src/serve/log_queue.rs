//! Passes log lines to a thread that writes them, so that a reader who stalls holds up nothing else.
//!
//! tracing-appender's queue counts lines and not bytes, and when it ends it prints to the stream that has stalled.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use prometheus_client::metrics::counter::Counter;
use tracing::warn;

/// Holds the lines of a scan that announces some ten thousand findings at once.
const MOST_BYTES: usize = 8 << 20;

/// Lines that must not be dropped wait while the queue holds more than this, which leaves room for the others.
const MOST_BYTES_TO_WAIT_FOR: usize = MOST_BYTES / 8;

const POLL: Duration = Duration::from_millis(5);
const FLUSH_TIME: Duration = Duration::from_secs(2);

pub struct LogQueue {
    lines: Sender<Vec<u8>>,
    queued_bytes: Arc<AtomicUsize>,
    dropped: Counter,
    failed_writes: Arc<AtomicUsize>,
}

impl LogQueue {
    pub fn start(mut out: impl Write + Send + 'static, dropped: Counter) -> io::Result<Self> {
        let (lines, queued) = crossbeam_channel::unbounded::<Vec<u8>>();
        let queue = Self {
            lines,
            queued_bytes: Arc::default(),
            dropped: dropped.clone(),
            failed_writes: Arc::default(),
        };
        let queued_bytes = queue.queued_bytes.clone();
        let failed_writes = queue.failed_writes.clone();
        thread::Builder::new().name("log".into()).spawn(move || {
            let mut reported = 0;
            for line in &queued {
                let is_written = out.write_all(&line).is_ok();
                if !is_written {
                    dropped.inc();
                    failed_writes.fetch_add(1, Ordering::Relaxed);
                }
                queued_bytes.fetch_sub(line.len(), Ordering::Release);
                let count = dropped.get() - reported;
                if count > 0 && is_written && queued.is_empty() {
                    reported += count;
                    warn!(count, "log lines were dropped");
                }
            }
        })?;
        Ok(queue)
    }

    /// For a line that must not be dropped. Blocks while the log is not read.
    pub fn push_when_room(&self, line: Vec<u8>) {
        while self.queued_bytes.load(Ordering::Relaxed) > MOST_BYTES_TO_WAIT_FOR {
            thread::sleep(POLL);
        }
        self.queued_bytes.fetch_add(line.len(), Ordering::Relaxed);
        // The thread that receives outlives the queue.
        let _ = self.lines.send(line);
    }

    pub fn is_empty(&self) -> bool {
        self.queued_bytes.load(Ordering::Acquire) == 0
    }

    pub fn failed_writes(&self) -> usize {
        self.failed_writes.load(Ordering::Relaxed)
    }

    /// Waits a moment for the queued lines to be written.
    pub fn finish(&self) {
        let started = Instant::now();
        while !self.is_empty() && started.elapsed() < FLUSH_TIME {
            thread::sleep(POLL);
        }
    }
}

/// The subscriber hands over each line in one call.
impl Write for &LogQueue {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let is_full =
            self.queued_bytes.fetch_add(line.len(), Ordering::Relaxed) + line.len() > MOST_BYTES;
        if is_full || self.lines.send(line.to_vec()).is_err() {
            self.queued_bytes.fetch_sub(line.len(), Ordering::Relaxed);
            self.dropped.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;

    #[test]
    fn lines_past_the_limit_are_dropped_whole_and_counted() {
        let (mut reader, writer) = io::pipe().unwrap();
        let dropped = Counter::default();
        let queue = LogQueue::start(writer, dropped.clone()).unwrap();
        // Each is larger than the pipe, so the first one stalls the writer.
        let line = |letter| vec![letter; MOST_BYTES / 4];
        b"abcdef"
            .iter()
            .for_each(|letter| (&queue).write_all(&line(*letter)).unwrap());
        assert_eq!(dropped.get(), 2);

        drop(queue);
        let mut written = Vec::new();
        reader.read_to_end(&mut written).unwrap();
        assert!(written == b"abcd".map(line).concat());
    }
}
