//! What several rules share.

pub(crate) mod endpoint;
pub(crate) mod near_miss;
pub(crate) mod node_symptoms;
pub(crate) mod proxy;
