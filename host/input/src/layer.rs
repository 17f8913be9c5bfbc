//! Peels compression and archives off a stream, until text is left.

use std::cell::Cell;
use std::io::{self, BufRead, Read};

use super::failure::Failure;
use super::limits::InputLimits;
use super::reader::{File, Reader};
use super::window::Window;

const TAR_BLOCK: usize = 512;
/// What `zstd --long=31` needs.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

#[derive(Clone, Copy)]
enum Format {
    Gzip,
    Xz,
    Zstd,
    Tar,
    Zip,
}

impl Format {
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
    let Some(block) = head.get(..TAR_BLOCK).filter(|block| block.contains(&0)) else { return false };
    let mut header = tar::Header::from_byte_slice(block).clone();
    let stated = header.cksum().ok();
    header.set_cksum();
    stated == header.cksum().ok()
}

/// The bytes of one file as it is stored, against all that its layers have made of them.
pub struct Expansion<'a> {
    limits: &'a InputLimits,
    stored: Cell<u64>,
    expanded: Cell<u64>,
}

impl Expansion<'_> {
    pub fn meter<R: Read>(&self, decoder: R) -> impl Read {
        Observed(decoder, |length| {
            self.expanded.set(self.expanded.get() + length as u64);
            if self.expanded.get() > self.limits.expanded_bytes(self.stored.get()) {
                return Err(self.limits.expands_too_far());
            }
            Ok(())
        })
    }
}

/// Shows the length of each read to a function that may refuse it.
struct Observed<R, F>(R, F);

impl<R: Read, F: FnMut(usize) -> Result<(), Failure>> Read for Observed<R, F> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(target)?;
        (self.1)(length)?;
        Ok(length)
    }
}

/// The next `size` bytes. A stream that ends sooner is a failure, and not a shorter file.
pub fn exactly(reader: impl Read, size: u64) -> impl Read {
    let mut left = size;
    Observed(reader.take(size), move |length| {
        left -= length as u64;
        if length == 0 && left > 0 { Err(archive_cut_short()) } else { Ok(()) }
    })
}

pub fn archive_cut_short() -> Failure {
    Failure::new("cut short: the archive ends too soon")
}

/// How far inside a file the reader is.
#[derive(Clone, Copy)]
pub struct Layers<'a> {
    pub expansion: &'a Expansion<'a>,
    depth: u8,
}

pub fn member(archive: &File, name: &[u8]) -> File {
    let name = String::from_utf8_lossy(name);
    let name = name.trim_start_matches("./").trim_start_matches('/');
    File { path: format!("{}!/{name}", archive.path).into(), is_named: false }
}

impl Reader<'_> {
    pub fn read_stream(&mut self, file: &File, stream: &mut dyn Read) {
        let expansion = Expansion { limits: self.options.limits, stored: Cell::new(0), expanded: Cell::new(0) };
        let mut stream = Observed(self.progress.track(stream), |length| {
            expansion.stored.set(expansion.stored.get() + length as u64);
            Ok(())
        });
        self.read_layer(file, &mut stream, Layers { expansion: &expansion, depth: 0 });
    }

    pub fn read_member(&mut self, file: &File, stream: &mut dyn Read, layers: Layers) {
        if !file.path.contains("/.git/") {
            self.read_layer(file, stream, layers);
        }
    }

    fn read_layer(&mut self, file: &File, stream: &mut dyn Read, layers: Layers) {
        let mut window = Window::new(stream);
        match Format::of(window.peek(TAR_BLOCK)) {
            None => self.read_encoded(file, &mut window),
            Some(format) => self.peel(file, format, &mut window, layers).unwrap_or_else(|why| self.fail(file, why)),
        }
    }

    fn peel(&mut self, file: &File, format: Format, window: &mut Window, layers: Layers) -> Result<(), Failure> {
        if layers.depth >= self.options.limits.max_archive_depth {
            return Err(self.options.limits.archives_too_deep());
        }
        let layers = Layers { depth: layers.depth + 1, ..layers };
        let decoder: Box<dyn Read> = match format {
            Format::Tar => return self.read_tar(file, window, layers),
            Format::Zip => return self.read_zip(file, window, layers),
            Format::Gzip => Box::new(Gzip(Some(flate2::bufread::GzDecoder::new(window)))),
            Format::Xz => Box::new(liblzma::bufread::XzDecoder::new_multi_decoder(window)),
            Format::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(window)?;
                decoder.window_log_max(ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
        };
        self.read_layer(file, &mut layers.expansion.meter(decoder), layers);
        Ok(())
    }

    fn read_tar(&mut self, file: &File, window: &mut Window, layers: Layers) -> Result<(), Failure> {
        // Joined archives follow one another, each after the zeros that end the one before.
        while !window.peek(1).is_empty() {
            let listed = self.read_tar_members(file, window, layers);
            // The library takes the end of the stream for the end of the archive, which has two blocks.
            if window.peek(1).is_empty() {
                return Err(window.check().err().unwrap_or_else(archive_cut_short));
            }
            // Its own messages quote the header, which in a damaged archive may be any text.
            listed.map_err(|_| Failure::new("the archive is damaged: a member's header cannot be read"))?;
            skip_zeros(window)?;
        }
        window.check()
    }

    fn read_tar_members(&mut self, file: &File, window: &mut Window, layers: Layers) -> io::Result<()> {
        for entry in tar::Archive::new(window).entries()? {
            let entry = entry?;
            let (file, size, kind) = (member(file, &entry.path_bytes()), entry.size(), entry.header().entry_type());
            if kind.is_file() || kind.is_contiguous() {
                self.read_member(&file, &mut exactly(entry, size), layers);
            } else if kind.is_gnu_sparse() {
                self.read_member(&file, &mut layers.expansion.meter(exactly(entry, size)), layers);
            } else if kind.is_symlink() || kind.is_hard_link() {
                self.skip(&file, "a link, which is not followed in an archive");
            }
        }
        Ok(())
    }
}

fn skip_zeros(stream: &mut impl BufRead) -> io::Result<()> {
    loop {
        match stream.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(()),
            zeros => stream.consume(zeros),
        }
    }
}

/// Reads joined streams as gzip does, which also allows the zeros that `tar` pads a pipe with.
struct Gzip<R>(Option<flate2::bufread::GzDecoder<R>>);

impl<R: BufRead> Read for Gzip<R> {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let length = decoder.read(target)?;
            if length > 0 || target.is_empty() {
                return Ok(length);
            }
            skip_zeros(decoder.get_mut())?;
            let has_more = !decoder.get_mut().fill_buf()?.is_empty();
            self.0 =
                self.0.take().filter(|_| has_more).map(|ended| flate2::bufread::GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}
