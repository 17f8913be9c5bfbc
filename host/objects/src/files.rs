//! Reads and writes the small files that a user names: configuration, baselines and reports.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

/// Reads a text as people save it: in UTF-8, or in UTF-16 with a byte order mark.
pub fn read_text(path: &Path) -> Result<String> {
    decode(File::open(path)?)
}

pub fn decode(bytes: impl Read) -> Result<String> {
    let mut text = String::new();
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder
        .strip_bom(true)
        .utf8_passthru(true)
        .build(bytes)
        .read_to_string(&mut text)?;
    Ok(text)
}

/// Replaces the file in one step, so that a failure leaves the old one whole.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let permissions = match fs::metadata(path) {
        Ok(existing) => existing.permissions(),
        Err(_) => Permissions::from_mode(0o666),
    };
    replace_with(path, permissions, write)
}

/// Like [`replace`], but only the owner can read the new file.
pub fn replace_private(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    replace_with(path, Permissions::from_mode(0o600), write)
}

fn replace_with(
    path: &Path,
    permissions: Permissions,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    let attempt = || -> io::Result<()> {
        // A device or a pipe, such as /dev/stdout, can only be written to.
        let is_special = fs::metadata(path).is_ok_and(|existing| !existing.is_file());
        if is_special || path.starts_with("/dev/stdout") {
            return fill(&File::options().append(true).open(path)?);
        }
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let file = tempfile::Builder::new()
            .permissions(permissions)
            .tempfile_in(target.parent().unwrap_or(&target))?;
        fill(file.as_file())?;
        file.as_file().sync_all()?;
        file.persist(target)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
