//! podsane's rules as a Kubewarden policy: a waPC module that judges one review with `podsane_rules::admit`.
#![cfg(target_family = "wasm")]

mod capabilities;
mod metadata;

use podsane_rules::{Review, Settings, Verdict, admit};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use wapc_guest::{CallResult, register_function};

use crate::capabilities::Capabilities;

// SAFETY: waPC hosts call the export of this name, and nothing else in the module has it.
#[unsafe(no_mangle)]
extern "C" fn wapc_init() {
    register_function("protocol_version", |_| Ok(br#""v1""#.to_vec()));
    register_function("validate_settings", validate_settings);
    register_function("validate", validate);
}

#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    request: &'a RawValue,
    #[serde(borrow)]
    settings: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    operation: Option<String>,
    user_info: Option<User>,
}

#[derive(Deserialize)]
struct User {
    username: Option<String>,
}

impl Request {
    /// The audit scanner sends each stored object as a CREATE by nobody. The API server always names a user.
    fn is_audit(&self) -> bool {
        let username = self.user_info.as_ref().and_then(|user| user.username.as_deref());
        self.operation.as_deref() == Some("CREATE") && username.is_none_or(str::is_empty)
    }
}

fn validate_settings(settings: &[u8]) -> CallResult {
    let reply = match Settings::parse(settings) {
        Ok(_) => json!({"valid": true}),
        Err(message) => json!({"valid": false, "message": message}),
    };
    Ok(reply.to_string().into_bytes())
}

fn validate(payload: &[u8]) -> CallResult {
    // Kubewarden turns an error into a denial, and not being able to judge is no reason for one.
    let verdict = judge(payload).unwrap_or_else(|cause| Verdict {
        warnings: vec![format!("podsane did not judge this request: {}", cause.escape_debug())],
        ..Verdict::default()
    });
    // Monitor mode drops the message and keeps the warnings, and audit reports do the opposite.
    let mut reply = json!({"accepted": verdict.denial.is_none()});
    if let Some(denial) = verdict.denial {
        reply["message"] = denial.into();
    }
    if !verdict.warnings.is_empty() {
        reply["warnings"] = verdict.warnings.into();
    }
    Ok(reply.to_string().into_bytes())
}

fn judge(payload: &[u8]) -> Result<Verdict, String> {
    let payload = str::from_utf8(payload).map_err(|error| error.to_string())?;
    let Payload { request, settings } = serde_json::from_str(payload).map_err(|error| error.to_string())?;
    let settings = Settings::parse(settings.map_or("", RawValue::get).as_bytes())?;
    let audit = serde_json::from_str::<Request>(request.get()).map_err(|error| error.to_string())?.is_audit();
    let capabilities = Capabilities::new(&settings, audit || settings.lists_in_admission());
    let review = Review { request: request.get().as_bytes(), audit, may_mutate: false };
    let mut verdict = admit(&settings, &review, &capabilities)?;
    if let unread @ 1.. = capabilities.unread() {
        verdict
            .warnings
            .push(format!("podsane left {unread} of the objects that this one names unread, to answer in time"));
    }
    Ok(verdict)
}
