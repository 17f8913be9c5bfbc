//! One reading of a cluster, for a command that runs once. It grows with each list that is asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIVersions;
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::list::ListRequest;
use podsane_objects::mask::Selection;
use podsane_objects::object::Object;
use podsane_objects::store::{Coverage, KindScope, Snapshot};
use tokio::runtime::{Builder, Runtime};

use crate::api::{Api, SHORT_WAIT, escaped};
use crate::discovery::{Discovery, Found, ServedKind, is_optional, not_served};
use crate::failure::Failure;
use crate::kubeconfig::ClusterOptions;
use crate::listed::ListedKind;
use crate::pages;

/// Enough for the kinds of one namespace to be read together.
const LISTS_AT_ONCE: usize = 16;

/// Past this many namespaces, one list of the whole cluster is quicker than one for each.
const MOST_NAMESPACES_APART: usize = 50;

/// Every method blocks.
pub struct Live {
    api: Api,
    runtime: Runtime,
    kinds: BTreeMap<GroupKind, WantedKind>,
    /// A list that is forbidden for the whole cluster is asked again for this namespace.
    own_namespace: String,
}

struct WantedKind {
    served: Found,
    is_optional: bool,
    masker: Masker,
    listed: ListedKind,
}

/// A kind of which some list failed.
pub struct UnreadKind<'a> {
    pub kind: &'a GroupKind,
    pub failure: &'a Failure,
    /// It is an add-on's kind, or a whole group that a wildcard matched.
    pub is_optional: bool,
    /// Other lists of the kind were answered.
    pub is_partly_read: bool,
}

