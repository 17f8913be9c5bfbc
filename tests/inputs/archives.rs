//! Compression and archives, sound and damaged.

use serde_json::json;
use zip::CompressionMethod::{Deflated, Stored};
use zip::write::SimpleFileOptions;

use super::packing::{gzip, tar, xz, zip, zip_with, zstd};
use super::{EVICTED, argument, assert_finds_evicted_pod, input, location, text_of};
use crate::harness::{check, check_stdin, set, write};

#[test]
fn a_location_names_the_member() {
    let dump = text_of("kubectl/list.json");
    let members = [
        ("app.log", &b"started\n"[..]),
        ("empty", b""),
        ("dir/cluster.json", dump.as_bytes()),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (packed, member) in [
        (gzip(dump.as_bytes()), ""),
        (
            [
                gzip(&dump.as_bytes()[..99]),
                gzip(&dump.as_bytes()[99..]),
                vec![0; 700],
            ]
            .concat(),
            "",
        ),
        (tar(&members), "!/dir/cluster.json"),
        (
            [tar(&members[..1]), tar(&members[1..])].concat(),
            "!/dir/cluster.json",
        ),
        (gzip(&tar(&members)), "!/dir/cluster.json"),
        (xz(&tar(&members)), "!/dir/cluster.json"),
        (zstd(&tar(&members)), "!/dir/cluster.json"),
        (zip(&members), "!/dir/cluster.json"),
        (
            gzip(&tar(&[("inner.zip", &zip(&members))])),
            "!/inner.zip!/dir/cluster.json",
        ),
        (
            zip(&[("inner.tgz", &gzip(&tar(&members)))]),
            "!/inner.tgz!/dir/cluster.json",
        ),
    ] {
        let path = write(folder.path(), "bundle", packed);
        let run = check([&path]);
        assert_finds_evicted_pod(&run);
        assert_eq!(
            location(&run),
            json!({"path": format!("{}{member}", path.display()), "line": 18})
        );
    }
}

#[test]
fn every_form_of_zip_is_read_from_a_pipe() {
    let dump = text_of("kubectl/list.yaml");
    let members = [
        ("decoy", &b"PK\x07\x08 is no descriptor here"[..]),
        ("cluster.yaml", dump.as_bytes()),
    ];
    for method in [Stored, Deflated] {
        for (is_zip64, to_pipe) in [(false, true), (true, false), (true, true)] {
            let options = SimpleFileOptions::default()
                .compression_method(method)
                .large_file(is_zip64);
            assert_finds_evicted_pod(&check_stdin(["-"], &zip_with(&members, options, to_pipe)));
        }
    }
}

#[test]
fn a_link_in_an_archive_is_not_followed() {
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_entry_type(tar::EntryType::Symlink);
    header.set_size(0);
    archive
        .append_link(&mut header, "cluster.json", input("kubectl/list.json"))
        .unwrap();
    let run = check_stdin(["-v", "-"], &archive.into_inner().unwrap());
    run.assert_refused(&["no Kubernetes object", "!/cluster.json: a link"]);
}

#[test]
fn a_cut_archive_gives_what_it_has_and_fails() {
    let dump = text_of("kubectl/list.json");
    let log: String = (0..20_000u64)
        .map(|line| format!("{}\n", line.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
        .collect();
    let members = [
        ("cluster.json", dump.as_bytes()),
        ("app.log", log.as_bytes()),
    ];
    let cut = |packed: Vec<u8>| packed[..packed.len() * 3 / 4].to_vec();
    let between_members = tar(&members)[..512 + dump.len().next_multiple_of(512)].to_vec();
    let folder = tempfile::tempdir().unwrap();
    let tar = tar(&members);
    for packed in [
        cut(gzip(&tar)),
        cut(xz(&tar)),
        cut(zstd(&tar)),
        cut(zip(&members)),
        cut(tar),
        between_members,
    ] {
        write(folder.path(), "bundle", packed);
        let run = check([argument(folder.path())]);
        run.assert_refused(&["bundle", "cut short"]);
        assert_eq!(run.findings(), set([EVICTED]));
    }
}

#[test]
fn a_wrong_checksum_fails() {
    let dump = text_of("kubectl/list.json");
    let members = [("cluster.json", dump.as_bytes())];
    let mut zipped = zip_with(
        &members,
        SimpleFileOptions::default().compression_method(Stored),
        false,
    );
    let digit = zipped.windows(3).position(|bytes| bytes == b"244").unwrap();
    zipped[digit] = b'1';
    check_stdin(["-"], &zipped).assert_refused(&["!/cluster.json", "checksum"]);

    let mut gzipped = gzip(&tar(&members));
    *gzipped.iter_mut().nth_back(5).unwrap() ^= 1;
    check_stdin(["-"], &gzipped).assert_refused(&["checksum"]);
}
