//! JUnit XML: a suite for each rule, and a test case for each finding.

use std::io::{self, Write};

use hashbrown::HashMap;
use podsane_engine::contract::{Severity, Status};
use podsane_objects::terminal::shown;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::model::{Finding, Report, RuleRun};
use super::text::write_footer;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let mut by_rule = HashMap::<_, Vec<&Finding>>::new();
    for finding in &report.findings {
        by_rule
            .entry((&finding.policy, finding.rule.as_str()))
            .or_default()
            .push(finding);
    }
    let mut junit = quick_junit::Report::new("podsane");
    junit.add_test_suite(input_suite(report)?);
    for run in &report.rules {
        let name = shown(run.name());
        let findings = by_rule
            .remove(&(&run.policy, run.rule.as_str()))
            .unwrap_or_default();
        let status =
            (findings.is_empty() || run.status != Status::Evaluated).then(|| rule_case(run));
        let mut suite = TestSuite::new(&name);
        for mut case in findings.into_iter().map(finding_case).chain(status) {
            case.set_classname(&name);
            suite.add_test_case(case);
        }
        junit.add_test_suite(suite);
    }
    // The library hides the kind of a write error, and the caller must be able to tell a closed pipe.
    let xml = junit.to_string().map_err(io::Error::other)?;
    out.write_all(xml.as_bytes())
}

fn input_suite(report: &Report) -> io::Result<TestSuite> {
    let mut suite = TestSuite::new("input");
    let mut coverage = Vec::new();
    write_footer(report, true, &mut coverage)?;
    suite.set_system_out_lossy(coverage);
    for problem in &report.problems {
        let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
        status.set_message(shown(&problem.message));
        let mut case = TestCase::new(shown(problem), status);
        case.set_classname("input");
        suite.add_test_case(case);
    }
    Ok(suite)
}

/// A rule that could not see everything is skipped, never passed.
fn rule_case(run: &RuleRun) -> TestCase {
    if run.status == Status::Evaluated {
        return TestCase::new(shown(&run.rule), TestCaseStatus::success());
    }
    let mut status = TestCaseStatus::skipped();
    status.set_message(shown(run.status_in_words()));
    TestCase::new(shown(&run.rule), status)
}

fn finding_case(finding: &Finding) -> TestCase {
    let place = finding.location.iter().map(ToString::to_string);
    let description = place
        .chain(finding.paragraphs())
        .map(shown)
        .collect::<Vec<_>>()
        .join("\n");
    let address = finding
        .address
        .as_ref()
        .map(|address| format!(" {address}"))
        .unwrap_or_default();
    let mut case = TestCase::new(
        shown(format_args!("{}{address}", finding.object)),
        TestCaseStatus::success(),
    );
    if finding.severity == Severity::Info {
        case.set_system_out(description);
    } else {
        case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        case.status
            .set_type(finding.severity.name())
            .set_message(shown(&finding.message))
            .set_description(description);
    }
    case
}
