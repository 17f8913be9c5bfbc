//! The `kubectl get` above a table, behind any shell's prompt or in a sentence.

use super::row::is_name;

pub struct Command {
    /// The value of `-n`. A table shows its namespace only with `-A`.
    pub namespace: Option<String>,
    /// The command has no name, selector or pipe, so its table lists every object of the namespace.
    pub lists_all: bool,
}

/// These flags take a value, and do not change which rows are printed.
const FLAGS_WITH_VALUE: &[&str] = &["-o", "--output", "--context", "--kubeconfig", "--sort-by"];
const FLAGS_WITHOUT_VALUE: &[&str] = &[
    "-A",
    "--all-namespaces",
    "--no-headers",
    "--show-labels",
    "-owide",
];

impl Command {
    pub fn parse(words: &[&str]) -> Option<Self> {
        let program = words.iter().position(|word| is_kubectl(word))?;
        let mut arguments = words[program + 1..]
            .iter()
            .map(|word| word.trim_matches(['`', '\'', '"']));
        let mut namespace = None;
        let mut positional = Vec::new();
        let mut is_filtered = false;
        while let Some(argument) = arguments.next() {
            let (flag, value) = split_flag(argument);
            if flag == "|" {
                is_filtered = true;
                break;
            } else if matches!(flag, "-n" | "--namespace") {
                namespace = value.or_else(|| arguments.next());
            } else if FLAGS_WITH_VALUE.contains(&flag) {
                if value.is_none() {
                    arguments.next();
                }
            } else if flag.starts_with('-') {
                is_filtered |= !FLAGS_WITHOUT_VALUE.contains(&flag);
            } else {
                positional.push(argument);
            }
        }
        let ["get", kinds, names @ ..] = &positional[..] else {
            return None;
        };
        Some(Self {
            namespace: namespace.filter(|name| is_name(name)).map(Into::into),
            lists_all: !is_filtered && names.is_empty() && !kinds.contains('/'),
        })
    }
}

/// A prompt may stand before the program without a space, as in `C:\>kubectl`.
fn is_kubectl(word: &str) -> bool {
    let program = word.rsplit(['$', '#', '%', '>', '`', '/', '\\']).next();
    matches!(
        program,
        Some("kubectl" | "kubectl.exe" | "microk8s.kubectl" | "k" | "kc" | "oc")
    )
}

/// Splits `--namespace=shop` or `-nshop` into the flag and its value.
fn split_flag(argument: &str) -> (&str, Option<&str>) {
    if let Some((flag, value)) = argument
        .split_once('=')
        .filter(|_| argument.starts_with('-'))
    {
        return (flag, Some(value));
    }
    match argument
        .strip_prefix("-n")
        .filter(|value| !value.is_empty())
    {
        Some(value) => ("-n", Some(value)),
        None => (argument, None),
    }
}
