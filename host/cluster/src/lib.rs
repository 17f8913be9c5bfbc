//! The client for a live cluster. `Live` and `ClusterCache` only read; `Lease` and the writing methods of `Api` are
//! used only where the operator has asked for them.

mod api;
mod backoff;
mod cache;
mod credentials;
mod discovery;
mod failure;
mod kubeconfig;
mod lease;
mod listed;
mod live;
mod pages;
mod plugin;
mod proxy;
mod subscription;
mod watch;

pub use api::{Api, Write, escaped};
pub use backoff::backoff;
pub use cache::ClusterCache;
pub use credentials::crypto_provider;
pub use discovery::Discovery;
pub use failure::Failure;
pub use kubeconfig::ClusterOptions;
pub use lease::Lease;
pub use live::{Live, UnreadKind};
pub use subscription::{Subscription, Update};
