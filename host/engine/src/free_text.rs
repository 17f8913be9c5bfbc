//! The extension `free-text` of a policy's description, which marks the fields that may hold a secret.

use anyhow::Result;
use serde::Deserialize;

use crate::extension::extension;

const EXTENSION: &str = "free-text";

/// A field that holds free text.
#[derive(Clone, Debug, Deserialize)]
pub struct FreeText {
    pub group: String,
    pub kind: String,
    /// Keys from the object's root. A path passes through arrays.
    pub path: Vec<String>,
    pub keep: Keep,
}

/// What the policy needs of a free text.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Keep {
    Nothing,
    /// Only which of these phrases it holds, in upper or lower case.
    Phrases(Vec<String>),
    /// Only whether it is the same as another text.
    Equality,
    /// It is JSON, and only these fields of it are read.
    JsonFields(Vec<Vec<String>>),
}

impl FreeText {
    pub(crate) fn from_extensions(extensions: &[(String, Vec<u8>)]) -> Result<Vec<Self>> {
        Ok(extension(extensions, EXTENSION)?.unwrap_or_default())
    }
}
