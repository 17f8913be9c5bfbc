//! podsane's rules as a WIT component. This crate only carries values across the contract.
#![cfg(target_family = "wasm")]

mod crossing;

use exports::podsane::policy::{judge, query};
use podsane::policy::{cluster, types};
use podsane_rules::{Inventory, Kind, KindScope, Lookups, ObjectRef, Reply, Review, Settings};

use crate::crossing::all;

wit_bindgen::generate!({ world: "policy-with-query", path: "../../wit" });

// A scan makes and frees millions of small lists, which the default allocator does slowly.
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();

struct Podsane;

export!(Podsane);

impl judge::Guest for Podsane {
    fn describe(settings: types::Json) -> Result<judge::Description, String> {
        let description = podsane_rules::describe(&Settings::parse(&settings)?);
        Ok(judge::Description { rules: all(description.rules), needs: all(description.needs) })
    }

    fn scan(settings: types::Json, clock: types::Clock) -> Result<judge::Outcome, String> {
        let settings = Settings::parse(&settings)?;
        let (inventory, scope) = read_cluster(&settings);
        Ok(inventory.scan(scope, podsane_rules::Clock { now: clock.now, settle_seconds: clock.settle_seconds }).into())
    }

    fn admit(settings: types::Json, review: judge::Review) -> Result<judge::Verdict, String> {
        let review = Review { request: &review.request, audit: review.audit, may_mutate: review.may_mutate };
        let podsane_rules::Verdict { denial, warnings, findings, patch } =
            podsane_rules::admit(&Settings::parse(&settings)?, &review, &Host)?;
        Ok(judge::Verdict { denial, warnings, findings: all(findings), patch })
    }

    fn index(settings: types::Json, batch: types::Batch) -> Result<Vec<Vec<String>>, String> {
        let kind = Kind::of(&batch.kind.group, &batch.kind.kind);
        let mut lines = batch.lines.split(|&byte| byte == b'\n').take(batch.ids.len());
        Ok(podsane_rules::index(&Settings::parse(&settings)?, kind, &mut lines))
    }
}

impl query::Guest for Podsane {
    fn ask(
        settings: types::Json,
        topic: String,
        subject: String,
        _: types::Clock,
    ) -> Result<Option<query::Answer>, String> {
        if topic != "ip" {
            return Ok(None);
        }
        let settings = Settings::parse(&settings)?;
        let (inventory, scope) = read_cluster(&settings);
        let podsane_rules::Trace { address, parties, notes, problems } = inventory.trace(scope, &subject)?;
        Ok(Some(query::Answer { subject: address, parties: all(parties), notes: all(notes), problems: all(problems) }))
    }
}

fn read_cluster(settings: &Settings) -> (Inventory<'_>, Vec<KindScope>) {
    let mut inventory = Inventory::new(settings);
    while let Some(batch) = cluster::next_batch() {
        inventory.add(&batch.kind.group, &batch.kind.kind, &batch.ids, &batch.lines);
    }
    (inventory, all(cluster::scope()))
}

struct Host;

impl Lookups for Host {
    fn get(&self, keys: &[ObjectRef], fresh: bool) -> Vec<Reply> {
        all(cluster::get(&all(keys.to_vec()), fresh))
    }

    fn by_index(&self, kind: Kind, key: &str, limit: u32) -> Vec<Vec<u8>> {
        cluster::by_index(&kind.into(), key, limit).map(|matches| matches.objects).unwrap_or_default()
    }
}
