//! Which of the fields that the model reads hold free text, and how little of each the rules need.
//!
//! Free text can hold a password or a token. The host replaces it in a `--save` file by what
//! [`Keep`] says, so the saved file gives the same findings. For that reason no finding may quote
//! such a field. An answer of `why` may.

use serde::Serialize;

use crate::Kind;
use crate::model::{
    NETWORK_NOT_READY, NETWORK_STATUS, OUT_OF_ADDRESSES, cni_config_fields, network_status_fields,
};
use crate::value::json::Path;

/// This annotation of Endpoints holds JSON that names a host. The rules ask only whether it is there.
const LEADER_RECORD: &str = "control-plane.alpha.kubernetes.io/leader";

/// A field that holds free text. This is an item of the description's extension `free-text`.
#[derive(Serialize)]
pub struct FreeText {
    pub group: &'static str,
    pub kind: &'static str,
    pub path: Vec<String>,
    pub keep: Keep,
}

/// What the rules need of a free text.
#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Keep {
    Nothing,
    /// Only which of these phrases it holds, in upper or lower case.
    Phrases(&'static [&'static str]),
    /// Only whether it is the same as another text.
    Equality,
    /// It is JSON, and only these fields of it are read.
    JsonFields(Vec<Path>),
}

impl Keep {
    /// None for a field that is not free text. Fields are known by their last keys, so that a
    /// `message` is covered in whichever kind the model reads it.
    pub(crate) fn of(kind: Kind, path: &[String]) -> Option<Self> {
        let path: Vec<&str> = path.iter().map(String::as_str).collect();
        Some(match (kind, &path[..]) {
            (Kind::Event, ["message" | "note"]) => Self::Phrases(OUT_OF_ADDRESSES),
            (Kind::Node, ["status", "conditions", "message"]) => {
                Self::Phrases(&[NETWORK_NOT_READY])
            }
            (Kind::Attachment, ["spec", "config"]) => Self::JsonFields(cni_config_fields()),
            (_, [.., "annotations", NETWORK_STATUS]) => Self::JsonFields(network_status_fields()),
            (_, [.., "annotations", LEADER_RECORD]) => Self::Equality,
            (_, [.., "path" | "image"] | [.., "path", "value"] | [.., "grpc", "service"]) => {
                Self::Equality
            }
            (_, [.., "message" | "note"]) => Self::Nothing,
            _ => return None,
        })
    }
}
