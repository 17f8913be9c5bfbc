//! Turns what the policies said into a report, and writes it in each format.
//!
//! `build` makes the `model`, which is also the JSON. The formats for programs list its findings one by one. The
//! formats for people (`text`, `markdown` and `html`) show the same `blocks` and the same `coverage`.

mod answer;
mod blocks;
mod build;
mod consolidate;
mod coverage;
mod filter;
mod fingerprint;
mod github;
mod gitlab;
mod history;
mod html;
mod json;
mod junit;
mod markdown;
mod model;
mod printer;
mod reach;
mod rule_text;
mod sarif;
mod text;
mod verdict;

use std::io::{self, Write};

pub use self::answer::AnswerReport;
pub use self::build::ReportBuilder;
pub use self::filter::{Filter, FilterKey, node_of};
pub use self::html::write_answer as write_answer_as_html;
pub use self::json::write_json;
pub use self::markdown::write_answer as write_answer_as_markdown;
pub use self::model::{Finding, ObjectName, Report, SCHEMA_VERSION, qualified};
pub use self::printer::Layout;
pub use self::rule_text::{level_name, write_explanation, write_rule_table};
pub use self::sarif::MOST_RESULTS_ON_GITHUB;
pub use self::text::write_footer;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportFormat {
    Text,
    Json,
    Markdown,
    Html,
    Sarif,
    Junit,
    Github,
    Gitlab,
}

pub fn write(
    report: &Report,
    format: ReportFormat,
    layout: Layout,
    out: &mut dyn Write,
) -> io::Result<()> {
    match format {
        ReportFormat::Text => text::write(report, layout, out),
        ReportFormat::Json => write_json(report, out),
        ReportFormat::Markdown => markdown::write(report, layout.verbose, out),
        ReportFormat::Html => html::write(report, out),
        ReportFormat::Sarif => sarif::write(report, out),
        ReportFormat::Junit => junit::write(report, out),
        ReportFormat::Github => github::write(report, layout.verbose, out),
        ReportFormat::Gitlab => gitlab::write(report, out),
    }
}
