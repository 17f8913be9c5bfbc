//! What the targets in `fuzz/` call. Each function panics where the product is at fault.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use podsane_engine::admission::{self, Disposition, Request, Route};
use podsane_engine::contract::Run;
use podsane_engine::policy::{Policies, Policy};
use podsane_engine::sandbox::{Sandbox, SandboxLimits};
use podsane_input::{InputLimits, ReadOptions};
use podsane_objects::store::IndexedStore;
use serde_json::Value;

/// The review handler, with the real component and a dump for its cluster.
pub struct Webhook {
    policy: Arc<Policy>,
    store: Arc<IndexedStore>,
}

impl Webhook {
    pub fn load(policies: &Path, state: PathBuf) -> Result<Self> {
        let mut policies =
            Policies::load(&Sandbox::new(&SandboxLimits::default())?, Some(policies))?
                .all_or_error()?;
        let limits = InputLimits::default();
        let options = ReadOptions {
            complete: true,
            ..ReadOptions::new(&policies.context, &limits)
        };
        let store = IndexedStore::from_snapshot(
            &podsane_input::read(&[state], &options).snapshot,
            &policies.indexers(),
        )?;
        Ok(Self {
            policy: policies.loaded.remove(0),
            store: Arc::new(store),
        })
    }

    /// A body is refused with a reason, or else answered with its uid and with no trap. Returns the request.
    pub fn review(&self, body: &[u8]) -> Result<Option<Vec<u8>>> {
        let Ok(request) = Request::from_review(body) else {
            return Ok(None);
        };
        let route = if body.len().is_multiple_of(4) {
            Route::Audit
        } else {
            Route::Validate
        };
        let run = Run {
            settle_seconds: 60,
            ..Run::default()
        };
        let answer = admission::answer(&self.policy, &request, route, run, self.store.clone());
        match &answer.disposition {
            Disposition::Failed(error) => {
                assert!(!format!("{error:#}").contains("wasm trap"), "{error:#}")
            }
            Disposition::Unreadable(reason) => assert!(!reason.is_empty()),
            _ => {
                let reply: Value = serde_json::to_value(&answer.response)?;
                assert_eq!(reply["response"]["uid"], *request.uid);
            }
        }
        request.to_json().map(Some)
    }
}
