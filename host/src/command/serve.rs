//! `podsane serve`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::value_parser;
use humantime::parse_duration;

use super::Exit;
use super::flags::{ClusterArgs, PolicyArgs, StateArgs};
use crate::serve::{self, ServeOptions, ServerLimits};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("dump").args(["paths"]).conflicts_with_all(["kubeconfig", "context"]))]
pub struct ServeArgs {
    /// The address to listen on. :: is every address
    #[arg(long, default_value = "127.0.0.1")]
    addr: IpAddr,

    /// The port for reviews. 0 takes a free one, which the log names
    #[arg(long, default_value_t = 3000)]
    port: u16,

    /// The plain HTTP port for /readiness, /healthz and /metrics
    #[arg(long, alias = "readiness-probe-port", value_name = "PORT", default_value_t = 8081)]
    probe_port: u16,

    /// The server's certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "key_file", required_unless_present = "plain_http")]
    cert_file: Option<PathBuf>,

    /// The server's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,

    /// Accept only clients with a certificate from these authorities, in PEM
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    client_ca_file: Option<PathBuf>,

    /// Serve reviews without TLS, as behind a proxy that ends it
    #[arg(long, conflicts_with_all = ["cert_file", "key_file", "client_ca_file"])]
    plain_http: bool,

    /// How long a finding must last before it is announced
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    settle: Duration,

    /// The pause between scans of the cluster
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    scan_interval: Duration,

    /// How long to go on serving after SIGTERM, while the pod leaves its Service
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    shutdown_delay: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    limits: ServerLimitArgs,

    #[command(flatten)]
    state: StateArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Server limits")]
struct ServerLimitArgs {
    /// Size of one review
    // Kubernetes takes writes of 3 MiB. A review holds two objects, and JSON is longer than protobuf.
    #[arg(long, value_name = "SIZE", default_value = "16MiB")]
    max_review_size: ByteSize,

    /// Reviews that run at once, shared equally among the policies
    #[arg(long, value_name = "COUNT", default_value_t = 32, value_parser = value_parser!(u16).range(1..=1024))]
    max_reviews: u16,

    /// Open connections on each port
    #[arg(long, value_name = "COUNT", default_value_t = 512, value_parser = value_parser!(u16).range(1..))]
    max_connections: u16,

    /// Time for a new connection to send its headers, and for a request to send its body
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    read_timeout: Duration,
}

pub fn run(args: ServeArgs) -> Result<Exit> {
    let ServerLimitArgs { max_review_size, max_reviews, max_connections, read_timeout } = args.limits;
    serve::run(ServeOptions {
        addr: args.addr,
        port: args.port,
        probe_port: args.probe_port,
        cert_file: args.cert_file,
        key_file: args.key_file,
        client_ca_file: args.client_ca_file,
        settle: args.settle,
        scan_interval: args.scan_interval,
        shutdown_delay: args.shutdown_delay,
        cluster: args.cluster.resolve(),
        limits: ServerLimits { max_review_size, max_reviews, max_connections, read_timeout },
        state: args.state.resolve(),
        policies_file: args.policies.file,
        sandbox_limits: args.policies.limits.resolve(),
    })?;
    Ok(Exit::Clean)
}
