//! A lease of the host-local address plugin: a file that is named after an address, and names its sandbox.

use std::net::IpAddr;

use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::{File, split_path};
use podsane_objects::text::sniff::lines;
use serde_json::json;

use crate::format::{Format, Reading, Record};

pub const FORMAT: Format = Format { recognises, read };

/// A lease holds only a sandbox's id and the name of an interface.
const MAX_LENGTH: usize = 256;

fn recognises(file: &File, head: &[u8]) -> bool {
    if head.len() > MAX_LENGTH || file.name().parse::<IpAddr>().is_err() {
        return false;
    }
    let id = lines(head).next().unwrap_or_default().trim_ascii();
    let has_id = id.len() == 64 && id.iter().all(u8::is_ascii_hexdigit);
    // A crash can leave a lease empty. Then only its folder tells, which may be one such as kind's `cni-ipam-state`.
    let data_dir = split_path(split_path(file.folder()).0).1;
    has_id || data_dir == "networks" || (id.is_empty() && data_dir.contains("cni"))
}

fn read(file: &File, buffer: &mut PeekBuffer) -> Result<Reading, Failure> {
    let content = String::from_utf8_lossy(buffer.peek(MAX_LENGTH));
    let mut lines = content.lines().map(str::trim);
    let sandbox_id = lines.next().unwrap_or_default();
    let interface = lines.next().filter(|name| !name.is_empty());
    let (networks, network) = split_path(file.folder());
    let fields = json!({
        "network": network,
        "address": file.name(),
        "sandboxId": sandbox_id,
        "interface": interface,
        "path": &*file.path,
    });
    let record = Record {
        folder: node_folder(networks).into(),
        sandbox_id: Some(sandbox_id.into()),
        ..Record::new(file, "IPLease", file.path.to_string(), fields)
    };
    Ok(Reading {
        records: vec![record],
        ..Reading::default()
    })
}

/// Finds the folder that the node's `/var/lib/cni/networks`, or the end of that path, was copied into.
fn node_folder(mut folder: &str) -> &str {
    for step in ["networks", "cni", "lib", "var"] {
        match split_path(folder) {
            (above, name) if name == step => folder = above,
            _ => break,
        }
    }
    folder
}
