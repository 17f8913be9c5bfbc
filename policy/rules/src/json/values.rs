//! Field types for which null means absent, and which borrow from the JSON text where they can.

use std::borrow::Cow;
use std::ops::Deref;

use serde::de::{Deserialize, Error, MapAccess, SeqAccess, Unexpected};

use super::shape::{Key, Path, Shape};
use crate::timestamp::{self, Timestamp};

/// Implements `Deserialize`, and the part of its visitor that turns null into the default value.
macro_rules! nullable {
    ([$($generics:tt)*] $type:ty, $expected:literal, $method:ident, $($visits:tt)*) => {
        impl<$($generics)*> serde::Deserialize<'a> for $type {
            fn deserialize<D: serde::Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
                struct Reader<V>(std::marker::PhantomData<V>);

                impl<$($generics)*> serde::de::Visitor<'a> for Reader<$type> {
                    type Value = $type;

                    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                        f.write_str($expected)
                    }

                    fn visit_none<E>(self) -> Result<Self::Value, E> {
                        Ok(Default::default())
                    }

                    fn visit_some<D: serde::Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
                        deserializer.$method(self)
                    }

                    $($visits)*
                }

                deserializer.deserialize_option(Reader::<Self>(std::marker::PhantomData))
            }
        }
    };
}

pub(crate) use nullable;

/// A string. Absent is empty, as in Go.
#[derive(Default)]
pub(crate) struct Text<'a>(Cow<'a, str>);

nullable! {
    ['a] Text<'a>, "a string", deserialize_str,
    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Self::Value, E> {
        Ok(Text(Cow::Borrowed(text)))
    }
    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Text(Cow::Owned(text.into())))
    }
}

impl Text<'_> {
    pub(crate) fn present(&self) -> Option<&str> {
        Some(&*self.0).filter(|text| !text.is_empty())
    }
}

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A string, or a number or boolean that YAML made of an unquoted one.
#[derive(Default)]
pub(crate) struct Scalar<'a>(Option<Cow<'a, str>>);

nullable! {
    ['a] Scalar<'a>, "a string or a number", deserialize_any,
    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Self::Value, E> {
        Ok(Scalar(Some(Cow::Borrowed(text))))
    }
    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Scalar(Some(Cow::Owned(text.into()))))
    }
    fn visit_bool<E>(self, value: bool) -> Result<Self::Value, E> {
        Ok(Scalar(Some(Cow::Borrowed(if value { "true" } else { "false" }))))
    }
    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(Scalar(Some(Cow::Owned(value.to_string()))))
    }
    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(Scalar(Some(Cow::Owned(value.to_string()))))
    }
    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(Scalar(Some(Cow::Owned(serde_json::Value::from(value).to_string()))))
    }
}

impl Scalar<'_> {
    /// None only if it is absent or null. The empty string is a value, as in a label.
    pub(crate) fn present(&self) -> Option<&str> {
        self.0.as_deref()
    }
}

impl Deref for Scalar<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        self.0.as_deref().unwrap_or_default()
    }
}

/// A port as Kubernetes' IntOrString has it, where `8080` is a number and `"8080"` is a name.
#[derive(Default)]
pub(crate) enum IntOrString<'a> {
    #[default]
    Absent,
    Int(i64),
    String(Cow<'a, str>),
}

nullable! {
    ['a] IntOrString<'a>, "a port's name or number", deserialize_any,
    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Self::Value, E> {
        Ok(IntOrString::String(Cow::Borrowed(text)))
    }
    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(IntOrString::String(Cow::Owned(text.into())))
    }
    fn visit_u64<E>(self, value: u64) -> Result<Self::Value, E> {
        Ok(IntOrString::Int(value.try_into().unwrap_or(i64::MAX)))
    }
    fn visit_i64<E>(self, value: i64) -> Result<Self::Value, E> {
        Ok(IntOrString::Int(value))
    }
    // Tools that hold all numbers as floats write 8080.0.
    fn visit_f64<E>(self, value: f64) -> Result<Self::Value, E> {
        Ok(IntOrString::Int(value as i64))
    }
}

impl IntOrString<'_> {
    /// Its number, quoted or not.
    pub(crate) fn number(&self) -> Option<i64> {
        match self {
            Self::Absent => None,
            Self::Int(number) => Some(*number),
            Self::String(text) => text.parse().ok(),
        }
    }
}

/// An RFC 3339 time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Time(pub Option<Timestamp>);

nullable! {
    ['a] Time, "an RFC 3339 time", deserialize_str,
    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        match timestamp::parse(text) {
            None if !text.is_empty() => Err(E::invalid_value(Unexpected::Str(text), &self)),
            // Go writes a time that was never set as the year 1.
            time => Ok(Time(time.filter(|&time| time > 0))),
        }
    }
}

/// An array.
pub(crate) struct List<T>(Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

nullable! {
    ['a, T: Deserialize<'a>] List<T>, "a list", deserialize_seq,
    fn visit_seq<S: SeqAccess<'a>>(self, mut sequence: S) -> Result<Self::Value, S::Error> {
        let mut items = Vec::new();
        while let Some(item) = sequence.next_element()? {
            items.push(item);
        }
        Ok(List(items))
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// Labels, annotations or a selector.
#[derive(Default)]
pub(crate) struct Pairs<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

nullable! {
    ['a] Pairs<'a>, "a map of strings", deserialize_map,
    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let mut pairs = Pairs::default();
        while let Some(key) = map.next_key()? {
            pairs.read_field(key, &mut map)?;
        }
        Ok(pairs)
    }
}

impl<'a> Shape<'a> for Pairs<'a> {
    fn read_field<M: MapAccess<'a>>(&mut self, Key(key): Key<'a>, map: &mut M) -> Result<(), M::Error> {
        let Scalar(value) = map.next_value()?;
        self.0.extend(value.map(|value| (key, value)));
        Ok(())
    }
}

impl Pairs<'_> {
    /// These, with those of `other` on top.
    pub(crate) fn overridden_by(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0].concat())
    }

    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.iter().rfind(|(candidate, _)| *candidate == key).map(|(_, value)| value)
    }

    pub(crate) fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }
}

impl<'a> Shape<'a> for Text<'a> {}
impl<'a> Shape<'a> for Scalar<'a> {}
impl<'a> Shape<'a> for IntOrString<'a> {}
impl Shape<'_> for Time {}

impl<'a, T: Shape<'a>> Shape<'a> for List<T> {
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        T::paths(prefix, found);
    }
}
