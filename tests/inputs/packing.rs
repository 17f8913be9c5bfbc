//! Builds archives in memory.

use std::io::{Cursor, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

pub type Members<'a> = &'a [(&'a str, &'a [u8])];

pub fn gzip(data: &[u8]) -> Vec<u8> {
    read_all(flate2::read::GzEncoder::new(
        data,
        flate2::Compression::fast(),
    ))
}

pub fn xz(data: &[u8]) -> Vec<u8> {
    read_all(liblzma::read::XzEncoder::new(data, 0))
}

pub fn zstd(data: &[u8]) -> Vec<u8> {
    zstd::encode_all(data, 1).unwrap()
}

fn read_all(mut reader: impl Read) -> Vec<u8> {
    let mut data = Vec::new();
    reader.read_to_end(&mut data).unwrap();
    data
}

pub fn tar(members: Members) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, data) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(data.len() as u64);
        archive.append_data(&mut header, name, *data).unwrap();
    }
    archive.into_inner().unwrap()
}

pub fn zip(members: Members) -> Vec<u8> {
    zip_with(members, SimpleFileOptions::default(), false)
}

/// A zip that was written to a pipe states each member's size after its data.
pub fn zip_with(members: Members, options: SimpleFileOptions, to_pipe: bool) -> Vec<u8> {
    fn fill<W: Write + std::io::Seek>(
        mut archive: ZipWriter<W>,
        members: Members,
        options: SimpleFileOptions,
    ) {
        archive
            .add_directory(
                "empty",
                options.compression_method(CompressionMethod::Stored),
            )
            .unwrap();
        for (name, data) in members {
            archive.start_file(*name, options).unwrap();
            archive.write_all(data).unwrap();
        }
        archive.finish().unwrap();
    }
    let mut data = Vec::new();
    if to_pipe {
        fill(ZipWriter::new_stream(&mut data), members, options);
    } else {
        fill(ZipWriter::new(Cursor::new(&mut data)), members, options);
    }
    data
}