impl Live {
    /// Finds where the selected kinds are served, and lists nothing yet. It fails when the server cannot be reached or
    /// does not accept the credentials. Without a namespace, the user's own is that of the context.
    pub fn connect(
        options: &ClusterOptions,
        selection: &Selection,
        namespace: Option<&str>,
    ) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        let api = runtime.block_on(Api::new(options))?;
        let discovered = runtime.block_on(async {
            // Every user may read /api, so its failure ends the run. Discovery does not wait for it.
            let reached = api.get_json::<APIVersions>("/api");
            let discovering = async { Ok(Discovery::new(&api).find_all(selection).await) };
            let (_, discovered) = futures::future::try_join(reached, discovering).await?;
            discovered
        });
        let discovered =
            discovered.with_context(|| format!("cannot read the cluster at {}", api.server))?;
        let wanted = |(kind, served): (GroupKind, Found)| {
            let wanted = WantedKind {
                served,
                is_optional: is_optional(selection, &kind) || kind.kind == "*",
                masker: Masker::new(&selection.mask_for(&kind)),
                listed: ListedKind::default(),
            };
            (kind, wanted)
        };
        Ok(Self {
            kinds: discovered.into_iter().map(wanted).collect(),
            own_namespace: namespace.unwrap_or(&api.default_namespace).to_owned(),
            api,
            runtime,
        })
    }

    /// The context, or else the server.
    pub fn name(&self) -> &str {
        self.api.context.as_deref().unwrap_or(&self.api.server)
    }

    pub fn server(&self) -> &str {
        &self.api.server
    }

    pub fn own_namespace(&self) -> &str {
        &self.own_namespace
    }

    /// Lists every selected kind. With a namespace, it lists that one and the cluster-scoped kinds.
    pub fn read_all(&mut self, namespace: Option<&str>) {
        let requests = self
            .kinds
            .keys()
            .map(|kind| ListRequest::all(kind, namespace));
        self.read(requests.collect());
    }

    /// Sends those of the requests that can add something, and says whether there were any. A failure is no error: it
    /// shows in the snapshot's scope and in `unread_kinds`.
    pub fn read(&mut self, requests: Vec<ListRequest>) -> bool {
        let requests = self.still_needed(requests);
        if requests.is_empty() {
            return false;
        }
        self.send(&requests);
        // Many users may list only in their own namespace.
        let was_forbidden = |request: &ListRequest| {
            let failure = self.kinds[&request.kind].listed.failed.get(request);
            request.namespace.is_none() && matches!(failure, Some(Failure::Forbidden(_)))
        };
        let narrower = requests
            .into_iter()
            .filter(was_forbidden)
            .map(|request| ListRequest {
                namespace: Some(self.own_namespace.clone()),
                ..request
            });
        self.send(&self.still_needed(narrower.collect()));
        true
    }

    /// Reads again what was listed in these namespaces, the cluster-scoped kinds, and what selectors found.
    pub fn reread(&mut self, namespaces: &BTreeSet<String>) {
        let mut requests = BTreeSet::new();
        for (kind, wanted) in &mut self.kinds {
            let Ok(Some(served)) = &wanted.served else {
                continue;
            };
            requests.extend(wanted.listed.take_selections());
            let in_namespace = |namespace: &String| ListRequest::all(kind, Some(namespace));
            match wanted.listed.coverage() {
                Coverage::Complete
                    if !served.namespaced || namespaces.len() > MOST_NAMESPACES_APART =>
                {
                    requests.insert(ListRequest::all(kind, None));
                }
                Coverage::Complete => requests.extend(namespaces.iter().map(in_namespace)),
                Coverage::Namespaces(listed) => {
                    let stale = listed.iter().filter(|name| namespaces.contains(*name));
                    requests.extend(stale.map(in_namespace));
                }
                _ => {}
            }
        }
        self.send(&requests);
        // What could not be read again must not confirm a finding, so the first reading of that kind is dropped.
        for request in &requests {
            if let Some(wanted) = self.kinds.get_mut(&request.kind)
                && wanted.listed.failed.contains_key(request)
            {
                wanted.listed.objects.clear();
                wanted.listed.answered.clear();
            }
        }
    }

    pub fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for (kind, wanted) in &self.kinds {
            let coverage = match &wanted.served {
                Ok(Some(_)) => wanted.listed.coverage(),
                Ok(None) if wanted.is_optional => Coverage::Complete,
                Ok(None) => Coverage::Unavailable(not_served(kind)),
                Err(failure) => Coverage::Unavailable(format!("{kind}: {failure}")),
            };
            snapshot
                .objects
                .extend(wanted.listed.objects.values().cloned());
            snapshot.scope.push(KindScope {
                kind: kind.clone(),
                coverage,
            });
        }
        snapshot
    }

    pub fn unread_kinds(&self) -> impl Iterator<Item = UnreadKind<'_>> {
        self.kinds.iter().filter_map(|(kind, wanted)| {
            Some(UnreadKind {
                kind,
                failure: wanted
                    .served
                    .as_ref()
                    .err()
                    .or(wanted.listed.failed.values().next())?,
                is_optional: wanted.is_optional,
                is_partly_read: !wanted.listed.answered.is_empty(),
            })
        })
    }

    pub fn has_read_anything(&self) -> bool {
        self.kinds
            .values()
            .any(|wanted| !wanted.listed.answered.is_empty())
    }

    /// A list in a misspelt namespace is empty, and would pass for a healthy one.
    pub fn lacks_namespace(&self, namespace: &str) -> bool {
        let mut keys = self
            .kinds
            .values()
            .flat_map(|wanted| wanted.listed.objects.keys());
        if keys.any(|key| *key.namespace == *namespace) {
            return false;
        }
        let path = format!("/api/v1/namespaces/{}", escaped(namespace));
        let answer = self.runtime.block_on(self.api.get(&path, SHORT_WAIT));
        matches!(answer, Err(Failure::NotFound(_)))
    }

    fn still_needed(&self, requests: Vec<ListRequest>) -> BTreeSet<ListRequest> {
        let needed = |mut request: ListRequest| {
            let (wanted, served) = self.served(&request.kind)?;
            request.namespace.take_if(|_| !served.namespaced);
            (!wanted.listed.is_settled(&request)).then_some(request)
        };
        let requests: BTreeSet<_> = requests.into_iter().filter_map(needed).collect();
        let is_within_another = |request: &ListRequest| {
            let wider = [None, request.namespace.as_deref()]
                .map(|namespace| ListRequest::all(&request.kind, namespace));
            wider
                .iter()
                .any(|wider| wider != request && requests.contains(wider))
        };
        requests
            .iter()
            .filter(|request| !is_within_another(request))
            .cloned()
            .collect()
    }

    fn served(&self, kind: &GroupKind) -> Option<(&WantedKind, &ServedKind)> {
        let wanted = self.kinds.get(kind)?;
        Some((wanted, wanted.served.as_ref().ok()?.as_ref()?))
    }

    fn send(&mut self, requests: &BTreeSet<ListRequest>) {
        let progress = progress_bar();
        let lists = requests.iter().filter_map(|request| {
            let (wanted, served) = self.served(&request.kind)?;
            let objects = list(&self.api, served, request, &wanted.masker, &progress);
            Some(async move { (request, objects.await) })
        });
        let answers = futures::stream::iter(lists).buffer_unordered(LISTS_AT_ONCE);
        // They are applied in the order in which they ended, so that a later state of an object replaces an earlier one.
        for (request, answer) in self.runtime.block_on(answers.collect::<Vec<_>>()) {
            let Some(wanted) = self.kinds.get_mut(&request.kind) else {
                continue;
            };
            match answer {
                Ok(objects) => wanted.listed.add(request.clone(), objects),
                Err(failure) => {
                    wanted.listed.failed.insert(request.clone(), failure);
                }
            }
        }
    }
}

async fn list(
    api: &Api,
    served: &ServedKind,
    request: &ListRequest,
    masker: &Masker,
    progress: &ProgressBar,
) -> Result<Vec<Arc<Object>>, Failure> {
    let mut objects = Vec::new();
    let take = |page: pages::Page| {
        if page.first {
            objects.clear();
        }
        progress.inc(page.objects.len() as u64);
        progress.set_message(served.plural.clone());
        objects.extend(page.objects);
    };
    pages::list(api, served, request, masker, take).await?;
    Ok(objects)
}

/// It draws only when stderr is a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template(
        "{spinner} reading the cluster: {human_pos} objects in {elapsed} {msg}",
    );
    let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(200));
    }
    bar
}
