//! The way from the client of `--from` to the subject, with which an answer of `podsane why` then starts.

use std::io;

use anstyle::{AnsiColor, Style};
use podsane_engine::contract::Severity;
use podsane_engine::reach::{Reach, Reachability};
use podsane_objects::terminal::shown;

use super::printer::{Printer, display_width};
use super::text::{BOLD, severity_style};

pub(super) const SUGGESTION_TITLE: &str = "This would allow it. Review it before you apply it:";

pub(super) fn result_name(result: Reachability) -> &'static str {
    match result {
        Reachability::Allowed => "allowed",
        Reachability::Denied => "denied",
        Reachability::Partly => "partly",
        Reachability::Unknown => "unknown",
    }
}

/// The severity whose colour a result takes. None is the colour of what is sound.
pub(super) fn severity(result: Reachability) -> Option<Severity> {
    match result {
        Reachability::Allowed => None,
        Reachability::Denied => Some(Severity::Error),
        Reachability::Partly => Some(Severity::Warning),
        Reachability::Unknown => Some(Severity::Info),
    }
}

/// The result whose colour the headline takes. A client that cannot look the name up does not get through either.
pub(super) fn overall(reach: &Reach) -> Reachability {
    match (reach.connection, reach.dns) {
        (_, Reachability::Denied) | (Reachability::Allowed, Reachability::Partly) => reach.dns,
        _ => reach.connection,
    }
}

/// As in "From Pod shop/cart-0 to Service shop/web: connection denied, DNS allowed."
pub(super) fn headline(reach: &Reach, subject: &str) -> String {
    let word = |result| match result {
        Reachability::Denied => "DENIED",
        Reachability::Partly => "PARTLY denied",
        other => result_name(other),
    };
    format!(
        "From {} to {subject}: connection {}, DNS {}.",
        reach.client,
        word(reach.connection),
        word(reach.dns)
    )
}

fn style(result: Reachability) -> Style {
    severity(result).map_or(AnsiColor::Green.on_default().bold(), severity_style)
}

pub(super) fn print(reach: &Reach, subject: &str, printer: &mut Printer) -> io::Result<()> {
    /// The widest of [`result_name`].
    const RESULT_WIDTH: usize = 7;
    /// Titles come from a guest, and one long title must not push all the others aside.
    const WIDEST_TITLE: usize = 12;

    printer.wrapped(
        2,
        &printer.paint(style(overall(reach)), headline(reach, subject)),
    )?;
    printer.wrapped(2, &shown(&reach.summary))?;
    let titles = reach.steps.iter().map(|step| display_width(&step.title));
    let width = titles.max().unwrap_or(0).min(WIDEST_TITLE);
    for step in &reach.steps {
        let title = shown(format!("{:width$}", step.title));
        let result = format!("{:RESULT_WIDTH$}", result_name(step.result));
        let result = printer.paint(style(step.result), result);
        let line = format!("  {title}  {result}  {}", shown(&step.text));
        printer.wrapped(width + RESULT_WIDTH + 6, &line)?;
    }
    if let Some(yaml) = &reach.suggestion {
        printer.wrapped(2, &printer.paint(BOLD, SUGGESTION_TITLE))?;
        // It is neither indented nor wrapped, so that it can be pasted.
        yaml.lines()
            .try_for_each(|line| printer.line(&shown(line)))?;
    }
    printer.line("")
}
