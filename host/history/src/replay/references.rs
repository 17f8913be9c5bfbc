//! Finds which names and uids the objects of a replay still refer to.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};
use memchr::memmem::Finder;
use podsane_objects::object::Object;

/// Returns those of the `texts` that are the whole value of a field in one of the objects.
pub fn referred_to<'t, 'o>(
    texts: impl Iterator<Item = &'t str>,
    objects: impl Iterator<Item = &'o Object>,
) -> HashSet<&'t str> {
    // Most strings are keys, and a key holds no name.
    static VALUE: LazyLock<Finder> = LazyLock::new(|| Finder::new(":\""));
    let texts: HashMap<_, _> = texts.map(|text| (text.as_bytes(), text)).collect();
    let mut found = HashSet::default();
    if texts.is_empty() {
        return found;
    }
    for object in objects {
        let json = object.json.bytes();
        let starts = VALUE
            .find_iter(&json)
            .map(|at| &json[at + VALUE.needle().len()..]);
        let values = starts.filter_map(|rest| Some(&rest[..memchr::memchr(b'"', rest)?]));
        found.extend(values.filter_map(|value| texts.get(value)));
    }
    found
}
