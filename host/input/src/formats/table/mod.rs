//! The tables of `kubectl get pods -o wide` and `kubectl get nodes -o wide`, alone or among prose.
//!
//! A row is told by its words and not by its columns, since a paste often loses its spacing, and `grep` its heading.

use std::collections::BTreeMap;
use std::net::IpAddr;

use podsane_objects::json::project::Pass;
use podsane_objects::object::{Location, Object, ObjectKey};
use podsane_objects::text::lines::for_each_line;
use podsane_objects::text::sniff::{first_content, lines, resembles_objects};
use serde_json::{Value, json};

use crate::formats::format::{Format, Text};
use crate::item::{Item, Sink};
use crate::masks::Masks;

pub const FORMAT: Format = Format { recognises, read };

/// In a folder a file must start with its table, or the examples in every README would count.
fn recognises(text: &Text) -> bool {
    let is_table = |line: &[u8]| {
        let line = String::from_utf8_lossy(&line[..line.len().min(1024)]);
        let words = words(&line);
        is_heading(&words) || Row::parse(&words).is_some()
    };
    let head = text.head();
    match text.file.is_named() {
        true => !resembles_objects(head) && lines(head).any(is_table),
        false => is_table(first_content(head)) && !resembles_objects(head),
    }
}

fn read(
    Text {
        file,
        buffer,
        options,
        masks,
    }: Text,
    sink: &mut dyn Sink,
) {
    let (mut tables, mut is_in_table, mut unread) = (Tables::default(), false, None);
    let result = for_each_line(buffer, |number, line| {
        let words = words(line);
        if let Some((id, row)) = Row::parse(&words) {
            tables.open.insert(id, (number, row));
            is_in_table = true;
        } else if is_in_table && resembles_row(&words) {
            unread.get_or_insert(number);
        } else if !words.is_empty() {
            tables.close();
            is_in_table = is_heading(&words);
        }
        Ok(())
    });
    tables.close();

    let notes = [
        (
            unread,
            "not read: a row that lacks a column of `-o wide`, or whose address is no address",
        ),
        (
            tables.superseded,
            "not read: a later table shows the same objects at another time",
        ),
    ];
    for (line, message) in notes.into_iter().filter(|(line, _)| line.is_some()) {
        sink.put(Item::Note(file.notice(line, message)));
    }
    for (mut id, (line, row)) in tables.closed.into_iter().flatten() {
        if id.kind == "Pod" && id.namespace.is_none() {
            id.namespace = options.namespace.map(Into::into);
        }
        sink.put(Item::TableRow(object(
            id,
            row,
            masks,
            Location {
                path: file.path.clone(),
                line: Some(line),
            },
        )));
    }
    sink.put(Item::FileRead(file.clone()));
    result.unwrap_or_else(|failure| sink.fail(file, failure));
}

/// Without the marks of a quotation.
fn words(line: &str) -> Vec<&str> {
    line.split_whitespace()
        .skip_while(|word| word.bytes().all(|byte| byte == b'>'))
        .collect()
}

fn is_heading(words: &[&str]) -> bool {
    matches!(
        words.strip_prefix(&["NAMESPACE"]).unwrap_or(words),
        [
            "NAME",
            "READY",
            "STATUS",
            "RESTARTS",
            "AGE",
            "IP",
            "NODE",
            ..
        ] | [
            "NAME",
            "STATUS",
            "ROLES",
            "AGE",
            "VERSION",
            "INTERNAL-IP",
            "EXTERNAL-IP",
            ..
        ]
    )
}

