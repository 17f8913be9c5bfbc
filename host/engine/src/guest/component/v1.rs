//! The adapter for components built on `podsane:policy@1.0.0`, the frozen `wit/policy.wit`.

use anyhow::{Context, Error, Result};
use podsane_objects::kind::GroupKind;
use podsane_objects::store::{Coverage, KindScope};
use wasmtime::component::{Component, HasSelf};

use self::bindings::exports::podsane::policy::{judge, query};
use self::bindings::podsane::policy::{cluster, types};
use super::common::{
    CallState, Caller, Imports, NOT_A_POLICY, Need, convert, convert_common_records,
    invalid_settings, loaded,
};
use crate::contract::{
    self, Answer, Batch, Finding, Outcome, Question, Review, Run, Step, Verdict,
};
use crate::guest::feed::Feed;
use crate::guest::grants::ClusterView;
use crate::guest::interface::{Abi, Decision, Guest, Loaded, Setup, Unreadable};
use crate::sandbox::explain_failure;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit/policy.wit",
        world: "policy-with-query",
        imports: { default: trappable },
    });
}

pub const JUDGE: &str = "podsane:policy/judge@1.0.0";

struct ComponentV1 {
    caller: Caller,
    judge: judge::GuestIndices,
    query: Option<query::GuestIndices>,
}

pub fn load(component: &Component, setup: Setup) -> Result<Loaded> {
    let caller = Caller::link(component, setup, |linker| {
        bindings::PolicyWithQuery::add_to_linker::<CallState, HasSelf<CallState>>(linker, |state| {
            state
        })
    })?;
    let judge = judge::GuestIndices::new(&caller.pre)
        .map_err(explain_failure)
        .context(NOT_A_POLICY)?;
    let description = caller.call(
        caller.setup.review,
        Imports::Nothing,
        |store, instance, settings| {
            judge
                .load(&mut *store, instance)?
                .call_describe(store, settings)
        },
    )?;
    let judge::Description { rules, needs } = description.map_err(invalid_settings)?;
    let guest = ComponentV1 {
        query: query::GuestIndices::new(&caller.pre).ok(),
        judge,
        caller,
    };
    Ok(loaded(
        Abi::ComponentV1,
        guest,
        convert(rules),
        &convert(needs),
    ))
}

impl Guest for ComponentV1 {
    fn scan(&self, feed: Feed, run: &Run) -> Result<Outcome> {
        let outcome = self.caller.call(
            self.caller.setup.scan,
            Imports::Scan(feed),
            |store, instance, settings| {
                self.judge
                    .load(&mut *store, instance)?
                    .call_scan(store, settings, run.into())
            },
        )?;
        outcome.map(Into::into).map_err(Error::msg)
    }

    fn admit(&self, review: Review, cluster: ClusterView) -> Result<Decision> {
        let Review {
            request,
            audit,
            may_mutate,
            run,
        } = review;
        let review = judge::Review {
            request,
            audit,
            may_mutate,
            clock: (&run).into(),
        };
        let verdict = self.caller.call(
            self.caller.setup.review,
            Imports::Review(cluster),
            |store, instance, settings| {
                self.judge
                    .load(&mut *store, instance)?
                    .call_admit(store, settings, &review)
            },
        )?;
        let judge::Verdict {
            denial,
            warnings,
            findings,
            patch,
        } = verdict.map_err(Unreadable)?;
        Ok(Verdict {
            denial,
            warnings,
            findings: convert(findings),
            patch,
            unchecked: None,
        }
        .into())
    }

    fn index(&self, objects: Batch) -> Result<Vec<Vec<String>>> {
        let keys = self.caller.call(
            self.caller.setup.review,
            Imports::Nothing,
            |store, instance, settings| {
                self.judge
                    .load(&mut *store, instance)?
                    .call_index(store, settings, &objects.into())
            },
        )?;
        keys.map_err(Error::msg)
    }

    fn ask(&self, feed: Feed, question: Question, run: &Run) -> Result<Option<Answer>> {
        let Some(query) = &self.query else {
            return Ok(None);
        };
        let answer = self.caller.call(
            self.caller.setup.scan,
            Imports::Scan(feed),
            |store, instance, settings| {
                query.load(&mut *store, instance)?.call_ask(
                    store,
                    settings,
                    question.topic,
                    question.subject,
                    run.into(),
                )
            },
        )?;
        Ok(answer.map_err(Error::msg)?.map(Into::into))
    }
}

