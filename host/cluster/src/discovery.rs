//! Asks a server where it serves a kind.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIGroupList, APIResourceList};
use podsane_objects::kind::{EVIDENCE_GROUP, GroupKind};
use podsane_objects::mask::{KindPattern, Selection};

use super::api::{Api, Failure, escaped};

#[derive(Clone, Debug)]
pub struct Resource {
    pub kind: Arc<GroupKind>,
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
}

impl Resource {
    /// The collection in one namespace, or in all.
    pub fn path(&self, namespace: Option<&str>) -> String {
        let (root, plural) = (root(&self.api_version), &self.plural);
        match namespace.filter(|_| self.namespaced) {
            Some(namespace) => format!("{root}/namespaces/{}/{plural}", escaped(namespace)),
            None => format!("{root}/{plural}"),
        }
    }
}

fn root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// The kinds that the selection names one by one, and wants from a cluster.
pub fn named_kinds(selection: &Selection) -> BTreeSet<GroupKind> {
    let named = |pattern: &KindPattern| match pattern {
        KindPattern::One(kind) if kind.group != EVIDENCE_GROUP => Some(kind.clone()),
        _ => None,
    };
    live_patterns(selection).filter_map(named).collect()
}

fn live_patterns(selection: &Selection) -> impl Iterator<Item = &KindPattern> {
    selection.0.iter().filter(|selected| selected.live).map(|selected| &selected.kinds)
}

pub async fn find(api: &Api, kind: &GroupKind) -> Result<Resource, Failure> {
    let served = in_group(api, &kind.group).await?;
    served.into_iter().find(|resource| *resource.kind == *kind).ok_or_else(|| Failure::NotFound(not_served(kind)))
}

/// Where each kind that the selection wants from a cluster is, or why it is nowhere.
pub async fn find_all(
    api: &Api,
    selection: &Selection,
) -> Result<BTreeMap<GroupKind, Result<Resource, String>>, Failure> {
    let named = named_kinds(selection);
    let mut groups: BTreeSet<_> = named.iter().map(|kind| kind.group.clone()).collect();
    for pattern in live_patterns(selection) {
        match pattern {
            KindPattern::One(_) => {}
            KindPattern::Resource { group, .. } if group != "*" => drop(groups.insert(group.clone())),
            KindPattern::Resource { .. } | KindPattern::CustomResources => {
                let served: APIGroupList = api.get_json("/apis").await?;
                groups.extend(served.groups.into_iter().map(|group| group.name).chain([String::new()]));
            }
        }
    }
    groups.remove(EVIDENCE_GROUP);

    let mut found: BTreeMap<_, _> = named.iter().map(|kind| (kind.clone(), Err(not_served(kind)))).collect();
    for group in groups {
        match in_group(api, &group).await {
            Ok(mut served) => {
                served.retain(|resource| live_patterns(selection).any(|pattern| pattern.matches(&resource.kind)));
                found.extend(served.into_iter().map(|resource| (resource.kind.as_ref().clone(), Ok(resource))));
            }
            Err(failure) if named.iter().any(|kind| kind.group == group) => return Err(failure),
            // An aggregated API that is down must not fail every wildcard.
            Err(failure) => drop(found.insert(GroupKind::new(&group, "*"), Err(format!("{group}: {failure}")))),
        }
    }
    Ok(found)
}

fn not_served(kind: &GroupKind) -> String {
    format!("the cluster does not serve {kind}")
}

/// The kinds that can be listed, each in the most preferred version that has it.
async fn in_group(api: &Api, group: &str) -> Result<Vec<Resource>, Failure> {
    let versions = match group {
        "" => vec!["v1".to_owned()],
        group => match api.get_json::<APIGroup>(&format!("/apis/{}", escaped(group))).await {
            Ok(APIGroup { preferred_version, mut versions, .. }) => {
                versions.sort_by_key(|version| Some(version) != preferred_version.as_ref());
                versions.into_iter().map(|version| version.group_version).collect()
            }
            Err(Failure::NotFound(_)) => Vec::new(),
            Err(failure) => return Err(failure),
        },
    };
    let mut found = Vec::<Resource>::new();
    for api_version in versions {
        for served in api.get_json::<APIResourceList>(&root(&api_version)).await?.resources {
            let can_list = !served.name.contains('/') && served.verbs.iter().any(|verb| verb == "list");
            if can_list && !found.iter().any(|resource| resource.kind.kind == served.kind) {
                found.push(Resource {
                    kind: Arc::new(GroupKind::new(group, &served.kind)),
                    api_version: api_version.clone(),
                    plural: served.name,
                    namespaced: served.namespaced,
                });
            }
        }
    }
    Ok(found)
}
