//! The Markdown report, as a real parser reads it.

use pulldown_cmark::{Event, Options, Parser, Tag};

use super::{HOSTILE, check_scripted, hostile, incident};

#[test]
fn it_has_the_blocks_of_the_text_report() {
    insta::assert_snapshot!(check_scripted(&incident(), "80", &["--format=markdown"]).stdout);
}

#[test]
fn hostile_text_makes_no_markup() {
    let structure = |markdown: &str| -> Vec<String> {
        let events = Parser::new_ext(markdown, Options::all())
            .filter(|event| !matches!(event, Event::Text(_)));
        events.map(|event| format!("{event:?}")).collect()
    };
    let plain = serde_json::from_str(&hostile().to_string().replace(
        serde_json::json!(HOSTILE).to_string().trim_matches('"'),
        "x",
    ));
    let [attacked, plain] = [hostile(), plain.unwrap()]
        .map(|found| check_scripted(&found, "", &["--format=markdown", "-v"]).stdout);
    assert!(!plain.contains("pwned"));
    assert_eq!(structure(&attacked), structure(&plain));

    let mut is_code = false;
    let mut prose = String::new();
    for event in Parser::new(&attacked) {
        match event {
            Event::Start(tag) => is_code = matches!(tag, Tag::CodeBlock(_)),
            Event::Text(text) if !is_code => prose.push_str(&text),
            _ => {}
        }
    }
    assert!(
        prose.contains("<script>document.title='pwned'</script>"),
        "{prose}"
    );
    // Trackers make links of these after parsing.
    assert!(
        ["https://", "www.", "@team", "#1"]
            .iter()
            .all(|link| !prose.contains(link)),
        "{prose}"
    );
}
