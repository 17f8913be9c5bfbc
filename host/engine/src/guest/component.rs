//! Runs a component that was built against `wit/`.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail};
use podsane_objects::mask::{KindPattern, Mask, Selected, Selection};
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::Lookup;
use wasmtime::component::{Component, HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Store, format_err};

use super::{Capabilities, Cluster, Decision, Feed, Guest, Loaded, Setup, Unreadable};
use crate::contract::generated::PolicyWithQuery;
use crate::contract::generated::exports::podsane::policy::{judge, query};
use crate::contract::generated::podsane::policy::{cluster, types};
use crate::contract::{Answer, Batch, Clock, KindRef, Kinds, Need, ObjectRef, Outcome, Review};
use crate::sandbox::{Budget, Compiled, Meter, Metered, Sandbox, explain_failure};

const NOT_IN_REVIEW: &str = "look-ups are answered only during a review";

pub fn load(sandbox: &Sandbox, wasm: &[u8], setup: Setup) -> Result<Loaded> {
    let component = Component::load(sandbox, wasm).map_err(explain_failure).context("it is not a valid component")?;
    for (import, _) in component.component_type().imports(&sandbox.engine) {
        if !import.starts_with("podsane:policy/") {
            bail!("it imports `{import}`, and a policy may import only `podsane:policy/cluster`");
        }
    }
    let mut linker = Linker::new(&sandbox.engine);
    PolicyWithQuery::add_to_linker::<State, HasSelf<State>>(&mut linker, |state| state)?;
    let pre = linker.instantiate_pre(&component).map_err(anyhow::Error::from).context("its imports do not fit")?;
    let judge = judge::GuestIndices::new(&pre).map_err(explain_failure).context("it is not a podsane policy")?;
    let guest = ComponentGuest { query: query::GuestIndices::new(&pre).ok(), judge, pre, setup };

    let description = guest
        .judge(guest.setup.review, View::Nothing, |judge, store, settings| judge.call_describe(store, settings))?
        .map_err(|reason| anyhow!("its settings are not valid: {reason}"))?;
    Ok(Loaded {
        guest: Box::new(guest),
        context: Selection(description.needs.iter().map(selected).collect()),
        subjects: Selection::default(),
        indexed: description.needs.iter().filter(|need| need.indexed).map(|need| selected(need).kinds).collect(),
        rules: description.rules,
        capabilities: Capabilities::all(),
    })
}

fn selected(need: &Need) -> Selected {
    match &need.kinds {
        Kinds::One(kind) => {
            Selected { kinds: KindPattern::One(kind.into()), mask: Mask::of(&need.fields), live: !need.files_only }
        }
        Kinds::CustomResources => {
            let metadata = need.fields.iter().filter(|path| path.first().is_some_and(|root| root == "metadata"));
            Selected { kinds: KindPattern::CustomResources, mask: Mask::of(metadata), live: false }
        }
    }
}

struct ComponentGuest {
    pre: InstancePre<State>,
    judge: judge::GuestIndices,
    query: Option<query::GuestIndices>,
    setup: Setup,
}

impl ComponentGuest {
    fn run<R>(
        &self,
        budget: Budget,
        view: View,
        call: impl FnOnce(&mut Store<State>, &Instance) -> wasmtime::Result<R>,
    ) -> Result<R> {
        let mut store = budget.store(self.pre.engine(), |meter| State { meter, view });
        self.pre.instantiate(&mut store).and_then(|instance| call(&mut store, &instance)).map_err(explain_failure)
    }

    fn judge<R>(
        &self,
        budget: Budget,
        view: View,
        call: impl FnOnce(judge::Guest, &mut Store<State>, &Vec<u8>) -> wasmtime::Result<R>,
    ) -> Result<R> {
        self.run(budget, view, |store, instance| {
            call(self.judge.load(&mut *store, instance)?, store, &self.setup.settings)
        })
    }
}

impl Guest for ComponentGuest {
    fn scan(&self, feed: Feed, clock: Clock) -> Result<Outcome> {
        self.judge(self.setup.scan, View::Scan(feed), |judge, store, settings| judge.call_scan(store, settings, clock))?
            .map_err(anyhow::Error::msg)
    }

