//! JSON, YAML and lines as streams of values, with no knowledge of what the values mean.

pub mod json;
pub mod separator;
pub mod stray;
pub mod yaml;
