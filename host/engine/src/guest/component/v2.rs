//! Components built on the current contract, `podsane:policy@2.0.0` in `wit/v2/policy.wit`.

use anyhow::{Context, Error, Result};
use podsane_objects::history::Change;
use podsane_objects::kind::GroupKind;
use podsane_objects::store::{Coverage, KindScope, Logged, Unit};
use wasmtime::component::{Component, HasSelf};

use self::bindings::exports::podsane::policy::{admission, judge, query};
use self::bindings::podsane::policy::{cluster, output, types};
use super::common::{
    CallState, Caller, Imports, NOT_A_POLICY, Need, convert, convert_common_records, exports,
    invalid_settings, loaded,
};
use crate::contract::{
    self, Answer, Batch, Fact, Finding, Fix, Hop, Impact, MissingInput, Outcome, Period, Question,
    Review, Run, Section, Step, Verdict,
};
use crate::guest::feed::Feed;
use crate::guest::grants::ClusterView;
use crate::guest::interface::{Abi, Decision, Guest, Loaded, Setup, Unreadable};
use crate::sandbox::explain_failure;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit/v2",
        world: "full-policy",
        imports: { default: trappable },
    });
}

const ADMISSION: &str = "podsane:policy/admission@2.0.0";
const QUERY: &str = "podsane:policy/query@2.0.0";

struct ComponentV2 {
    caller: Caller,
    judge: judge::GuestIndices,
    admission: Option<admission::GuestIndices>,
    query: Option<query::GuestIndices>,
}

pub fn load(component: &Component, setup: Setup) -> Result<Loaded> {
    let caller = Caller::link(component, setup, |linker| {
        bindings::FullPolicy::add_to_linker::<CallState, HasSelf<CallState>>(linker, |state| state)
    })?;
    let judge = judge::GuestIndices::new(&caller.pre)
        .map_err(explain_failure)
        .context(NOT_A_POLICY)?;
    // An optional interface that is there must be whole, or a broken policy would allow every request.
    let admission =
        exports(component, ADMISSION).then(|| admission::GuestIndices::new(&caller.pre));
    let admission = admission
        .transpose()
        .map_err(explain_failure)
        .context(NOT_A_POLICY)?;
    let query = exports(component, QUERY).then(|| query::GuestIndices::new(&caller.pre));
    let query = query
        .transpose()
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
    let description = description.map_err(invalid_settings)?;
    let mut needs: Vec<Need> = convert(description.needs);
    needs
        .iter_mut()
        .for_each(|need| need.indexed &= admission.is_some());
    Ok(loaded(
        Abi::Component,
        ComponentV2 {
            caller,
            judge,
            admission,
            query,
        },
        convert(description.rules),
        &needs,
    ))
}

impl Guest for ComponentV2 {
    fn scan(&self, feed: Feed, run: &Run) -> Result<Outcome> {
        let outcome = self.caller.call(
            self.caller.setup.scan,
            Imports::Scan(feed),
            |store, instance, settings| {
                let outcome = self.judge.load(&mut *store, instance)?.call_scan(
                    &mut *store,
                    settings,
                    &run.clone().into(),
                )?;
                Ok(outcome
                    .map(|outcome| (store.data_mut().take_reported(), Outcome::from(outcome))))
            },
        )?;
        let (mut findings, outcome) = outcome.map_err(Error::msg)?;
        findings.extend(outcome.findings);
        Ok(Outcome {
            findings,
            ..outcome
        })
    }

    fn admit(&self, review: Review, cluster: ClusterView) -> Result<Decision> {
        let Some(admission) = &self.admission else {
            return Ok(Verdict::default().into());
        };
        let Review {
            request,
            audit,
            may_mutate,
            run,
        } = review;
        let review = admission::Review {
            request,
            audit,
            may_mutate,
            run: run.into(),
        };
        let verdict = self.caller.call(
            self.caller.setup.review,
            Imports::Review(cluster),
            |store, instance, settings| {
                admission
                    .load(&mut *store, instance)?
                    .call_admit(store, settings, &review)
            },
        )?;
        let admission::Verdict {
            denial,
            warnings,
            findings,
            patch,
            unchecked,
            ..
        } = verdict.map_err(Unreadable)?;
        Ok(Verdict {
            denial,
            warnings,
            findings: convert(findings),
            patch,
            unchecked,
        }
        .into())
    }

