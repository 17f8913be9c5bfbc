//! The text that goes back to the sender of a review.
//!
//! A verified caller is an API server, whose user may see one namespace only. Any other caller can claim any
//! namespace, so it learns no name that it did not send.

use crate::Finding;
use crate::rules::RULES;

/// The API server cuts warnings short once they add up to 4,096 characters.
const MAX_LINES: usize = 10;

/// One line for each finding, and a count of those past the limit.
pub(super) fn lines<'a>(
    mut findings: impl Iterator<Item = &'a Finding>,
    caller_is_verified: bool,
) -> Vec<String> {
    let line = |finding: &Finding| {
        let text = if caller_is_verified || finding.related.is_empty() {
            with_related_objects(finding)
        } else {
            without_names(finding)
        };
        escape_controls(&format!("{}: {text}", finding.rule))
    };
    let mut lines: Vec<_> = findings.by_ref().take(MAX_LINES).map(line).collect();
    if let more @ 1.. = findings.count() {
        lines.push(format!("and {more} more"));
    }
    lines
}

/// The rule's fixed summary and the address, which comes from the request. The message may name a related object.
fn without_names(finding: &Finding) -> String {
    let rule = RULES.iter().find(|rule| rule.name == finding.rule);
    let summary = rule.map_or("", |rule| rule.summary);
    match &finding.address {
        Some(address) => format!("{summary} ({address})"),
        None => summary.to_owned(),
    }
}

fn with_related_objects(finding: &Finding) -> String {
    let mut related: Vec<_> = (finding.related.iter().take(3))
        .map(|other| match (&other.object.namespace, &*other.detail) {
            (namespace @ Some(_), _) if *namespace != finding.object.namespace => {
                format!(
                    ", {} a {} in another namespace",
                    other.label,
                    other.object.kind.name()
                )
            }
            (_, "") => format!(", {} {}", other.label, other.object),
            (_, detail) => format!(", {} {} ({detail})", other.label, other.object),
        })
        .collect();
    related.dedup();
    format!("{}{}", finding.message, related.concat())
}

/// The API server drops a warning that holds a control character.
fn escape_controls(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_control() {
            escaped.extend(character.escape_default())
        } else {
            escaped.push(character)
        }
    }
    escaped
}
