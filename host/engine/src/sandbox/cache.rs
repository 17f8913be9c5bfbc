//! Compiles guests, and keeps the result between runs. A cached file is native code, so the cache is used
//! only when nobody but its owner can write to it. Without one, every run compiles.
//!
//! wasmtime's own cache hashes with SHA-256 and decompresses, so finding the built-in policy takes it 30 ms, against
//! 2 ms here. That is a fifth of a check of one small file.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;
use std::{env, io};

use podsane_objects::terminal::print_error;
use rayon::{ThreadBuilder, ThreadPoolBuilder};
use wasmtime::component::Component;
use wasmtime::{Engine, Module};

/// Every upgrade leaves an entry behind.
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
const CHUNK_BYTES: usize = 64 << 10;

pub trait Compiled: Sized {
    fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self>;

    fn native_code(&self) -> wasmtime::Result<Vec<u8>>;

    /// # Safety
    /// The file must start with what `native_code` returned, as it is run unchecked, and must never be changed.
    unsafe fn from_native_code(engine: &Engine, file: File) -> wasmtime::Result<Self>;

    fn load(engine: &Engine, cache: Option<&Path>, wasm: &[u8]) -> wasmtime::Result<Self> {
        let Some(folder) = cache.filter(|folder| prepare(folder)) else {
            return Self::compile(engine, wasm);
        };
        let entry = folder.join(entry_name(engine, wasm));
        // SAFETY: only this user can have written the entry, and its checksum shows it whole. Entries are only
        // ever replaced by a rename.
        let cached = open_entry(&entry, wasm)
            .and_then(|file| unsafe { Self::from_native_code(engine, file) }.ok());
        if let Some(cached) = cached {
            return Ok(cached);
        }
        let compiled = Self::compile(engine, wasm)?;
        if let Ok(code) = compiled.native_code() {
            // A full or read-only disk only costs the next run its head start.
            let _ =
                write_entry(folder, &entry, &code, wasm).and_then(|()| remove_old_entries(folder));
        }
        Ok(compiled)
    }
}

macro_rules! compiled {
    ($type:ty) => {
        impl Compiled for $type {
            fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Self> {
                on_temporary_threads(|| Self::from_binary(engine, wasm))
            }

            fn native_code(&self) -> wasmtime::Result<Vec<u8>> {
                self.serialize()
            }

            // Mapping the file spares a fifth of a small run. A folder that is mounted `noexec` does not allow it.
            unsafe fn from_native_code(engine: &Engine, mut file: File) -> wasmtime::Result<Self> {
                // SAFETY: the caller's promise is the one that wasmtime asks for.
                unsafe { Self::deserialize_file(engine, format!("/dev/fd/{}", file.as_raw_fd())) }
                    .or_else(|_| {
                        let mut code = Vec::new();
                        file.rewind().and_then(|()| file.read_to_end(&mut code))?;
                        // SAFETY: as above.
                        unsafe { Self::deserialize(engine, code) }
                    })
            }
        }
    };
}
compiled!(Component);
compiled!(Module);

/// Compiling takes more memory than most scans, and threads that stayed would each hold on to theirs.
fn on_temporary_threads<T: Send>(
    compile: impl FnOnce() -> wasmtime::Result<T> + Send,
) -> wasmtime::Result<T> {
    ThreadPoolBuilder::new().build_scoped(ThreadBuilder::run, |threads| threads.install(compile))?
}

pub fn default_folder() -> Option<PathBuf> {
    let absolute = |name| {
        env::var_os(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    Some(
        absolute("XDG_CACHE_HOME")
            .or_else(|| Some(absolute("HOME")?.join(".cache")))?
            .join("podsane"),
    )
}

/// Makes the folder if it is missing, and says whether it can be used.
fn prepare(folder: &Path) -> bool {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    // A container often has no folder that it can write to, and its user can do nothing about that.
    let Ok(metadata) = made.and_then(|()| fs::symlink_metadata(folder)) else {
        return false;
    };
    let is_safe = only_user_can_write(&metadata);
    if !is_safe {
        static WARNED: Once = Once::new();
        let message = format!(
            "{} is a link or other users can write to it, so podsane does not use it as a cache and starts slowly. \
             Delete that folder, or set XDG_CACHE_HOME",
            folder.display()
        );
        WARNED.call_once(|| print_error("warning", message));
    }
    is_safe
}

fn only_user_can_write(metadata: &Metadata) -> bool {
    metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o022 == 0
}

fn entry_name(engine: &Engine, wasm: &[u8]) -> String {
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    format!("{:08x}-{:016x}", crc32fast::hash(wasm), compiler.finish())
}

/// An entry holds the native code, the WASM that it was made from, and the code's checksum. Comparing the WASM itself
/// is as sure as a cryptographic hash of it, which would be most of a small run's time.
fn open_entry(path: &Path, wasm: &[u8]) -> Option<File> {
    // The open file is checked too, since the folder could have been swapped after its own check.
    let mut file = File::open(path).ok()?;
    let length = usize::try_from(file.metadata().ok().filter(only_user_can_write)?.len()).ok()?;
    let mut code_left = length.checked_sub(wasm.len() + size_of::<u32>())?;
    let mut checksum = crc32fast::Hasher::new();
    let mut buffer = [0; CHUNK_BYTES];
    while code_left > 0 {
        let chunk = &mut buffer[..code_left.min(CHUNK_BYTES)];
        file.read_exact(chunk).ok()?;
        checksum.update(chunk);
        code_left -= chunk.len();
    }
    let is_next = |expected: &[u8]| {
        let chunk = &mut buffer[..expected.len()];
        file.read_exact(chunk).is_ok() && chunk == expected
    };
    wasm.chunks(CHUNK_BYTES)
        .chain([&checksum.finalize().to_le_bytes()[..]])
        .all(is_next)
        .then_some(file)
}

fn write_entry(folder: &Path, path: &Path, code: &[u8], wasm: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(wasm)?;
    file.write_all(&crc32fast::hash(code).to_le_bytes())?;
    file.persist(path)?;
    Ok(())
}

fn remove_old_entries(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry
            .metadata()?
            .modified()?
            .elapsed()
            .is_ok_and(|age| age > KEPT_FOR)
        {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}
