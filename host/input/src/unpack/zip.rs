//! Reads a zip archive from front to back, by the header before each member.
//!
//! The `zip` crate needs the directory at the end, which is out of reach in a pipe or inside another
//! archive, and is lost when a download is cut short.

use std::io::{self, BufRead, Read};

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use podsane_objects::text::buffer::{PeekBuffer, exactly};
use podsane_objects::text::failure::Failure;

use super::expansion::Expansion;

const MEMBER: &[u8] = b"PK\x03\x04";
const DESCRIPTOR: &[u8] = b"PK\x07\x08";
const DIRECTORY: &[u8] = b"PK\x01\x02";
const DIRECTORY_END: &[u8] = b"PK\x05\x06";
const STORED: u64 = 0;
const DEFLATED: u64 = 8;

struct Header {
    name: Vec<u8>,
    method: u64,
    is_encrypted: bool,
    /// The checksum and size come after the data, as the writer could not go back.
    has_descriptor: bool,
    checksum: u64,
    stored_size: u64,
}

fn number(little_endian: &[u8]) -> u64 {
    little_endian
        .iter()
        .rev()
        .fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

fn take(buffer: &mut PeekBuffer, length: usize) -> Result<Vec<u8>, Failure> {
    let bytes = buffer.peek(length).get(..length).map(<[u8]>::to_vec);
    let bytes = bytes.ok_or_else(|| cut_short(buffer))?;
    buffer.consume(length);
    Ok(bytes)
}

fn cut_short(buffer: &PeekBuffer) -> Failure {
    buffer
        .check()
        .err()
        .unwrap_or_else(Failure::archive_cut_short)
}

impl Header {
    fn read(buffer: &mut PeekBuffer) -> Result<Self, Failure> {
        let fixed = take(buffer, 30)?;
        let mut name = take(buffer, number(&fixed[26..28]) as usize)?;
        name.iter_mut()
            .filter(|byte| **byte == b'\\')
            .for_each(|byte| *byte = b'/');
        let extra = take(buffer, number(&fixed[28..30]) as usize)?;
        let stored_size = match number(&fixed[18..22]) {
            0xffff_ffff => zip64_size(&extra).unwrap_or(0),
            size => size,
        };
        let is_encrypted = fixed[6] & 1 != 0;
        let has_descriptor = fixed[6] & 8 != 0;
        let method = number(&fixed[8..10]);
        let checksum = number(&fixed[14..18]);
        Ok(Self {
            name,
            method,
            is_encrypted,
            has_descriptor,
            checksum,
            stored_size,
        })
    }
}

fn zip64_size(mut extra: &[u8]) -> Option<u64> {
    loop {
        let (field, rest) = extra
            .get(4..)?
            .split_at_checked(number(&extra[2..4]) as usize)?;
        if number(&extra[..2]) == 1 {
            return field.get(8..16).map(number);
        }
        extra = rest;
    }
}

/// Gives the checksum. The signature is optional, and the two sizes have 4 bytes each, or 8.
fn read_descriptor(buffer: &mut PeekBuffer) -> Result<u64, Failure> {
    if buffer.peek(4).starts_with(DESCRIPTOR) {
        buffer.consume(4);
    }
    let checksum = number(&take(buffer, 12)?[..4]);
    if ![MEMBER, DIRECTORY]
        .iter()
        .any(|signature| buffer.peek(4).starts_with(signature))
    {
        take(buffer, 8)?;
    }
    Ok(checksum)
}

/// Data of unknown size. It ends at the descriptor that states how far it has come.
struct UpToDescriptor<'a, 'r> {
    buffer: &'a mut PeekBuffer<'r>,
    length: u64,
}

impl Read for UpToDescriptor<'_, '_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let bytes = self.buffer.peek(16);
        if bytes.len() < 16 {
            return Err(cut_short(self.buffer).into());
        }
        if bytes.starts_with(DESCRIPTOR) && number(&bytes[8..12]) == self.length & 0xffff_ffff {
            return Ok(0);
        }
        let bytes = &bytes[..bytes.len().min(target.len() + DESCRIPTOR.len())];
        let data = memchr::memmem::find(&bytes[1..], DESCRIPTOR)
            .map_or(bytes.len() - DESCRIPTOR.len(), |at| at + 1);
        let length = (&bytes[..data]).read(target)?;
        self.buffer.consume(length);
        self.length += length as u64;
        Ok(length)
    }
}

/// Takes a member's name, and its content or why it has none. A wrong checksum comes after the content.
type Next<'n> = &'n mut dyn FnMut(&[u8], Result<&mut dyn Read, Failure>);

/// Leaves the buffer at the end of the archive.
pub fn for_each_member(
    buffer: &mut PeekBuffer,
    expansion: &Expansion,
    next: Next,
) -> Result<(), Failure> {
    while buffer.peek(4).starts_with(MEMBER) {
        let header = Header::read(buffer)?;
        read_member(&header, buffer, expansion, next)?;
    }
    let following = buffer.peek(4);
    if following.len() >= 4
        && !following.starts_with(DIRECTORY)
        && !following.starts_with(DIRECTORY_END)
    {
        return Err(Failure::new(
            "the archive is damaged: a member's header cannot be read",
        ));
    }
    if !buffer.skip_to(DIRECTORY_END) {
        return Err(cut_short(buffer));
    }
    let comment_length = number(&take(buffer, 22)?[20..]);
    io::copy(&mut buffer.take(comment_length), &mut io::sink())?;
    Ok(())
}

fn read_member(
    header: &Header,
    buffer: &mut PeekBuffer,
    expansion: &Expansion,
    next: Next,
) -> Result<(), Failure> {
    let is_readable = !header.is_encrypted && matches!(header.method, STORED | DEFLATED);
    let content: Box<dyn Read> = match header.has_descriptor {
        _ if is_readable
            && header.method == DEFLATED
            && (header.has_descriptor || header.stored_size > 0) =>
        {
            Box::new(expansion.meter(DeflateDecoder::new(&mut *buffer)))
        }
        true => Box::new(UpToDescriptor { buffer, length: 0 }),
        false => Box::new(exactly(&mut *buffer, header.stored_size)),
    };
    let mut content = CrcReader::new(content);
    if !is_readable {
        let cause = if header.is_encrypted {
            "encrypted"
        } else {
            "compressed by a method other than deflate"
        };
        next(
            &header.name,
            Err(Failure::new(format!(
                "{cause}; extract the archive and pass the folder"
            ))),
        );
    } else if !header.name.ends_with(b"/") {
        next(&header.name, Ok(&mut content));
    }
    io::copy(&mut content, &mut io::sink())?;
    let checksum = u64::from(content.crc().sum());
    drop(content);
    let stated = if header.has_descriptor {
        read_descriptor(buffer)?
    } else {
        header.checksum
    };
    if is_readable && checksum != stated {
        next(
            &header.name,
            Err(Failure::new("damaged: its checksum does not match")),
        );
    }
    Ok(())
}
