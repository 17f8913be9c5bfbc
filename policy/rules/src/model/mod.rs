//! The lean model: of each object, only what some rule reads, with times and addresses parsed once.
//!
//! Each file holds a kind's JSON shape, which borrows from the text, and the compact form that is kept.

mod blueprint;
mod evidence;
mod meta;
mod node;
mod pod;
mod probe;
mod service;
mod set;
mod workload;

pub(crate) use blueprint::{Blueprint, Labels, SIDECAR_KEYS, requests_sidecar};
pub(crate) use evidence::{Lease, Sandbox, SandboxEvent, SandboxTrouble};
pub(crate) use meta::{Fingerprint, Meta, MetadataOnlyJson};
pub(crate) use node::Node;
pub(crate) use pod::{Phase, Pod, PodJson};
pub(crate) use probe::Liveness;
pub(crate) use service::{Service, ServiceJson, ServicePort, TargetPort};
pub(crate) use set::{AddressType, Entry, Place, Set, SetJson, Target, Writer};
pub(crate) use workload::{CustomResource, Workload};
