//! Label and field selectors, in the API server's string syntax.

use serde_json::Value;

#[derive(Debug, Default)]
pub struct Selector(Vec<Requirement>);

#[derive(Debug)]
struct Requirement {
    /// A JSON pointer.
    field: String,
    /// What a missing field counts as: nothing for a label, and an empty value for a field.
    missing_is_empty: bool,
    test: Test,
    negated: bool,
}

#[derive(Debug)]
enum Test {
    Exists,
    OneOf(Vec<String>),
    Compares(std::cmp::Ordering, i64),
}

impl Selector {
    pub fn parse(labels: &str, fields: &str) -> Result<Self, String> {
        let labels = terms(labels).map(|term| {
            label_requirement(term).ok_or_else(|| format!("invalid label selector `{term}`"))
        });
        let fields = terms(fields).map(|term| {
            field_requirement(term).ok_or_else(|| format!("invalid field selector `{term}`"))
        });
        labels.chain(fields).collect::<Result<_, _>>().map(Self)
    }

    pub fn matches(&self, json: &[u8]) -> bool {
        self.0.is_empty()
            || serde_json::from_slice(json)
                .is_ok_and(|object| self.0.iter().all(|each| each.holds(&object)))
    }
}

impl Requirement {
    fn holds(&self, object: &Value) -> bool {
        let value = match object.pointer(&self.field) {
            None | Some(Value::Null) => None,
            Some(Value::String(text)) => Some(text.clone()),
            Some(other) => Some(other.to_string()),
        };
        let passes = match (&self.test, value) {
            (Test::Exists, value) => value.is_some(),
            (Test::OneOf(wanted), Some(value)) => wanted.contains(&value),
            // The API server omits empty strings and false booleans.
            (Test::OneOf(wanted), None) => {
                self.missing_is_empty
                    && wanted
                        .iter()
                        .any(|value| value.is_empty() || value == "false")
            }
            (Test::Compares(order, bound), value) => value
                .and_then(|value| value.parse::<i64>().ok())
                .is_some_and(|value| value.cmp(bound) == *order),
        };
        passes != self.negated
    }
}

/// Splits at the commas outside parentheses.
fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut in_set = false;
    let ends_term = move |character| {
        in_set = character == '(' || (in_set && character != ')');
        character == ',' && !in_set
    };
    selector
        .split(ends_term)
        .map(str::trim)
        .filter(|term| !term.is_empty())
}

fn label_requirement(term: &str) -> Option<Requirement> {
    let (key, test, negated) = if let Some((head, set)) = term.split_once('(') {
        let (key, operator) = head.trim().rsplit_once(char::is_whitespace)?;
        let values = set
            .strip_suffix(')')?
            .split(',')
            .map(|value| value.trim().to_owned())
            .collect();
        (
            key,
            Test::OneOf(values),
            ["in", "notin"]
                .iter()
                .position(|known| *known == operator)?
                == 1,
        )
    } else if let Some(equality) = equality(term) {
        equality
    } else if let Some((key, bound)) = term.split_once(['<', '>']) {
        let order = if term.contains('<') {
            std::cmp::Ordering::Less
        } else {
            std::cmp::Ordering::Greater
        };
        (
            key,
            Test::Compares(order, bound.trim().parse().ok()?),
            false,
        )
    } else {
        (
            term.strip_prefix('!').unwrap_or(term),
            Test::Exists,
            term.starts_with('!'),
        )
    };
    let key = key.trim();
    let is_valid = !key.is_empty()
        && key
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_./".contains(character));
    let field = format!("/metadata/labels/{}", key.replace('/', "~1"));
    is_valid.then_some(Requirement {
        field,
        missing_is_empty: false,
        test,
        negated,
    })
}

fn field_requirement(term: &str) -> Option<Requirement> {
    let (path, test, negated) = equality(term)?;
    Some(Requirement {
        field: format!("/{}", path.trim().replace('.', "/")),
        missing_is_empty: true,
        test,
        negated,
    })
}

fn equality(term: &str) -> Option<(&str, Test, bool)> {
    let (left, right) = term.split_once('=')?;
    let value = right.strip_prefix('=').unwrap_or(right).trim().to_owned();
    Some((
        left.strip_suffix('!').unwrap_or(left),
        Test::OneOf(vec![value]),
        left.ends_with('!'),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    const POD: &[u8] =
        br#"{"metadata": {"name": "a", "labels": {"app": "web", "k8s.io/tier": "3"}}, "spec": {"nodeName": "n"}}"#;

    #[test]
    fn labels_match_as_in_the_api_server() {
        let selects = |labels| Selector::parse(labels, "").unwrap().matches(POD);
        for labels in [
            "",
            "app=web",
            "app == web",
            "x!=y",
            "app in (db, web),k8s.io/tier",
            "x notin (y)",
            "!x",
            "k8s.io/tier>2",
        ] {
            assert!(selects(labels), "{labels}");
        }
        for labels in [
            "app=db",
            "app!=web",
            "x=",
            "app notin (db,web)",
            "!app",
            "x",
            "app=web,x in (y)",
            "k8s.io/tier<3",
        ] {
            assert!(!selects(labels), "{labels}");
        }
    }

    #[test]
    fn a_missing_field_is_empty() {
        let selects = |fields| Selector::parse("", fields).unwrap().matches(POD);
        assert!(selects(
            "metadata.name=a,spec.nodeName!=m,status.podIP=,spec.hostNetwork=false"
        ));
        assert!(!selects("spec.nodeName="));
    }

    #[test]
    fn bad_syntax_is_an_error_and_not_an_empty_list() {
        for labels in ["app in (web", "app within (web)", "=web", "a b"] {
            assert!(Selector::parse(labels, "").is_err(), "{labels}");
        }
        assert!(Selector::parse("", "spec.nodeName").is_err());
    }
}
