//! What one object or archive may ask of the reader, and the refusals.

use bytesize::ByteSize;

use super::failure::Failure;

/// A smaller file expands as far as one of this size may, since small files compress unevenly.
const RATIO_FLOOR: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct InputLimits {
    pub max_object_size: ByteSize,
    pub max_nesting: usize,
    pub max_alias_expansion: ByteSize,
    pub max_compression_ratio: u64,
    pub max_archive_depth: u8,
}

impl Default for InputLimits {
    fn default() -> Self {
        Self {
            max_object_size: ByteSize::mib(32),
            max_nesting: 256,
            max_alias_expansion: ByteSize::mib(64),
            max_compression_ratio: 500,
            max_archive_depth: 8,
        }
    }
}

impl InputLimits {
    pub fn object_bytes(&self) -> usize {
        usize::try_from(self.max_object_size.as_u64()).unwrap_or(usize::MAX)
    }

    pub fn expanded_bytes(&self, compressed: u64) -> u64 {
        compressed
            .max(RATIO_FLOOR)
            .saturating_mul(self.max_compression_ratio)
    }

    pub fn object_too_large(&self) -> Failure {
        refusal(
            format!("an object is larger than {}", self.max_object_size),
            "--max-object-size",
        )
    }

    pub fn nested_too_deep(&self) -> Failure {
        refusal(
            format!(
                "an object is nested deeper than {} levels",
                self.max_nesting
            ),
            "--max-nesting",
        )
    }

    pub fn aliases_too_large(&self) -> Failure {
        refusal(
            format!(
                "YAML aliases expand to more than {}",
                self.max_alias_expansion
            ),
            "--max-alias-expansion",
        )
    }

    pub fn expands_too_far(&self) -> Failure {
        let excess = format!(
            "compressed input expands more than {} times",
            self.max_compression_ratio
        );
        refusal(excess, "--max-compression-ratio")
    }

    pub fn archives_too_deep(&self) -> Failure {
        refusal(
            format!(
                "archives are nested more than {} layers deep",
                self.max_archive_depth
            ),
            "--max-archive-depth",
        )
    }
}

fn refusal(excess: String, flag: &str) -> Failure {
    Failure::new(format!("{excess}; raise {flag} to read it"))
}
