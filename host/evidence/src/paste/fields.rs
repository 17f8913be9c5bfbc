//! Makes an object of a row. It has only what the row shows, under the field that the API has for it.
//!
//! What the API has no field for is under `row`. A row has a kind of its own, so that no policy mistakes it for the
//! whole object. Policies read these fields, so never remove or rename one.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::object::{Location, Object, ObjectKey};
use podsane_objects::text::file::File;
use serde_json::{Value, json};

use super::row::{Row, RowKind, age_in_seconds, is_absent};
use crate::format::object_json;

pub fn object(file: &File, row: &Row) -> Object {
    let id = &row.id;
    let mut fields = match id.kind {
        RowKind::Pod => pod(row),
        RowKind::Node => node(row),
        RowKind::Service => service(row),
        RowKind::Endpoints | RowKind::EndpointSlice => endpoints(row),
    };
    fields["row"]["ageSeconds"] = age_in_seconds(&row.age).into();
    fields["row"]["showsLabels"] = row.cells.contains_key("LABELS").into();
    // This is true only if the table is known to list its whole namespace.
    fields["row"]["listsAll"] = row.lists_all.into();
    let metadata =
        json!({"name": id.name, "namespace": id.namespace, "labels": labels(row, "LABELS")});
    let kind = format!("{}Row", id.kind.api_kind().kind);
    let namespace = match id.kind {
        RowKind::Node => "",
        _ => id.namespace.as_deref().unwrap_or("default"),
    };
    Object {
        json: object_json(&kind, metadata, fields).into(),
        key: ObjectKey {
            kind: Arc::new(GroupKind::new(EVIDENCE_GROUP, &kind)),
            namespace: namespace.into(),
            name: id.name.as_str().into(),
        },
        uid: None,
        resource_version: None,
        location: Some(Location {
            path: file.path.clone(),
            line: Some(row.line),
        }),
        field_lines: Box::default(),
        unit: None,
    }
}

/// Returns None if the row lacks the column, or has kubectl's mark for nothing in it.
fn cell<'r>(row: &'r Row, column: &str) -> Option<&'r str> {
    row.cells
        .get(column)
        .map(String::as_str)
        .filter(|text| !is_absent(text))
}

fn labels(row: &Row, column: &str) -> Option<Value> {
    let pairs = cell(row, column)?.split(',');
    Some(pairs.filter_map(|pair| pair.split_once('=')).collect())
}

/// STATUS is no field of the API. It may be a phase, a reason or a condition.
fn pod(row: &Row) -> Value {
    json!({
        "spec": {"nodeName": cell(row, "NODE")},
        "status": {"podIP": cell(row, "IP"), "reason": cell(row, "STATUS")},
        "row": {"ready": cell(row, "READY"), "showsAddress": row.cells.contains_key("IP")},
    })
}

fn node(row: &Row) -> Value {
    let address =
        |(address_type, column)| Some(json!({"type": address_type, "address": cell(row, column)?}));
    let columns = [("InternalIP", "INTERNAL-IP"), ("ExternalIP", "EXTERNAL-IP")];
    let addresses: Value = columns.into_iter().filter_map(address).collect();
    let status = cell(row, "STATUS");
    // `NotReady` stands for both False and Unknown, so only `Ready` tells the condition.
    let is_ready = entries(status).next() == Some("Ready");
    let conditions = is_ready.then(|| json!([{"type": "Ready", "status": "True"}]));
    json!({"status": {"addresses": addresses, "phase": status, "conditions": conditions}})
}

/// EXTERNAL-IP mixes a load balancer's addresses with `externalIPs`, so it has no field of the API.
fn service(row: &Row) -> Value {
    let port = |text: &str| {
        let (numbers, protocol) = text.split_once('/')?;
        let mut numbers = numbers.split(':').map(|number| number.parse::<u16>().ok());
        let port = numbers.next()??;
        let node_port = numbers.next().flatten();
        Some(json!({"port": port, "nodePort": node_port, "protocol": protocol}))
    };
    let ports: Value = entries(cell(row, "PORT(S)")).filter_map(port).collect();
    let external = cell(row, "EXTERNAL-IP");
    let external_ips: Value = entries(external)
        .filter(|entry| entry.parse::<IpAddr>().is_ok())
        .collect();
    json!({
        "spec": {
            "type": cell(row, "TYPE"),
            "clusterIP": cell(row, "CLUSTER-IP"),
            "ports": ports,
            "selector": labels(row, "SELECTOR"),
        },
        "row": {
            "externalIPs": external_ips,
            "pending": external == Some("<pending>"),
            "showsSelector": row.cells.contains_key("SELECTOR"),
        },
    })
}

/// kubectl shows three entries at most, and counts the others. Endpoints have an entry for each address and port.
fn endpoints(row: &Row) -> Value {
    let text = cell(row, "ENDPOINTS");
    let mut parts = text.unwrap_or_default().split(" + ");
    let mut addresses = Vec::new();
    for entry in entries(parts.next()) {
        let address = entry
            .parse::<SocketAddr>()
            .map_or_else(|_| entry.to_owned(), |socket| socket.ip().to_string());
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    let more = parts
        .next()
        .map_or(0, |count| count.parse().unwrap_or(u32::MAX));
    json!({"row": {"addresses": addresses, "more": more, "onlyUnready": text == Some("")}})
}

fn entries(list: Option<&str>) -> impl Iterator<Item = &str> {
    list.unwrap_or_default()
        .split(',')
        .filter(|entry| !entry.is_empty())
}
