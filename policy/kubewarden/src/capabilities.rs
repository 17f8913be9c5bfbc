//! Look-ups through Kubewarden's host calls. Each distinct list query starts a watch that never ends, so there is
//! exactly one for each kind, with no selector and a fixed mask.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

use podsane_rules::{Kind, Lookups, ObjectRef, Reply, Settings, fields, index};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Past this many pods, a list is the cheaper way, where listing is allowed.
const FEW_PODS: usize = 16;

pub(crate) struct Capabilities<'a> {
    settings: &'a Settings,
    may_list: bool,
    most_reads: usize,
    reads: Cell<usize>,
    pods: OnceCell<Option<Listing>>,
    services: OnceCell<Option<Listing>>,
}

struct Listing {
    objects: Vec<Box<RawValue>>,
    /// The positions of the objects under each index key.
    keys: OnceCell<BTreeMap<String, Vec<usize>>>,
}

#[derive(Deserialize)]
struct List {
    items: Vec<Box<RawValue>>,
}

#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    namespace: Option<String>,
    name: String,
}

impl<'a> Capabilities<'a> {
    pub(crate) fn new(settings: &'a Settings, may_list: bool, most_reads: usize) -> Self {
        Self {
            settings,
            may_list,
            most_reads,
            reads: Cell::new(0),
            pods: OnceCell::new(),
            services: OnceCell::new(),
        }
    }

    /// How many reads were left out for being past the limit.
    pub(crate) fn unread(&self) -> usize {
        self.reads.get().saturating_sub(self.most_reads)
    }

    fn read(&self, key: &ObjectRef, fresh: bool) -> Reply {
        if self.reads.replace(self.reads.get() + 1) >= self.most_reads {
            return Reply::Unknown("there is no time for more reads".into());
        }
        let mut query = query(key.kind);
        query["name"] = (*key.name).into();
        query["namespace"] = key.namespace.as_deref().into();
        query["disable_cache"] = fresh.into();
        match call("get_resource", &query) {
            Ok(json) => Reply::Found(json),
            // Errors are only text, and that for an unknown type starts the same way.
            Err(error) if error.contains("Cannot find") && error.contains(" named '") => {
                Reply::Absent
            }
            Err(error) => Reply::Unknown(error),
        }
    }

    fn listing(&self, kind: Kind) -> Option<&Listing> {
        let listing = match kind {
            Kind::Pod if self.may_list => &self.pods,
            Kind::Service if self.may_list => &self.services,
            _ => return None,
        };
        let list = || {
            let reply = call("list_resources_all", &query(kind)).ok()?;
            let List { items } = serde_json::from_str(str::from_utf8(&reply).ok()?).ok()?;
            Some(Listing {
                objects: items,
                keys: OnceCell::new(),
            })
        };
        listing.get_or_init(list).as_ref()
    }
}

impl Lookups for Capabilities<'_> {
    fn get(&self, keys: &[ObjectRef], fresh: bool) -> Vec<Reply> {
        let many_pods =
            !fresh && keys.len() > FEW_PODS && keys.iter().all(|key| key.kind == Kind::Pod);
        let Some(listing) = many_pods.then(|| self.listing(Kind::Pod)).flatten() else {
            return keys.iter().map(|key| self.read(key, fresh)).collect();
        };
        let pods: BTreeMap<_, _> = listing
            .objects
            .iter()
            .filter_map(|json| Some((name_of(json)?, json)))
            .collect();
        let find = |key: &ObjectRef| {
            let name = Name {
                namespace: key.namespace.as_deref().map(Into::into),
                name: (*key.name).into(),
            };
            pods.get(&name)
                .map_or(Reply::Absent, |json| Reply::Found(json.get().into()))
        };
        keys.iter().map(find).collect()
    }

    fn by_index(&self, kind: Kind, key: &str, limit: u32) -> Result<Vec<Vec<u8>>, String> {
        let Listing { objects, keys } = self.listing(kind).ok_or("they may not be listed")?;
        let positions = keys.get_or_init(|| {
            let mut positions: BTreeMap<_, Vec<_>> = BTreeMap::new();
            let all_keys = index(
                self.settings,
                kind,
                &mut objects.iter().map(|json| json.get().as_bytes()),
            );
            for (position, keys) in all_keys.into_iter().enumerate() {
                keys.into_iter()
                    .for_each(|key| positions.entry(key).or_default().push(position));
            }
            positions
        });
        let matches = positions
            .get(key)
            .into_iter()
            .flatten()
            .take(limit as usize);
        Ok(matches
            .map(|&position| objects[position].get().into())
            .collect())
    }
}

fn name_of(json: &RawValue) -> Option<Name> {
    serde_json::from_str::<Named>(json.get())
        .ok()
        .map(|named| named.metadata)
}

/// Masks are joined by dots, which label keys also hold, so `metadata` is asked for whole.
fn query(kind: Kind) -> Value {
    let fields = fields(kind, &Settings::default());
    let others = fields
        .iter()
        .filter(|path| path.first().is_some_and(|key| key != "metadata"));
    let masks: Vec<_> = ["metadata".into()]
        .into_iter()
        .chain(others.map(|path| path.join(".")))
        .collect();
    json!({"api_version": "v1", "kind": kind.name(), "field_masks": masks})
}

fn call(operation: &str, query: &Value) -> Result<Vec<u8>, String> {
    wapc_guest::host_call(
        "kubewarden",
        "kubernetes",
        operation,
        query.to_string().as_bytes(),
    )
    .map_err(|error| error.to_string())
}
