//! Takes compression and archives off a stream, until only the files inside are left.

mod expansion;
mod gzip;
mod zip;

use std::cell::Cell;
use std::io::{self, Read};
use std::path::Path;

use podsane_objects::text::buffer::{PeekBuffer, exactly, skip_zeros};
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;

use self::expansion::Expansion;
use self::gzip::Gzip;
use crate::exclude::EXCLUDED;
use crate::item::{Item, Sink, Skip};
use crate::options::ReadOptions;

const TAR_BLOCK: usize = 512;
/// What `zstd --long=31` needs.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

type Next<'n> = &'n mut dyn FnMut(&File, &mut PeekBuffer, &mut dyn Sink);

/// Hands each file inside to `next`, or else the file itself.
pub fn unpack(
    file: &File,
    bytes: &mut dyn Read,
    options: &ReadOptions,
    sink: &mut dyn Sink,
    next: Next,
) {
    let expansion = Expansion::new(options.limits);
    Unpacker {
        options,
        expansion: &expansion,
        sink,
        next,
    }
    .layer(file, &mut expansion.count_stored(bytes), 0);
}

#[derive(Clone, Copy)]
enum Packing {
    Gzip,
    Xz,
    Zstd,
    Tar,
    Zip,
}

impl Packing {
    fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Some(Self::Zip),
            _ => is_tar_header(head).then_some(Self::Tar),
        }
    }
}

/// By its checksum, as the oldest form has no magic number.
fn is_tar_header(head: &[u8]) -> bool {
    let Some(block) = head.get(..TAR_BLOCK).filter(|block| block.contains(&0)) else {
        return false;
    };
    let mut header = tar::Header::from_byte_slice(block).clone();
    let stated = header.cksum().ok();
    header.set_cksum();
    stated == header.cksum().ok()
}

struct Unpacker<'u> {
    options: &'u ReadOptions<'u>,
    expansion: &'u Expansion<'u>,
    sink: &'u mut dyn Sink,
    next: Next<'u>,
}

impl Unpacker<'_> {
    /// `depth` counts the layers around this one.
    fn layer(&mut self, file: &File, bytes: &mut dyn Read, depth: u8) {
        let mut buffer = PeekBuffer::new(bytes);
        let Some(packing) = Packing::of(buffer.peek(TAR_BLOCK)) else {
            return (self.next)(file, &mut buffer, self.sink);
        };
        if depth >= self.options.limits.max_archive_depth {
            return self
                .sink
                .fail(file, self.options.limits.archives_too_deep());
        }
        if let Err(failure) = self.open(file, packing, &mut buffer, depth + 1) {
            self.sink.fail(file, failure);
        }
    }

    fn open(
        &mut self,
        file: &File,
        packing: Packing,
        buffer: &mut PeekBuffer,
        depth: u8,
    ) -> Result<(), Failure> {
        let expansion = self.expansion;
        let has_ended = Cell::new(matches!(packing, Packing::Tar | Packing::Zip));
        match packing {
            Packing::Tar => self.tar(file, buffer, depth)?,
            Packing::Zip => {
                zip::for_each_member(buffer, expansion, &mut |name, content| match content {
                    Ok(content) => self.member(file, name, content, depth),
                    Err(failure) => self.sink.fail(&file.member(name), failure),
                })?
            }
            Packing::Gzip => self.layer(
                file,
                &mut expansion.meter(Gzip::new(&mut *buffer, &has_ended)),
                depth,
            ),
            Packing::Xz => {
                let decoder = liblzma::bufread::XzDecoder::new_multi_decoder(&mut *buffer);
                self.layer(file, &mut expansion.meter(decoder), depth);
            }
            Packing::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(&mut *buffer)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                self.layer(file, &mut expansion.meter(decoder), depth);
            }
        }
        if has_ended.get() {
            skip_zeros(buffer)?;
            // Reading on also makes a layer beneath check its sum, which it does only at its end.
            if io::copy(buffer, &mut io::sink())? > 0 {
                self.sink.put(Item::Gap(file.notice(
                    None,
                    "bytes follow the end of the archive, and were not read",
                )));
            }
        }
        Ok(())
    }

    fn member(&mut self, archive: &File, name: &[u8], content: &mut dyn Read, depth: u8) {
        let file = archive.member(name);
        if self.options.excludes.matches(
            Path::new(&file.path[archive.path.len() + "!/".len()..]),
            false,
        ) {
            self.sink.skip(&file, Skip::Unrelated(EXCLUDED));
        } else if !file.path.contains("/.git/") {
            self.layer(&file, content, depth);
        }
    }

    fn tar(&mut self, file: &File, buffer: &mut PeekBuffer, depth: u8) -> Result<(), Failure> {
        // Joined archives follow one another, each after the zeros that end the one before.
        while is_tar_header(buffer.peek(TAR_BLOCK)) {
            let listed = self.tar_members(file, buffer, depth);
            // The library takes the end of the stream for the end of the archive, which has two blocks.
            if buffer.peek(1).is_empty() {
                return Err(buffer
                    .check()
                    .err()
                    .unwrap_or_else(Failure::archive_cut_short));
            }
            // Its own messages quote the header, which in a damaged archive may be any text.
            listed.map_err(|_| {
                Failure::new("the archive is damaged: a member's header cannot be read")
            })?;
            skip_zeros(buffer)?;
        }
        Ok(())
    }

    fn tar_members(&mut self, file: &File, buffer: &mut PeekBuffer, depth: u8) -> io::Result<()> {
        let expansion = self.expansion;
        for entry in tar::Archive::new(buffer).entries()? {
            let entry = entry?;
            let name = entry.path_bytes().into_owned();
            let size = entry.size();
            let kind = entry.header().entry_type();
            if kind.is_file() || kind.is_contiguous() {
                self.member(file, &name, &mut exactly(entry, size), depth);
            } else if kind.is_gnu_sparse() {
                self.member(
                    file,
                    &name,
                    &mut expansion.meter(exactly(entry, size)),
                    depth,
                );
            } else if kind.is_hard_link() {
                self.sink.skip(
                    &file.member(&name),
                    Skip::Unrelated("a link to an earlier member of the archive"),
                );
            } else if kind.is_symlink() {
                self.sink.refuse(
                    &file.member(&name),
                    "a link, which is not followed in an archive",
                );
            }
        }
        Ok(())
    }
}
