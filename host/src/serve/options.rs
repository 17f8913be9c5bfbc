//! The configuration of a server. `command::serve` describes each setting.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use podsane_cluster::ClusterOptions;
use podsane_engine::sandbox::SandboxLimits;

use crate::state::StateDump;

pub struct ServeOptions {
    pub addr: IpAddr,
    /// None serves no reviews.
    pub port: Option<u16>,
    pub probe_port: u16,
    /// Without it, reviews are served in plain HTTP.
    pub cert_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub client_ca_file: Option<PathBuf>,
    pub settle: Duration,
    pub scan_interval: Duration,
    pub log_addresses: bool,
    pub shutdown_delay: Duration,
    pub cluster: ClusterOptions,
    /// For the commands in remedies.
    pub kubectl_flags: Vec<String>,
    pub publish: PublishOptions,
    pub limits: ServerLimits,
    pub state: StateDump,
    pub policies_file: Option<PathBuf>,
    pub sandbox_limits: SandboxLimits,
}

#[derive(Clone, Copy)]
pub struct ServerLimits {
    pub max_review_size: ByteSize,
    pub max_reviews: u16,
    pub max_connections: u16,
    pub read_timeout: Duration,
}

/// What the server writes to the cluster.
pub struct PublishOptions {
    pub events: bool,
    /// The name of the report in each namespace.
    pub reports: Option<String>,
    pub resync: Option<ResyncOptions>,
    /// Without it, this is the only replica.
    pub lease: Option<LeaseName>,
}

#[derive(Clone, Copy)]
pub struct ResyncOptions {
    pub dry_run: bool,
    pub per_minute: u16,
}

#[derive(Clone)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
}