impl types::Host for CallState {}

impl cluster::Host for CallState {
    fn next_batch(&mut self) -> wasmtime::Result<Option<types::Batch>> {
        Ok(self.read_feed(Feed::next_batch)?.map(Into::into))
    }

    fn scope(&mut self) -> wasmtime::Result<Vec<cluster::KindScope>> {
        self.read_feed(Feed::scope).map(convert)
    }

    fn get(
        &mut self,
        keys: Vec<types::ObjectRef>,
        fresh: bool,
    ) -> wasmtime::Result<Vec<cluster::Lookup>> {
        self.fetch(&convert(keys), fresh).map(convert)
    }

    fn by_index(
        &mut self,
        kind: types::GroupKind,
        key: String,
        limit: u32,
    ) -> wasmtime::Result<Result<cluster::Matches, String>> {
        Ok(self
            .search(&kind.into(), &key, limit)
            .map(|(objects, total)| cluster::Matches { objects, total }))
    }
}

convert_common_records!(related_object: types::Party, note: judge::Remark);

impl From<&Run> for types::Clock {
    fn from(run: &Run) -> Self {
        Self {
            now: run.now,
            settle_seconds: run.settle_seconds,
        }
    }
}

impl From<Batch> for types::Batch {
    fn from(batch: Batch) -> Self {
        Self {
            kind: batch.kind.into(),
            ids: batch.ids,
            lines: batch.lines,
        }
    }
}

impl From<judge::Need> for Need {
    fn from(need: judge::Need) -> Self {
        let judge::Need {
            kinds,
            fields,
            indexed,
            files_only,
        } = need;
        Self {
            kind: kinds.into(),
            fields,
            indexed,
            files_only,
            optional: false,
        }
    }
}

impl From<types::Finding> for Finding {
    fn from(finding: types::Finding) -> Self {
        let severity = contract::Severity::from(finding.severity);
        Self {
            // Here a group holds only within one rule.
            group: finding
                .group
                .map(|group| format!("{}/{group}", finding.rule).into()),
            rule: finding.rule.into(),
            severity,
            // This version does not say what the severity would become, so confirming does not raise it.
            unconfirmed: finding.unconfirmed.then_some(severity),
            message: finding.message.into(),
            remedy: Step::from_help(finding.help),
            object: finding.object.into(),
            source: finding.source,
            pointer: finding.pointer.map(Into::into),
            address: finding.address.map(Into::into),
            related: convert(finding.related),
            related_omitted: finding.related_omitted,
            suppressed: finding.suppressed,
            ..Self::default()
        }
        .with_derived_key()
    }
}

impl From<judge::Outcome> for Outcome {
    fn from(outcome: judge::Outcome) -> Self {
        Self {
            findings: convert(outcome.findings),
            rules: convert(outcome.rules),
            missing: Vec::new(),
            notes: convert(outcome.notes),
            problems: convert(outcome.problems),
            suppressions: convert(outcome.suppressions),
            now: outcome.now,
            valid_until: None,
        }
    }
}

impl From<query::Answer> for Answer {
    fn from(answer: query::Answer) -> Self {
        Self {
            subject: answer.subject,
            related: convert(answer.parties),
            notes: convert(answer.notes),
            problems: convert(answer.problems),
            ..Self::default()
        }
    }
}

impl From<KindScope> for cluster::KindScope {
    fn from(scope: KindScope) -> Self {
        let coverage = match scope.coverage {
            Coverage::Inferred => cluster::Coverage::Inferred,
            Coverage::Complete => cluster::Coverage::Complete,
            Coverage::Namespaces(namespaces) => cluster::Coverage::Namespaces(namespaces),
            Coverage::Unavailable(reason) => cluster::Coverage::Unavailable(reason),
            // With any other coverage, the policy would take an object that was never written for gone.
            Coverage::Logged(_) => {
                cluster::Coverage::Unavailable("a log shows only some of them".into())
            }
        };
        Self {
            kind: scope.kind.into(),
            coverage,
        }
    }
}
