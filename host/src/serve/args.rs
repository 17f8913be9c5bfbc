//! The flags of `podsane serve`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::value_parser;
use humantime::parse_duration;

use crate::admission::StateArgs;
use crate::cluster::ClusterArgs;
use crate::policy::PolicyArgs;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("dump").args(["paths"]).conflicts_with_all(["kubeconfig", "context"]))]
pub struct ServeArgs {
    /// The address to listen on. :: is every address
    #[arg(long, default_value = "127.0.0.1")]
    pub addr: IpAddr,

    /// The port for reviews. 0 takes a free one, which the log names
    #[arg(long, default_value_t = 3000)]
    pub port: u16,

    /// The plain HTTP port for /readiness, /healthz and /metrics
    #[arg(long, alias = "readiness-probe-port", value_name = "PORT", default_value_t = 8081)]
    pub probe_port: u16,

    /// The server's certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "key_file", required_unless_present = "plain_http")]
    pub cert_file: Option<PathBuf>,

    /// The server's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    pub key_file: Option<PathBuf>,

    /// Accept only clients with a certificate from these authorities, in PEM
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    pub client_ca_file: Option<PathBuf>,

    /// Serve reviews without TLS, as behind a proxy that ends it
    #[arg(long, conflicts_with_all = ["cert_file", "key_file", "client_ca_file"])]
    pub plain_http: bool,

    /// How long a finding must last before it is announced
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    pub settle: Duration,

    /// The pause between scans of the cluster
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    pub scan_interval: Duration,

    /// How long to go on serving after SIGTERM, while the pod leaves its Service
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    pub shutdown_delay: Duration,

    #[command(flatten)]
    pub cluster: ClusterArgs,

    #[command(flatten)]
    pub limits: ServerLimits,

    #[command(flatten)]
    pub state: StateArgs,

    #[command(flatten)]
    pub policies: PolicyArgs,
}

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Server limits")]
pub struct ServerLimits {
    /// Size of one review
    // Kubernetes takes writes of 3 MiB. A review holds two objects, and JSON is longer than protobuf.
    #[arg(long, value_name = "SIZE", default_value = "16MiB")]
    pub max_review_size: ByteSize,

    /// Reviews that run at once, shared equally among the policies
    #[arg(long, value_name = "COUNT", default_value_t = 32, value_parser = value_parser!(u16).range(1..=1024))]
    pub max_reviews: u16,

    /// Open connections on each port
    #[arg(long, value_name = "COUNT", default_value_t = 512, value_parser = value_parser!(u16).range(1..))]
    pub max_connections: u16,

    /// Time for a new connection to send its headers, and for a request to send its body
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    pub read_timeout: Duration,
}
