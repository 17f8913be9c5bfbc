//! The verdict that an answer of `podsane why` starts with. The struct is its JSON.

use std::io;

use anstyle::{AnsiColor, Style};
use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::{Cause, Diagnosis, Health, Severity, Step, UnixTime};
use podsane_objects::terminal::shown;
use serde::Serialize;

use super::model::{Finding, rfc3339};
use super::printer::Printer;
use super::text::{BOLD, severity_style};

#[derive(Serialize)]
pub(super) struct Verdict {
    pub state: Health,
    pub summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<String>,
    #[serde(skip)]
    began: Option<UnixTime>,
    pub causes: Vec<Cause>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effect: Option<String>,
    pub remedy: Vec<Step>,
}

impl From<Diagnosis> for Verdict {
    fn from(diagnosis: Diagnosis) -> Self {
        Self {
            state: diagnosis.state,
            summary: diagnosis.summary,
            since: diagnosis.since.and_then(rfc3339),
            began: diagnosis.since,
            causes: diagnosis.causes,
            effect: diagnosis.effect,
            remedy: diagnosis.remedy,
        }
    }
}

impl Verdict {
    /// As in "Service shop/web is DOWN since 2026-03-02 11:55 UTC." The summary follows it.
    pub fn headline(&self, subject: &str) -> String {
        let state = match self.state {
            Health::Down => " is DOWN",
            Health::Degraded => " is DEGRADED",
            Health::Idle => " is idle",
            Health::Unknown => ": state unknown",
            Health::NoFaultFound => ": no fault found",
        };
        let began = self
            .began
            .and_then(|time| Timestamp::from_second(time).ok());
        let since = began.map(|time| time.strftime(" since %F %R UTC").to_string());
        format!("{subject}{state}{}.", since.unwrap_or_default())
    }

    /// The severity whose colour the verdict takes. None is the colour of what is sound.
    pub fn severity(&self) -> Option<Severity> {
        match self.state {
            Health::Down => Some(Severity::Error),
            Health::Degraded => Some(Severity::Warning),
            Health::Idle | Health::Unknown => Some(Severity::Info),
            Health::NoFaultFound => None,
        }
    }

    /// Whether one of the causes tells of `finding`.
    pub fn tells(&self, finding: &Finding) -> bool {
        let mut keys = self
            .causes
            .iter()
            .filter_map(|cause| cause.finding.as_deref());
        keys.any(|key| key == finding.key)
    }

    pub fn print(&self, subject: &str, printer: &mut Printer) -> io::Result<()> {
        let sound = AnsiColor::Green.on_default().bold();
        let style = self.severity().map_or(sound, severity_style);
        let headline = printer.paint(style, self.headline(subject));
        printer.wrapped(2, &format!("{headline} {}", shown(&self.summary)))?;
        for cause in &self.causes {
            printer.wrapped(2, &shown(&cause.text))?;
            if let Some(quote) = &cause.quote {
                printer.wrapped(
                    4,
                    &format!(
                        "  {} {}",
                        printer.paint(Style::new().dimmed(), ">"),
                        shown(quote)
                    ),
                )?;
            }
        }
        if let Some(effect) = &self.effect {
            printer.wrapped(2, &shown(effect))?;
        }
        for step in &self.remedy {
            printer.wrapped(
                2,
                &format!("{}: {}", printer.paint(BOLD, "help"), shown(&step.text)),
            )?;
            if let Some(command) = &step.command {
                printer.command(2, command)?;
            }
        }
        Ok(())
    }
}
