//! Logs that are cut, spliced or wrapped: every event is either read or named.

use podsane_objects::object::Notice;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

const SERVER_LINE: &str = "I0302 02:13:00.000001       1 trace.go:1] \"Update\" {slow}";

/// For each of the pods `p0`, `p1` and so on, a write of its status as a real API server logged it.
fn real_events(count: usize) -> Vec<String> {
    let log = recorded(REUSE);
    let line = log.lines().find(|line| line.contains("/pods/web-0/status"));
    let numbered = |number| line.unwrap().replace("web-0", &format!("p{number}"));
    (0..count).map(numbered).collect()
}

fn real_event(number: usize) -> String {
    real_events(number + 1).remove(number)
}

/// What happens to one event on its way to the reader.
#[derive(Clone, Debug)]
enum Fate {
    Whole,
    AfterPrefix,
    AfterServerLine,
    InRecord,
    InString,
    SplitByRuntime(Index),
    /// The line break after it is lost.
    Joined,
    LosesEnd(Index),
    LosesStart(Index),
    /// It loses its end, and the line break after it.
    CutAndJoined(Index),
    /// A line break gets into it.
    Split(Index),
    /// A crash leaves zeros in the place of its end.
    Zeroed(Index),
    /// A log shipper truncates the string that holds it.
    CutInString(Index),
}

impl Fate {
    fn is_harmless(&self) -> bool {
        matches!(
            self,
            Self::Whole
                | Self::AfterPrefix
                | Self::AfterServerLine
                | Self::InRecord
                | Self::InString
                | Self::SplitByRuntime(_)
                | Self::Joined
        )
    }

    fn apply(&self, event: &str) -> String {
        // At least one byte stays on either side, as nothing can tell of an event that is all gone.
        let halves = |at: &Index| event.split_at(1 + at.index(event.len() - 1));
        let time = "2026-03-02T02:13:00.1Z";
        match self {
            Self::Whole => format!("{event}\n"),
            Self::AfterPrefix => format!("[pod/api/api] {event}\n"),
            Self::AfterServerLine => format!("{SERVER_LINE}\n{event}\n"),
            Self::InRecord => format!("{{\"node\":\"a\",\"events\":[{event}]}}\n"),
            Self::InString => format!("{}\n", json!({"log": format!("{event}\n")})),
            Self::SplitByRuntime(at) => {
                let (start, end) = halves(at);
                format!(
                    "{time} stdout P {start}\n{time} stderr F {SERVER_LINE}\n{time} stdout F {end}\n"
                )
            }
            Self::Joined => event.to_owned(),
            Self::LosesEnd(at) => format!("{}\n", halves(at).0),
            Self::LosesStart(at) => format!("{}\n", halves(at).1),
            Self::CutAndJoined(at) => halves(at).0.to_owned(),
            Self::Split(at) => format!("{}\n{}\n", halves(at).0, halves(at).1),
            Self::Zeroed(at) => format!("{}\0\0\0\0\n", halves(at).0),
            Self::CutInString(at) => format!("{}\n", json!({"log": halves(at).0})),
        }
    }
}

/// The fates of two events in a row.
fn fates() -> impl Strategy<Value = [Fate; 2]> {
    let at = any::<Index>;
    let alone = prop_oneof![
        Just(Fate::Whole),
        Just(Fate::AfterPrefix),
        Just(Fate::AfterServerLine),
        Just(Fate::InRecord),
        Just(Fate::InString),
        at().prop_map(Fate::SplitByRuntime),
        at().prop_map(Fate::LosesEnd),
        at().prop_map(Fate::LosesStart),
        at().prop_map(Fate::Split),
        at().prop_map(Fate::Zeroed),
        at().prop_map(Fate::CutInString),
    ];
    let joined = prop_oneof![Just(Fate::Joined), at().prop_map(Fate::CutAndJoined)];
    let after_joined = prop_oneof![
        Just(Fate::Whole),
        at().prop_map(Fate::LosesStart),
        at().prop_map(Fate::LosesEnd),
    ];
    prop_oneof![
        2 => [alone.clone(), alone],
        1 => (joined, after_joined).prop_map(<[Fate; 2]>::from),
    ]
}

fn names(notice: &Notice, line: u64) -> bool {
    let Some(location) = &notice.location else {
        return false;
    };
    let Some(first) = location.line else {
        // It is about the whole file.
        return notice.message.contains("no whole audit event");
    };
    let range = notice.message.split_once("from here to line ");
    let last = range.map_or(first, |(_, rest)| {
        rest.split(' ').next().unwrap().parse().unwrap()
    });
    (first..=last).contains(&line)
}

