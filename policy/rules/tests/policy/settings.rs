use podsane_rules::{Kind, Settings, Severity, Status, describe};
use serde_json::json;

use crate::host::{input, settings};
use crate::objects::*;

#[test]
fn a_mistake_is_named_with_the_nearest_right_value() {
    let mistakes = [
        (
            json!({"podCidrs": []}),
            r#"unknown setting "podCidrs"; did you mean "podCIDRs"?"#,
        ),
        (
            json!({"rules": {"invald-ip": "off"}}),
            r#"rules: unknown rule "invald-ip"; did you mean "invalid-ip"?"#,
        ),
        (
            json!({"rules": {"invalid-ip": "warn"}}),
            r#"rules: invalid-ip: unknown level "warn"; did you mean "warning"?"#,
        ),
        (
            json!({"rules": {"invalid-ip": true}}),
            "rules: invalid-ip: expected error, warning, info or off, found true",
        ),
        (
            json!({"primaryFamily": "ipv6"}),
            r#"primaryFamily: unknown family "ipv6"; did you mean "IPv6"?"#,
        ),
        (
            json!({"podCIDRs": ["10.0.0.0"]}),
            r#"podCIDRs: item 1: expected a range such as 10.244.0.0/16, found "10.0.0.0""#,
        ),
        (
            json!({"ignore": [{"rule": "invalid-ip"}]}),
            r#"ignore: item 1: "reason" is required"#,
        ),
        (
            json!({"ignore": [{"nmae": "x"}]}),
            r#"ignore: item 1: unknown key "nmae"; did you mean "name"?"#,
        ),
        (
            json!({"neverDeny": "me"}),
            r#"neverDeny: expected a list, found "me""#,
        ),
    ];
    for (json, message) in mistakes {
        assert_eq!(
            Settings::parse(json.to_string().as_bytes())
                .err()
                .as_deref(),
            Some(message)
        );
    }
}

#[test]
fn a_level_caps_a_rule_and_false_is_off() {
    let levels = json!({"rules": {"terminal-pod-in-endpoints": "warning", "invalid-ip": false}});
    let input = input([web().evicted(), stranger(), slice()]).set(levels);
    assert_eq!(
        input
            .scan()
            .findings
            .iter()
            .map(|finding| finding.severity)
            .collect::<Vec<_>>(),
        [Severity::Warning; 2]
    );
    assert_eq!(input.status("invalid-ip").status, Status::Off);
    assert_eq!(input.status("pod-ip-outside-node-cidr").status, Status::Off);
}

#[test]
fn only_what_enabled_rules_read_is_fetched() {
    let rules = describe(&Settings::default()).rules;
    let others = rules.iter().filter(|rule| rule.name != "duplicate-pod-ip");
    let alone = others.fold(json!({}), |json, rule| {
        json.with(&format!("/rules/{}", rule.name), "off")
    });
    let needs = describe(&settings(&alone)).needs;
    let fetched: Vec<_> = needs
        .iter()
        .filter(|need| !need.files_only)
        .map(|need| need.kind)
        .collect();
    assert_eq!(fetched, [Kind::Pod, Kind::Node, Kind::Attachment]);
}
