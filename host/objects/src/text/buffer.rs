//! A buffered reader that can look any distance ahead, and knows its line.

use std::io::{self, BufRead, Read};

use super::failure::Failure;

/// A file's format is recognised by this many bytes at its start.
pub const HEAD: usize = 128 << 10;

/// The buffer starts small, as most files in a bundle are.
const FIRST_CAPACITY: usize = 8 << 10;
/// This fits the second-level cache, so that bytes are scanned while they are still in it.
const USUAL_CAPACITY: usize = 256 << 10;

pub struct PeekBuffer<'a> {
    reader: &'a mut dyn Read,
    /// Only `buffer[start..end]` holds bytes that have been read and not used yet.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// The reader has ended or failed, and is not asked again.
    ended: bool,
    /// It is held back until the bytes before it are used, so that a cut file still gives what it has.
    failure: Option<Failure>,
    /// The byte at `start` is on this line of the file, counted from 1.
    line: u64,
}

impl<'a> PeekBuffer<'a> {
    pub fn new(reader: &'a mut dyn Read) -> Self {
        Self::from_line(reader, 1)
    }

    pub fn from_line(reader: &'a mut dyn Read, line: u64) -> Self {
        Self {
            reader,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            ended: false,
            failure: None,
            line,
        }
    }

    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Gives all that is buffered, which is at least `length` bytes unless the stream ends first.
    #[inline]
    pub fn peek(&mut self, length: usize) -> &[u8] {
        while self.end - self.start < length && !self.ended {
            self.read_more();
        }
        self.buffered()
    }

    /// Doubles what is buffered, so that starting a scan over stays linear. Returns false at the end of the stream.
    pub fn extend(&mut self) -> bool {
        let length = self.buffered().len();
        self.peek(length * 2 + 1).len() > length
    }

    fn read_more(&mut self) {
        if self.end == self.buffer.len() {
            self.make_room();
        }
        let result = self.reader.read(&mut self.buffer[self.end..]);
        self.end += self.length_of(result);
    }

    /// Gives the number of bytes that a read gave, and remembers if it was the last.
    fn length_of(&mut self, result: io::Result<usize>) -> usize {
        match result {
            Ok(length) => {
                self.ended = length == 0;
                length
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => 0,
            Err(error) => {
                self.ended = true;
                self.failure = Some(error.into());
                0
            }
        }
    }

    fn make_room(&mut self) {
        self.buffer.copy_within(self.start..self.end, 0);
        self.end -= self.start;
        self.start = 0;
        if self.buffer.len() < USUAL_CAPACITY || self.end > self.buffer.len() / 2 {
            self.buffer
                .resize((self.buffer.len() * 2).max(FIRST_CAPACITY), 0);
        }
    }

    /// Fails if the stream has failed, as far as it has been read.
    pub fn check(&self) -> Result<(), Failure> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Explains a stream that ended too soon, by the fault beneath it if there is one, or else by the message.
    pub fn cut_short(&self, message: &str) -> Failure {
        self.failure
            .clone()
            .unwrap_or_else(|| Failure::new(format!("cut short: {message}")))
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    pub fn line_at(&self, offset: usize) -> u64 {
        self.line + count_lines(&self.buffered()[..offset])
    }

    pub fn advance(&mut self, length: usize) {
        self.line = self.line_at(length);
        self.start += length;
    }

    /// Moves to the start of the next `needle`. Returns false if the stream ends first.
    pub fn skip_to(&mut self, needle: &[u8]) -> bool {
        loop {
            let bytes = self.peek(needle.len());
            let length = bytes.len();
            match memchr::memmem::find(bytes, needle) {
                Some(offset) => {
                    self.advance(offset);
                    return true;
                }
                None if length < needle.len() => {
                    self.advance(length);
                    return false;
                }
                None => self.advance(length + 1 - needle.len()),
            }
        }
    }

    pub fn skip_line(&mut self) {
        if self.skip_to(b"\n") {
            self.advance(1);
        }
    }
}

pub fn count_lines(bytes: &[u8]) -> u64 {
    if bytes.len() < 16 {
        return bytes.iter().map(|&byte| u64::from(byte == b'\n')).sum();
    }
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

/// This serves the layers beneath text, and counts no lines.
impl BufRead for PeekBuffer<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.peek(1).is_empty() {
            self.check()?;
        }
        Ok(self.buffered())
    }

    fn consume(&mut self, length: usize) {
        self.start += length;
    }
}

impl Read for PeekBuffer<'_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        // A large read goes past the empty buffer, which saves a copy of every dump.
        if self.buffered().is_empty() && !self.ended && target.len() >= FIRST_CAPACITY {
            let result = self.reader.read(target);
            match self.length_of(result) {
                0 => {}
                length => return Ok(length),
            }
        }
        let length = self.fill_buf()?.read(target)?;
        self.consume(length);
        Ok(length)
    }
}

pub fn skip_zeros(buffer: &mut PeekBuffer) -> io::Result<()> {
    loop {
        match buffer
            .fill_buf()?
            .iter()
            .take_while(|&&byte| byte == 0)
            .count()
        {
            0 => return Ok(()),
            zeros => buffer.consume(zeros),
        }
    }
}

/// Shows the length of each read to a function that may refuse it.
pub struct Observed<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(usize) -> Result<(), Failure>> Read for Observed<R, F> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(target)?;
        (self.1)(length)?;
        Ok(length)
    }
}

/// Reads the next `size` bytes. A stream that ends sooner is a failure, and not a shorter file.
pub fn exactly(reader: impl Read, size: u64) -> impl Read {
    let mut left = size;
    Observed(reader.take(size), move |length| {
        left -= length as u64;
        if length == 0 && left > 0 {
            Err(Failure::archive_cut_short())
        } else {
            Ok(())
        }
    })
}
