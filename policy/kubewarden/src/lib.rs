//! podsane's rules as a Kubewarden policy: a waPC module that checks one review with `podsane_rules::admit`.
#![cfg(target_family = "wasm")]

mod capabilities;
mod metadata;

use podsane_rules::{Review, Settings, Verdict, admit};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use wapc_guest::{CallResult, register_function};

use crate::capabilities::Capabilities;

// Each read by name is a round trip to the API server, and Kubewarden denies a review that overruns its time.
const READS_IN_AN_AUDIT: usize = 32;
const READS_IN_A_REVIEW: usize = 16;
/// For a writer that must never be denied. The endpoints that its write changes are read first.
const READS_FOR_A_SPARED_WRITER: usize = 3;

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
    groups: Option<Vec<String>>,
}

impl Request {
    /// The audit scanner sends each stored object as a CREATE by nobody. The API server always names a user.
    fn is_audit(&self) -> bool {
        let username = self
            .user_info
            .as_ref()
            .and_then(|user| user.username.as_deref());
        self.operation.as_deref() == Some("CREATE") && username.is_none_or(str::is_empty)
    }

    fn is_spared(&self, settings: &Settings) -> bool {
        let mut identities = self
            .user_info
            .iter()
            .flat_map(|user| user.groups.iter().flatten().chain(&user.username));
        identities.any(|identity| settings.never_denies(identity))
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
    // Kubewarden turns an error into a denial, and not being able to check a request is no reason for one.
    let verdict = review(payload).unwrap_or_else(|cause| Verdict {
        warnings: vec![format!(
            "podsane did not check this request: {}",
            cause.escape_debug()
        )],
        ..Verdict::default()
    });
    // Monitor mode drops the message and keeps the warnings, and audit reports do the opposite.
    let mut reply = json!({"accepted": verdict.denial.is_none()});
    if let Some(message) = verdict
        .denial
        .or_else(|| (!verdict.warnings.is_empty()).then(|| verdict.warnings.join("; ")))
    {
        reply["message"] = message.into();
    }
    if !verdict.warnings.is_empty() {
        reply["warnings"] = verdict.warnings.into();
    }
    Ok(reply.to_string().into_bytes())
}

fn review(payload: &[u8]) -> Result<Verdict, String> {
    let payload = str::from_utf8(payload).map_err(|error| error.to_string())?;
    let Payload { request, settings } =
        serde_json::from_str(payload).map_err(|error| error.to_string())?;
    let settings = Settings::parse(settings.map_or("", RawValue::get).as_bytes())?;
    let head: Request = serde_json::from_str(request.get()).map_err(|error| error.to_string())?;
    let audit = head.is_audit();
    let spared = head.is_spared(&settings);
    let most_reads = match (audit, spared) {
        (true, _) => READS_IN_AN_AUDIT,
        (false, true) => READS_FOR_A_SPARED_WRITER,
        (false, false) => READS_IN_A_REVIEW,
    };
    let capabilities = Capabilities::new(
        &settings,
        audit || settings.lists_in_admission(),
        most_reads,
    );
    let review = Review {
        request: request.get().as_bytes(),
        audit,
        // policy-server does not tell a policy who called it.
        caller_is_verified: false,
        may_mutate: false,
        now: None,
    };
    let mut verdict = admit(&settings, &review, &capabilities)?;
    if let (false, unread @ 1..) = (spared, capabilities.unread()) {
        verdict.warnings.push(format!(
            "podsane left {unread} of the objects that this one names unread, to answer in time"
        ));
    }
    Ok(verdict)
}
