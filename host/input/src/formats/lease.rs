//! A lease of the host-local address plugin: a file that is named after an address, and names its sandbox.

use std::net::IpAddr;

use podsane_objects::object::Location;
use podsane_objects::text::file::split_path;
use serde_json::json;

use super::format::{Format, Text};
use crate::item::{Item, NodeRecord, Sink};

pub const FORMAT: Format = Format { recognises, read };

fn recognises(text: &Text) -> bool {
    let is_id = |id: &[u8]| id.len() == 64 && id.iter().all(u8::is_ascii_hexdigit);
    let first_line = || {
        text.head()
            .split(|&byte| byte == b'\n')
            .next()
            .unwrap_or_default()
            .trim_ascii()
    };
    // A crash can leave a lease empty. Then only its folder tells, which may be one such as kind's `cni-ipam-state`.
    let data_dir = split_path(split_path(text.file.folder()).0).1;
    text.head().len() <= 256
        && text.file.name().parse::<IpAddr>().is_ok()
        && (is_id(first_line())
            || data_dir == "networks"
            || (first_line().is_empty() && data_dir.contains("cni")))
}

fn read(text: Text, sink: &mut dyn Sink) {
    let (file, content) = (text.file, String::from_utf8_lossy(text.head()));
    let mut lines = content.lines().map(str::trim);
    let (sandbox_id, interface) = (
        lines.next().unwrap_or_default(),
        lines.next().filter(|name| !name.is_empty()),
    );
    let (networks, network) = split_path(file.folder());
    sink.put(Item::NodeRecord(Box::new(NodeRecord {
        kind: "IPLease",
        name: file.path.to_string(),
        fields: json!({
            "network": network, "address": file.name(), "sandboxId": sandbox_id, "interface": interface,
            "path": &*file.path,
        }),
        location: Location { path: file.path.clone(), line: None },
        folder: node_folder(networks).into(),
        sandbox_id: Some(sandbox_id.into()),
    })));
    sink.put(Item::FileRead(file.clone()));
}

/// The folder that the node's `/var/lib/cni/networks`, or the end of that path, was copied into.
fn node_folder(mut folder: &str) -> &str {
    for step in ["networks", "cni", "lib", "var"] {
        match split_path(folder) {
            (above, name) if name == step => folder = above,
            _ => break,
        }
    }
    folder
}
