//! Times, to the second. A date library would be a large part of the module for the sake of one
//! format.

/// Seconds since the Unix epoch.
pub(crate) type Timestamp = i64;

/// Reads an RFC 3339 time, and drops the fraction of a second.
pub(crate) fn parse(text: &str) -> Option<Timestamp> {
    let (head, tail) = text.as_bytes().split_first_chunk::<19>()?;
    let has_date = head[4] == b'-' && head[7] == b'-';
    let has_time = b"Tt ".contains(&head[10]) && head[13] == b':' && head[16] == b':';
    if !has_date || !has_time {
        return None;
    }
    let year = number(&head[..4])?;
    let month = number(&head[5..7])?;
    let day = number(&head[8..10])?;
    let hour = number(&head[11..13])?;
    let minute = number(&head[14..16])?;
    let second = number(&head[17..])?;
    if !(1..=12).contains(&month)
        || !(1..=31).contains(&day)
        || hour > 23
        || minute > 59
        || second > 60
    {
        return None;
    }
    let zone = match tail {
        [b'.', fraction @ ..] => {
            &fraction[fraction
                .iter()
                .take_while(|byte| byte.is_ascii_digit())
                .count()..]
        }
        _ => tail,
    };
    let offset = match *zone {
        [b'Z' | b'z'] => 0,
        [sign @ (b'+' | b'-'), h1, h2, b':', m1, m2] => {
            (number(&[h1, h2])? * 3600 + number(&[m1, m2])? * 60)
                * if sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    Some(
        i64::from(days_since_epoch(year, month, day)) * 86_400
            + i64::from(hour * 3600 + minute * 60 + second - offset),
    )
}

fn number(digits: &[u8]) -> Option<i32> {
    digits.iter().try_fold(0, |value, digit| {
        digit
            .is_ascii_digit()
            .then(|| value * 10 + i32::from(digit - b'0'))
    })
}

fn days_since_epoch(year: i32, month: i32, day: i32) -> i32 {
    // Years start in March here, so that the leap day comes last.
    let (year, month) = if month > 2 {
        (year, month - 3)
    } else {
        (year - 1, month + 9)
    };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 + day - 719_469
}
