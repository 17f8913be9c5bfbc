//! The steps of a remedy, and the commands in them.

use std::rc::Rc;

use crate::value::kind::ObjectRef;

/// The label that makes the endpoint controllers write again. They copy a Service's labels to its
/// Endpoints and slices, so a new value is a change that they must write. Kubernetes 1.23 ignores a
/// new annotation.
const RESYNC_LABEL: &str = "podsane/resync";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub text: Rc<str>,
    /// A shell command on one line.
    pub command: Option<String>,
}

impl Step {
    pub(crate) fn advice(text: impl Into<Rc<str>>) -> Self {
        Self {
            text: text.into(),
            command: None,
        }
    }

    pub(crate) fn command(text: impl Into<Rc<str>>, command: String) -> Self {
        Self {
            text: text.into(),
            command: Some(command),
        }
    }
}

/// A write that should end a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub object: ObjectRef,
    /// A JSON merge patch.
    pub patch: String,
}

impl Fix {
    pub(crate) fn resync(service: ObjectRef, now: i64) -> Self {
        Self {
            object: service,
            patch: format!(r#"{{"metadata":{{"labels":{{"{RESYNC_LABEL}":"{now}"}}}}}}"#),
        }
    }
}

/// Writes kubectl commands for the cluster that was read.
#[derive(Clone, Debug, Default)]
pub struct Kubectl {
    /// Each with a space before it.
    flags: String,
}

impl Kubectl {
    /// `flags` are such as `--context=prod`.
    pub fn new(flags: &[String]) -> Self {
        Self {
            flags: flags
                .iter()
                .map(|flag| format!(" {}", quoted(flag)))
                .collect(),
        }
    }

    /// A command whose `arguments` hold no text from an object.
    pub(crate) fn command(&self, verb: &str, arguments: &str) -> String {
        format!("kubectl {verb}{} {arguments}", self.flags)
    }

    /// A command on objects of one namespace. Written as `--namespace=…` and `kind/name`, no name
    /// can pass for a flag.
    pub(crate) fn on(&self, verb: &str, objects: &[ObjectRef]) -> String {
        let mut command = format!("kubectl {verb}{}", self.flags);
        if let Some(namespace) = objects
            .first()
            .and_then(|object| object.namespace.as_deref())
        {
            command += &format!(" --namespace={}", quoted(namespace));
        }
        for object in objects {
            command += &format!(
                " {}",
                quoted(&format!(
                    "{}/{}",
                    object.kind.name().to_ascii_lowercase(),
                    object.name
                ))
            );
        }
        command
    }

    /// Makes the controllers that watch `object` write again.
    pub(crate) fn resync(&self, object: ObjectRef) -> String {
        format!(
            "{} --overwrite {RESYNC_LABEL}=\"$(date +%s)\"",
            self.on("label", &[object])
        )
    }

    /// Lists `resources` in one namespace or in all.
    pub(crate) fn get(&self, resources: &str, namespace: Option<&str>) -> String {
        let place = namespace.map_or("-A".into(), |namespace| {
            format!("--namespace={}", quoted(namespace))
        });
        format!("kubectl get {resources}{} {place} -o json", self.flags)
    }
}

/// `word` as one shell word that expands to nothing else.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:=@".contains(&byte);
    if !word.is_empty() && !word.starts_with('=') && word.bytes().all(is_plain) {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
