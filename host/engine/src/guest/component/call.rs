//! Calls a component in a fresh instance, and answers its imports.

use anyhow::{Context, Error, Result};
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::Lookup;
use wasmtime::component::{Component, HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Store, format_err};

use super::bindings::{FullPolicy, cluster, output, types};
use super::convert::convert;
use super::reported::Reported;
use crate::contract::{Finding, ObjectRef};
use crate::guest::feed::Feed;
use crate::guest::grants::ClusterView;
use crate::guest::interface::Setup;
use crate::sandbox::{Budget, Meter, Metered, explain_failure};

const NOT_IN_REVIEW: &str = "look-ups are answered only during a review";

/// A component whose imports are resolved. It makes a fresh instance for each call.
pub struct Linked {
    pub pre: InstancePre<CallState>,
    pub setup: Setup,
}

impl Linked {
    pub fn new(component: &Component, setup: Setup) -> Result<Self> {
        let mut linker = Linker::new(component.engine());
        FullPolicy::add_to_linker::<CallState, HasSelf<CallState>>(&mut linker, |state| state)?;
        let pre = linker
            .instantiate_pre(component)
            .map_err(Error::from)
            .context("its imports do not fit")?;
        Ok(Self { pre, setup })
    }

    /// `call` is also given the policy's settings.
    pub fn call<R>(
        &self,
        budget: Budget,
        imports: Imports,
        call: impl FnOnce(&mut Store<CallState>, &Instance, &Vec<u8>) -> wasmtime::Result<R>,
    ) -> Result<R> {
        let mut store = budget.store(self.pre.engine(), |meter| CallState {
            meter,
            imports,
            reported: Reported::default(),
        });
        let instance = self.pre.instantiate(&mut store);
        instance
            .and_then(|instance| call(&mut store, &instance, &self.setup.settings))
            .map_err(explain_failure)
    }
}

/// What the imports answer from during one call.
pub enum Imports {
    Nothing,
    Scan(Feed),
    Review(ClusterView),
}

pub struct CallState {
    meter: Meter,
    imports: Imports,
    reported: Reported,
}

impl Metered for CallState {
    fn meter(&mut self) -> &mut Meter {
        &mut self.meter
    }
}

impl CallState {
    pub fn take_reported(&mut self) -> Vec<Finding> {
        std::mem::take(&mut self.reported).findings
    }

    fn read_feed<R: Default>(
        &mut self,
        read: impl FnOnce(&mut Feed) -> Result<R>,
    ) -> wasmtime::Result<R> {
        let Imports::Scan(feed) = &mut self.imports else {
            return Ok(R::default());
        };
        let result = read(feed);
        self.meter.discount(feed.take_waited());
        result.map_err(|error| format_err!("{error:#}"))
    }
}

impl types::Host for CallState {}

impl output::Host for CallState {
    fn report(&mut self, findings: Vec<types::Finding>) -> wasmtime::Result<()> {
        for finding in findings {
            self.reported.add(finding.into());
        }
        self.meter.check_output(self.reported.bytes)
    }
}

impl cluster::Host for CallState {
    fn next_batch(&mut self) -> wasmtime::Result<Option<types::Batch>> {
        Ok(self.read_feed(Feed::next_batch)?.map(Into::into))
    }

    fn next_changes(&mut self, texts: Vec<String>) -> wasmtime::Result<Vec<cluster::Change>> {
        self.read_feed(|feed| feed.next_changes(texts)).map(convert)
    }

    fn scope(&mut self) -> wasmtime::Result<cluster::InputScope> {
        Ok(cluster::InputScope {
            kinds: convert(self.read_feed(Feed::scope)?),
            units: convert(self.read_feed(Feed::units)?),
            extensions: Vec::new(),
        })
    }

    fn get(
        &mut self,
        keys: Vec<types::ObjectRef>,
        fresh: bool,
    ) -> wasmtime::Result<Vec<cluster::Lookup>> {
        let Imports::Review(view) = &self.imports else {
            return Ok(vec![
                cluster::Lookup::Unknown(NOT_IN_REVIEW.into());
                keys.len()
            ]);
        };
        let keys: Vec<ObjectRef> = convert(keys);
        let mut bytes = 0;
        let mut answers = Vec::new();
        for lookup in view.get(keys.iter().map(ObjectKey::from).collect(), fresh) {
            answers.push(match lookup {
                Lookup::Found(object) => {
                    // Without this limit, a short list of keys could make the host copy one large object many times.
                    bytes += object.json.len();
                    self.meter.check_room(bytes)?;
                    masked(view, &object)
                        .map_or_else(cluster::Lookup::Unknown, cluster::Lookup::Found)
                }
                Lookup::Absent => cluster::Lookup::Absent,
                Lookup::Unknown(reason) => cluster::Lookup::Unknown(reason),
            });
        }
        Ok(answers)
    }

    fn by_index(
        &mut self,
        kind: types::GroupKind,
        key: String,
        limit: u32,
    ) -> wasmtime::Result<Result<cluster::Matches, String>> {
        let Imports::Review(view) = &self.imports else {
            return Ok(Err(NOT_IN_REVIEW.into()));
        };
        let matches = view.by_index(&kind.into(), &key, limit as usize);
        Ok(matches.and_then(|matches| {
            let objects = matches.objects.iter().map(|object| masked(view, object));
            Ok(cluster::Matches {
                objects: objects.collect::<Result<_, _>>()?,
                total: u32::try_from(matches.total).unwrap_or(u32::MAX),
            })
        }))
    }
}

fn masked(view: &ClusterView, object: &Object) -> Result<Vec<u8>, String> {
    let mut json = Vec::new();
    view.grants.writer(&object.key.kind)(object, &mut json).map_err(|error| error.to_string())?;
    Ok(json)
}
