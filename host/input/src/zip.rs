//! Reads a zip archive from front to back, by the header before each member.
//!
//! The `zip` crate needs the directory at the end, which is out of reach in a pipe or inside another
//! archive, and is lost when a download is cut short.

use std::io::{self, BufRead, Read};

use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;

use super::failure::Failure;
use super::layer::{Layers, archive_cut_short, exactly, member};
use super::reader::{File, Reader};
use super::window::Window;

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
    little_endian.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

fn take(window: &mut Window, length: usize) -> Result<Vec<u8>, Failure> {
    let bytes = window.peek(length).get(..length).map(<[u8]>::to_vec);
    let bytes = bytes.ok_or_else(|| cut_short(window))?;
    window.consume(length);
    Ok(bytes)
}

fn cut_short(window: &Window) -> Failure {
    window.check().err().unwrap_or_else(archive_cut_short)
}

impl Header {
    fn read(window: &mut Window) -> Result<Self, Failure> {
        let fixed = take(window, 30)?;
        let mut name = take(window, number(&fixed[26..28]) as usize)?;
        name.iter_mut().filter(|byte| **byte == b'\\').for_each(|byte| *byte = b'/');
        let extra = take(window, number(&fixed[28..30]) as usize)?;
        let stored_size = match number(&fixed[18..22]) {
            0xffff_ffff => zip64_size(&extra).unwrap_or(0),
            size => size,
        };
        let (is_encrypted, has_descriptor) = (fixed[6] & 1 != 0, fixed[6] & 8 != 0);
        let (method, checksum) = (number(&fixed[8..10]), number(&fixed[14..18]));
        Ok(Self { name, method, is_encrypted, has_descriptor, checksum, stored_size })
    }
}

fn zip64_size(mut extra: &[u8]) -> Option<u64> {
    loop {
        let (field, rest) = extra.get(4..)?.split_at_checked(number(&extra[2..4]) as usize)?;
        if number(&extra[..2]) == 1 {
            return field.get(8..16).map(number);
        }
        extra = rest;
    }
}

/// Gives the checksum. The signature is optional, and the two sizes have 4 bytes each, or 8.
fn read_descriptor(window: &mut Window) -> Result<u64, Failure> {
    if window.peek(4).starts_with(DESCRIPTOR) {
        window.consume(4);
    }
    let checksum = number(&take(window, 12)?[..4]);
    if ![MEMBER, DIRECTORY].iter().any(|signature| window.peek(4).starts_with(signature)) {
        take(window, 8)?;
    }
    Ok(checksum)
}

/// Data of unknown size. It ends at the descriptor that states how far it has come.
struct UpToDescriptor<'a, 'r> {
    window: &'a mut Window<'r>,
    length: u64,
}

impl Read for UpToDescriptor<'_, '_> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let bytes = self.window.peek(16);
        if bytes.len() < 16 {
            return Err(cut_short(self.window).into());
        }
        if bytes.starts_with(DESCRIPTOR) && number(&bytes[8..12]) == self.length & 0xffff_ffff {
            return Ok(0);
        }
        let bytes = &bytes[..bytes.len().min(target.len() + DESCRIPTOR.len())];
        let data = memchr::memmem::find(&bytes[1..], DESCRIPTOR).map_or(bytes.len() - DESCRIPTOR.len(), |at| at + 1);
        let length = (&bytes[..data]).read(target)?;
        self.window.consume(length);
        self.length += length as u64;
        Ok(length)
    }
}

impl Reader<'_> {
    pub fn read_zip(&mut self, file: &File, window: &mut Window, layers: Layers) -> Result<(), Failure> {
        while window.peek(4).starts_with(MEMBER) {
            let header = Header::read(window)?;
            self.read_zip_member(&member(file, &header.name), &header, window, layers)?;
        }
        let next = window.peek(4);
        if next.len() >= 4 && !next.starts_with(DIRECTORY) && !next.starts_with(DIRECTORY_END) {
            return Err(Failure::new("the archive is damaged: a member's header cannot be read"));
        }
        if !window.skip_to(DIRECTORY_END) {
            return Err(cut_short(window));
        }
        // A layer beneath checks its own sum only at its end.
        io::copy(window, &mut io::sink())?;
        Ok(())
    }

    fn read_zip_member(
        &mut self,
        file: &File,
        header: &Header,
        window: &mut Window,
        layers: Layers,
    ) -> Result<(), Failure> {
        let is_readable = !header.is_encrypted && matches!(header.method, STORED | DEFLATED);
        let content: Box<dyn Read> = match header.has_descriptor {
            _ if is_readable && header.method == DEFLATED && (header.has_descriptor || header.stored_size > 0) => {
                Box::new(layers.expansion.meter(DeflateDecoder::new(&mut *window)))
            }
            true => Box::new(UpToDescriptor { window, length: 0 }),
            false => Box::new(exactly(&mut *window, header.stored_size)),
        };
        let mut content = CrcReader::new(content);
        if header.is_encrypted {
            self.fail(file, Failure::new("encrypted; extract the archive and pass the folder"));
        } else if !is_readable {
            self.fail(
                file,
                Failure::new("compressed by a method other than deflate; extract the archive and pass the folder"),
            );
        } else if !header.name.ends_with(b"/") {
            self.read_member(file, &mut content, layers);
        }
        io::copy(&mut content, &mut io::sink())?;
        let checksum = u64::from(content.crc().sum());
        drop(content);
        let stated = if header.has_descriptor { read_descriptor(window)? } else { header.checksum };
        if is_readable && checksum != stated {
            self.fail(file, Failure::new("damaged: its checksum does not match"));
        }
        Ok(())
    }
}
