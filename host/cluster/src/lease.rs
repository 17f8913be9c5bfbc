//! Chooses one of several replicas through a Lease, by the protocol of client-go's leader election.

use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1 as coordination;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use crate::api::{Api, Write, escaped};
use crate::failure::Failure;

const DURATION_SECONDS: u16 = 15;

pub struct Lease {
    api: Api,
    collection: String,
    name: String,
    pub holder: String,
    /// The Lease's resource version, and when it was first seen. Expiry is measured from then, since the holder's
    /// clock may differ.
    seen: Option<(Option<String>, Instant)>,
}

impl Lease {
    /// How long after the start of a successful `acquire` the holder may act. The others wait 5 s longer.
    pub const TERM: Duration = Duration::from_secs(DURATION_SECONDS as u64 - 5);

    pub fn new(api: &Api, namespace: &str, name: &str) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "podsane".into());
        Self {
            api: api.clone(),
            collection: format!(
                "/apis/coordination.k8s.io/v1/namespaces/{}/leases",
                escaped(namespace)
            ),
            name: name.to_owned(),
            holder: format!("{host}_{:016x}", fastrand::u64(..)),
            seen: None,
        }
    }

    /// Takes or renews the Lease. False when another replica has it.
    pub async fn acquire(&mut self) -> Result<bool, Failure> {
        let stored = self.read().await?;
        if stored
            .as_ref()
            .is_some_and(|stored| !self.is_available(stored))
        {
            return Ok(false);
        }
        let metadata = ObjectMeta {
            name: Some(self.name.clone()),
            ..Default::default()
        };
        let mut lease = stored.clone().unwrap_or(coordination::Lease {
            metadata,
            spec: None,
        });
        let spec = lease.spec.get_or_insert_default();
        let now = MicroTime(Timestamp::now());
        if spec.holder_identity.replace(self.holder.clone()).as_ref() != Some(&self.holder) {
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(
                spec.lease_transitions
                    .map_or(0, |count| count.saturating_add(1)),
            );
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(DURATION_SECONDS.into());

        let written = match stored {
            // The resource version makes this fail if another replica was first.
            Some(_) => {
                self.api
                    .write(&self.path(), Write::Replace(&json!(lease)))
                    .await
            }
            None => {
                self.api
                    .write(&self.collection, Write::Create(&json!(lease)))
                    .await
            }
        };
        match written {
            Err(Failure::Conflict(_)) => Ok(false),
            written => written.map(|()| true),
        }
    }

    /// Lets another replica take over at once.
    pub async fn release(&self) -> Result<(), Failure> {
        let Some(mut lease) = self.read().await? else {
            return Ok(());
        };
        if lease
            .spec
            .get_or_insert_default()
            .holder_identity
            .take()
            .as_ref()
            == Some(&self.holder)
        {
            self.api
                .write(&self.path(), Write::Replace(&json!(lease)))
                .await?;
        }
        Ok(())
    }

    fn is_available(&mut self, lease: &coordination::Lease) -> bool {
        let version = &lease.metadata.resource_version;
        self.seen.take_if(|(seen, _)| seen != version);
        let unchanged_for = self
            .seen
            .get_or_insert_with(|| (version.clone(), Instant::now()))
            .1
            .elapsed();
        let spec = lease.spec.clone().unwrap_or_default();
        let duration = Duration::from_secs(
            spec.lease_duration_seconds
                .unwrap_or(0)
                .unsigned_abs()
                .into(),
        );
        spec.holder_identity
            .is_none_or(|holder| holder.is_empty() || holder == self.holder)
            || unchanged_for > duration
    }

    async fn read(&self) -> Result<Option<coordination::Lease>, Failure> {
        match self.api.get_json(&self.path()).await {
            Err(Failure::NotFound(_)) => Ok(None),
            read => read.map(Some),
        }
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection, escaped(&self.name))
    }
}
