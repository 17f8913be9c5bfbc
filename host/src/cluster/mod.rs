//! Reads a live cluster. Every request in here is a GET.

mod api;
mod credentials;
mod discovery;
mod live;
mod mirror;
mod pages;
mod watch;

pub use api::{Api, crypto_provider};
pub use credentials::ClusterArgs;
pub use live::Live;
pub use mirror::Mirror;
