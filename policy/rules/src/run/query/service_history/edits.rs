//! What a write did to a Service, and who made it.

use crate::model::Service;
use crate::run::query::change::{Change, Moment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EditKind {
    Created,
    Selector,
    Ports,
    Type,
    Deleted,
    /// The log does not show what the write changed.
    Unknown,
}

impl EditKind {
    pub(super) fn label(self) -> &'static str {
        match self {
            Self::Created => "created",
            Self::Selector => "selector changed",
            Self::Ports => "ports changed",
            Self::Type => "type changed",
            Self::Deleted => "deleted",
            Self::Unknown => "written",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub kind: EditKind,
    pub moment: Moment,
    pub user: Option<String>,
    /// As in "selector changed from app=web to app=api by release-bot".
    pub text: String,
}

/// Compares a write of the Service with the state before it, if the recording has one.
pub(super) fn edits(old: Option<&Service>, new: &Service, change: &Change) -> Vec<Edit> {
    let by = match (&change.user, &change.impersonator) {
        (Some(user), Some(real)) => format!(" by {user} (impersonated by {real})"),
        (Some(user), None) => format!(" by {user}"),
        (None, _) => String::new(),
    };
    let edit = |kind: EditKind, before_user: &str, after_user: &str| Edit {
        kind,
        moment: change.moment(),
        user: change.user.clone(),
        text: format!("{}{before_user}{by}{after_user}", kind.label()),
    };
    // With a finalizer, a controller removes the Service some time after the user deleted it.
    let was_deleted = old.is_some_and(|old| old.meta.is_terminating());
    if change.is_initial_state() || was_deleted && change.removed {
        return Vec::new();
    }
    if change.removed || new.meta.is_terminating() && !was_deleted && !change.unseen {
        return vec![edit(EditKind::Deleted, "", "")];
    }
    if change.unseen {
        return vec![edit(EditKind::Unknown, "", "; the log does not show how")];
    }
    let Some(old) = old.filter(|_| !change.first) else {
        let spec = format!(
            "the selector {} and the ports {}",
            selector(new),
            ports(new)
        );
        if change.creates(&new.meta) {
            return vec![edit(EditKind::Created, "", &format!(", with {spec}"))];
        }
        let rest = format!(", which left it with {spec}; the log does not show what it had before");
        return vec![edit(EditKind::Unknown, "", &rest)];
    };
    type Describe = fn(&Service) -> String;
    let fields: [(EditKind, Describe); 3] = [
        (EditKind::Selector, selector),
        (EditKind::Ports, ports),
        (EditKind::Type, |service| service.exposure.to_string()),
    ];
    let mut edits = Vec::new();
    for (kind, show) in fields {
        let [before, after] = [old, new].map(show);
        if before != after {
            edits.push(edit(kind, &format!(" from {before} to {after}"), ""));
        }
    }
    edits
}

fn selector(service: &Service) -> String {
    or_none(service.selector.to_string())
}

/// As in "http 80/TCP -> 8080".
fn ports(service: &Service) -> String {
    let ports = service.ports.iter();
    let ports = ports.map(|port| format!("{} -> {}", port.describe(), port.target));
    or_none(ports.collect::<Vec<_>>().join(", "))
}

fn or_none(text: String) -> String {
    if text.is_empty() {
        "<none>".into()
    } else {
        text
    }
}
