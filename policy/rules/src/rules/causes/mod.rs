//! Causes: one fault that explains the findings of other rules.

pub(crate) mod endpoint_controller_stalled;
pub(crate) mod node_network_down;
pub(crate) mod node_out_of_addresses;
pub(crate) mod service_without_ready_backend;
