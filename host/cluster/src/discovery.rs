//! Asks a server where it serves a kind.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::{join_all, try_join_all};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::{KindPattern, Selected, Selection};
use podsane_objects::object::ObjectKey;
use tokio::sync::Mutex;

use crate::api::{Api, escaped};
use crate::failure::Failure;

/// Long enough for all the kinds of one reading to share one answer.
const GROUPS_LIFETIME: Duration = Duration::from_secs(5);

/// Where and how a cluster serves a kind.
#[derive(Clone, Debug)]
pub struct ServedKind {
    pub kind: Arc<GroupKind>,
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
}

impl ServedKind {
    /// The collection in one namespace, or in all.
    pub fn path(&self, namespace: Option<&str>) -> String {
        let root = root_path(&self.api_version);
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{root}/namespaces/{}/{}", escaped(namespace), self.plural),
            None => format!("{root}/{}", self.plural),
        }
    }

    /// None for a name that no object can have. Names come from requesters and policies, and must not steer a
    /// request to another path.
    pub fn object_path(&self, key: &ObjectKey) -> Option<String> {
        let is_segment =
            |name: &str| !matches!(name, "" | "." | "..") && !name.contains(['/', '%']);
        let is_valid = is_segment(&key.name) && (!self.namespaced || is_segment(&key.namespace));
        is_valid.then(|| format!("{}/{}", self.path(Some(&key.namespace)), escaped(&key.name)))
    }
}

fn root_path(api_version: &str) -> String {
    if api_version.contains('/') {
        format!("/apis/{api_version}")
    } else {
        format!("/api/{api_version}")
    }
}

/// None is a kind that the cluster does not serve.
pub type Found = Result<Option<ServedKind>, Failure>;

/// Each group with its `apiVersion`s. The server lists the most stable one first.
type Groups = Result<Arc<BTreeMap<String, Vec<String>>>, Failure>;

pub struct Discovery {
    api: Api,
    groups: Mutex<Option<(Instant, Groups)>>,
}

impl Discovery {
    pub fn new(api: &Api) -> Self {
        Self {
            api: api.clone(),
            groups: Mutex::new(None),
        }
    }

    /// Where the object is, if it exists.
    pub async fn object_path(&self, key: &ObjectKey) -> Result<String, Failure> {
        let resource = self
            .find(&key.kind)
            .await?
            .ok_or_else(|| Failure::NotFound(not_served(&key.kind)))?;
        resource
            .object_path(key)
            .ok_or_else(|| Failure::NotFound("no object can have that name".into()))
    }

    pub(crate) async fn find(&self, kind: &GroupKind) -> Found {
        Ok(self
            .in_group(&kind.group)
            .await?
            .into_iter()
            .find(|resource| *resource.kind == *kind))
    }

    /// Each kind that the selection wants from a cluster. The kind `*` stands for a wildcard's group that failed.
    pub(crate) async fn find_all(
        &self,
        selection: &Selection,
    ) -> Result<BTreeMap<GroupKind, Found>, Failure> {
        let named = named_kinds(selection);
        let mut wildcards = BTreeSet::new();
        for selected in live(selection) {
            match &selected.kinds {
                KindPattern::One(_) => {}
                KindPattern::Resource { group, .. } if group != "*" => {
                    wildcards.insert(group.clone());
                }
                KindPattern::Resource { .. } | KindPattern::CustomResources => {
                    wildcards.extend(self.groups().await?.keys().cloned().chain([String::new()]));
                }
            }
        }
        let groups: BTreeSet<_> = named
            .iter()
            .map(|kind| &kind.group)
            .chain(&wildcards)
            .collect();
        let answers = join_all(groups.iter().map(|group| self.in_group(group))).await;

        let mut found: BTreeMap<_, Found> =
            named.iter().map(|kind| (kind.clone(), Ok(None))).collect();
        for (group, answer) in groups.into_iter().zip(answers) {
            match answer {
                Ok(mut served) => {
                    served.retain(|resource| {
                        live(selection).any(|selected| selected.kinds.matches(&resource.kind))
                    });
                    found.extend(
                        served
                            .into_iter()
                            .map(|resource| ((*resource.kind).clone(), Ok(Some(resource)))),
                    );
                }
                Err(failure) => {
                    let wildcard = wildcards
                        .contains(group)
                        .then(|| GroupKind::new(group, "*"));
                    let kinds = named
                        .iter()
                        .filter(|kind| kind.group == *group)
                        .cloned()
                        .chain(wildcard);
                    found.extend(kinds.map(|kind| (kind, Err(failure.clone()))));
                }
            }
        }
        Ok(found)
    }

    /// All but the core group.
    async fn groups(&self) -> Groups {
        let asked = Instant::now();
        let mut known = self.groups.lock().await;
        match &*known {
            Some((at, Ok(groups))) if at.elapsed() < GROUPS_LIFETIME => return Ok(groups.clone()),
            // Those who waited for a request share its failure, or each would wait for its own in turn.
            Some((at, Err(failure))) if *at > asked => return Err(failure.clone()),
            _ => {}
        }
        let list = self.api.get_json::<APIGroupList>("/apis").await;
        let with_versions = |group: APIGroup| {
            let versions = group
                .versions
                .into_iter()
                .map(|version| version.group_version);
            (group.name, versions.collect())
        };
        let groups =
            list.map(|list| Arc::new(list.groups.into_iter().map(with_versions).collect()));
        *known = Some((Instant::now(), groups.clone()));
        groups
    }

    /// The kinds that can be listed, each in its most stable version.
    async fn in_group(&self, group: &str) -> Result<Vec<ServedKind>, Failure> {
        let versions = match group {
            "" => vec!["v1".to_owned()],
            _ => self.groups().await?.get(group).cloned().unwrap_or_default(),
        };
        let read = async |version: String| {
            self.api
                .get_json::<APIResourceList>(&root_path(&version))
                .await
        };
        let mut served = BTreeMap::new();
        for list in try_join_all(versions.into_iter().map(read)).await? {
            for resource in list.resources {
                // A name with a slash is that of a subresource.
                if resource.name.contains('/') || !resource.verbs.iter().any(|verb| verb == "list")
                {
                    continue;
                }
                served
                    .entry(resource.kind)
                    .or_insert_with_key(|kind| ServedKind {
                        kind: Arc::new(GroupKind::new(group, kind)),
                        api_version: list.group_version.clone(),
                        plural: resource.name,
                        namespaced: resource.namespaced,
                    });
            }
        }
        Ok(served.into_values().collect())
    }
}

/// The kinds that the selection names one by one, and wants from a cluster.
pub fn named_kinds(selection: &Selection) -> BTreeSet<GroupKind> {
    let named = |selected: &Selected| match &selected.kinds {
        KindPattern::One(kind) if kind.group != EVIDENCE_GROUP => Some(kind.clone()),
        _ => None,
    };
    live(selection).filter_map(named).collect()
}

/// Whether every policy that reads the kind takes a cluster that does not serve it to have none of it.
pub fn is_optional(selection: &Selection, kind: &GroupKind) -> bool {
    let mut needs = live(selection)
        .filter(|selected| selected.kinds.matches(kind))
        .peekable();
    needs.peek().is_some() && needs.all(|selected| selected.optional)
}

fn live(selection: &Selection) -> impl Iterator<Item = &Selected> {
    selection.0.iter().filter(|selected| selected.live)
}

pub fn not_served(kind: &GroupKind) -> String {
    format!("the cluster does not serve {kind}")
}
