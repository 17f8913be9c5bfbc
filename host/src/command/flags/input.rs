//! The flags that say how files are read.

use std::path::PathBuf;

use bytesize::ByteSize;
use podsane_input::InputLimits;

use crate::state::StateDump;

/// The depth has an upper limit, since each layer of an archive is read by a nested call.
const ARCHIVE_DEPTH_CEILING: i64 = 64;

// These limit what one object or archive can cost. This is no doc comment, since that would become help text.
#[derive(clap::Args)]
pub struct InputLimitArgs {
    /// Refuse an object that is larger than this, as JSON
    #[arg(long, value_name = "SIZE", default_value_t = InputLimits::default().max_object_size, help_heading = "Input limits")]
    max_object_size: ByteSize,

    /// Refuse an object whose maps and lists are nested deeper than this
    #[arg(long, value_name = "LEVELS", default_value_t = InputLimits::default().max_nesting, help_heading = "Input limits")]
    max_nesting: usize,

    /// Refuse a YAML file whose aliases expand to more than this
    #[arg(long, value_name = "SIZE", default_value_t = InputLimits::default().max_alias_expansion, help_heading = "Input limits")]
    max_alias_expansion: ByteSize,

    /// Refuse compressed input that grows more than this many times. A file under 1 MiB counts as 1 MiB
    #[arg(long, value_name = "TIMES", default_value_t = InputLimits::default().max_compression_ratio, help_heading = "Input limits")]
    max_compression_ratio: u64,

    /// Refuse more layers of archive and compression than this. A .tar.gz has two
    #[arg(
        long,
        value_name = "LAYERS",
        default_value_t = InputLimits::default().max_archive_depth,
        value_parser = clap::value_parser!(u8).range(..=ARCHIVE_DEPTH_CEILING),
        help_heading = "Input limits"
    )]
    max_archive_depth: u8,
}

impl InputLimitArgs {
    pub fn resolve(&self) -> InputLimits {
        let Self {
            max_object_size,
            max_nesting,
            max_alias_expansion,
            max_compression_ratio,
            max_archive_depth,
        } = *self;
        InputLimits {
            max_object_size,
            max_nesting,
            max_alias_expansion,
            max_compression_ratio,
            max_archive_depth,
        }
    }
}

#[derive(clap::Args)]
pub struct StateArgs {
    /// Files, folders or archives that stand in for the cluster. Can be repeated
    #[arg(long = "state", value_name = "PATH", help_heading = None::<&str>)]
    pub paths: Vec<PathBuf>,

    /// Confirm that --state has every object of its kinds, as the output of `kubectl get -A` does
    #[arg(long, requires = "paths", help_heading = None::<&str>)]
    complete: bool,

    #[command(flatten)]
    limits: InputLimitArgs,
}

impl StateArgs {
    pub fn resolve(&self) -> StateDump {
        StateDump {
            paths: self.paths.clone(),
            complete: self.complete,
            limits: self.limits.resolve(),
        }
    }
}