fn resembles_row(words: &[&str]) -> bool {
    words
        .iter()
        .skip(1)
        .take(2)
        .any(|word| is_ready_count(word))
        || words.get(1).is_some_and(|word| is_node_status(word))
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Id {
    kind: &'static str,
    namespace: Option<String>,
    name: String,
}

#[derive(PartialEq)]
enum Row {
    Pod {
        status: String,
        ip: Option<String>,
        node: Option<String>,
    },
    Node {
        status: String,
        internal_ip: Option<String>,
        external_ip: Option<String>,
    },
}

impl Row {
    fn parse(words: &[&str]) -> Option<(Id, Self)> {
        Self::pod(words).or_else(|| Self::node(words))
    }

    /// `[NAMESPACE] NAME READY STATUS RESTARTS AGE IP NODE`, where RESTARTS may be `3 (5m ago)`.
    fn pod(words: &[&str]) -> Option<(Id, Self)> {
        let (namespace, name, rest) = match words {
            [name, ready, rest @ ..] if is_ready_count(ready) => (None, name, rest),
            [namespace, name, ready, rest @ ..] if is_ready_count(ready) => {
                (Some(name_of(namespace, "")?), name, rest)
            }
            _ => return None,
        };
        let (status, rest) = rest.split_at(
            rest.iter()
                .position(|word| is_number(word))
                .filter(|at| *at > 0)?,
        );
        let ([_, _, "ago)", age, ip, node, ..] | [_, age, ip, node, ..]) = rest else {
            return None;
        };
        let node = if is_absent(node) {
            None
        } else {
            Some(name_of(node, "")?)
        };
        let row = Self::Pod {
            status: status.join(" "),
            ip: address(ip)?,
            node,
        };
        is_age(age).then_some((
            Id {
                kind: "Pod",
                namespace,
                name: name_of(name, "pod/")?,
            },
            row,
        ))
    }

    /// `NAME STATUS ROLES AGE VERSION INTERNAL-IP EXTERNAL-IP`. A node that never reported has no version.
    fn node(words: &[&str]) -> Option<(Id, Self)> {
        let [name, status, _, age, rest @ ..] = words else {
            return None;
        };
        let has_version = rest.first()?.starts_with('v');
        let [internal_ip, external_ip, ..] = rest[usize::from(has_version)..] else {
            return None;
        };
        if !is_node_status(status) || !is_age(age) {
            return None;
        }
        let row = Self::Node {
            status: (*status).into(),
            internal_ip: address(internal_ip)?,
            external_ip: address(external_ip)?,
        };
        Some((
            Id {
                kind: "Node",
                namespace: None,
                name: name_of(name, "node/")?,
            },
            row,
        ))
    }
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_ready_count(word: &str) -> bool {
    word.split_once('/')
        .is_some_and(|(ready, all)| is_number(ready) && is_number(all))
}

fn is_node_status(word: &str) -> bool {
    matches!(
        word.split(',').next(),
        Some("Ready" | "NotReady" | "Unknown")
    )
}

fn is_age(word: &str) -> bool {
    is_absent(word)
        || (word.starts_with(|c: char| c.is_ascii_digit())
            && word.ends_with(['s', 'm', 'h', 'd', 'y']))
}

fn is_absent(word: &str) -> bool {
    matches!(word, "<none>" | "<unknown>" | "<invalid>")
}

/// None if the word is neither an address nor kubectl's mark for no address.
fn address(word: &str) -> Option<Option<String>> {
    if is_absent(word) {
        Some(None)
    } else {
        word.parse::<IpAddr>().ok().map(|_| Some(word.into()))
    }
}

/// `kubectl get all` puts the kind before the name.
fn name_of(word: &str, kind: &str) -> Option<String> {
    let name = word.strip_prefix(kind).unwrap_or(word);
    let is_allowed =
        |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    (name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.bytes().all(is_allowed))
        .then(|| name.into())
}

/// Each row with its line. Of two rows for one object, as `--watch` prints, the later counts.
type Table = BTreeMap<Id, (u64, Row)>;

/// People paste the same table before and after a change. Judged together, a pod and its successor would share an address.
#[derive(Default)]
struct Tables {
    open: Table,
    closed: Vec<Table>,
    /// The position in `closed` of the last table that had each object.
    latest: BTreeMap<Id, usize>,
    /// The line of a row that was dropped with its table, and that the later table lacks.
    superseded: Option<u64>,
}

impl Tables {
    fn close(&mut self) {
        let table = std::mem::take(&mut self.open);
        let earlier_row = |id| Some(&self.closed[*self.latest.get(id)?].get(id)?.1);
        // An excerpt of an earlier table.
        if table
            .iter()
            .all(|(id, (_, row))| earlier_row(id) == Some(row))
        {
            return;
        }
        for id in table.keys() {
            if let Some(earlier) = self.latest.insert(id.clone(), self.closed.len()) {
                let dropped = std::mem::take(&mut self.closed[earlier]).into_iter();
                let lost = dropped
                    .filter(|(id, _)| !table.contains_key(id))
                    .map(|(_, (line, _))| line)
                    .min();
                self.superseded = self.superseded.or(lost);
            }
        }
        self.closed.push(table);
    }
}

/// Only what the row shows, as it shows it. STATUS is no field of the API: it may be a phase, a reason or a condition.
fn fields(id: &Id, row: Row) -> Value {
    let metadata = json!({"name": id.name, "annotations": {"podsane/table": "true"}});
    let mut fields = json!({"apiVersion": "v1", "kind": id.kind, "metadata": metadata});
    let mut set = |part: &str, field: &str, value: Option<Value>| {
        if let Some(value) = value {
            fields[part][field] = value;
        }
    };
    set(
        "metadata",
        "namespace",
        id.namespace.as_deref().map(Into::into),
    );
    match row {
        Row::Pod { status, ip, node } => {
            set("spec", "nodeName", node.map(Into::into));
            set("status", "podIP", ip.map(Into::into));
            set("status", "reason", Some(status.into()));
        }
        Row::Node {
            status,
            internal_ip,
            external_ip,
        } => {
            let addresses = [("InternalIP", internal_ip), ("ExternalIP", external_ip)].into_iter();
            let addresses =
                addresses.filter_map(|(kind, ip)| Some(json!({"type": kind, "address": ip?})));
            set("status", "addresses", Some(addresses.collect()));
            set("status", "phase", Some(status.into()));
        }
    }
    fields
}

fn object(id: Id, row: Row, masks: &mut Masks, location: Location) -> Object {
    let (kind, mut masked) = (masks.get("v1", id.kind), Vec::new());
    // The text was written as JSON just now, so it cannot fail to parse.
    let _ = kind.compiled.project(
        fields(&id, row).to_string().as_bytes(),
        &mut masked,
        Pass::whole(usize::MAX),
    );
    let namespace =
        id.namespace
            .as_deref()
            .unwrap_or(if id.kind == "Pod" { "default" } else { "" });
    Object {
        key: ObjectKey {
            kind: kind.name.clone(),
            namespace: namespace.into(),
            name: id.name.into(),
        },
        uid: None,
        resource_version: None,
        json: kind.pack(&masked),
        location: Some(location),
        field_lines: Box::default(),
        unit: None,
    }
}

#[cfg(test)]
mod tests;
