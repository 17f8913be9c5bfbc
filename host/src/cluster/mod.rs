//! Reads a live cluster. Every request in here is a GET.

mod api;
mod credentials;
mod discovery;
mod live;
mod pages;

pub use credentials::ClusterArgs;
pub use live::Live;
