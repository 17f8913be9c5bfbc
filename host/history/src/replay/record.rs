//! A write as the bytes of a spool. Only the process that wrote them reads them, so they are
//! trusted.

use std::hash::Hash;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use foldhash::HashMap;
use k8s_openapi::jiff::Timestamp;
use podsane_objects::history::Author;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Location, Object, ObjectKey};

use crate::write::{Action, Write, WriteSource};

pub fn encode(write: &Write, tables: &mut RecordTables, out: &mut Vec<u8>) {
    put_action(write.action, out);
    out.put_u8(write.source as u8);
    put_time(write.time, out);
    let author = write.author.as_deref();
    put_text(author.map(|author| &*author.user), out);
    put_text(author.and_then(|it| it.impersonator.as_deref()), out);
    put_object(&write.object, tables, out);
}

pub fn decode(mut bytes: &[u8], tables: &RecordTables) -> Write {
    let action = get_action(&mut bytes);
    let source = WriteSource::ALL[usize::from(bytes.get_u8())];
    let time = get_time(&mut bytes);
    let user = get_text(&mut bytes);
    let impersonator = get_text(&mut bytes);
    Write {
        object: get_object(bytes, tables),
        action,
        source,
        time,
        author: user.map(|user| Arc::new(Author { user, impersonator })),
    }
}

fn put_action(action: Action, out: &mut Vec<u8>) {
    match action {
        Action::Put => out.put_u8(0),
        Action::PutStatus => out.put_u8(1),
        Action::PutMetadata { is_gone } => out.put_slice(&[2, is_gone.into()]),
        Action::SetSpec => out.put_u8(3),
        Action::Remove => out.put_u8(4),
        Action::Delete { grace_seconds } => {
            out.put_u8(5);
            put_number(grace_seconds.map(i64::cast_unsigned), out);
        }
        Action::Unseen { is_delete } => out.put_slice(&[6, is_delete.into()]),
        Action::Listed { since, count } => {
            out.put_u8(7);
            put_time(since, out);
            out.put_u64(count);
        }
    }
}

fn get_action(bytes: &mut &[u8]) -> Action {
    match bytes.get_u8() {
        0 => Action::Put,
        1 => Action::PutStatus,
        2 => Action::PutMetadata {
            is_gone: bytes.get_u8() == 1,
        },
        3 => Action::SetSpec,
        4 => Action::Remove,
        5 => Action::Delete {
            grace_seconds: get_number(bytes).map(u64::cast_signed),
        },
        6 => Action::Unseen {
            is_delete: bytes.get_u8() == 1,
        },
        _ => Action::Listed {
            since: get_time(bytes),
            count: bytes.get_u64(),
        },
    }
}

/// The fields that only a manifest has are left out. The JSON fills the rest of the record.
fn put_object(object: &Object, tables: &mut RecordTables, out: &mut Vec<u8>) {
    let location = object.location.as_ref();
    out.put_u64(tables.kinds.number(&object.key.kind));
    put_text(Some(&object.key.namespace), out);
    put_text(Some(&object.key.name), out);
    put_text(object.uid.as_deref(), out);
    put_number(object.resource_version, out);
    put_number(location.map(|at| tables.paths.number(&at.path)), out);
    put_number(location.and_then(|at| at.line), out);
    object.json.append_to(out);
}

fn get_object(mut bytes: &[u8], tables: &RecordTables) -> Object {
    let key = ObjectKey {
        kind: tables.kinds.values[bytes.get_u64() as usize].clone(),
        namespace: get_text(&mut bytes).unwrap_or_default(),
        name: get_text(&mut bytes).unwrap_or_default(),
    };
    let uid = get_text(&mut bytes);
    let resource_version = get_number(&mut bytes);
    let path = get_number(&mut bytes).map(|path| tables.paths.values[path as usize].clone());
    let line = get_number(&mut bytes);
    Object {
        key,
        uid,
        resource_version,
        json: bytes.into(),
        location: path.map(|path| Location { path, line }),
        field_lines: Box::default(),
        unit: None,
    }
}

fn put_time(time: Timestamp, out: &mut Vec<u8>) {
    out.put_i64(time.as_second());
    out.put_i32(time.subsec_nanosecond());
}

fn get_time(bytes: &mut &[u8]) -> Timestamp {
    Timestamp::new(bytes.get_i64(), bytes.get_i32()).unwrap_or_default()
}

fn put_text(text: Option<&str>, out: &mut Vec<u8>) {
    put_number(text.map(|text| text.len() as u64), out);
    out.put_slice(text.unwrap_or_default().as_bytes());
}

fn get_text(bytes: &mut &[u8]) -> Option<Box<str>> {
    let length = get_number(bytes)? as usize;
    let text = String::from_utf8_lossy(&bytes[..length]).into();
    bytes.advance(length);
    Some(text)
}

fn put_number(number: Option<u64>, out: &mut Vec<u8>) {
    out.put_u8(number.is_some().into());
    out.put_u64(number.unwrap_or(0));
}

fn get_number(bytes: &mut &[u8]) -> Option<u64> {
    (bytes.get_u8() == 1).then_some(bytes.get_u64())
}

/// Many records share these few values, and hold them by number.
#[derive(Default)]
pub struct RecordTables {
    kinds: Table<Arc<GroupKind>>,
    paths: Table<Arc<str>>,
}

struct Table<T> {
    values: Vec<T>,
    numbers: HashMap<T, u64>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self {
            values: Vec::new(),
            numbers: HashMap::default(),
        }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn number(&mut self, value: &T) -> u64 {
        self.numbers.get(value).copied().unwrap_or_else(|| {
            self.numbers.insert(value.clone(), self.values.len() as u64);
            self.values.push(value.clone());
            self.values.len() as u64 - 1
        })
    }
}
