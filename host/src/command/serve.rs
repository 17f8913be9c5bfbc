//! `podsane serve`.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use clap::value_parser;
use humantime::parse_duration;
use podsane_engine::sandbox::SandboxLimits;

use super::flags::{ClusterArgs, PolicyArgs, StateArgs};
use super::output::Exit;
use crate::serve::{self, LeaseName, PublishOptions, ResyncOptions, ServeOptions, ServerLimits};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("dump").args(["paths"]).conflicts_with_all(["kubeconfig", "context", "writes", "log_addresses"]))]
#[command(group = clap::ArgGroup::new("transport").args(["cert_file", "plain_http", "scan_only"]).required(true))]
pub struct ServeArgs {
    /// The address to listen on. :: is every address
    #[arg(long, default_value = "127.0.0.1")]
    addr: IpAddr,

    /// The port for reviews. 0 takes a free one, which the log names
    #[arg(long, default_value_t = 3000)]
    port: u16,

    /// The plain HTTP port for /readiness, /healthz and /metrics
    #[arg(
        long,
        alias = "readiness-probe-port",
        value_name = "PORT",
        default_value_t = 8081
    )]
    probe_port: u16,

    /// The server's certificate chain, in PEM
    #[arg(long, value_name = "FILE", requires = "key_file")]
    cert_file: Option<PathBuf>,

    /// The server's private key, in PEM
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    key_file: Option<PathBuf>,

    /// Accept only clients with a certificate from these authorities, in PEM. Without it, answers name no other object
    /// than the reviewed one
    #[arg(long, value_name = "FILE", requires = "cert_file")]
    client_ca_file: Option<PathBuf>,

    /// Serve reviews without TLS, as behind a proxy that ends it
    #[arg(long, conflicts_with_all = ["cert_file", "key_file", "client_ca_file"])]
    plain_http: bool,

    /// Serve no reviews, which needs no certificate
    #[arg(long, conflicts_with_all = ["port", "cert_file", "key_file", "client_ca_file", "plain_http"])]
    scan_only: bool,

    /// How long a finding must last before it is announced
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = parse_duration)]
    settle: Duration,

    /// The pause between scans of the cluster
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    scan_interval: Duration,

    /// Log a line when a pod takes or releases an address, for `podsane ip --at` to read back
    #[arg(long)]
    log_addresses: bool,

    /// How long to go on serving after SIGTERM, while the pod leaves its Service
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = parse_duration)]
    shutdown_delay: Duration,

    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(flatten)]
    publish: PublishArgs,

    #[command(flatten)]
    limits: ServerLimitArgs,

    #[command(flatten)]
    state: StateArgs,

    #[command(flatten)]
    policies: PolicyArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Writes to the cluster")]
#[command(group = clap::ArgGroup::new("writes").args(["events", "reports", "resync"]).multiple(true))]
struct PublishArgs {
    /// Record a Kubernetes Event on the object of each finding
    #[arg(long)]
    events: bool,

    /// Keep an openreports.io Report of this name in each namespace that has findings [default: podsane]
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "podsane", value_parser = parse_name)]
    reports: Option<String>,

    /// Apply the fixes that policies offer, to the kinds in their allowedToFix
    #[arg(long, value_name = "MODE")]
    resync: Option<ResyncMode>,

    /// Fixes in one minute
    #[arg(long, value_name = "COUNT", default_value_t = 10, requires = "resync", value_parser = value_parser!(u16).range(1..=600))]
    resync_rate: u16,

    /// With several replicas, write only while holding this Lease
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "writes", value_parser = parse_lease)]
    lease: Option<LeaseName>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum ResyncMode {
    /// Patch the objects
    Apply,
    /// Only log what would be patched
    DryRun,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Server limits")]
struct ServerLimitArgs {
    /// Size of one review
    // Kubernetes takes writes of 3 MiB. A review holds two objects, and JSON is longer than protobuf.
    #[arg(long, value_name = "SIZE", default_value_t = ByteSize::mib(16))]
    max_review_size: ByteSize,

    /// Reviews that run at once, shared equally among the policies
    #[arg(long, value_name = "COUNT", default_value_t = 32, value_parser = value_parser!(u16).range(1..=1024))]
    max_reviews: u16,

    /// Open connections on each port. Past it, the one that has been idle longest is closed
    #[arg(long, value_name = "COUNT", default_value_t = 512, value_parser = value_parser!(u16).range(1..))]
    max_connections: u16,

    /// Time for a new connection to send its headers, and for a request to send its body
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = parse_duration)]
    read_timeout: Duration,

    /// The memory limit of the container. All running policies together may use two thirds of it
    #[arg(long, value_name = "SIZE", env = "PODSANE_MEMORY_LIMIT")]
    memory_limit: Option<ByteSize>,
}

fn parse_name(name: &str) -> Result<String, &'static str> {
    let is_alphanumeric = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_alphanumeric)
            && label.ends_with(is_alphanumeric)
            && label
                .chars()
                .all(|letter| is_alphanumeric(letter) || letter == '-')
    };
    let is_valid = name.len() <= 253 && name.split('.').all(is_label);
    is_valid
        .then(|| name.to_owned())
        .ok_or("a name holds lower-case letters and digits, joined by `-` or `.`")
}

fn parse_lease(text: &str) -> Result<LeaseName, &'static str> {
    let (namespace, name) = text.split_once('/').ok_or("expected NAMESPACE/NAME")?;
    Ok(LeaseName {
        namespace: parse_name(namespace)?,
        name: parse_name(name)?,
    })
}

pub fn run(args: ServeArgs) -> Result<Exit> {
    let ServerLimitArgs {
        max_review_size,
        max_reviews,
        max_connections,
        read_timeout,
        memory_limit,
    } = args.limits;
    let PublishArgs {
        events,
        reports,
        resync,
        resync_rate,
        lease,
    } = args.publish;
    let resync = resync.map(|mode| ResyncOptions {
        dry_run: mode == ResyncMode::DryRun,
        per_minute: resync_rate,
    });
    serve::run(ServeOptions {
        addr: args.addr,
        port: (!args.scan_only).then_some(args.port),
        probe_port: args.probe_port,
        cert_file: args.cert_file,
        key_file: args.key_file,
        client_ca_file: args.client_ca_file,
        settle: args.settle,
        scan_interval: args.scan_interval,
        log_addresses: args.log_addresses,
        shutdown_delay: args.shutdown_delay,
        cluster: args.cluster.resolve(),
        kubectl_flags: args.cluster.kubectl_flags(),
        publish: PublishOptions {
            events,
            reports,
            resync,
            lease,
        },
        limits: ServerLimits {
            max_review_size,
            max_reviews,
            max_connections,
            read_timeout,
        },
        state: args.state.resolve(),
        policies_file: args.policies.file,
        sandbox_limits: SandboxLimits {
            process_memory: memory_limit,
            ..args.policies.limits.resolve()
        },
    })?;
    Ok(Exit::Clean)
}
