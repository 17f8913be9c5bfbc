//! The decoded objects of an input, in one list for each model.

use std::rc::Rc;

use crate::Kind;
use crate::model::{self, Decode, Decoder};
use crate::value::json::{Path, Shape};
use crate::value::kind::kind_table;

pub(crate) type Adder<'a> = Box<dyn FnMut(&'a str, &mut Decoder) -> Result<(), String> + 'a>;

fn adder<'a, J: Decode<'a> + 'a>(kind: Kind, list: &'a mut Vec<Rc<J::Model>>) -> Adder<'a> {
    let mut latest = J::default();
    Box::new(move |json, decoder| {
        list.extend(decoder.read_over(&mut latest, kind, json)?.map(Rc::new));
        Ok(())
    })
}

macro_rules! declare_objects {
    ($($list:ident: $model:ident { $($kind:ident($json:ident) = $resource:expr;)* })*) => {
        #[derive(Default)]
        pub(crate) struct Objects {
            $(pub $list: Vec<Rc<model::$model>>,)*
        }

        impl Objects {
            /// Gives a function that decodes an object of `kind` and keeps it. Its error names the
            /// field at fault.
            pub(crate) fn adder<'a>(&'a mut self, kind: Kind) -> Adder<'a> {
                match kind {
                    $($(Kind::$kind => adder::<model::$json<'a>>(kind, &mut self.$list),)*)*
                }
            }

            /// The metadata of every object that has any.
            pub(crate) fn metas(&self) -> impl Iterator<Item = &model::Meta> {
                std::iter::empty()$(.chain(self.$list.iter().filter_map(|object| model::Object::meta(&**object))))*
            }

            /// The fields that decoding an object of `kind` reads.
            pub(crate) fn fields(kind: Kind) -> Vec<Path> {
                let mut found = Vec::new();
                match kind {
                    $($(Kind::$kind => model::$json::paths(&mut Vec::new(), &mut found),)*)*
                }
                found
            }
        }
    };
}

kind_table!(declare_objects);
