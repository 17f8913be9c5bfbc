//! Lenient decoding of JSON text, with errors that name the field.

mod reader;
mod shape;
mod values;

pub(crate) use reader::{Read, Reader};
pub(crate) use shape::{Path, Shape, Unread, json_objects};
pub(crate) use values::{IntOrString, List, LooseText, Pairs, Raw, Text, Time};

/// Decodes one value. The error names the field at fault.
pub(crate) fn from_json<'a, T: Shape<'a>>(json: &'a str) -> Result<T, String> {
    let mut value = T::default();
    read_over(&mut value, json)?;
    Ok(value)
}

/// Decodes one value in place of another. The more alike they are, the quicker this is.
pub(crate) fn read_over<'a, T: Shape<'a>>(value: &mut T, json: &'a str) -> Result<(), String> {
    let mut reader = Reader::new(json);
    if value.read(&mut reader).and_then(|()| reader.end()).is_err() {
        value.reset();
        return Err(reader.error());
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    json_objects! {
        struct OuterJson {
            "labels" => labels: Pairs<'a>,
            "items" => items: List<InnerJson<'a>>,
            "one" => one: Option<InnerJson<'a>>,
            ..rest: InnerJson<'a>,
        }

        struct InnerJson {
            "name" => name: Text<'a>,
            "count" => count: Option<i64>,
            ..others: Pairs<'a>,
        }
    }

    fn contents(outer: &OuterJson<'_>) -> String {
        let pairs = |pairs: &Pairs<'_>| format!("{:?}", pairs.iter().collect::<Vec<_>>());
        let inner =
            |it: &InnerJson<'_>| format!("{} {:?} {}", &*it.name, it.count, pairs(&it.others));
        let items: Vec<_> = outer.items.iter().map(inner).collect();
        let one = outer.one.as_ref().map(inner);
        format!(
            "{} {items:?} {one:?} {}",
            pairs(&outer.labels),
            inner(&outer.rest)
        )
    }

    #[test]
    fn a_value_is_read_the_same_after_any_two_others() {
        let texts = [
            "null",
            "{}",
            r#"{"labels":{"a":"1","b":"2"},"name":"x","count":1,"c":"3"}"#,
            r#"{"labels":{"a":"1","b":"2"},"count":1}"#,
            r#"{"labels":{"a":null},"name":null,"d":"4","e":"5"}"#,
            r#"{"labels":{},"items":[],"one":{}}"#,
            r#"{"labels":null,"items":null,"one":null}"#,
            r#"{"items":[{"name":"x","f":"6"},{"count":2}],"one":{"name":"x","f":"6"}}"#,
            r#"{"items":[{"name":"x","f":"6"}],"one":{"count":2}}"#,
            r#"{"items":[null,{"name":"y"}],"one":{"name":"y"},"one":{"count":3}}"#,
            r#"{"labels":{"a":"1"},"items":[{"name":"z","count":"broken"}]}"#,
            r#"{"one":{"name":"z","g":"7""#,
        ];
        for json in texts {
            let alone = from_json::<OuterJson<'_>>(json).map(|value| contents(&value));
            for first in texts {
                for second in texts {
                    let mut value = OuterJson::default();
                    let _ = read_over(&mut value, first);
                    let _ = read_over(&mut value, second);
                    let after = read_over(&mut value, json).map(|()| contents(&value));
                    assert_eq!(after, alone, "{first}, then {second}, then {json}");
                }
            }
        }
    }
}