    fn admit(&self, review: &Review, cluster: Cluster) -> Result<Decision> {
        let verdict = self
            .judge(self.setup.review, View::Review(cluster), |judge, store, settings| {
                judge.call_admit(store, settings, review)
            })?
            .map_err(Unreadable)?;
        Ok(Decision { verdict, code: None, audit_annotations: BTreeMap::new() })
    }

    fn index(&self, objects: &Batch) -> Result<Vec<Vec<String>>> {
        self.judge(self.setup.scan, View::Nothing, |judge, store, settings| judge.call_index(store, settings, objects))?
            .map_err(anyhow::Error::msg)
    }

    fn ask(&self, feed: Feed, topic: &str, subject: &str, clock: Clock) -> Result<Option<Answer>> {
        let Some(query) = &self.query else { return Ok(None) };
        self.run(self.setup.scan, View::Scan(feed), |store, instance| {
            query.load(&mut *store, instance)?.call_ask(store, &self.setup.settings, topic, subject, clock)
        })?
        .map_err(anyhow::Error::msg)
    }
}

enum View {
    Nothing,
    Scan(Feed),
    Review(Cluster),
}

struct State {
    meter: Meter,
    view: View,
}

impl Metered for State {
    fn meter(&mut self) -> &mut Meter {
        &mut self.meter
    }
}

impl State {
    fn feed<R: Default>(&mut self, read: impl FnOnce(&mut Feed) -> Result<R>) -> wasmtime::Result<R> {
        let View::Scan(feed) = &mut self.view else { return Ok(R::default()) };
        let result = read(feed);
        self.meter.excuse(feed.take_waited());
        result.map_err(|error| format_err!("{error:#}"))
    }
}

impl types::Host for State {}

impl cluster::Host for State {
    fn next_batch(&mut self) -> wasmtime::Result<Option<Batch>> {
        self.feed(Feed::next_batch)
    }

    fn scope(&mut self) -> wasmtime::Result<Vec<cluster::KindScope>> {
        Ok(self.feed(Feed::scope)?.into_iter().map(Into::into).collect())
    }

    fn get(&mut self, keys: Vec<ObjectRef>, fresh: bool) -> wasmtime::Result<Vec<cluster::Lookup>> {
        let View::Review(cluster) = &self.view else {
            return Ok(vec![cluster::Lookup::Unknown(NOT_IN_REVIEW.into()); keys.len()]);
        };
        let mut shown = 0;
        let answers = cluster.get(keys.iter().map(ObjectKey::from).collect(), fresh).into_iter().map(|lookup| {
            Ok(match lookup {
                Lookup::Found(object) => {
                    // Else a short list of keys could make the host copy one large object without end.
                    shown += object.json.len();
                    self.meter.check_room(shown)?;
                    show(cluster, &object).map_or_else(cluster::Lookup::Unknown, cluster::Lookup::Found)
                }
                Lookup::Absent => cluster::Lookup::Absent,
                Lookup::Unknown(reason) => cluster::Lookup::Unknown(reason),
            })
        });
        answers.collect()
    }

    fn by_index(
        &mut self,
        kind: KindRef,
        key: String,
        limit: u32,
    ) -> wasmtime::Result<Result<cluster::Matches, String>> {
        let View::Review(cluster) = &self.view else { return Ok(Err(NOT_IN_REVIEW.into())) };
        Ok(cluster.by_index(&(&kind).into(), &key, limit as usize).and_then(|matches| {
            Ok(cluster::Matches {
                objects: matches.objects.iter().map(|object| show(cluster, object)).collect::<Result<_, _>>()?,
                total: u32::try_from(matches.total).unwrap_or(u32::MAX),
            })
        }))
    }
}

fn show(cluster: &Cluster, object: &Object) -> Result<Vec<u8>, String> {
    let mut json = Vec::new();
    cluster.grants.writer(&object.key.kind)(object, &mut json).map_err(|error| error.to_string())?;
    Ok(json)
}
