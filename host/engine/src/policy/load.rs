//! From `policies.yaml` to policies that are ready to run.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use bytesize::ByteSize;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::{KindPattern, Selected, Selection};
use podsane_objects::store::Indexer;

use super::config::{self, Entry, Module};
use super::configured::Policy;
use crate::guest::{self, Grants, Loaded, Setup};
use crate::sandbox::Sandbox;

pub const BUILT_IN_COMPONENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/component.wasm"));
pub const BUILT_IN_KUBEWARDEN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/kubewarden.wasm"));

/// Compiling is outside the sandbox's limits, so its input has one.
const LARGEST_MODULE: ByteSize = ByteSize::mib(128);

pub struct Policies {
    /// In the order of their names.
    pub loaded: Vec<Arc<Policy>>,
    /// Each error names its policy.
    pub failed: Vec<Error>,
    /// What reviews look up and components scan.
    pub context: Selection,
    /// That, and the whole objects that Kubewarden policies review in a scan.
    pub selection: Arc<Selection>,
}

impl Policies {
    /// Fails only when the file itself is wrong. A policy that does not load leaves the others running.
    pub fn load(sandbox: &Sandbox, file: Option<&Path>) -> Result<Self> {
        Ok(Self::from_entries(sandbox, config::read(file)?))
    }

    pub fn from_entries(sandbox: &Sandbox, entries: BTreeMap<String, Entry>) -> Self {
        let mut guests = Vec::new();
        let mut failed = Vec::new();
        for (name, entry) in entries {
            match load_guest(sandbox, &name, &entry) {
                Ok(guest) => guests.push((
                    Arc::<str>::from(name),
                    granted(&guest.context, &entry),
                    entry,
                    guest,
                )),
                Err(error) => failed.push(error.context(format!("policy `{name}` did not load"))),
            }
        }
        let context = Selection(
            guests
                .iter()
                .flat_map(|(_, granted, ..)| granted.0.clone())
                .collect(),
        );
        let audited = guests
            .iter()
            .flat_map(|(.., guest)| guest.audited.0.clone());
        let selection = Arc::new(Selection(
            context.0.iter().cloned().chain(audited).collect(),
        ));

        let assemble = |(name, granted, entry, guest): (Arc<str>, Selection, Entry, Loaded)| {
            let grants = Grants {
                policy: name.clone(),
                refused: refused(&guest.context, &granted),
                context: granted,
                capabilities: entry.capabilities.clone().unwrap_or(guest.capabilities),
                stored: selection.clone(),
                maskers: Default::default(),
            };
            let Loaded {
                abi,
                guest,
                rules,
                audited,
                indexed,
                free_text,
                ..
            } = guest;
            Arc::new(Policy {
                name,
                entry,
                abi,
                rules,
                audited,
                indexed,
                free_text,
                grants: Arc::new(grants),
                guest,
            })
        };
        Self {
            loaded: guests.into_iter().map(assemble).collect(),
            failed,
            context,
            selection,
        }
    }

    pub fn indexers(&self) -> Vec<Arc<dyn Indexer>> {
        self.loaded
            .iter()
            .map(|policy| policy.clone() as _)
            .collect()
    }

    /// For a caller that cannot go on without every policy.
    pub fn all_or_error(mut self) -> Result<Self> {
        if self.failed.is_empty() {
            Ok(self)
        } else {
            Err(self.failed.remove(0))
        }
    }
}

fn load_guest(sandbox: &Sandbox, name: &str, entry: &Entry) -> Result<Loaded> {
    let own_timeout = entry
        .timeout_seconds
        .map(|seconds| Duration::from_secs(seconds.get().into()));
    let setup = Setup {
        name: name.into(),
        settings: serde_json::to_vec(&entry.settings)?,
        scan: sandbox.limits.scan_budget(),
        review: sandbox.limits.review_budget(own_timeout),
    };
    match &entry.module {
        Module::BuiltIn => guest::load(sandbox, BUILT_IN_COMPONENT, setup),
        Module::File(path) => read_module(path)
            .and_then(|wasm| guest::load(sandbox, &wasm, setup))
            .with_context(|| path.display().to_string()),
    }
}

fn read_module(path: &Path) -> Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a file");
    ensure!(
        metadata.len() <= LARGEST_MODULE.as_u64(),
        "it is past the limit of {LARGEST_MODULE} for a module"
    );
    Ok(fs::read(path)?)
}

fn granted(wanted: &Selection, entry: &Entry) -> Selection {
    let grants: &[GroupKind] = match (&entry.grants, &entry.module) {
        (Some(grants), _) => grants,
        (None, Module::BuiltIn) => return wanted.clone(),
        (None, Module::File(_)) => &[],
    };
    let narrowed = wanted.0.iter().flat_map(|selected| {
        let kinds = grants.iter().filter(|kind| selected.kinds.matches(kind));
        kinds.map(|kind| Selected {
            kinds: KindPattern::One(kind.clone()),
            ..selected.clone()
        })
    });
    Selection(narrowed.collect())
}

fn refused(wanted: &Selection, granted: &Selection) -> Vec<GroupKind> {
    let refused_kind = |selected: &Selected| match &selected.kinds {
        KindPattern::One(kind) if !granted.wants(kind) => Some(kind.clone()),
        _ => None,
    };
    let mut kinds: Vec<_> = wanted.0.iter().filter_map(refused_kind).collect();
    kinds.sort();
    kinds.dedup();
    kinds
}
