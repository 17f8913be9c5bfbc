//! What an unquoted scalar means to kubectl, whose YAML is close to version 1.1.

use std::borrow::Cow;

use podsane_objects::json::write_string;

/// The JSON of a null, a boolean or a number. None for a string.
#[inline]
pub fn resolve(plain: &str) -> Option<Cow<'static, str>> {
    let word = match plain {
        "" | "~" | "null" | "Null" | "NULL" => "null",
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => "true",
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            "false"
        }
        _ if matches!(plain.as_bytes()[0], b'0'..=b'9' | b'+' | b'-' | b'.') => {
            return number(plain).map(Cow::Owned);
        }
        _ => return None,
    };
    Some(Cow::Borrowed(word))
}

fn number(plain: &str) -> Option<String> {
    let digits = if plain.contains('_') {
        Cow::Owned(plain.replace('_', ""))
    } else {
        Cow::Borrowed(plain)
    };
    if let Some(integer) = integer(&digits) {
        return Some(integer.to_string());
    }
    // This also turns down `inf` and `nan`, which JSON cannot hold.
    digits
        .parse::<f64>()
        .ok()
        .filter(|float| float.is_finite())
        .map(|float| float.to_string())
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (digits, radix) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&unsigned[2..], 16),
        [b'0', b'o' | b'O', ..] => (&unsigned[2..], 8),
        [b'0', b'b' | b'B', ..] => (&unsigned[2..], 2),
        [b'0', ..] => (unsigned, 8),
        _ => (unsigned, 10),
    };
    let magnitude = i128::from(
        u64::from_str_radix(digits, radix)
            .ok()
            .filter(|_| !digits.starts_with('+'))?,
    );
    Some(if text.starts_with('-') {
        -magnitude
    } else {
        magnitude
    })
}

pub fn write_plain(json: &mut Vec<u8>, plain: &str) {
    match resolve(plain) {
        Some(literal) => json.extend_from_slice(literal.as_bytes()),
        None => write_string(json, plain),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_only_resembles_a_number_stays_a_string() {
        for plain in [
            "10.0.0.1",
            "1:20",
            "0x",
            "0x+1",
            "-",
            ".",
            "+inf",
            ".nan",
            "1e999",
            "100m",
            "2024-01-02",
            "--1",
        ] {
            assert_eq!(resolve(plain), None, "{plain}");
        }
    }

    #[test]
    fn numbers_take_every_spelling() {
        for (plain, json) in [
            ("0", "0"),
            ("-0x10", "-16"),
            ("+7", "7"),
            (".5", "0.5"),
            ("1.", "1"),
            ("08", "8"),
        ] {
            assert_eq!(resolve(plain).as_deref(), Some(json), "{plain}");
        }
    }
}
