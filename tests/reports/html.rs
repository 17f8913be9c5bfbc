//! The HTML report, in a real browser.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use super::{HOSTILE, check_scripted, hostile, incident};
use crate::harness::{Run, program, write};

/// What `drive-filter.html` saw of the report.
fn in_browser(report: &str) -> Option<Value> {
    let chromium = program("chromium")?;
    let folder = tempdir().unwrap();
    write(folder.path(), "report.html", report);
    let driver = write(
        folder.path(),
        "driver.html",
        include_str!("drive-filter.html"),
    );
    let mut browser = Command::new(chromium);
    // Its own sandbox does not start as root or in most containers, and it opens only these two files.
    browser.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]);
    browser.args([
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    browser
        .arg(format!(
            "--user-data-dir={}",
            folder.path().join("profile").display()
        ))
        .arg(driver);
    let run = Run::of(browser.env("HOME", folder.path()), b"");
    let seen = run
        .stdout
        .split(['<', '>'])
        .find(|text| text.starts_with("%7B"))
        .unwrap_or_else(|| panic!("{run:#?}"));
    Some(
        serde_json::from_str(
            &percent_encoding::percent_decode_str(seen)
                .decode_utf8()
                .unwrap(),
        )
        .unwrap(),
    )
}

#[test]
fn the_filter_works_and_hostile_names_stay_text() {
    let findings: Value = [incident(), hostile()]
        .iter()
        .flat_map(|list| list.as_array().unwrap().clone())
        .collect();
    let Some(seen) = in_browser(&check_scripted(&findings, "", &["--format=html"]).stdout) else {
        return;
    };
    let hostile = HOSTILE.replace('\n', "\\n").replace("##t", "#\\#t");

    assert_eq!(
        [&seen["title"], &seen["elementsThatLoad"], &seen["scripts"]],
        [&json!("podsane report"), &json!(0), &json!(1)]
    );
    assert_eq!([&seen["isStyled"], &seen["hasFilter"]], [true, true]);
    assert_eq!(seen["brokenHops"], json!(["web", hostile]));

    assert_eq!(
        seen["warnings"]["blocks"],
        json!(["Service shop/batch lists a Job's pod"])
    );
    assert_eq!(
        seen["rule"]["blocks"],
        json!(["Service shop/web lists a finished pod"])
    );
    assert_eq!(
        seen["symptom"]["openSymptoms"],
        json!(["Service shop/app-13 lists a pod that is gone"])
    );
    assert_eq!(seen["hostile"]["blocks"], json!([hostile]));
    assert_eq!(
        ["symptom", "nothing", "all"].map(|step| &seen[step]["count"]),
        ["1 of 4", "0 of 4", "4 of 4"]
    );
}
