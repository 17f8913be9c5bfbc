//! The answer of `podsane ip` and `podsane why`, for a browser.

use std::io::{self, Write};

use podsane_engine::reach::Reach;

use super::page::{MOST_OPEN, text, write_block, write_command, write_head};
use super::timeline;
use crate::report::answer::AnswerReport;
use crate::report::blocks::blocks;
use crate::report::reach;
use crate::report::verdict::Verdict;

pub fn write_answer(answer: &AnswerReport, out: &mut dyn Write) -> io::Result<()> {
    write_head(&format!("podsane: {}", answer.subject), out)?;
    writeln!(out, "<header>\n<p class=\"brand\">podsane</p>")?;
    if let Some(way) = &answer.reach {
        write_reach(way, &answer.subject, out)?;
    }
    if let Some(verdict) = &answer.verdict {
        write_verdict(verdict, &answer.subject, out)?;
        writeln!(out, "<p>{}</p>", text(answer.provenance()))?;
    } else {
        writeln!(out, "<h1>{}</h1>", text(answer.heading(&answer.subject)))?;
        writeln!(
            out,
            "<p>{}</p>",
            text(answer.nothing_found().unwrap_or(&answer.summary))
        )?;
    }
    answer.problems.iter().try_for_each(|problem| {
        writeln!(out, "<p class=\"problem error\">{}</p>", text(problem))
    })?;
    writeln!(out, "</header>\n<main>")?;
    if !answer.related.is_empty() {
        writeln!(out, "<dl class=\"card\">")?;
        answer.related.iter().try_for_each(|it| {
            writeln!(out, "<dt>{}</dt> <dd>{}</dd>", text(&it.label), text(it))
        })?;
        writeln!(out, "</dl>")?;
    }
    write_history(answer, out)?;
    for section in answer
        .sections
        .iter()
        .filter(|section| !section.facts.is_empty())
    {
        writeln!(
            out,
            "<h2>{}</h2>\n<ul class=\"card\">",
            text(&section.title)
        )?;
        section
            .facts
            .iter()
            .try_for_each(|fact| writeln!(out, "<li>{}</li>", marked(fact.faulty, &fact.text)))?;
        writeln!(out, "</ul>")?;
    }
    if !answer.findings.is_empty() {
        writeln!(out, "<h2>Findings</h2>")?;
    }
    for (position, block) in blocks(&answer.findings).iter().enumerate() {
        write_block(block, position < MOST_OPEN, out)?;
    }
    if !answer.unchecked.is_empty() {
        writeln!(out, "<h2>Not checked</h2>\n<ul class=\"card\">")?;
        for sentence in &answer.unchecked {
            writeln!(out, "<li>{}</li>", text(sentence))?;
        }
        writeln!(out, "</ul>")?;
    }
    writeln!(out, "</main>\n<footer>")?;
    answer
        .notes
        .iter()
        .try_for_each(|note| writeln!(out, "<p>Note: {}</p>", text(note)))?;
    writeln!(
        out,
        "<p>podsane {}</p>\n</footer>\n</body>\n</html>",
        env!("CARGO_PKG_VERSION")
    )
}

fn write_reach(way: &Reach, subject: &str, out: &mut dyn Write) -> io::Result<()> {
    let tone = |result| reach::severity(result).map_or("sound", |severity| severity.name());
    writeln!(
        out,
        "<section class=\"card verdict {}\">",
        tone(reach::overall(way))
    )?;
    writeln!(out, "<h1>{}</h1>", text(reach::headline(way, subject)))?;
    writeln!(
        out,
        "<p><b>{}</b></p>\n<dl class=\"way\">",
        text(&way.summary)
    )?;
    for step in &way.steps {
        writeln!(
            out,
            "<dt>{} <b class=\"{}\">{}</b></dt> <dd>{}</dd>",
            text(&step.title),
            tone(step.result),
            reach::result_name(step.result),
            text(&step.text)
        )?;
    }
    writeln!(out, "</dl>")?;
    if let Some(yaml) = &way.suggestion {
        let lines: Vec<_> = yaml.lines().map(text).collect();
        writeln!(out, "<p><b>{}</b></p>", reach::SUGGESTION_TITLE)?;
        writeln!(out, "<pre>{}</pre>", lines.join("\n"))?;
    }
    writeln!(out, "</section>")
}

/// It leaves out the quotes, which can hold a secret.
fn write_verdict(verdict: &Verdict, subject: &str, out: &mut dyn Write) -> io::Result<()> {
    let tone = verdict
        .severity()
        .map_or("sound", |severity| severity.name());
    writeln!(out, "<section class=\"card verdict {tone}\">")?;
    writeln!(out, "<h1>{}</h1>", text(verdict.headline(subject)))?;
    writeln!(out, "<p><b>{}</b></p>", text(&verdict.summary))?;
    let causes = verdict.causes.iter().map(|cause| &cause.text);
    for sentence in causes.chain(&verdict.effect) {
        writeln!(out, "<p>{}</p>", text(sentence))?;
    }
    for step in &verdict.remedy {
        writeln!(out, "<p><b>Help:</b> {}</p>", text(&step.text))?;
        if let Some(command) = &step.command {
            write_command(command, out)?;
        }
    }
    writeln!(out, "</section>")
}

fn write_history(answer: &AnswerReport, out: &mut dyn Write) -> io::Result<()> {
    if answer.history.is_empty() {
        return Ok(());
    }
    writeln!(out, "<h2>History</h2>")?;
    timeline::draw(&answer.history, answer.now, out)?;
    writeln!(out, "<dl class=\"card periods\">")?;
    for period in &answer.history {
        let when = text(period.when());
        let what = marked(period.faulty, &period.what());
        writeln!(out, "<dt>{when}</dt> <dd>{what}</dd>")?;
    }
    writeln!(out, "</dl>")
}

fn marked(is_faulty: bool, line: &str) -> String {
    if is_faulty {
        format!("<b class=\"error\">At fault:</b> {}", text(line))
    } else {
        text(line)
    }
}
