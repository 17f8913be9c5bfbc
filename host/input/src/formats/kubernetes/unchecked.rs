//! Finds objects that were meant for a policy, and that none will see.

use memchr::memmem;
use podsane_objects::json::token;
use podsane_objects::kind::GroupKind;
use serde_json::Value;
use strsim::damerau_levenshtein;

/// Finds the checked kind that this one looks like a slip for: `service`, `Pods`, or a Deployment in `v1` or `app/v1`.
pub fn nearly<'k>(
    kind: &GroupKind,
    checked: impl Iterator<Item = &'k GroupKind>,
) -> Option<&'k GroupKind> {
    let checked: Vec<_> = checked.collect();
    // The API serves Events in two groups.
    if checked.contains(&kind) || kind.group == "events.k8s.io" {
        return None;
    }
    let is_within = |edits: usize, left: &str, right: &str| {
        left.len().abs_diff(right.len()) <= edits && damerau_levenshtein(left, right) <= edits
    };
    let name = kind.kind.to_ascii_lowercase();
    // A custom resource's group always has a dot. Another project's Service or Gateway is no slip.
    let is_foreign = kind.is_custom() && kind.group.contains('.');
    checked.into_iter().find(|known| {
        let known_name = known.kind.to_ascii_lowercase();
        if known.group == kind.group {
            is_within(1, &name, &known_name) || name == known.plural()
        } else {
            name == known_name
                && (!is_foreign
                    || (!known.group.is_empty() && is_within(2, &kind.group, &known.group)))
        }
    })
}

/// Finds the kind of the first checked object inside this one, as an OpenShift Template has them.
pub fn wrapped(json: &[u8], is_checked: &dyn Fn(&GroupKind) -> bool) -> Option<GroupKind> {
    const KEY: &[u8] = b"\"apiVersion\"";
    // Most objects have no second `apiVersion`, and need no tree.
    memmem::find_iter(json, KEY)
        .filter(|at| matches!(token::colon(json, at + KEY.len()), Ok((_, b'"'))))
        .nth(1)?;
    first_inside(&serde_json::from_slice(json).ok()?, is_checked)
}

/// The recursion is safe, since the parser has limited the depth.
fn first_inside(value: &Value, is_checked: &dyn Fn(&GroupKind) -> bool) -> Option<GroupKind> {
    let own_kind = |inner: &Value| {
        inner["metadata"]["name"].as_str()?;
        Some(GroupKind::of(
            inner["apiVersion"].as_str()?,
            inner["kind"].as_str()?,
        ))
        .filter(is_checked)
    };
    let members = value
        .as_object()
        .into_iter()
        .flat_map(|members| members.values());
    let mut inside = members.chain(value.as_array().into_iter().flatten());
    inside.find_map(|inner| own_kind(inner).or_else(|| first_inside(inner, is_checked)))
}
