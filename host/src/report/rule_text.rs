//! Rules for a terminal: their table, and one rule's Markdown.

use std::io::{self, Write};

use anstyle::Style;
use podsane_engine::contract::{Rule, Severity};
use podsane_objects::terminal::shown;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::model::qualified;
use super::printer::{Layout, Printer, display_width};
use super::text::BOLD;

/// Names come from a guest, and one long name must not push all the summaries aside.
const WIDEST_NAME: usize = 60;
const CODE_INDENT: usize = 4;

pub fn level_name(level: Option<Severity>) -> &'static str {
    level.map_or("off", Severity::name)
}

/// Each rule comes with the name of its policy.
pub fn write_rule_table(
    rules: &[(&str, &Rule)],
    layout: Layout,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut printer = Printer::new(layout, out);
    let names = rules
        .iter()
        .map(|(policy, rule)| display_width(&qualified(policy, &rule.name)));
    let width = names.max().unwrap_or(0).min(WIDEST_NAME);
    for (position, topic) in rules
        .chunk_by(|(_, a), (_, b)| a.topic == b.topic)
        .enumerate()
    {
        if position > 0 {
            printer.line("")?;
        }
        printer.line(&printer.paint(BOLD, &topic[0].1.topic))?;
        for (policy, rule) in topic {
            let start = format!(
                "  {:width$}  {:7}  ",
                qualified(policy, &rule.name),
                level_name(rule.level)
            );
            printer.wrapped(
                display_width(&start),
                &shown(format_args!("{start}{}", rule.summary)),
            )?;
        }
    }
    Ok(())
}

pub fn write_explanation(rule: &Rule, layout: Layout, out: &mut dyn Write) -> io::Result<()> {
    let mut printer = Printer::new(layout, out);
    printer.line(&format!(
        "{} ({})",
        printer.paint(BOLD, &rule.name),
        level_name(rule.level)
    ))?;
    let mut page = Page {
        printer,
        text: String::new(),
        style: Style::new(),
        lists: Vec::new(),
        hanging: 0,
        code: None,
        links: Vec::new(),
        wants_gap: true,
    };
    page.text = shown(&rule.summary);
    page.end_block()?;
    Parser::new_ext(&rule.explanation, Options::ENABLE_TABLES).try_for_each(|event| page.add(event))
}

/// Renders Markdown one event at a time.
struct Page<'a> {
    printer: Printer<'a>,
    /// The paragraph so far, safe to print.
    text: String,
    style: Style,
    /// For each open list, its next number if it has numbers.
    lists: Vec<Option<u64>>,
    hanging: usize,
    /// The open code block so far.
    code: Option<String>,
    /// The target of each open link.
    links: Vec<String>,
    /// An empty line goes before the next one.
    wants_gap: bool,
}

impl Page<'_> {
    fn add(&mut self, event: Event) -> io::Result<()> {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code
            {
                Some(code) => code.push_str(&text),
                None => self.text += &self.printer.paint(self.style, text.trim_end_matches('\n')),
            },
            Event::Code(code) => {
                self.text += &self.printer.paint(self.style, format_args!("`{code}`"))
            }
            Event::SoftBreak => self.text.push(' '),
            Event::HardBreak | Event::End(TagEnd::Item | TagEnd::TableHead | TagEnd::TableRow) => {
                self.end_line()?
            }
            Event::Start(Tag::Heading { .. } | Tag::Strong) => self.style = BOLD,
            Event::Start(Tag::Emphasis) => self.style = Style::new().italic(),
            Event::End(TagEnd::Strong | TagEnd::Emphasis) => self.style = Style::new(),
            Event::End(TagEnd::Heading(_)) => {
                self.style = Style::new();
                self.end_line()?;
            }
            Event::Start(Tag::Link { dest_url, .. }) => self.links.push(dest_url.into_string()),
            // A relative link leads nowhere from a terminal.
            Event::End(TagEnd::Link) => {
                if let Some(target) = self.links.pop().filter(|target| target.contains("://")) {
                    self.text += &format!(" ({})", shown(target));
                }
            }
            Event::Start(Tag::List(first)) => {
                self.end_line()?;
                self.lists.push(first);
            }
            Event::Start(Tag::Item) => self.start_item(),
            Event::End(TagEnd::List(_)) => {
                self.lists.pop();
                self.hanging = 2 * self.lists.len();
                self.wants_gap |= self.lists.is_empty();
            }
            Event::Start(Tag::TableCell) if !self.text.is_empty() => self.text += " | ",
            Event::Start(Tag::CodeBlock(_)) => {
                self.end_block()?;
                self.code = Some(String::new());
            }
            Event::End(TagEnd::CodeBlock) => self.end_code()?,
            Event::End(TagEnd::Paragraph | TagEnd::Table | TagEnd::HtmlBlock) => {
                self.end_block()?
            }
            _ => {}
        }
        Ok(())
    }

    fn start_item(&mut self) {
        let indent = 2 * self.lists.len().saturating_sub(1);
        let bullet = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
            _ => "- ".to_owned(),
        };
        self.text = format!("{:indent$}{bullet}", "");
        self.hanging = indent + bullet.len();
    }

    fn end_line(&mut self) -> io::Result<()> {
        if self.text.is_empty() {
            return Ok(());
        }
        self.leave_gap()?;
        self.printer
            .wrapped(self.hanging, &std::mem::take(&mut self.text))
    }

    fn end_block(&mut self) -> io::Result<()> {
        self.end_line()?;
        self.wants_gap = true;
        Ok(())
    }

    /// Code is never wrapped.
    fn end_code(&mut self) -> io::Result<()> {
        self.leave_gap()?;
        for line in self.code.take().unwrap_or_default().lines() {
            self.printer
                .line(&format!("{:CODE_INDENT$}{}", "", shown(line)))?;
        }
        self.end_block()
    }

    fn leave_gap(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.wants_gap) {
            self.printer.line("")
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_is_rendered_and_code_stays_whole() {
        let explanation = "## Why\n\nIt **is**\n[bad](https://example.com), [see](rules.md) `a b`.\n\n\
            1. First of two steps\n2. Next\n\n```sh\nkubectl get pods --all-namespaces\n```\n\n| a | b |\n|---|---|\n| 1 | \x1b |\n";
        let rule = Rule {
            name: "r".into(),
            topic: String::new(),
            summary: "Sum.".into(),
            explanation: explanation.into(),
            default_level: None,
            level: None,
            lag: false,
        };
        let mut out = Vec::new();
        write_explanation(
            &rule,
            Layout {
                width: Some(20),
                ..Layout::default()
            },
            &mut out,
        )
        .unwrap();
        let expected = "r (off)\n\nSum.\n\nWhy\nIt is bad\n(https://example.com),\nsee `a b`.\n\n\
            1. First of two\n   steps\n2. Next\n\n    kubectl get pods --all-namespaces\n\na | b\n1 | \\u{1b}\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
