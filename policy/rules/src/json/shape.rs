//! The shape of a kind's JSON. One declaration gives both its decoder and its field mask, so they cannot disagree.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// Keys from an object's root. A path passes through arrays, and keeps all that lies below its end.
pub(crate) type Path = Vec<&'static str>;

pub(crate) trait Shape<'a>: Deserialize<'a> {
    /// Adds the paths that this type reads when it stands at `prefix`. A plain value is read whole.
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        found.push(prefix.clone());
    }

    /// For an object: reads the value that follows `key`.
    fn read_field<M: MapAccess<'a>>(&mut self, _key: Key<'a>, map: &mut M) -> Result<(), M::Error> {
        map.next_value::<IgnoredAny>().map(drop)
    }
}

/// A field that is not read, such as the labels of a kind whose labels no rule needs.
pub(crate) type Unread = IgnoredAny;

impl Shape<'_> for Unread {
    fn paths(_: &mut Path, _: &mut Vec<Path>) {}
}

impl Shape<'_> for bool {}
impl Shape<'_> for i64 {}
impl<'a> Shape<'a> for &'a RawValue {}

impl<'a, T: Shape<'a>> Shape<'a> for Option<T> {
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        T::paths(prefix, found);
    }
}

impl<'a, T: Shape<'a>> Shape<'a> for Box<T> {
    fn paths(prefix: &mut Path, found: &mut Vec<Path>) {
        T::paths(prefix, found);
    }
}

/// The key of a field.
pub(crate) struct Key<'a>(pub Cow<'a, str>);

impl<'a> Deserialize<'a> for Key<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        struct KeyVisitor;

        impl<'a> Visitor<'a> for KeyVisitor {
            type Value = Key<'a>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a key")
            }

            fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Key<'a>, E> {
                Ok(Key(Cow::Borrowed(text)))
            }

            fn visit_str<E>(self, text: &str) -> Result<Key<'a>, E> {
                Ok(Key(Cow::Owned(text.into())))
            }
        }

        deserializer.deserialize_str(KeyVisitor)
    }
}

/// Declares JSON objects as structs whose fields are all optional. A last `..name: Type` gets the remaining keys.
///
/// Unlike serde's derive, it takes null for any field, lets the last of two equal keys win as Kubernetes does, and
/// lists the paths that it reads.
macro_rules! json_objects {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$($parameter:ident),*>)? {
            $($key:literal => $field:ident: $type:ty,)*
            $(..$rest:ident: $rest_type:ty,)?
        }
    )*) => {$(
        $(#[$attribute])*
        #[derive(Default)]
        $visibility struct $name<'a $($(, $parameter)*)?> {
            $($visibility $field: $type,)*
            $($visibility $rest: $rest_type,)?
            _text: std::marker::PhantomData<&'a str>,
        }

        impl<'a $($(, $parameter: $crate::json::Shape<'a> + Default)*)?> $crate::json::Shape<'a>
            for $name<'a $($(, $parameter)*)?>
        {
            fn paths(prefix: &mut $crate::json::Path, found: &mut Vec<$crate::json::Path>) {
                $(
                    prefix.push($key);
                    <$type as $crate::json::Shape<'a>>::paths(prefix, found);
                    prefix.pop();
                )*
                $(<$rest_type as $crate::json::Shape<'a>>::paths(prefix, found);)?
            }

            fn read_field<M: serde::de::MapAccess<'a>>(
                &mut self,
                key: $crate::json::Key<'a>,
                map: &mut M,
            ) -> Result<(), M::Error> {
                match &*key.0 {
                    $($key => map.next_value().map(|value| self.$field = value),)*
                    _ => ($(&mut self.$rest,)? &mut serde::de::IgnoredAny,).0.read_field(key, map),
                }
            }
        }

        $crate::json::nullable! {
            ['a $($(, $parameter: $crate::json::Shape<'a> + Default)*)?] $name<'a $($(, $parameter)*)?>,
            "an object",
            deserialize_map,
            fn visit_map<M: serde::de::MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                let mut object = Self::Value::default();
                while let Some(key) = map.next_key()? {
                    $crate::json::Shape::read_field(&mut object, key, &mut map)?;
                }
                Ok(object)
            }
        }
    )*};
}

pub(crate) use json_objects;
