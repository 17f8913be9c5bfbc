//! Reads a live cluster. Every request in here is a GET.

mod api;
mod cache;
mod credentials;
mod discovery;
mod live;
mod pages;
mod watch;

pub use api::{Api, crypto_provider};
pub use cache::ClusterCache;
pub use credentials::ClusterOptions;
pub use live::Live;
