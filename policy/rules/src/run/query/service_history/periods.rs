//! Puts a Service's history into words.

use super::backends::{Basis, Count};
use super::edits::{Edit, EditKind};
use super::record::{ServiceRecord, Status};
use crate::report::wording::counted;
use crate::run::query::change::Moment;
use crate::run::query::period::Period;
use crate::{ObjectRef, RelatedObject};

/// Returns the statuses and the edits in the order of time. An edit comes before what it caused.
pub(super) fn periods(record: &ServiceRecord, service: &ObjectRef) -> Vec<Period> {
    let mut all: Vec<_> = record.edits.iter().map(|it| edit(it, service)).collect();
    let first_edit = record.edits.first();
    let is_new = first_edit.is_some_and(|edit| edit.kind == EditKind::Created);
    for (position, &(from, status)) in record.statuses.iter().enumerate() {
        let next = record.statuses.get(position + 1);
        let until = next.map_or(Moment::OPEN_END, |(until, _)| *until);
        let length = match next {
            Some(_) => format!(" for {}", duration(until.time.saturating_sub(from.time))),
            None => String::new(),
        };
        // A new Service has to wait for its first pod, and that is no outage.
        let gets_ready = matches!(next, Some((_, Status::Backends(count))) if count.ready > 0);
        let is_starting = is_new && position == 0 && gets_ready;
        let (role, label, detail) = describe(status, is_starting, &length);
        let part = RelatedObject::named(service.clone(), role, label, detail);
        let mut period = Period::new(part, from, until);
        period.faulty = role == "down";
        if let Status::Backends(count) = status {
            period.ready_backends = Some(count.ready);
            period.approximate |= count.basis != Basis::Endpoints;
        }
        all.push(period);
    }
    all.sort_by_key(|period| period.from);
    all
}

fn edit(edit: &Edit, service: &ObjectRef) -> Period {
    let label = edit.kind.label();
    let part = RelatedObject::named(service.clone(), "edit", label, edit.text.clone());
    Period {
        user: edit.user.clone(),
        ..Period::new(part, edit.moment, edit.moment)
    }
}

/// Returns the role, the label and the detail of a status.
fn describe(
    status: Status,
    is_starting: bool,
    length: &str,
) -> (&'static str, &'static str, String) {
    let count = match status {
        Status::Backends(count) => count,
        Status::Unknown => {
            let detail = "the recording does not show its backends";
            return ("unknown", "unknown", detail.into());
        }
        Status::ExternalName => {
            let detail = "it is an ExternalName Service, which has no backends";
            return ("external", "ExternalName", detail.into());
        }
        Status::Deleted => {
            return (
                "down",
                "deleted",
                format!("DOWN{length}: it does not exist"),
            );
        }
    };
    let Count { ready, basis, .. } = count;
    if ready > 0 {
        let backends = counted(ready, "ready backend");
        let detail = match basis {
            Basis::Endpoints => backends,
            Basis::SomeSlices => format!("{backends} in the EndpointSlices that the log shows"),
            Basis::Pods => format!("{backends}, going by its pods"),
        };
        return ("up", "up", detail);
    }
    if count.is_draining {
        let detail = format!("no ready backend{length}, but a terminating pod still gets traffic");
        return ("draining", "draining", detail);
    }
    if is_starting {
        return (
            "starting",
            "starting",
            format!("no ready backend yet{length}"),
        );
    }
    let reason = match basis {
        Basis::Endpoints => return ("down", "DOWN", format!("DOWN{length}: no ready backend")),
        Basis::SomeSlices => "no ready backend in the EndpointSlices that the log shows",
        Basis::Pods => "its selector matches no ready pod that the recording shows",
    };
    ("down", "DOWN?", format!("probably DOWN{length}: {reason}"))
}

/// As in "45s", "1m30s" or "2h5m".
fn duration(seconds: i64) -> String {
    let minutes = seconds / 60;
    match minutes / 60 {
        0 if minutes == 0 => format!("{seconds}s"),
        0 => format!("{minutes}m{}s", seconds % 60),
        hours => format!("{hours}h{}m", minutes % 60),
    }
}
