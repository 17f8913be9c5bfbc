//! Writes and changes as the bytes of a spool. Only the process that wrote them reads them, so they are trusted.

use std::hash::Hash;
use std::sync::Arc;

use bytes::{Buf, BufMut};
use foldhash::HashMap;
use k8s_openapi::jiff::Timestamp;
use podsane_objects::history::Change;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::{Location, Object, ObjectKey};

use super::write::{Action, Source, Write};

pub trait Record {
    fn encode(&self, tables: &mut Tables, out: &mut Vec<u8>);
    fn decode(bytes: &[u8], tables: &Tables) -> Self;
}

impl Record for Write {
    fn encode(&self, tables: &mut Tables, out: &mut Vec<u8>) {
        let (tag, number, since) = match self.action {
            Action::Put => (0, None, None),
            Action::PutMetadata { is_gone } => (1, Some(is_gone.into()), None),
            Action::SetSpec => (2, None, None),
            Action::Remove => (3, None, None),
            Action::Delete { grace_seconds } => (4, grace_seconds.map(i64::cast_unsigned), None),
            Action::Unseen { is_delete } => (5, Some(is_delete.into()), None),
            Action::PutStatus => (6, None, None),
            Action::Listed { since, count } => (7, Some(count), Some(since)),
        };
        out.put_slice(&[tag, self.source as u8]);
        for time in [self.time, since.unwrap_or_default()] {
            out.put_i64(time.as_second());
            out.put_i32(time.subsec_nanosecond());
        }
        put_number(number, out);
        self.object.encode(tables, out);
    }

    fn decode(mut bytes: &[u8], tables: &Tables) -> Self {
        let (tag, source) = (bytes.get_u8(), Source::ALL[usize::from(bytes.get_u8())]);
        let [time, since] =
            [(); 2].map(|()| Timestamp::new(bytes.get_i64(), bytes.get_i32()).unwrap_or_default());
        let number = get_number(&mut bytes);
        let action = match tag {
            0 => Action::Put,
            1 => Action::PutMetadata {
                is_gone: number == Some(1),
            },
            2 => Action::SetSpec,
            3 => Action::Remove,
            4 => Action::Delete {
                grace_seconds: number.map(u64::cast_signed),
            },
            5 => Action::Unseen {
                is_delete: number == Some(1),
            },
            6 => Action::PutStatus,
            _ => Action::Listed {
                since,
                count: number.unwrap_or(0),
            },
        };
        Self {
            object: Object::decode(bytes, tables),
            action,
            source,
            time,
        }
    }
}

impl Record for Change {
    fn encode(&self, tables: &mut Tables, out: &mut Vec<u8>) {
        out.put_i64(self.time);
        out.put_slice(&[self.is_approximate, self.is_first, self.is_removal].map(u8::from));
        self.object.encode(tables, out);
    }

    fn decode(mut bytes: &[u8], tables: &Tables) -> Self {
        let time = bytes.get_i64();
        let [is_approximate, is_first, is_removal] = [(); 3].map(|()| bytes.get_u8() == 1);
        Self {
            object: Arc::new(Object::decode(bytes, tables)),
            time,
            is_approximate,
            is_first,
            is_removal,
        }
    }
}

/// Without the fields that only a manifest has.
impl Record for Object {
    fn encode(&self, tables: &mut Tables, out: &mut Vec<u8>) {
        let (kind, place) = (
            Some(tables.kinds.number(&self.key.kind)),
            self.location.as_ref(),
        );
        let path = place.map(|place| tables.paths.number(&place.path));
        for number in [
            self.resource_version,
            kind,
            path,
            place.and_then(|place| place.line),
        ] {
            put_number(number, out);
        }
        for text in [
            &*self.key.namespace,
            &*self.key.name,
            self.uid.as_deref().unwrap_or_default(),
        ] {
            out.put_u64(text.len() as u64);
            out.put_slice(text.as_bytes());
        }
        self.json.append_to(out);
    }

    fn decode(mut bytes: &[u8], Tables { kinds, paths }: &Tables) -> Self {
        let [resource_version, kind, path, line] = [(); 4].map(|()| get_number(&mut bytes));
        let [namespace, name, uid] = [(); 3].map(|()| {
            let length = bytes.get_u64() as usize;
            let text = Box::<str>::from(str::from_utf8(&bytes[..length]).unwrap_or_default());
            bytes.advance(length);
            text
        });
        Self {
            key: ObjectKey {
                kind: kinds.values[kind.unwrap_or(0) as usize].clone(),
                namespace,
                name,
            },
            uid: Some(uid).filter(|uid| !uid.is_empty()),
            resource_version,
            json: bytes.into(),
            location: path.map(|path| Location {
                path: paths.values[path as usize].clone(),
                line,
            }),
            field_lines: Box::default(),
            unit: None,
        }
    }
}

fn put_number(number: Option<u64>, out: &mut Vec<u8>) {
    out.put_u8(number.is_some().into());
    out.put_u64(number.unwrap_or(0));
}

fn get_number(bytes: &mut &[u8]) -> Option<u64> {
    (bytes.get_u8() == 1).then_some(bytes.get_u64())
}

/// The few values that many records share, and hold by number.
#[derive(Default)]
pub struct Tables {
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
