//! What Kubernetes itself says about why something failed.

use std::rc::Rc;

use super::decoder::Decoder;
use super::meta::ConditionJson;
use crate::value::json::{Text, json_objects};

json_objects! {
    pub(crate) struct ExplainedConditionJson {
        "reason" => reason: Text<'a>,
        "message" => message: Text<'a>,
        ..rest: ConditionJson<'a>,
    }
}

/// The reason and the message of a condition, an Event or a waiting container.
pub(crate) struct Explanation {
    /// One word, as in "FailedCreate". It may be empty.
    pub reason: Rc<str>,
    /// Free text, which can hold a secret. Only `why` may quote it, and no finding does.
    pub message: Rc<str>,
}

impl Explanation {
    pub(super) fn new(reason: &str, message: &str, decoder: &mut Decoder) -> Self {
        Self {
            reason: decoder.share(reason),
            message: decoder.share(message),
        }
    }
}

impl ExplainedConditionJson<'_> {
    pub(super) fn explanation(&self, decoder: &mut Decoder) -> Explanation {
        Explanation::new(&self.reason, &self.message, decoder)
    }
}
