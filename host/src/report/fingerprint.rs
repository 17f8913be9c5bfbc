//! The identities by which a CI system follows a finding from commit to commit.

use hashbrown::HashMap;
use podsane_objects::object::Location;
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::model::Finding;

/// One for each finding, and unique. It stays the same when lines move. CI systems have stored these, so a change
/// to what goes into one would close and reopen every alert.
pub fn fingerprints(findings: &[Finding]) -> impl Iterator<Item = String> {
    let mut repeats = HashMap::<_, u32>::new();
    findings.iter().map(move |finding| {
        let path = finding.location.as_ref().map(Location::repository_path);
        let identity = (
            &finding.policy,
            &finding.rule,
            &finding.object,
            &finding.address,
            path,
        );
        fingerprint(&(
            identity,
            repeats
                .entry(identity)
                .and_modify(|count| *count += 1)
                .or_default(),
        ))
    })
}

pub fn fingerprint(identity: &impl Serialize) -> String {
    format!(
        "{:.32x}",
        Sha256::digest(serde_json::to_vec(identity).unwrap_or_default())
    )
}
