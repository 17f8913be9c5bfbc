//! Lists a resource page by page, so that only one page is ever held unmasked.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use podsane_objects::json::masker::Masker;
use podsane_objects::json::packed::Packer;
use podsane_objects::list::ListRequest;
use podsane_objects::object::Object;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::task::block_in_place;

use crate::api::{Api, SHORT_WAIT, escaped};
use crate::discovery::ServedKind;
use crate::failure::Failure;

/// kubectl asks for pages of this size too.
const PAGE_SIZE: usize = 500;

/// A little more than the minute after which a server gives up by itself.
const PAGE_WAIT: Duration = Duration::from_secs(70);

const MOST_RESTARTS: usize = 3;

pub struct Page {
    pub objects: Vec<Arc<Object>>,
    /// Earlier pages are void: the list starts here, or starts again.
    pub first: bool,
}

#[derive(Deserialize)]
struct List<'a> {
    metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// Returns the resource version of the list. `take` may block.
pub async fn list(
    api: &Api,
    resource: &ServedKind,
    request: &ListRequest,
    masker: &Masker,
    mut take: impl FnMut(Page),
) -> Result<String, Failure> {
    let start = first_page_path(resource, request);
    let mut token: Option<String> = None;
    let mut restarts = 0;
    loop {
        let path = match &token {
            Some(token) => format!("{start}&continue={}", escaped(token)),
            // Version 0 lets the server search its cache. Otherwise a server before 1.31 reads every object of the
            // kind from etcd to find the few that match.
            None if request.has_selector() => format!("{start}&resourceVersion=0"),
            None => start.clone(),
        };
        let body = match api.get(&path, PAGE_WAIT).await {
            // The server offers to go on from a newer version, but the pages would then disagree.
            Err(Failure::Expired) if restarts < MOST_RESTARTS => {
                token = None;
                restarts += 1;
                continue;
            }
            answer => answer?,
        };
        let metadata = block_in_place(|| {
            let List { metadata, items } =
                serde_json::from_slice(&body).map_err(Failure::malformed)?;
            let mut packer = Packer::default();
            let objects = items.iter().flatten().map(|item| {
                let object =
                    masker.object(item.get().as_bytes(), &resource.api_version, &resource.kind);
                let object = object.map_err(Failure::malformed)?;
                Ok::<_, Failure>(Arc::new(Object {
                    json: packer.pack(&object.json.bytes()),
                    ..object
                }))
            });
            take(Page {
                objects: objects.collect::<Result<_, _>>()?,
                first: token.is_none(),
            });
            Ok::<_, Failure>(metadata)
        })?;
        match metadata.continue_.filter(|next| !next.is_empty()) {
            Some(next) if Some(&next) == token.as_ref() => {
                return Err(Failure::malformed("it repeats a page"));
            }
            Some(next) => token = Some(next),
            None => return Ok(metadata.resource_version.unwrap_or_default()),
        }
    }
}

fn first_page_path(resource: &ServedKind, request: &ListRequest) -> String {
    let mut path = format!(
        "{}?limit={PAGE_SIZE}",
        resource.path(request.namespace.as_deref())
    );
    for (name, selector) in [
        ("fieldSelector", &request.field_selector),
        ("labelSelector", &request.label_selector),
    ] {
        if let Some(selector) = selector {
            path += &format!("&{name}={}", escaped(selector));
        }
    }
    path
}

/// The resource version that a list would have now.
pub async fn current_version(api: &Api, resource: &ServedKind) -> Result<String, Failure> {
    let body = api
        .get(&format!("{}?limit=1", resource.path(None)), SHORT_WAIT)
        .await?;
    let List { metadata, .. } = serde_json::from_slice(&body).map_err(Failure::malformed)?;
    Ok(metadata.resource_version.unwrap_or_default())
}

pub fn masked(resource: &ServedKind, masker: &Masker, json: &[u8]) -> Result<Arc<Object>, Failure> {
    masker
        .object(json, &resource.api_version, &resource.kind)
        .map(Arc::new)
        .map_err(Failure::malformed)
}
