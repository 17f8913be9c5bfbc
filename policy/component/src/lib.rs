//! podsane's rules as a WIT component. This crate only carries values across the contract.
#![cfg(target_family = "wasm")]

mod allocator;
mod convert;
mod memcmp;

use exports::podsane::policy::{admission, judge, query};
use podsane::policy::{cluster, output, types};
use podsane_rules::{
    Answer, Inventory, Kind, Kubectl, Lookups, ObjectRef, Question, Reply, Review, Settings,
};

use crate::convert::all;

wit_bindgen::generate!({ world: "full-policy", path: "../../wit/v2" });

/// On its way across, a finding is several times its size.
const FINDINGS_PER_CALL: usize = 256;

struct Podsane;

export!(Podsane);

impl judge::Guest for Podsane {
    fn describe(settings: types::Json) -> Result<judge::Description, String> {
        let description = podsane_rules::describe(&Settings::parse(&settings)?);
        Ok(judge::Description {
            extensions: vec![("free-text".into(), description.free_text())],
            rules: all(description.rules),
            needs: all(description.needs),
        })
    }

    fn scan(settings: types::Json, run: types::Run) -> Result<judge::Outcome, String> {
        let settings = Settings::parse(&settings)?;
        let inventory = read_objects(&settings);
        let mut outcome = inventory.scan(
            cluster::scope().into(),
            (&run).into(),
            &Kubectl::new(&run.kubectl_flags),
        );
        let mut findings = std::mem::take(&mut outcome.findings).into_iter();
        while findings.len() > 0 {
            output::report(
                &findings
                    .by_ref()
                    .take(FINDINGS_PER_CALL)
                    .map(Into::into)
                    .collect::<Vec<_>>(),
            );
        }
        Ok(outcome.into())
    }
}

impl admission::Guest for Podsane {
    fn admit(
        settings: types::Json,
        review: admission::Review,
    ) -> Result<admission::Verdict, String> {
        let admission::Review {
            request,
            audit,
            may_mutate,
            run,
        } = review;
        let review = Review {
            request: &request,
            audit,
            caller_is_verified: run
                .extensions
                .iter()
                .any(|(name, value)| name == "caller-verified" && value == b"true"),
            may_mutate,
            now: run.now,
        };
        podsane_rules::admit(&Settings::parse(&settings)?, &review, &Host).map(Into::into)
    }

    fn index(settings: types::Json, batch: types::Batch) -> Result<Vec<Vec<String>>, String> {
        let kind =
            Kind::of(&batch.kind.group, &batch.kind.kind).ok_or("it indexes no such kind")?;
        let mut lines = batch
            .lines
            .split(|&byte| byte == b'\n')
            .take(batch.ids.len());
        Ok(podsane_rules::index(
            &Settings::parse(&settings)?,
            kind,
            &mut lines,
        ))
    }
}

impl query::Guest for Podsane {
    fn ask(
        settings: types::Json,
        topic: String,
        subject: String,
        namespace: Option<String>,
        at: Option<i64>,
        run: types::Run,
    ) -> Result<Option<query::Answer>, String> {
        let listed_topic = topic.strip_prefix("lists-for-");
        let Some(mut question) =
            Question::parse(listed_topic.unwrap_or(&topic), &subject, namespace)?
        else {
            return Ok(None);
        };
        question.read_extensions(&run.extensions)?;
        let settings = Settings::parse(&settings)?;
        if listed_topic.is_some() {
            let lists = read_objects(&settings).lists_for(
                &question,
                cluster::scope().into(),
                (&run).into(),
            );
            return Ok(Some(query::Answer {
                extensions: vec![("lists".into(), lists.to_json())],
                ..Answer::default().into()
            }));
        }
        question.look_back(at, &settings, &mut |texts| {
            all(cluster::next_changes(texts))
        });
        let inventory = read_objects(&settings);
        let answer = inventory.answer(
            question,
            cluster::scope().into(),
            (&run).into(),
            &Kubectl::new(&run.kubectl_flags),
        )?;
        Ok(Some(answer.into()))
    }
}

fn read_objects(settings: &Settings) -> Inventory<'_> {
    let mut inventory = Inventory::new(settings);
    while let Some(batch) = cluster::next_batch() {
        inventory.add(&(&batch).into());
    }
    inventory
}

struct Host;

impl Lookups for Host {
    fn get(&self, keys: &[ObjectRef], fresh: bool) -> Vec<Reply> {
        all(cluster::get(&all(keys.to_vec()), fresh))
    }

    fn by_index(&self, kind: Kind, key: &str, limit: u32) -> Result<Vec<Vec<u8>>, String> {
        cluster::by_index(&kind.into(), key, limit).map(|matches| matches.objects)
    }
}
