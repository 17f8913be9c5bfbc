//! What one object or archive may ask of the reader, and the refusals.

use bytesize::ByteSize;

use super::failure::Failure;

const DEFAULT: InputLimits = InputLimits {
    max_object_size: ByteSize::mib(32),
    max_nesting: 256,
    max_alias_expansion: ByteSize::mib(64),
    max_compression_ratio: 500,
    max_archive_depth: 8,
};

/// Each layer is a frame on the stack.
const ARCHIVE_DEPTH_CEILING: i64 = 64;

/// A smaller file expands as far as one of this size may, since small files compress unevenly.
const RATIO_FLOOR: u64 = 1 << 20;

// Limits on what one object or archive may ask of the reader. A doc comment would become help text.
#[derive(Clone, Debug, clap::Args)]
pub struct InputLimits {
    /// Refuse an object that is larger than this, as JSON
    #[arg(long, value_name = "SIZE", default_value_t = DEFAULT.max_object_size, help_heading = "Input limits")]
    pub max_object_size: ByteSize,

    /// Refuse an object whose maps and lists are nested deeper than this
    #[arg(long, value_name = "LEVELS", default_value_t = DEFAULT.max_nesting, help_heading = "Input limits")]
    pub max_nesting: usize,

    /// Refuse a YAML file whose anchors and aliases stand for more than this
    #[arg(long, value_name = "SIZE", default_value_t = DEFAULT.max_alias_expansion, help_heading = "Input limits")]
    pub max_alias_expansion: ByteSize,

    /// Refuse compressed input that grows more than this many times. A file under 1 MiB counts as 1 MiB
    #[arg(long, value_name = "TIMES", default_value_t = DEFAULT.max_compression_ratio, help_heading = "Input limits")]
    pub max_compression_ratio: u64,

    /// Refuse more layers of archive and compression than this. A .tar.gz has two
    #[arg(
        long,
        value_name = "LAYERS",
        default_value_t = DEFAULT.max_archive_depth,
        value_parser = clap::value_parser!(u8).range(..=ARCHIVE_DEPTH_CEILING),
        help_heading = "Input limits"
    )]
    pub max_archive_depth: u8,
}

impl Default for InputLimits {
    fn default() -> Self {
        DEFAULT
    }
}

impl InputLimits {
    pub(super) fn object_bytes(&self) -> usize {
        usize::try_from(self.max_object_size.as_u64()).unwrap_or(usize::MAX)
    }

    pub(super) fn expanded_bytes(&self, compressed: u64) -> u64 {
        compressed.max(RATIO_FLOOR).saturating_mul(self.max_compression_ratio)
    }

    pub(super) fn object_too_large(&self) -> Failure {
        refusal(format!("an object is larger than {}", self.max_object_size), "--max-object-size")
    }

    pub(super) fn nested_too_deep(&self) -> Failure {
        refusal(format!("an object is nested deeper than {} levels", self.max_nesting), "--max-nesting")
    }

    pub(super) fn aliases_too_large(&self) -> Failure {
        refusal(format!("YAML aliases expand to more than {}", self.max_alias_expansion), "--max-alias-expansion")
    }

    pub(super) fn expands_too_far(&self) -> Failure {
        let excess = format!("compressed input expands more than {} times", self.max_compression_ratio);
        refusal(excess, "--max-compression-ratio")
    }

    pub(super) fn archives_too_deep(&self) -> Failure {
        refusal(format!("archives are nested more than {} layers deep", self.max_archive_depth), "--max-archive-depth")
    }
}

fn refusal(excess: String, flag: &str) -> Failure {
    Failure::new(format!("{excess}; raise {flag} to read it"))
}
