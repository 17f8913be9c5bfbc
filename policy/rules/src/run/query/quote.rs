//! Makes a message from the cluster fit to be quoted in an answer.

/// About three lines of a terminal.
const MOST_CHARACTERS: usize = 240;

/// The message on one line, cut short, and without the query or the password of any URL. None if it is empty.
pub(super) fn quote(message: &str) -> Option<String> {
    let words: Vec<_> = message.split_whitespace().map(without_secrets).collect();
    let mut text = words.join(" ");
    if let Some((end, _)) = text.char_indices().nth(MOST_CHARACTERS) {
        text.replace_range(end.., "...");
    }
    (!text.is_empty()).then_some(text)
}

fn without_secrets(word: &str) -> String {
    let mut word = word.to_owned();
    let start = word.find("://").map_or(0, |scheme| scheme + 3);
    // A password may hold any character, so it reaches to the last `@`. An image's digest follows one too.
    if let Some(at) = word
        .rfind('@')
        .filter(|&at| at > start && !word[at..].starts_with("@sha256:"))
    {
        let login = &word[start..at];
        if login.contains('?') && login.contains('/') {
            // The `@` may be part of a query, so nothing after the scheme is known to be safe.
            word.replace_range(start.., "...");
        } else if start > 0 || login.contains(':') {
            word.replace_range(start..at, "...");
        }
    }
    // Go's errors put a URL in quotes and follow it with a colon.
    let end = word.trim_end_matches(['"', '\'', ':', ',', ')']).len();
    if let Some(query) = word[..end].find('?').filter(|&query| query + 1 < end) {
        word.replace_range(query + 1..end, "...");
    }
    word
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_loses_its_query_and_its_password() {
        for (message, expected) in [
            (
                r#"Get "http://10.0.0.1:80/ready?token=s3": EOF"#,
                r#"Get "http://10.0.0.1:80/ready?...": EOF"#,
            ),
            (
                "dial postgres://app:s3/@x@db:5432/shop",
                "dial postgres://...@db:5432/shop",
            ),
            ("https://s3@git.example/a", "https://...@git.example/a"),
            ("app:s3@tcp(db:3306)/shop", "...@tcp(db:3306)/shop"),
            ("http://web/a?mail=a@b&key=s3", "http://..."),
            ("GET /ready?key=s3 failed", "GET /ready?... failed"),
            (
                "pull app:1@sha256:ab for a@b.example?",
                "pull app:1@sha256:ab for a@b.example?",
            ),
        ] {
            assert_eq!(quote(message).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_long_message_is_cut_and_put_on_one_line() {
        assert_eq!(quote("a\n  b").as_deref(), Some("a b"));
        assert_eq!(
            quote(&"é".repeat(999)),
            Some("é".repeat(MOST_CHARACTERS) + "...")
        );
        assert_eq!(quote(" \n"), None);
    }
}
