//! Pieces of messages and of suggested commands.

use crate::Kind;

/// `word` as one shell word that expands to nothing else.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// A kubectl command on one object. Written as `--namespace=…` and `kind/name`, no name can pass for a flag.
pub(crate) fn kubectl(verb: &str, kind: Kind, namespace: &str, name: &str) -> String {
    let object = format!("{}/{name}", kind.name().to_ascii_lowercase());
    format!("kubectl {verb} --namespace={} {}", quoted(namespace), quoted(&object))
}

/// The command that makes the endpoint controllers write a Service's sets again.
pub(crate) fn resync(namespace: &str, service: &str) -> String {
    kubectl("annotate", Kind::Service, namespace, service) + " --overwrite podsane/resync=\"$(date +%s)\""
}

/// "1 pod", "2 pods".
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with(['s', 'x']) => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// A length of time in its largest useful unit, rounded down.
pub(crate) fn span(seconds: u64) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, "second"));
    counted(usize::try_from(seconds / size).unwrap_or(usize::MAX), unit)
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

/// The error for a name that is none of `known`.
pub(crate) fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    // A name that was cut short is nearer to its full form than its distance says.
    let rank = |candidate: &&&str| (!candidate.contains(name), distance(name, candidate));
    format!("unknown {what} {name:?}; did you mean {:?}?", known.iter().min_by_key(rank).unwrap_or(&""))
}
