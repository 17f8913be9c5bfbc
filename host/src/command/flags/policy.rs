//! The flags that choose the policies and limit their sandbox.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use podsane_engine::policy::Policies;
use podsane_engine::sandbox::{Sandbox, SandboxLimits};

#[derive(clap::Args)]
pub struct PolicyArgs {
    /// A policies.yaml with the policies to run and their settings [default: the built-in policy]
    #[arg(long = "policies", value_name = "FILE", env = "PODSANE_POLICIES", help_heading = None::<&str>)]
    pub file: Option<PathBuf>,

    #[command(flatten)]
    pub limits: SandboxLimitArgs,
}

impl PolicyArgs {
    /// Loads the policies for a command that runs once.
    pub fn load(&self) -> Result<Policies> {
        Policies::load(&Sandbox::new(&self.limits.resolve())?, self.file.as_deref())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sandbox limits")]
pub struct SandboxLimitArgs {
    /// Time that a policy may spend on one scan
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    scan_timeout: Duration,

    /// Memory that a policy may use for one scan
    #[arg(long, value_name = "SIZE", default_value_t = SandboxLimits::default().scan_memory)]
    scan_memory: ByteSize,

    /// Time that a policy may spend on one review, unless it has timeoutEvalSeconds
    #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = humantime::parse_duration)]
    review_timeout: Duration,

    /// Memory that a policy may use for one review
    #[arg(long, value_name = "SIZE", default_value_t = SandboxLimits::default().review_memory)]
    review_memory: ByteSize,

    /// The most that a policy may return from one call
    #[arg(long, value_name = "SIZE", default_value_t = SandboxLimits::default().max_policy_output)]
    max_policy_output: ByteSize,
}

impl SandboxLimitArgs {
    pub fn resolve(&self) -> SandboxLimits {
        let Self {
            scan_timeout,
            scan_memory,
            review_timeout,
            review_memory,
            max_policy_output,
        } = *self;
        SandboxLimits {
            scan_timeout,
            scan_memory,
            review_timeout,
            review_memory,
            max_policy_output,
            process_memory: None,
        }
    }
}