/// Two halves can fit so well that they make an event with every field. No reader can tell that.
fn is_whole_event(line: &str, original: &str) -> bool {
    let keys = |text| {
        let event: serde_json::Map<String, Value> = serde_json::from_str(text).ok()?;
        Some(event.keys().cloned().collect::<Vec<_>>())
    };
    let required = ["auditID", "objectRef", "responseObject", "stageTimestamp"];
    let original = keys(original).unwrap();
    keys(line).is_some_and(|keys| {
        required.iter().all(|key| keys.iter().any(|own| own == key))
            && keys.len() + 1 >= original.len()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(24),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_lost_event_is_named(
        fates in prop::collection::vec(fates(), 1..8),
        is_in_folder: bool,
    ) {
        // One whole event makes the file a log, whatever happens to the others.
        let mut fates = fates.concat();
        fates.insert(fates.len() / 4 * 2, Fate::Whole);
        let events = real_events(fates.len());
        let expected = sound_objects(&read_text(&events.join("\n"), None));
        prop_assert_eq!(expected.len(), events.len());

        let mut text = String::new();
        let mut first_lines = Vec::new();
        for (event, fate) in events.iter().zip(&fates) {
            first_lines.push(text.matches('\n').count());
            text += &fate.apply(event);
        }
        let folder = folder_with(&[("audit.log", &text)]);
        let file = folder.path().join("audit.log");
        let input = read_at(&[if is_in_folder { folder.path() } else { &file }], None);
        let found = objects(&input);

        for (number, fate) in fates.iter().enumerate() {
            let name = format!("Pod p{number}");
            let is_read = found.get(&name) == expected.get(&name);
            prop_assert!(is_read || !fate.is_harmless(), "{name} is lost");
            let index = first_lines[number];
            let mut notices = input.notes.iter().chain(&input.problems);
            let is_named = notices.any(|notice| names(notice, index as u64 + 1));
            let line = text.lines().nth(index).unwrap();
            prop_assert!(
                is_read || is_named || is_whole_event(line, &events[number]),
                "{name} is lost in silence: {line}\n{:#?}\n{:#?}", input.notes, input.problems
            );
        }
        if fates.iter().all(Fate::is_harmless) {
            prop_assert_eq!(input.problems, []);
        }
    }
}

#[test]
fn reading_goes_on_after_any_number_of_broken_lines() {
    let mut log = real_events(30);
    log[1..29].iter_mut().for_each(|line| line.truncate(500));
    let input = read_text(&log.join("\n"), None);
    assert_eq!(
        objects(&input).keys().collect::<Vec<_>>(),
        ["Pod p0", "Pod p29"]
    );
    let problems: Vec<_> = input.problems.iter().map(ToString::to_string).collect();
    assert!(
        problems[9].contains("log:11: invalid JSON"),
        "{problems:#?}"
    );
    assert!(
        problems[10].ends_with("log:12: not read: 18 more broken lines from here to line 29"),
        "{problems:#?}"
    );
}

#[test]
fn reading_goes_on_in_a_log_that_follows_a_dump() {
    let dump = pod("web-0", 1, "00:00", ADDRESS);
    let mut log = real_events(3);
    log[1].truncate(500);
    let input = read_text(&format!("{dump}\n{}\n", log.join("\n")), None);
    assert_eq!(
        objects(&input).keys().collect::<Vec<_>>(),
        ["Pod p0", "Pod p2", "Pod web-0"]
    );
    assert_eq!(input.problems.len(), 1);
    assert!(
        input.problems[0]
            .to_string()
            .contains("log:3: invalid JSON")
    );
}

#[test]
fn a_first_line_without_its_start_is_a_note_and_any_other_a_problem() {
    let [first, second] = [0, 1].map(real_event);
    let end = &first[200..];
    let input = read_text(&format!("{end}\n{second}\n"), None);
    assert_eq!(sound_objects(&input).len(), 1);
    assert_noted(&input, "log:1: the first line starts in the middle");

    let input = read_text(&format!("{first}\n{end}{second}\n"), None);
    assert_eq!(objects(&input).len(), 2);
    assert!(
        input.problems[0]
            .to_string()
            .ends_with("log:2: the start of this audit event is missing")
    );
}

#[test]
fn two_events_that_make_valid_json_together_are_a_problem() {
    let [first, second] = [0, 1].map(real_event);
    let before = |key: &str| &first[..first.find(key).unwrap()];
    let from = |key: &str| &second[second.find(key).unwrap()..];
    let at_metadata = before("\"requestObject\"").replace("RequestResponse", "Metadata");
    for spliced in [
        format!(
            "{}{}",
            before("\"responseObject\""),
            from("\"responseObject\"")
        ),
        format!("{}{}", before("\"responseObject\""), from("\"verb\"")),
        format!("{at_metadata}{}", from("\"requestObject\"")),
        first.replace(r#""kind":"Pod""#, r#""kind":"Node""#),
    ] {
        let input = read_text(&format!("{}\n{spliced}\n", real_event(2)), None);
        assert_eq!(objects(&input).keys().collect::<Vec<_>>(), ["Pod p2"]);
        let problem = input.problems[0].to_string();
        assert!(problem.ends_with("log:2: this line is made of parts of two audit events"));
    }
}

#[test]
fn an_event_that_has_lost_its_middle_is_a_problem() {
    let event = real_event(0);
    let end = &event[event.find("\"requestReceivedTimestamp\"").unwrap()..];
    for (first_lost, missing) in [("\"objectRef\"", "objectRef"), ("\"verb\"", "verb")] {
        let start = &event[..event.find(first_lost).unwrap()];
        let problems = read_text(&format!("{event}\n{start}{end}\n"), None).problems;
        let expected = format!("log:2: this audit event has no `{missing}`");
        assert!(problems[0].to_string().ends_with(&expected), "{problems:?}");
    }
}

#[test]
fn the_servers_own_lines_are_passed_over_and_other_lines_are_counted() {
    let event = real_event(0);
    let own = json!({"ts": 1.5, "msg": "Timeout", "auditID": "a"});
    let text = format!("{SERVER_LINE}\n{event}\n{own}\nTrace[1]: ---\"Done\" 5ms\n\n");
    let input = read_text(&text, None);
    assert!(input.notes.iter().all(|note| note.location.is_none()));
    assert_eq!(sound_objects(&input).len(), 1);

    let input = read_text(&format!("{text}hello\n{event}\n{{\"a\":1}}\n"), None);
    assert_eq!(sound_objects(&input).len(), 1);
    assert_noted(
        &input,
        "log:6: not read: 2 lines from here to line 8 with no audit event",
    );
}

#[test]
fn a_log_is_read_however_late_its_first_entry_comes() {
    let start = format!("[pod/api/api] {SERVER_LINE}\n").repeat(5000);
    for (entries, expected) in [
        (real_event(0), "Pod"),
        (recorded(ADDRESS_LOG), "HeldAddress"),
    ] {
        for name in ["api.log", "logs/api", "current"] {
            let folder = folder_with(&[(name, &format!("{start}{entries}"))]);
            for path in [folder.path(), &folder.path().join(name)] {
                let found = sound_objects(&read_at(&[path], None));
                let kinds: Vec<_> = found.values().map(|object| &object["kind"]).collect();
                assert_eq!(kinds, [expected], "{path:?}");
            }
        }
    }
}

#[test]
fn another_programs_log_in_a_folder_fails_no_run() {
    let dump = pod("web-0", 1, "00:00", ADDRESS).to_string();
    let read = |log: &str| {
        let folder = folder_with(&[("pods.json", &dump), ("shipper.log", log)]);
        read_at(&[folder.path()], None)
    };
    let input = read("parser uses stageTimestamp\n");
    assert_eq!(sound_objects(&input).len(), 1);
    assert_eq!(input.notes, []);

    let input = read(&format!("dropped: {}\ndone\n", &real_event(0)[..500]));
    assert_eq!(sound_objects(&input).len(), 1);
    assert_noted(
        &input,
        "shipper.log: not read: a log with no whole audit event",
    );
}

#[test]
fn a_damaged_line_of_the_address_log_is_named() {
    let log = recorded(ADDRESS_LOG);
    let mut lines: Vec<_> = log.lines().collect();
    let whole = lines[1];
    for damaged in [&whole[..60], &whole[150..]] {
        lines[1] = damaged;
        let input = read_text(&lines.join("\n"), None);
        assert!(
            input.problems[0].to_string().contains("log:2: "),
            "{damaged}"
        );
    }
}
