//! The decoded objects of an input, in one list for each model.

use std::rc::Rc;

use crate::Kind;
use crate::json::{Path, Shape};
use crate::kind::kind_table;
use crate::model::{self, Decoder};

macro_rules! declare_objects {
    ($($list:ident: $model:ident { $($kind:ident($json:ident) = $resource:expr;)* })*) => {
        #[derive(Default)]
        pub(crate) struct Objects {
            $(pub $list: Vec<Rc<model::$model>>,)*
        }

        impl Objects {
            /// Decodes one object and keeps it. The error names the field at fault.
            pub(crate) fn add(&mut self, kind: Kind, json: &str, decoder: &mut Decoder) -> Result<(), String> {
                match kind {
                    $($(Kind::$kind => self.$list.extend(decoder.read::<model::$json<'_>>(kind, json)?.map(Rc::new)),)*)*
                }
                Ok(())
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
