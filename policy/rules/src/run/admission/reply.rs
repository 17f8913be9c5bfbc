//! What goes back to a requester, who may see one namespace only.

use crate::Finding;

/// The API server cuts warnings short once they add up to 4,096 characters.
const MAX_LINES: usize = 10;

/// One line for each finding, and a count of those past the limit.
pub(super) fn lines(findings: &[&Finding]) -> Vec<String> {
    let mut lines: Vec<_> = findings
        .iter()
        .take(MAX_LINES)
        .map(|finding| line(finding))
        .collect();
    if findings.len() > MAX_LINES {
        lines.push(format!("and {} more", findings.len() - MAX_LINES));
    }
    lines
}

fn line(finding: &Finding) -> String {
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
    // The API server drops a warning that holds a control character.
    let mut line = String::new();
    for character in format!("{}: {}{}", finding.rule, finding.message, related.concat()).chars() {
        if character.is_control() {
            line.extend(character.escape_default())
        } else {
            line.push(character)
        }
    }
    line
}
