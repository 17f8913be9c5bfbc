//! Accepts a command line that is typed with kubectl's habits.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// kubectl takes these before its subcommand. Each has a value, in the same word or in the next.
const FLAGS_WITH_VALUE: [&str; 5] = ["-n", "--namespace", "--context", "--kubeconfig", "--as"];
const SWITCHES: [&str; 2] = ["-A", "--all-namespaces"];

/// Names a plugin as the user types it, for the usage lines, and moves the subcommand in front of kubectl's flags.
pub fn normalise(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let Some((program, rest)) = arguments.split_first_mut() else {
        return arguments;
    };
    if Path::new(program).ends_with("kubectl-podsane") {
        *program = "kubectl podsane".into();
    }
    let mut position = 0;
    while let Some(length) = rest.get(position).and_then(length_of_flag) {
        position += length;
    }
    if position < rest.len() {
        rest[..=position].rotate_right(1);
    }
    arguments
}

/// How many words the flag takes up. None if the word is not one of kubectl's flags.
fn length_of_flag(word: &OsString) -> Option<usize> {
    let word = word.to_string_lossy();
    if FLAGS_WITH_VALUE.contains(&&*word) {
        return Some(2);
    }
    let name = word.split('=').next().unwrap_or_default();
    let has_value = FLAGS_WITH_VALUE.contains(&name) || word.starts_with("-n");
    (has_value || SWITCHES.contains(&name)).then_some(1)
}

/// The object that `why` is asked about, as `KIND/NAME` or as a DNS name.
///
/// In `why svc web` the name was parsed as the first of the paths, so it is taken out of them.
pub fn subject(first: &str, paths: &mut Vec<PathBuf>) -> Result<String> {
    if first.contains('/') {
        return Ok(first.to_owned());
    }
    let second = paths.first().and_then(|path| path.to_str());
    if let Some(name) = second.filter(|second| !is_input(first, second)) {
        let subject = format!("{first}/{name}");
        paths.remove(0);
        return Ok(subject);
    }
    if !first.contains('.') {
        bail!("name the object as KIND/NAME or KIND NAME, as in `service/web`, and not `{first}`");
    }
    Ok(first.to_owned())
}

/// A folder often has the name of a Service, so it is not enough that the path exists. After a DNS name there is no
/// second word, and a file's name usually has an extension. Both have a dot.
fn is_input(first: &str, second: &str) -> bool {
    let has_dot = first.contains('.') || second.contains('.');
    second == "-" || second.contains('/') || (has_dot && Path::new(second).exists())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_before_the_subcommand_are_moved_behind_it() {
        for (typed, parsed) in [
            ("p -n why why svc/a", "p why -n why svc/a"),
            ("p -nshop --as=me -A ip 1", "p ip -nshop --as=me -A 1"),
            ("p --context x check -n a", "p check --context x -n a"),
            ("p check -n a", "p check -n a"),
            ("p --version", "p --version"),
            ("p -n", "p -n"),
            ("p -n a", "p -n a"),
        ] {
            let words = normalise(typed.split(' ').map(Into::into).collect());
            assert_eq!(words, parsed.split(' ').collect::<Vec<_>>());
        }
    }

    /// The tests run in the crate's folder, which has `src` and `Cargo.toml`.
    #[test]
    fn a_second_word_is_the_name_unless_it_is_an_input() {
        let parse = |typed: &str| {
            let mut words = typed.split(' ');
            let first = words.next().unwrap();
            let mut paths = words.map(PathBuf::from).collect();
            let subject = subject(first, &mut paths).ok()?;
            Some((subject, paths.len()))
        };
        for (typed, subject, paths) in [
            ("svc/web src", "svc/web", 1),
            ("svc web", "svc/web", 0),
            ("svc src Cargo.toml", "svc/src", 1),
            ("node a.example", "node/a.example", 0),
            ("deployment.apps web -", "deployment.apps/web", 1),
            ("web.shop.svc", "web.shop.svc", 0),
            ("web.shop.svc src", "web.shop.svc", 1),
            ("web.shop.svc -", "web.shop.svc", 1),
        ] {
            assert_eq!(parse(typed), Some((subject.into(), paths)), "{typed}");
        }
        for typed in ["web", "web Cargo.toml", "web dumps/a"] {
            assert_eq!(parse(typed), None, "{typed}");
        }
    }
}
