//! Kubewarden's host capabilities, answered from the dump or the store.

use std::sync::Arc;

use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Mask;
use podsane_objects::object::{Object, ObjectKey};
use podsane_objects::store::Lookup;
use serde::Deserialize;
use serde_json::json;

use super::selector::Selector;
use crate::guest::grants::{Capabilities, ClusterView};

#[derive(Default)]
pub struct HostCalls {
    /// None while the settings are validated.
    cluster: Option<ClusterView>,
    /// A stored object that is shown as if it were being created. Lists leave it out, or it would clash with itself.
    being_created: Option<ObjectKey>,
    /// Why the host could not see what the guest was entitled to ask for.
    pub unseen: Option<String>,
    /// Why the host turned a call down.
    pub refused: Option<String>,
}

#[derive(Deserialize)]
struct Query {
    api_version: String,
    kind: String,
    name: Option<String>,
    namespace: Option<String>,
    label_selector: Option<String>,
    field_selector: Option<String>,
    field_masks: Option<Vec<String>>,
    #[serde(default)]
    disable_cache: bool,
}

enum Failure {
    NotFound(String),
    Unseen(String),
    Refused(String),
}

impl HostCalls {
    pub fn on(cluster: ClusterView) -> Self {
        Self {
            cluster: Some(cluster),
            ..Self::default()
        }
    }

    pub fn before_creating(object: &ObjectKey, cluster: ClusterView) -> Self {
        Self {
            being_created: Some(object.clone()),
            ..Self::on(cluster)
        }
    }

    pub fn answer(
        &mut self,
        binding: &str,
        capability: &str,
        payload: &[u8],
    ) -> Result<Vec<u8>, String> {
        self.try_answer(binding, capability, payload)
            .map_err(|failure| match failure {
                Failure::NotFound(message) => message,
                Failure::Unseen(reason) => self.unseen.insert(reason).clone(),
                Failure::Refused(reason) => self.refused.insert(reason).clone(),
            })
    }

    fn try_answer(
        &self,
        binding: &str,
        capability: &str,
        payload: &[u8],
    ) -> Result<Vec<u8>, Failure> {
        let is_get = match (binding, capability) {
            // A guest's log may quote whole objects, Secrets too.
            ("kubewarden", "tracing/log") => return Ok(Vec::new()),
            ("kubewarden", Capabilities::GET) => true,
            ("kubewarden", Capabilities::LIST_ALL | Capabilities::LIST_BY_NAMESPACE) => false,
            _ => {
                return Err(Failure::Refused(format!(
                    "podsane does not support the host capability `{capability}`"
                )));
            }
        };
        let cluster = self.cluster.as_ref().ok_or_else(|| {
            Failure::Refused("no cluster is read while settings are validated".into())
        })?;
        let query: Query = serde_json::from_slice(payload)
            .map_err(|error| Failure::Refused(format!("malformed {capability} call: {error}")))?;
        let kind = GroupKind::of(&query.api_version, &query.kind);
        cluster
            .grants
            .permit(capability, &kind)
            .map_err(Failure::Refused)?;
        if is_get {
            get(cluster, kind, &query)
        } else {
            list(cluster, &kind, &query, self.being_created.as_ref())
        }
    }
}

fn get(cluster: &ClusterView, kind: GroupKind, query: &Query) -> Result<Vec<u8>, Failure> {
    let Query {
        api_version,
        name,
        namespace,
        ..
    } = query;
    let name = name.as_deref().unwrap_or_default();
    let key = ObjectKey {
        kind: Arc::new(kind),
        namespace: namespace.as_deref().unwrap_or_default().into(),
        name: name.into(),
    };
    match cluster.get(vec![key], query.disable_cache).pop() {
        Some(Lookup::Found(object)) => {
            let mut json = Vec::new();
            append(&object, query.masker().as_ref(), &mut json)?;
            Ok(json)
        }
        Some(Lookup::Unknown(reason)) => Err(Failure::Unseen(reason)),
        // Policies tell a missing object by this text.
        Some(Lookup::Absent) | None => Err(Failure::NotFound(format!(
            "Callback evaluation failure: Cannot find {api_version}/{} named '{name}' inside of namespace '{namespace:?}'",
            query.kind
        ))),
    }
}

fn list(
    cluster: &ClusterView,
    kind: &GroupKind,
    query: &Query,
    being_created: Option<&ObjectKey>,
) -> Result<Vec<u8>, Failure> {
    let labels = query.label_selector.as_deref();
    let fields = query.field_selector.as_deref();
    let selector = Selector::parse(labels.unwrap_or_default(), fields.unwrap_or_default())
        .map_err(Failure::Refused)?;
    let objects = cluster
        .list(kind, query.namespace.as_deref())
        .map_err(Failure::Unseen)?;
    let masker = query.masker();

    // SDK guests refuse a list whose kind is plain `List`.
    let api_version = json!(query.api_version);
    let list_kind = json!(format!("{}List", query.kind));
    let mut json =
        format!(r#"{{"apiVersion":{api_version},"kind":{list_kind},"metadata":{{}},"items":["#)
            .into_bytes();
    let listed = objects.iter().filter(|object| {
        Some(&object.key) != being_created && selector.matches(&object.json.bytes())
    });
    for (position, object) in listed.enumerate() {
        json.extend((position > 0).then_some(b','));
        append(object, masker.as_ref(), &mut json)?;
    }
    json.extend(b"]}");
    Ok(json)
}

fn append(object: &Object, masker: Option<&Masker>, json: &mut Vec<u8>) -> Result<(), Failure> {
    match masker {
        Some(masker) => masker
            .apply(&object.json.bytes(), json)
            .map_err(|error| Failure::Unseen(error.to_string())),
        None => {
            object.json.append_to(json);
            Ok(())
        }
    }
}

impl Query {
    /// Kubewarden never prunes `metadata`.
    fn masker(&self) -> Option<Masker> {
        let masks = self
            .field_masks
            .as_ref()
            .filter(|masks| !masks.is_empty())?;
        let dotted = masks.iter().map(String::as_str).chain(["metadata"]);
        // No object is this deep, and a deeper mask would only cost stack.
        let paths: Vec<Vec<String>> = dotted
            .map(|path| path.split('.').take(64).map(String::from).collect())
            .collect();
        Some(Masker::new(&Mask::of(&paths)))
    }
}
