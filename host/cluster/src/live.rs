//! One reading of a cluster, for a command that runs once.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIVersions;
use podsane_objects::json::masker::Masker;
use podsane_objects::mask::Selection;
use podsane_objects::object::Object;
use podsane_objects::store::{Coverage, KindScope, Snapshot};
use tokio::runtime::{Builder, Runtime};

use crate::api::{Api, SHORT_WAIT, escaped};
use crate::discovery::{Discovery, Resource, is_optional, not_served};
use crate::failure::Failure;
use crate::kubeconfig::ClusterOptions;
use crate::pages;

/// Past this many, one list of the whole cluster is quicker than one for each namespace.
const MOST_NAMESPACES_APART: usize = 50;

/// Every method blocks.
pub struct Live {
    api: Api,
    discovery: Discovery,
    runtime: Runtime,
}

impl Live {
    /// Fails when the server cannot be reached, or does not accept the credentials.
    pub fn connect(options: &ClusterOptions) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let api = runtime.block_on(Api::new(options))?;
        let greeting = runtime.block_on(api.get_json::<APIVersions>("/api"));
        greeting.with_context(|| format!("cannot read the cluster at {}", api.server))?;
        Ok(Self {
            discovery: Discovery::new(&api),
            api,
            runtime,
        })
    }

    /// The context, or else the server.
    pub fn name(&self) -> &str {
        self.api.context.as_deref().unwrap_or(&self.api.server)
    }

    /// With a namespace, reads that one and the cluster-scoped kinds.
    pub fn read(&self, selection: &Selection, namespace: Option<&str>) -> Result<Snapshot> {
        let namespace = namespace.filter(|name| !name.is_empty());
        let progress = progress();
        let mut snapshot = Snapshot::default();
        let (mut refusals, mut has_read) = (Vec::new(), false);
        for (kind, resource) in self.run(self.discovery.find_all(selection))? {
            let read = |resource: Resource| {
                let coverage = match namespace.filter(|_| resource.namespaced) {
                    Some(namespace) => Coverage::Namespaces(vec![namespace.to_owned()]),
                    None => Coverage::Complete,
                };
                Ok((
                    self.runtime
                        .block_on(self.list(&resource, namespace, selection, &progress))?,
                    coverage,
                ))
            };
            let is_optional = is_optional(selection, &kind);
            let coverage = match resource.and_then(|resource| resource.map(read).transpose()) {
                Ok(Some((objects, coverage))) => {
                    snapshot.objects.extend(objects);
                    has_read = true;
                    coverage
                }
                Ok(None) if is_optional => Coverage::Complete,
                Ok(None) => Coverage::Unavailable(not_served(&kind)),
                Err(Failure::Forbidden(reason) | Failure::NotFound(reason)) => {
                    Coverage::Unavailable(reason)
                }
                // An add-on that is down, or one group of a wildcard, must not hide the rest of the cluster.
                Err(failure) if is_optional || kind.kind == "*" => {
                    Coverage::Unavailable(format!("{kind}: {failure}"))
                }
                Err(failure) => bail!(
                    "cannot list {kind} objects at {}: {failure}",
                    self.api.server
                ),
            };
            if let Coverage::Unavailable(reason) = &coverage {
                refusals.push(reason.clone());
            }
            snapshot.scope.push(KindScope { kind, coverage });
        }
        if let Some(reason) = refusals.first().filter(|_| !has_read) {
            bail!(
                "nothing could be read from the cluster at {}: {reason}",
                self.api.server
            );
        }
        if let Some(namespace) = namespace {
            self.check_namespace(namespace, &snapshot)?;
        }
        Ok(snapshot)
    }

    /// The snapshot, with these namespaces and the cluster-scoped kinds as they are now.
    pub fn reread(
        &self,
        old: &Snapshot,
        selection: &Selection,
        namespaces: &BTreeSet<String>,
    ) -> Result<Snapshot> {
        let progress = progress();
        let resources = self.run(self.discovery.find_all(selection))?;
        let mut snapshot = Snapshot {
            scope: old.scope.clone(),
            ..Snapshot::default()
        };
        for KindScope { kind, coverage } in &old.scope {
            let stale: BTreeSet<&str> = match coverage {
                Coverage::Unavailable(_) => continue,
                Coverage::Namespaces(read) => read
                    .iter()
                    .filter(|n| namespaces.contains(*n))
                    .map(|n| &**n)
                    .collect(),
                _ => namespaces.iter().map(String::as_str).collect(),
            };
            let resource = match resources.get(kind) {
                Some(Ok(Some(resource))) => resource,
                Some(Ok(None)) if is_optional(selection, kind) => continue,
                Some(Err(failure)) => bail!("cannot read {kind} objects again: {failure}"),
                _ => bail!("the cluster no longer serves {kind}"),
            };
            let list = |namespace| self.run(self.list(resource, namespace, selection, &progress));
            if !resource.namespaced
                || (stale.len() > MOST_NAMESPACES_APART && *coverage == Coverage::Complete)
            {
                snapshot.objects.extend(list(None)?);
                continue;
            }
            let is_kept = |object: &&Arc<Object>| {
                *object.key.kind == *kind && !stale.contains(&*object.key.namespace)
            };
            snapshot
                .objects
                .extend(old.objects.iter().filter(is_kept).cloned());
            for namespace in stale.into_iter().filter(|namespace| !namespace.is_empty()) {
                snapshot.objects.extend(list(Some(namespace))?);
            }
        }
        Ok(snapshot)
    }

    async fn list(
        &self,
        resource: &Resource,
        namespace: Option<&str>,
        selection: &Selection,
        progress: &ProgressBar,
    ) -> Result<Vec<Arc<Object>>, Failure> {
        progress.set_message(resource.plural.clone());
        progress.set_position(0);
        let mut objects = Vec::new();
        let take = |page: pages::Page| {
            if page.first {
                objects.clear();
            }
            objects.extend(page.objects);
            progress.set_position(objects.len() as u64);
        };
        pages::list(
            &self.api,
            resource,
            namespace,
            &Masker::new(&selection.mask_for(&resource.kind)),
            take,
        )
        .await?;
        Ok(objects)
    }

    /// A list in a misspelt namespace is empty, and would pass for a healthy one.
    fn check_namespace(&self, namespace: &str, snapshot: &Snapshot) -> Result<()> {
        if snapshot
            .objects
            .iter()
            .any(|object| *object.key.namespace == *namespace)
        {
            return Ok(());
        }
        let path = format!("/api/v1/namespaces/{}", escaped(namespace));
        let answer = self.runtime.block_on(self.api.get(&path, SHORT_WAIT));
        ensure!(
            !matches!(answer, Err(Failure::NotFound(_))),
            "the cluster has no namespace `{namespace}`"
        );
        Ok(())
    }

    fn run<T>(&self, request: impl Future<Output = Result<T, Failure>>) -> Result<T> {
        self.runtime
            .block_on(request)
            .with_context(|| format!("cannot read the cluster at {}", self.api.server))
    }
}

/// Draws only when stderr is a terminal.
fn progress() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} listing {msg}: {human_pos}");
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
