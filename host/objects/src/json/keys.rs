//! Compares the keys of JSON maps, and drops those that come twice.

/// A key in the output, by its start and end.
pub type Member = (usize, usize);

/// Maps a name to one bit, which two different names seldom share.
#[inline(always)]
pub fn key_bit(name: &[u8]) -> u64 {
    let byte = |byte: Option<&u8>| byte.map_or(0, |&byte| usize::from(byte));
    1 << ((name.len() * 7 + byte(name.first()) * 3 + byte(name.last())) % 64)
}

/// Names are short, so their two ends settle it sooner than a call to `memcmp` is made.
#[inline(always)]
pub fn is_same(left: &[u8], right: &[u8]) -> bool {
    fn ends_are_same<const N: usize>(left: &[u8], right: &[u8]) -> bool {
        left.first_chunk::<N>() == right.first_chunk()
            && left.last_chunk::<N>() == right.last_chunk()
    }
    left.len() == right.len()
        && match left.len() {
            2..4 => ends_are_same::<2>(left, right),
            4..8 => ends_are_same::<4>(left, right),
            8..=16 => ends_are_same::<8>(left, right),
            _ => left == right,
        }
}

/// Rewrites the open map at the end of `out`, if it holds a key twice. Tells whether it did.
pub fn drop_repeated_keys(out: &mut Vec<u8>, members: &[Member]) -> bool {
    let key = |&(start, end): &Member| &out[start..end];
    let differs_from_earlier = |index: usize| {
        members[..index]
            .iter()
            .all(|other| !is_same(key(other), key(&members[index])))
    };
    if members.len() <= 16 && (1..members.len()).all(differs_from_earlier) {
        return false;
    }
    let last: foldhash::HashMap<&[u8], usize> = members
        .iter()
        .map(|member| (key(member), member.0))
        .collect();
    if last.len() == members.len() {
        return false;
    }
    let ends = members
        .iter()
        .skip(1)
        .map(|next| next.0 - 1)
        .chain([out.len()]);
    let winners = members
        .iter()
        .zip(ends)
        .filter(|(member, _)| last[key(member)] == member.0);
    let kept = winners
        .map(|(member, end)| &out[member.0..end])
        .collect::<Vec<_>>()
        .join(&b',');
    drop(last);
    out.truncate(members[0].0);
    out.extend(kept);
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_any_one_byte_are_not_the_same() {
        for length in 0..40 {
            let name = vec![b'a'; length];
            assert!(is_same(&name, &name.clone()) && !is_same(&name, &vec![b'a'; length + 1]));
            for place in 0..length {
                let mut other = name.clone();
                other[place] = b'b';
                assert!(!is_same(&name, &other), "{length} {place}");
            }
        }
    }
}
