//! From JSON text to the model: lenient field types, errors that name the field, and shared strings.

mod lenient;

use std::rc::Rc;

pub(crate) use lenient::{List, Pairs, Scalar, Text, Time, json_objects, nullable};
use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::Settings;
use crate::model::Blueprint;
use crate::time::Timestamp;

/// Decodes one object. The error names the field at fault.
pub(crate) fn from_json<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| explain(json, &error))
}

pub(crate) fn explain(json: &str, error: &serde_json::Error) -> String {
    let line_start: usize = json.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    match field_at(json, line_start + error.column()) {
        field if field.is_empty() => cause.into(),
        field => format!("{field}: {cause}"),
    }
}

/// The path of the value that ends, or starts, at `offset`. Working this out after an error keeps the
/// bookkeeping away from the objects that have none.
fn field_at(json: &str, offset: usize) -> String {
    enum Step<'a> {
        Key(Option<&'a str>),
        Index(usize),
    }
    let mut path = Vec::new();
    let mut bytes = json.bytes().enumerate().take(offset);
    while let Some((start, byte)) = bytes.next() {
        match (byte, path.last_mut()) {
            (b'{', _) => path.push(Step::Key(None)),
            (b'[', _) => path.push(Step::Index(0)),
            (b'}' | b']', _) => drop(path.pop()),
            (b',', Some(Step::Key(key))) => *key = None,
            (b',', Some(Step::Index(index))) => *index += 1,
            (b'"', step) => {
                let mut escaped = false;
                let end = bytes.find(|&(_, byte)| {
                    let closes = byte == b'"' && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    closes
                });
                if let (Some(Step::Key(key @ None)), Some((end, _))) = (step, end) {
                    *key = json.get(start + 1..end);
                }
            }
            _ => {}
        }
    }
    let steps = path.iter().map(|step| match step {
        Step::Key(key) => key.map(|key| format!(".{key}")).unwrap_or_default(),
        Step::Index(index) => format!("[{index}]"),
    });
    steps.collect::<String>().trim_start_matches('.').into()
}

/// What lasts from one object to the next. Replicas repeat nearly everything, so they share one copy of it.
#[derive(Default)]
pub(crate) struct Decoder {
    texts: FxHashSet<Rc<str>>,
    blueprints: FxHashSet<Rc<Blueprint>>,
    /// The `networkKey` setting.
    pub network_key: Option<Rc<str>>,
    /// The host's id for the object in hand.
    pub source: Option<u32>,
    /// For an object that names no namespace, where a request does.
    pub namespace: Option<Rc<str>>,
    /// The newest time seen so far, which stands for now in a recording.
    pub newest: Option<Timestamp>,
}

impl Decoder {
    pub(crate) fn new(settings: &Settings) -> Self {
        Self { network_key: settings.network_key.clone(), ..Self::default() }
    }

    pub(crate) fn share(&mut self, text: &str) -> Rc<str> {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text = Rc::<str>::from(text);
            self.texts.insert(text.clone());
            text
        })
    }

    pub(crate) fn share_blueprint(&mut self, blueprint: Blueprint) -> Rc<Blueprint> {
        self.blueprints.get(&blueprint).cloned().unwrap_or_else(|| {
            let blueprint = Rc::new(blueprint);
            self.blueprints.insert(blueprint.clone());
            blueprint
        })
    }

    /// Notes a time at which something happened.
    pub(crate) fn saw(&mut self, time: Time) -> Option<Timestamp> {
        self.newest = self.newest.max(time.0);
        time.0
    }
}
