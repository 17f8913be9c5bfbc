//! The answer of `podsane ip` and `podsane why`. The struct is the JSON answer.

use std::collections::BTreeSet;
use std::io::{self, Write};

use k8s_openapi::jiff::Timestamp;
use podsane_engine::contract::{self, Answer, Severity, UnixTime};
use podsane_engine::policy::Policy;
use podsane_engine::reach::Reach;
use podsane_objects::object::{Location, Notice};
use podsane_objects::store::Snapshot;
use podsane_objects::terminal::{counted, shown};
use serde::Serialize;

use super::blocks::{Excerpt, blocks};
use super::consolidate::consolidate;
use super::history::{Period, shortened};
use super::model::{Finding, ObjectName, RelatedObject, SCHEMA_VERSION, locate, notice};
use super::printer::{Layout, Printer, display_width};
use super::reach;
use super::text::{BOLD, print_blocks, severity_style};
use super::verdict::Verdict;
use crate::source::Reading;

/// A longer section shows its faulty facts first, and counts those that do not fit.
const MOST_FACTS: usize = 4;
/// The findings that are listed below a verdict.
const MOST_FINDINGS: usize = 2;
/// Labels come from a guest, and one long label must not push all the others aside.
const WIDEST_LABEL: usize = 24;
const NO_HISTORY: &str = "the input has no history, so a pod that had the address then and was deleted since is not \
    shown; an audit log or the log of `podsane serve --log-addresses` would show it";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AnswerReport {
    schema_version: u32,
    /// The subject again, when it is an address.
    #[serde(skip_serializing_if = "Option::is_none")]
    address: Option<String>,
    pub(super) subject: String,
    /// The time that was asked about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) at: Option<String>,
    pub(super) summary: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) verdict: Option<Verdict>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reach: Option<Reach>,
    /// What the verdict does not cover.
    pub(super) unchecked: Vec<String>,
    pub(super) inputs: Vec<String>,
    pub(super) related: Vec<RelatedObject>,
    pub(super) sections: Vec<Section>,
    pub(super) history: Vec<Period>,
    /// The time that the answer is for, where the history's open periods end.
    #[serde(skip)]
    pub(super) now: Option<UnixTime>,
    pub(super) findings: Vec<Finding>,
    pub(super) notes: Vec<Notice>,
    pub problems: Vec<Notice>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Section {
    name: String,
    pub(super) title: String,
    pub(super) facts: Vec<Fact>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(super) struct Fact {
    pub(super) text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    object: Option<ObjectName>,
    #[serde(skip_serializing_if = "Option::is_none")]
    location: Option<Location>,
    pub(super) faulty: bool,
}

impl AnswerReport {
    pub fn new(reading: &Reading, at: Option<Timestamp>) -> Self {
        let no_history = at
            .filter(|_| reading.input.snapshot.history.is_none())
            .map(|_| Notice::new(NO_HISTORY));
        Self {
            schema_version: SCHEMA_VERSION,
            inputs: reading.names.clone(),
            now: reading.run.now,
            at: at.map(|at| at.to_string()),
            notes: reading
                .input
                .notes
                .iter()
                .cloned()
                .chain(no_history)
                .collect(),
            problems: reading.input.problems.clone(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, policy: &Policy, snapshot: &Snapshot, answer: Answer) {
        let fact = |contract::Fact {
                        text,
                        object,
                        source,
                        faulty,
                    }| Fact {
            text,
            object: object.map(Into::into),
            location: locate(snapshot, source, None),
            faulty,
        };
        let section = |contract::Section { name, title, facts }| Section {
            name,
            title,
            facts: facts.into_iter().map(fact).collect(),
        };
        let period = |period| Period::new(period, &answer.subject, snapshot);
        let history: Vec<_> = answer.history.into_iter().map(period).collect();
        // Of several policies, the one with the worst verdict speaks.
        let state = answer.diagnosis.as_ref().map(|it| it.state);
        if self.subject.is_empty() || state > self.verdict.as_ref().map(|it| it.state) {
            self.subject = answer.subject;
            self.summary = answer.summary;
            self.verdict = answer.diagnosis.map(Verdict::from);
        }
        self.reach = self.reach.take().or(answer.reach);
        add_new(&mut self.unchecked, answer.unchecked.into_iter());
        add_new(
            &mut self.related,
            answer
                .related
                .into_iter()
                .map(|related| RelatedObject::new(snapshot, related)),
        );
        add_new(&mut self.sections, answer.sections.into_iter().map(section));
        add_new(&mut self.history, history.into_iter());
        add_new(
            &mut self.notes,
            answer.notes.into_iter().map(|note| notice(snapshot, note)),
        );
        add_new(
            &mut self.problems,
            answer
                .problems
                .into_iter()
                .map(|note| notice(snapshot, note)),
        );

        let found = answer
            .findings
            .into_iter()
            .filter(|found| found.suppressed.is_none());
        self.findings
            .extend(found.map(|found| Finding::new(&policy.name, snapshot, found)));
    }

    pub fn finish(self, is_address: bool) -> Self {
        Self {
            address: is_address.then(|| self.subject.clone()),
            findings: consolidate(self.findings),
            ..self
        }
    }

    /// As in "Address 10.244.1.10 in cluster.json", where `subject` is the subject as it is to be shown.
    pub(super) fn heading(&self, subject: &str) -> String {
        let kind = if self.address.is_some() {
            "Address "
        } else {
            ""
        };
        format!("{kind}{subject}{}", self.time_and_place())
    }

    /// As in "This is the state in cluster.json." A verdict is the heading, so its input is named at the end.
    pub(super) fn provenance(&self) -> String {
        format!("This is the state{}.", self.time_and_place())
    }

    fn time_and_place(&self) -> String {
        let at = self.at.as_ref().map(|at| format!(" at {at}"));
        format!(
            "{} in {}",
            at.unwrap_or_default(),
            shown(self.inputs.join(", "))
        )
    }

    /// What to say in place of an empty answer.
    pub(super) fn nothing_found(&self) -> Option<&'static str> {
        let is_empty =
            self.related.is_empty() && self.sections.is_empty() && self.address.is_some();
        is_empty.then_some(match self.history.is_empty() {
            true => "nothing that was read has, had, covers or publishes it",
            false => "nothing that was read still has, covers or publishes it",
        })
    }

    pub fn write_text(&self, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
        let printer = &mut Printer::new(layout, out);
        if let Some(way) = &self.reach {
            reach::print(way, &self.subject, printer)?;
        }
        match &self.verdict {
            Some(verdict) => verdict.print(&self.subject, printer)?,
            None => {
                printer.wrapped(2, &self.heading(&printer.paint(BOLD, &self.subject)))?;
                if !self.summary.is_empty() {
                    printer.wrapped(2, &shown(&self.summary))?;
                }
            }
        }
        self.print_related(printer)?;
        if !(self.sections.is_empty() && self.history.is_empty()) {
            printer.line("")?;
        }
        // The way from a client has already told what matters of the details.
        let shows_details = self.reach.is_none() || printer.layout.verbose;
        for section in self
            .sections
            .iter()
            .filter(|section| shows_details && !section.facts.is_empty())
        {
            print_section(printer, section)?;
        }
        self.print_history(printer)?;
        self.print_findings(printer)?;
        if !self.unchecked.is_empty() {
            print_title(printer, "Not checked")?;
        }
        for sentence in &self.unchecked {
            print_item(printer, false, sentence)?;
        }
        for note in &self.notes {
            printer.wrapped(2, &format!("note: {}", shown(note)))?;
        }
        if self.verdict.is_some() {
            printer.wrapped(2, &self.provenance())?;
        }
        Ok(())
    }

    /// Below a verdict, a finding gets one line, and none if a cause has told it.
    fn print_findings(&self, printer: &mut Printer) -> io::Result<()> {
        let mut blocks = blocks(&self.findings);
        let Some(verdict) = self.verdict.as_ref().filter(|_| !printer.layout.verbose) else {
            if !blocks.is_empty() {
                printer.line("")?;
            }
            return print_blocks(printer, &blocks);
        };
        blocks.retain(|block| !block.fault.findings().any(|finding| verdict.tells(finding)));
        if !blocks.is_empty() {
            print_title(printer, "Other findings, which -v shows in full")?;
        }
        let blocks = Excerpt::of(blocks, MOST_FINDINGS, false);
        for block in blocks.items {
            let lead = block.fault.lead();
            let line = format!(
                "{}[{}]: {}",
                block.severity.name(),
                lead.rule_name(),
                lead.message
            );
            print_item(printer, block.severity > Severity::Info, &line)?;
        }
        if blocks.more > 0 {
            print_item(printer, false, &format!("and {} more", blocks.more))?;
        }
        Ok(())
    }

    fn print_related(&self, printer: &mut Printer) -> io::Result<()> {
        if let Some(nothing) = self.nothing_found() {
            return printer.wrapped(4, &format!("  = {nothing}"));
        }
        let labels = self
            .related
            .iter()
            .map(|related| display_width(&related.label));
        let width = labels.max().unwrap_or(0).min(WIDEST_LABEL);
        for related in &self.related {
            let text = format!(
                "  = {:width$} {related}{}",
                related.label,
                after(related.location.as_ref())
            );
            printer.wrapped(width + 5, &shown(text))?;
        }
        Ok(())
    }

    fn print_history(&self, printer: &mut Printer) -> io::Result<()> {
        if !self.history.is_empty() {
            print_title(printer, "History")?;
        }
        let shown = match printer.layout.verbose {
            true => self.history.iter().collect(),
            false => shortened(&self.history),
        };
        if let left_out @ 1.. = self.history.len() - shown.len() {
            let periods = counted(left_out, "earlier period");
            print_item(printer, false, &format!("{periods}, which -v lists"))?;
        }
        for period in shown {
            let line = format!("{}: {}", period.when(), period.what());
            print_item(printer, period.faulty, &line)?;
        }
        Ok(())
    }
}

fn print_section(printer: &mut Printer, section: &Section) -> io::Result<()> {
    let verbose = printer.layout.verbose;
    print_title(printer, &section.title)?;
    let mut facts: Vec<&Fact> = section.facts.iter().collect();
    // "And 1 more" would take the line that it saves.
    let mut left_out = Vec::new();
    if !verbose && facts.len() > MOST_FACTS + 1 {
        facts.sort_by_key(|fact| !fact.faulty);
        left_out = facts.split_off(MOST_FACTS);
    }
    for fact in facts {
        print_item(
            printer,
            fact.faulty,
            &format!(
                "{}{}",
                fact.text,
                after(fact.location.as_ref().filter(|_| verbose))
            ),
        )?;
    }
    if left_out.is_empty() {
        return Ok(());
    }
    let faulty = left_out.iter().filter(|fact| fact.faulty).count();
    print_item(
        printer,
        faulty > 0,
        &format!(
            "and {} more ({faulty} at fault), which -v lists",
            left_out.len()
        ),
    )
}

fn print_title(printer: &mut Printer, title: &str) -> io::Result<()> {
    printer.wrapped(2, &printer.paint(BOLD, title))
}

fn print_item(printer: &mut Printer, faulty: bool, text: &str) -> io::Result<()> {
    let mark = if faulty {
        printer.paint(severity_style(Severity::Error), "!")
    } else {
        "-".to_owned()
    };
    printer.wrapped(4, &format!("  {mark} {}", shown(text)))
}

fn after(location: Option<&Location>) -> String {
    location
        .map(|location| format!("  {location}"))
        .unwrap_or_default()
}

/// Several policies, or several scans of one, may give the same part of an answer.
fn add_new<T: Ord>(list: &mut Vec<T>, items: impl Iterator<Item = T>) {
    let known: BTreeSet<&T> = list.iter().collect();
    let new: Vec<T> = items.filter(|item| !known.contains(item)).collect();
    list.extend(new);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn text(answer: &AnswerReport) -> String {
        let mut out = Vec::new();
        answer.write_text(Layout::default(), &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn a_period_may_be_open_at_either_end() {
        let period = |from, until, faulty| Period {
            part: RelatedObject {
                object: ObjectName {
                    kind: "Pod".into(),
                    namespace: None,
                    name: "a".into(),
                },
                role: "holder".into(),
                label: "held by".into(),
                detail: "".into(),
                location: None,
            },
            from,
            until,
            approximate: faulty,
            faulty,
            ready_backends: None,
            user: None,
            is_of_subject: false,
        };
        let answer = AnswerReport {
            history: vec![period(None, Some(0), false), period(Some(0), None, true)],
            ..Default::default()
        };
        let lines = "  - until 1970-01-01T00:00:00Z: held by Pod a\n  ! since 1970-01-01T00:00:00Z (approximate): held by Pod a\n";
        assert!(text(&answer).ends_with(lines), "{}", text(&answer));
        let first = json!({"kind": "Pod", "name": "a", "role": "holder", "from": null, "until": "1970-01-01T00:00:00Z", "faulty": false});
        assert_eq!(json!(answer)["history"][0], first);
    }

    #[test]
    fn a_long_section_is_cut_and_keeps_its_faulty_facts() {
        let fact = |number| Fact {
            text: format!("pod {number}"),
            object: None,
            location: None,
            faulty: number == 99,
        };
        let section = Section {
            name: "pods".into(),
            title: "Pods".into(),
            facts: (0..100).map(fact).collect(),
        };
        let text = text(&AnswerReport {
            sections: vec![section],
            ..Default::default()
        });
        assert!(
            text.contains("Pods\n  ! pod 99\n  - pod 0\n")
                && text.contains("and 96 more (0 at fault)"),
            "{text}"
        );
    }
}