    fn index(&self, objects: Batch) -> Result<Vec<Vec<String>>> {
        let admission = self
            .admission
            .as_ref()
            .context("it does not export `admission`")?;
        // A watch waits for this, and every policy for the watch, so it gets no more than a review.
        let keys = self.caller.call(
            self.caller.setup.review,
            Imports::Nothing,
            |store, instance, settings| {
                admission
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
        let Question {
            topic,
            subject,
            namespace,
            at,
        } = question;
        let answer = self.caller.call(
            self.caller.setup.scan,
            Imports::Scan(feed),
            |store, instance, settings| {
                query.load(&mut *store, instance)?.call_ask(
                    store,
                    settings,
                    topic,
                    subject,
                    namespace,
                    at,
                    &run.clone().into(),
                )
            },
        )?;
        Ok(answer.map_err(Error::msg)?.map(Into::into))
    }
}

impl types::Host for CallState {}

impl output::Host for CallState {
    fn report(&mut self, findings: Vec<types::Finding>) -> wasmtime::Result<()> {
        self.add_reported(findings.into_iter().map(Into::into))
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
        let (kinds, units) = (self.read_feed(Feed::scope)?, self.read_feed(Feed::units)?);
        Ok(cluster::InputScope {
            kinds: convert(kinds),
            units: convert(units),
            extensions: Vec::new(),
        })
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

convert_common_records!(related_object: types::RelatedObject, note: types::Note);

impl From<Run> for types::Run {
    fn from(run: Run) -> Self {
        let Run {
            now,
            settle_seconds,
            kubectl_flags,
        } = run;
        Self {
            now,
            settle_seconds,
            kubectl_flags,
            extensions: Vec::new(),
        }
    }
}

impl From<Batch> for types::Batch {
    fn from(batch: Batch) -> Self {
        let Batch {
            kind,
            unit,
            ids,
            lines,
        } = batch;
        Self {
            kind: kind.into(),
            unit,
            ids,
            lines,
            extensions: Vec::new(),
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
            Coverage::Logged(Logged {
                dumped,
                complete_since,
                removed,
            }) => cluster::Coverage::Logged(cluster::Logged {
                dumped,
                complete_since,
                removed,
            }),
        };
        Self {
            kind: scope.kind.into(),
            coverage,
        }
    }
}

impl From<(Change, Vec<u8>)> for cluster::Change {
    fn from((change, object): (Change, Vec<u8>)) -> Self {
        Self {
            kind: change.object.key.kind.as_ref().clone().into(),
            object,
            time: change.time,
            approximate: change.is_approximate,
            first: change.is_first,
            removed: change.is_removal,
            extensions: Vec::new(),
        }
    }
}

impl From<Unit> for cluster::Unit {
    fn from(unit: Unit) -> Self {
        Self {
            name: unit.name,
            closed: unit.closed,
            unapplied: unit.unapplied,
            unread: unit.unread,
            extensions: Vec::new(),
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
            optional,
            ..
        } = need;
        Self {
            kind: kinds.into(),
            fields,
            indexed,
            files_only,
            optional,
        }
    }
}

impl From<types::Finding> for Finding {
    fn from(finding: types::Finding) -> Self {
        let step = |types::Step { text, command }| Step {
            text: text.into(),
            command: command.map(Into::into),
        };
        let hop = |types::Hop { title, name, fault }| Hop {
            title: title.into(),
            name: name.into(),
            fault: fault.map(Into::into),
        };
        Self {
            rule: finding.rule.into(),
            key: finding.key,
            severity: finding.severity.into(),
            unconfirmed: finding.unconfirmed.map(Into::into),
            since: finding.since,
            message: finding.message.into(),
            remedy: finding.remedy.into_iter().map(step).collect(),
            object: finding.object.into(),
            source: finding.source,
            pointer: finding.pointer.map(Into::into),
            address: finding.address.map(Into::into),
            related: convert(finding.related),
            related_omitted: finding.related_omitted,
            nodes: convert(finding.nodes),
            group: finding.group.map(Into::into),
            cause: finding.cause,
            impact: finding
                .impact
                .map(|types::Impact { misroutes, summary }| Impact {
                    misroutes,
                    summary: summary.into(),
                }),
            path: finding.path.into_iter().map(hop).collect(),
            fix: finding.fix.map(|types::Fix { object, patch }| {
                Box::new(Fix {
                    object: object.into(),
                    patch,
                })
            }),
            suppressed: finding.suppressed,
        }
    }
}

impl From<judge::Outcome> for Outcome {
    fn from(outcome: judge::Outcome) -> Self {
        let missing = |judge::MissingInput { what, command }| MissingInput { what, command };
        Self {
            findings: convert(outcome.findings),
            rules: convert(outcome.rules),
            missing: outcome.missing.into_iter().map(missing).collect(),
            notes: convert(outcome.notes),
            problems: convert(outcome.problems),
            suppressions: convert(outcome.suppressions),
            now: outcome.now,
            valid_until: outcome.valid_until,
        }
    }
}

impl From<query::Answer> for Answer {
    fn from(answer: query::Answer) -> Self {
        let section = |query::Section { name, title, facts }| Section {
            name,
            title,
            facts: convert(facts),
        };
        Self {
            subject: answer.subject,
            summary: answer.summary,
            related: convert(answer.related),
            sections: answer.sections.into_iter().map(section).collect(),
            history: convert(answer.history),
            findings: convert(answer.findings),
            notes: convert(answer.notes),
            problems: convert(answer.problems),
        }
    }
}

impl From<query::Fact> for Fact {
    fn from(fact: query::Fact) -> Self {
        Self {
            text: fact.text,
            object: fact.object.map(Into::into),
            source: fact.source,
            faulty: fact.faulty,
        }
    }
}

impl From<query::Period> for Period {
    fn from(period: query::Period) -> Self {
        let query::Period {
            part,
            from,
            until,
            approximate,
            faulty,
        } = period;
        Self {
            part: part.into(),
            from,
            until,
            approximate,
            faulty,
        }
    }
}
