//! The rules and their remedies, held against real API servers and controllers.

mod churn;
mod cni;
mod moving;
mod remedies;
mod service_validation;
