//! Pieces of messages, and how alike two names are.

/// "1 pod", "2 pods".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with(['s', 'x']) => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// "a", "a or b", "a, b or c".
pub(crate) fn listed(items: &[String], conjunction: &str) -> String {
    match items {
        [] => String::new(),
        [only] => only.clone(),
        [rest @ .., last] => format!("{} {conjunction} {last}", rest.join(", ")),
    }
}

/// How far apart two names are. The cost is quadratic, so what they start with alike is
/// skipped and the rest is cut short.
pub(crate) fn distance(a: &str, b: &str) -> usize {
    let alike = a.floor_char_boundary(a.bytes().zip(b.bytes()).take_while(|(a, b)| a == b).count());
    let rest = |name: &str| name[alike..name.floor_char_boundary(alike + 64)].to_ascii_lowercase();
    strsim::osa_distance(&rest(a), &rest(b))
}

/// Whether `a` looks like a slip for `b`. Names that differ only in digits, as `v1` and `v2` do,
/// are meant to.
pub(crate) fn is_close(a: &str, b: &str) -> bool {
    let most_edits = match a.len().min(b.len()) {
        0..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    let letters = |name: &'_ str| {
        name.bytes()
            .filter(|byte| !byte.is_ascii_digit())
            .collect::<Vec<_>>()
    };
    a.len().abs_diff(b.len()) <= most_edits
        && distance(a, b) <= most_edits
        && letters(a) != letters(b)
}

/// Whether `text` waits for a tool such as envsubst or sed to fill it in. No address or port name
/// has these signs.
pub(crate) fn is_placeholder(text: &str) -> bool {
    text.contains(['$', '{', '<', '%', '@'])
        || text.contains('_') && !text.contains(char::is_lowercase)
}

/// The error for a name that is none of `known`.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    // A name that was cut short is nearer to its full form than its distance says.
    let rank = |candidate: &&&str| (!candidate.contains(name), distance(name, candidate));
    format!(
        "unknown {what} {name:?}; did you mean {:?}?",
        known.iter().min_by_key(rank).unwrap_or(&"")
    )
}
