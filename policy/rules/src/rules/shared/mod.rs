//! What several rules share.

pub(crate) mod cluster_dns;
pub(crate) mod endpoint;
pub(crate) mod label_keys;
pub(crate) mod listed_address;
pub(crate) mod near_miss;
pub(crate) mod node_symptoms;
pub(crate) mod proxy;
pub(crate) mod replicas;
pub(crate) mod selected_workloads;
pub(crate) mod shown_service;
pub(crate) mod trouble;
