//! Reads the named values that a released contract has no field for.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

/// None if the guest did not give this extension.
pub(crate) fn extension<T: DeserializeOwned>(
    extensions: &[(String, Vec<u8>)],
    name: &str,
) -> Result<Option<T>> {
    let found = extensions.iter().find(|(own, _)| own == name);
    let parsed = found
        .map(|(_, json)| serde_json::from_slice(json))
        .transpose();
    parsed.with_context(|| format!("its extension `{name}` is not valid"))
}
