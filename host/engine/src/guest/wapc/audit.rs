//! Scans a snapshot with a policy that knows only reviews, by making up one for each object.

use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result, anyhow};
use podsane_objects::kind::split_api_version;
use podsane_objects::object::Object;
use podsane_objects::store::{Coverage, IndexedStore, Snapshot};
use podsane_objects::terminal::counted;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::host_calls::HostCalls;
use super::validator::{Reply, Validator};
use crate::contract::{Note, ObjectRef, Outcome, RuleStatus, Severity, Status};
use crate::guest::feed::Feed;
use crate::guest::grants::ClusterView;

struct Audit {
    id: u32,
    reply: Result<Reply>,
    unseen: Option<String>,
    refused: Option<String>,
}

pub fn scan(guest: &Validator, mut feed: Feed) -> Result<Outcome> {
    let snapshot = feed.snapshot()?;
    let cluster = ClusterView {
        grants: feed.grants,
        lookups: Arc::new(IndexedStore::from_snapshot(&snapshot, &[])?),
    };
    let audited = guest.metadata.audited();
    let candidates: Vec<_> = (0..)
        .zip(&snapshot.objects)
        .filter(|(_, object)| audited.wants(&object.key.kind))
        .collect();

    let share = candidates
        .len()
        .div_ceil(thread::available_parallelism().map_or(1, NonZero::get))
        .max(1);
    let audit_all = |share: &[(u32, &Arc<Object>)]| -> Result<Vec<Audit>> {
        let audit_one = |(id, object): &(u32, &Arc<Object>)| {
            audit(guest, &cluster, *id, object)
                .with_context(|| format!("on {}", object.key))
                .transpose()
        };
        share.iter().filter_map(audit_one).collect()
    };
    let audits = thread::scope(|scope| {
        let running: Vec<_> = candidates
            .chunks(share)
            .map(|share| scope.spawn(|| audit_all(share)))
            .collect();
        running
            .into_iter()
            .map(|thread| thread.join().map_err(|_| anyhow!("the host failed"))?)
            .collect::<Result<Vec<_>>>()
    })?;
    Ok(outcome(
        guest,
        &snapshot,
        audits.into_iter().flatten().collect(),
    ))
}

/// None when the policy's rules leave out the object's version.
fn audit(
    guest: &Validator,
    cluster: &ClusterView,
    id: u32,
    object: &Object,
) -> Result<Option<Audit>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Versioned {
        api_version: String,
    }
    #[derive(Serialize)]
    struct Request<'a> {
        #[serde(flatten)]
        members: Value,
        object: &'a RawValue,
    }

    let json = object.json.bytes();
    let Versioned { api_version } = serde_json::from_slice(&json)?;
    let key = &object.key;
    let (group, version) = split_api_version(&api_version);
    if !guest.metadata.matches(&key.kind, version) {
        return Ok(None);
    }
    let kind = json!({"group": group, "version": version, "kind": key.kind.kind});
    let resource = json!({"group": group, "version": version, "resource": key.kind.plural()});
    let members = json!({
        "uid": object.uid.as_deref().unwrap_or_default(), "name": key.name, "namespace": key.namespace,
        "kind": kind, "resource": resource, "requestKind": kind, "requestResource": resource,
        "operation": "CREATE", "userInfo": {}, "dryRun": false,
    });
    let mut host_calls = HostCalls::before_creating(key, cluster.clone());
    let reply = guest.validate(
        &Request {
            members,
            object: serde_json::from_slice(&json)?,
        },
        &mut host_calls,
    )?;
    Ok(Some(Audit {
        id,
        reply,
        unseen: host_calls.unseen,
        refused: host_calls.refused,
    }))
}

fn outcome(guest: &Validator, snapshot: &Snapshot, audits: Vec<Audit>) -> Outcome {
    let mut outcome = Outcome {
        rules: vec![status(guest, snapshot, &audits)],
        ..Outcome::default()
    };
    let mut note = |message| {
        outcome.notes.push(Note {
            message,
            source: None,
        })
    };
    let mutated = audits
        .iter()
        .filter(|audit| {
            audit
                .reply
                .as_ref()
                .is_ok_and(|reply| reply.mutated_object.is_some())
        })
        .count();
    if mutated > 0 {
        note(format!(
            "policy `{}` would change {} on admission",
            guest.name,
            counted(mutated, "object")
        ));
    }
    if guest.metadata.background_audit == Some(false) && !audits.is_empty() {
        note(format!(
            "policy `{}` opts out of audits, so it may depend on a requester or an old object, which a scan lacks",
            guest.name
        ));
    }

    for Audit {
        id, reply, unseen, ..
    } in audits
    {
        let key = &snapshot.objects[id as usize].key;
        let namespace = (!key.namespace.is_empty()).then(|| key.namespace.to_string());
        let object = ObjectRef {
            kind: key.kind.as_ref().clone(),
            namespace,
            name: key.name.to_string(),
        };
        let mut report = |severity, message| {
            outcome
                .findings
                .push(guest.finding(severity, message, object.clone(), Some(id)))
        };
        match reply {
            Ok(reply) => match reply.rejection() {
                // Many policies reject whenever a look-up fails, which says nothing of the object.
                Some(message) if unseen.is_some() => report(Severity::Info, message),
                Some(message) => report(Severity::Error, message),
                None => reply
                    .warnings
                    .into_iter()
                    .flatten()
                    .for_each(|warning| report(Severity::Info, warning)),
            },
            Err(_) if unseen.is_some() => {}
            Err(error) => {
                outcome.problems.push(Note {
                    message: format!("policy `{}` failed on {key}: {error:#}", guest.name),
                    source: Some(id),
                });
            }
        }
    }
    outcome
}

fn status(guest: &Validator, snapshot: &Snapshot, audits: &[Audit]) -> RuleStatus {
    let resources = guest.metadata.resources();
    let audited = guest.metadata.audited();
    let unavailable = snapshot
        .scope
        .iter()
        .find_map(|scope| match &scope.coverage {
            Coverage::Unavailable(reason) if audited.wants(&scope.kind) => Some(reason.clone()),
            _ => None,
        });
    let blind: Vec<_> = audits
        .iter()
        .filter_map(|audit| audit.unseen.as_ref().or(audit.refused.as_ref()))
        .collect();
    let failed = audits.iter().filter(|audit| audit.reply.is_err()).count();
    let (status, reason) = match blind.first() {
        _ if resources.is_empty() => (
            Status::Skipped,
            Some("its metadata has no rule for CREATE; `kwctl annotate` adds metadata".into()),
        ),
        _ if audits.is_empty() => (
            Status::Skipped,
            unavailable.or_else(|| Some(format!("the input has no {}", resources.join(", ")))),
        ),
        Some(reason) => (
            Status::Partial,
            Some(format!(
                "a host call failed for {}: {reason}",
                counted(blind.len(), "object")
            )),
        ),
        None if failed > 0 => (
            Status::Partial,
            Some(format!("it failed on {}", counted(failed, "object"))),
        ),
        None if unavailable.is_some() => (Status::Partial, unavailable),
        None => (Status::Evaluated, None),
    };
    let is_plain = |resource: &&str| {
        resource.starts_with(char::is_alphabetic)
            && resource
                .chars()
                .all(|letter| letter.is_ascii_alphanumeric())
    };
    let can_be_supplied =
        audits.is_empty() && !resources.is_empty() && resources.iter().all(is_plain);
    let remedy = can_be_supplied.then(|| format!("kubectl get {} -A -o json", resources.join(",")));
    RuleStatus {
        rule: guest.name.to_string(),
        status,
        reason,
        remedy,
    }
}
