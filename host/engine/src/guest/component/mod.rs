//! Runs a component that is built on the contract `podsane:policy@2.0.0`.

mod bindings;
mod call;
mod convert;
mod reported;

use anyhow::{Context, Error, Result, anyhow, ensure};
use podsane_objects::list::ListRequest;
use podsane_objects::mask::{Selected, Selection};
use wasmtime::component::Component;

use self::bindings::{admission, judge, query, types};
use self::call::{Imports, Linked};
use self::convert::{convert, list_requests};
use crate::contract::{Answer, Batch, Outcome, Question, Review, Run, Verdict};
use crate::free_text::FreeText;
use crate::guest::feed::Feed;
use crate::guest::grants::{Capabilities, ClusterView};
use crate::guest::interface::{Abi, Decision, Guest, Loaded, Setup, Unreadable};
use crate::sandbox::{Sandbox, explain_failure};

const ADMISSION: &str = "podsane:policy/admission@2.0.0";
const QUERY: &str = "podsane:policy/query@2.0.0";
const JUDGE_OF_REMOVED_CONTRACT: &str = "podsane:policy/judge@1.0.0";

struct PolicyComponent {
    linked: Linked,
    judge: judge::GuestIndices,
    admission: Option<admission::GuestIndices>,
    query: Option<query::GuestIndices>,
}

pub fn load(sandbox: &Sandbox, wasm: &[u8], setup: Setup) -> Result<Loaded> {
    let component: Component = sandbox
        .compile(wasm)
        .map_err(explain_failure)
        .context("it is not a valid component")?;
    ensure!(
        !exports(&component, JUDGE_OF_REMOVED_CONTRACT),
        "it is built on podsane:policy@1.0.0, which podsane no longer runs. Rebuild it on podsane:policy@2.0.0, \
         as docs/writing-a-policy.md shows"
    );
    for (import, _) in component.component_type().imports(&sandbox.engine) {
        ensure!(
            import.starts_with("podsane:policy/"),
            "it imports `{import}`, and a policy may import only from `podsane:policy`"
        );
    }
    let guest = PolicyComponent::new(&component, Linked::new(&component, setup)?)
        .map_err(explain_failure)
        .context("it is not a podsane policy")?;
    let judge::Description {
        rules,
        needs,
        extensions,
    } = guest.describe()?;
    let indexed = needs
        .iter()
        .filter(|need| need.indexed && guest.admission.is_some())
        .map(|need| Selected::from(need).kinds)
        .collect();
    Ok(Loaded {
        abi: Abi::Component,
        guest: Box::new(guest),
        rules: convert(rules),
        context: Selection(needs.iter().map(Selected::from).collect()),
        audited: Selection::default(),
        indexed,
        free_text: FreeText::from_extensions(&extensions)?,
        capabilities: Capabilities::all(),
    })
}

fn exports(component: &Component, interface: &str) -> bool {
    component.get_export_index(None, interface).is_some()
}

impl PolicyComponent {
    /// An optional interface that is exported must be complete. Otherwise a broken policy would allow every request.
    fn new(component: &Component, linked: Linked) -> wasmtime::Result<Self> {
        let admission =
            exports(component, ADMISSION).then(|| admission::GuestIndices::new(&linked.pre));
        let query = exports(component, QUERY).then(|| query::GuestIndices::new(&linked.pre));
        Ok(Self {
            judge: judge::GuestIndices::new(&linked.pre)?,
            admission: admission.transpose()?,
            query: query.transpose()?,
            linked,
        })
    }

    fn describe(&self) -> Result<judge::Description> {
        let description = self.linked.call(
            self.linked.setup.review,
            Imports::Nothing,
            |store, instance, settings| {
                self.judge
                    .load(&mut *store, instance)?
                    .call_describe(store, settings)
            },
        )?;
        description.map_err(|reason| anyhow!("its settings are not valid: {reason}"))
    }

    fn call_ask(&self, feed: Feed, question: Question, run: &Run) -> Result<Option<query::Answer>> {
        let Some(query) = &self.query else {
            return Ok(None);
        };
        let Question {
            topic,
            subject,
            namespace,
            at,
            from,
            port,
        } = question;
        let mut run = types::Run::from(run.clone());
        for (name, value) in [("from", from), ("port", port)] {
            let json = value.map(serde_json::to_vec).transpose()?;
            run.extensions.extend(json.map(|json| (name.into(), json)));
        }
        let answer = self.linked.call(
            self.linked.setup.scan,
            Imports::Scan(feed),
            |store, instance, settings| {
                query
                    .load(&mut *store, instance)?
                    .call_ask(store, settings, topic, subject, namespace, at, &run)
            },
        )?;
        answer.map_err(Error::msg)
    }
}

impl Guest for PolicyComponent {
    fn scan(&self, feed: Feed, run: &Run) -> Result<Outcome> {
        let outcome = self.linked.call(
            self.linked.setup.scan,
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
        let review = admission::Review::from(review);
        let verdict = self.linked.call(
            self.linked.setup.review,
            Imports::Review(cluster),
            |store, instance, settings| {
                admission
                    .load(&mut *store, instance)?
                    .call_admit(store, settings, &review)
            },
        )?;
        Ok(Verdict::from(verdict.map_err(Unreadable)?).into())
    }

    fn index(&self, objects: Batch) -> Result<Vec<Vec<String>>> {
        let admission = self
            .admission
            .as_ref()
            .context("it does not export `admission`")?;
        // This call holds up a watch that every policy depends on, so it gets only the limits of a review.
        let keys = self.linked.call(
            self.linked.setup.review,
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
        let answer = self.call_ask(feed, question, run)?;
        answer.map(TryInto::try_into).transpose()
    }

    fn lists_for(
        &self,
        feed: Feed,
        question: Question,
        run: &Run,
    ) -> Option<Vec<Vec<ListRequest>>> {
        if self.query.is_none() {
            return Some(Vec::new());
        }
        let topic = &format!("lists-for-{}", question.topic);
        match self.call_ask(feed, Question { topic, ..question }, run) {
            Ok(answer) => list_requests(&answer?.extensions),
            // The question itself gives the same error, as for a mistyped subject, and no reading would help.
            Err(_) => Some(Vec::new()),
        }
    }
}
