//! The lean model: of each object, only what some rule reads, with times and addresses parsed once.
//!
//! Each file holds a kind's JSON shape, which borrows from the text, and the compact form that is
//! kept. The host drops every field that the shape does not name. The types of k8s-openapi are not
//! used, because they are too strict for real bundles.

mod cni;
mod container_status;
mod decoder;
mod endpoint_set;
mod event;
mod evidence;
mod explanation;
mod external;
mod held_address;
mod labels;
mod meta;
mod monitor;
mod namespace;
mod network_policy;
mod network_policy_json;
mod node;
mod pod;
mod pod_json;
mod pod_spec;
mod probe;
mod proxy_service;
mod range;
mod referrer;
mod rollout;
mod selector;
mod service;
mod table_row;
mod template;
mod workload;

pub(crate) use cni::*;
pub(crate) use container_status::*;
pub(crate) use decoder::*;
pub(crate) use endpoint_set::*;
pub(crate) use event::*;
pub(crate) use evidence::*;
pub(crate) use explanation::*;
pub(crate) use external::*;
pub(crate) use held_address::*;
pub(crate) use labels::*;
pub(crate) use meta::*;
pub(crate) use monitor::*;
pub(crate) use namespace::*;
pub(crate) use network_policy::*;
pub(crate) use network_policy_json::*;
pub(crate) use node::*;
pub(crate) use pod::*;
pub(crate) use pod_json::*;
pub(crate) use probe::*;
pub(crate) use proxy_service::*;
pub(crate) use range::*;
pub(crate) use referrer::*;
pub(crate) use rollout::*;
pub(crate) use selector::*;
pub(crate) use service::*;
pub(crate) use table_row::*;
pub(crate) use template::*;
pub(crate) use workload::*;
