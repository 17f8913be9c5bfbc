//! JSON lines on stderr. No line holds an object, only its name.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use podsane_engine::admission::{Disposition, Request, Route, Ruling};
use podsane_engine::contract::{Finding, RelatedObject, Severity};
use podsane_objects::object::ObjectKey;
use podsane_objects::terminal::escape_controls;
use prometheus_client::metrics::counter::Counter;
use tracing::{Level, error, info, warn};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::log_queue::LogQueue;

const LONGEST_TEXT: usize = 1024;
const MOST_FINDINGS_IN_A_LINE: usize = 5;
const MOST_LINES_A_SECOND: u32 = 50;

pub fn start(dropped_lines: Counter) -> io::Result<Arc<LogQueue>> {
    let queue = Arc::new(LogQueue::start(io::stderr(), dropped_lines)?);
    let lines = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_target(false);
    let lines = lines
        .with_current_span(false)
        .with_span_list(false)
        .log_internal_errors(false);
    // The libraries' own lines repeat ours, and some quote whole responses.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::INFO);
    tracing_subscriber::registry()
        .with(lines.with_writer(queue.clone()))
        .with(ours)
        .init();
    Ok(queue)
}

/// With its causes, if it has any, and safe to show once a log viewer has unquoted it.
pub fn text(text: impl Display) -> String {
    shortened(&format!("{text:#}"))
}

pub fn shortened(text: &str) -> String {
    match text.char_indices().nth(LONGEST_TEXT) {
        Some((end, _)) => format!("{}…", escape_controls(&text[..end])),
        None => escape_controls(text).into_owned(),
    }
}

/// Bounds the lines that requests can cause. The metrics still count them all.
#[derive(Default)]
pub struct Throttle(Mutex<Option<(Instant, u32)>>);

impl Throttle {
    pub fn pass(&self, write_line: impl FnOnce()) {
        let asked = {
            let mut second = self.0.lock();
            second.take_if(|(since, _)| since.elapsed() >= Duration::from_secs(1));
            let (_, asked) = second.get_or_insert_with(|| (Instant::now(), 0));
            *asked = asked.saturating_add(1);
            *asked
        };
        if asked <= MOST_LINES_A_SECOND {
            write_line();
        } else if asked == MOST_LINES_A_SECOND + 1 {
            warn!("more lines like the last are left out for a second");
        }
    }
}

pub fn review(policy: &str, route: Route, request: &Request, answer: &Ruling) {
    let (message, reason) = match &answer.disposition {
        Disposition::Allowed if answer.unchecked.is_some() => ("review allowed unchecked", None),
        Disposition::Allowed => ("review allowed with findings", None),
        Disposition::Mutated => ("review mutated", None),
        Disposition::Denied(reason) => ("review denied", Some(text(reason))),
        Disposition::WouldDeny(reason) => ("review would be denied", Some(text(reason))),
        Disposition::Unreadable(reason) => ("review is unreadable", Some(text(reason))),
        Disposition::Failed(error) => ("review failed", Some(text(error))),
    };
    let describe = |finding: &Finding| {
        let line = text(format_args!("{}: {}", finding.rule, finding.message));
        let related = finding.related.iter().map(describe_related);
        [line]
            .into_iter()
            .chain(related)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let findings: Vec<_> = answer
        .findings
        .iter()
        .take(MOST_FINDINGS_IN_A_LINE)
        .map(describe)
        .collect();
    macro_rules! line {
        ($level:ident) => {
            $level!(
                policy,
                route = route.name(),
                uid = text(&request.uid),
                operation = format!("{:?}", request.operation).to_uppercase(),
                kind = text(request.kind()),
                subresource = request.sub_resource.as_ref().map(text),
                namespace = request.namespace.as_ref().map(text),
                name = request.name.as_ref().map(text),
                user = request.user_info.username.as_ref().map(text),
                dry_run = request.dry_run,
                reason,
                unchecked = answer.unchecked.as_ref().map(text),
                count = answer.findings.len(),
                findings = findings.join("; "),
                "{message}"
            )
        };
    }
    if matches!(answer.disposition, Disposition::Failed(_)) {
        line!(error)
    } else {
        line!(warn)
    }
}

/// As in "now held by Pod billing/ledger-0".
fn describe_related(related: &RelatedObject) -> String {
    text(format_args!(
        "{} {}",
        related.label,
        ObjectKey::from(&related.object)
    ))
}

pub fn finding(policy: &str, finding: &Finding, appeared: bool) {
    let since = finding
        .since
        .and_then(|second| Timestamp::from_second(second).ok())
        .map(|time| time.to_string());
    macro_rules! line {
        ($level:ident, $message:literal) => {
            $level!(
                policy,
                rule = text(&finding.rule),
                key = text(&finding.key),
                severity = finding.severity.name(),
                since,
                cause = finding.cause.as_ref().map(text),
                kind = text(&finding.object.kind),
                namespace = finding.object.namespace.as_ref().map(text),
                name = text(&finding.object.name),
                address = finding.address.as_ref().map(text),
                finding = text(&finding.message),
                related = finding
                    .related
                    .iter()
                    .map(describe_related)
                    .collect::<Vec<_>>()
                    .join("; "),
                help = appeared.then(|| text(finding.help())),
                $message
            )
        };
    }
    match (appeared, finding.severity) {
        (true, Severity::Info) => line!(info, "finding appeared"),
        (true, _) => line!(warn, "finding appeared"),
        (false, _) => line!(info, "finding cleared"),
    }
}
