//! The text report.

use serde_json::{Value, json};

use super::{LONG_COMMAND, check_scripted, hostile, incident};

#[test]
fn it_leads_with_what_misroutes_and_folds_symptoms_into_their_cause() {
    insta::assert_snapshot!(check_scripted(&incident(), "80", &[]).stdout);
}

#[test]
fn every_line_but_a_command_fits_the_width() {
    for (columns, args) in [(50, &[][..]), (80, &["-v"]), (160, &["-v"])] {
        let report = check_scripted(&incident(), &columns.to_string(), args).stdout;
        let too_long = report
            .lines()
            .find(|line| line.len() > columns && !line.trim_start().starts_with("$ "));
        assert_eq!(too_long, None);
        assert!(report.contains(&format!("$ {LONG_COMMAND}\n")), "{report}");
    }
    let piped = check_scripted(&incident(), "", &[]).stdout;
    assert!(
        piped.contains("has written nothing for a long time, so 12 Services are out of date"),
        "{piped}"
    );
}

#[test]
fn verbose_names_every_symptom_and_rule() {
    let report = check_scripted(&incident(), "", &["-v"]).stdout;
    assert!(
        (10..22).all(|number| report.contains(&format!("shop/app-{number} lists"))),
        "{report}"
    );
    assert!(
        report.contains("Skipped, because the input has no Nodes: scripted/needs-nodes"),
        "{report}"
    );
    assert_eq!(
        report
            .lines()
            .filter(|line| line.starts_with("error["))
            .count(),
        2
    );
}

#[test]
fn many_blocks_of_one_rule_are_counted_and_hide_no_other_rule() {
    let stale = (0..500).map(|number| json!({"rule": "stale", "name": number.to_string()}));
    let findings: Value = stale
        .chain([json!({"rule": "stalled", "name": "last"})])
        .collect();
    let report = check_scripted(&findings, "80", &[]).stdout;
    assert_eq!(report.matches("--> Service").count(), 11);
    for words in [
        "490 more like those above",
        "Service shop/last",
        "Found 501 errors and 0 warnings.\n",
    ] {
        assert!(report.contains(words), "{words}: {report}");
    }
    assert_eq!(
        check_scripted(&findings, "80", &["-v"])
            .stdout
            .matches("--> Service")
            .count(),
        501
    );
}

#[test]
fn no_width_lets_hostile_text_start_a_ci_command() {
    for columns in ["1", "40", "72", "80"] {
        let report = check_scripted(&hostile(), columns, &["-v"]).stdout;
        assert!(
            report.contains("::error::x") && !report.contains("##teamcity["),
            "{report}"
        );
        assert!(
            report
                .lines()
                .all(|line| !line.trim_start().starts_with("::")),
            "{report}"
        );
    }
}
