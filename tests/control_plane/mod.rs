//! The rules and their remedies, held against real API servers and controllers.

mod churn;
mod cni;
mod history;
mod moving;
mod network_policy;
mod outages;
mod remedies;
mod service_validation;
