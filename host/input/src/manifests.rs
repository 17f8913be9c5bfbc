//! Lends this crate's readers to `podsane_manifests`, which reads renderers' output and source files with them.

use std::io::Read;

use podsane_manifests::{Parsed, Parser, Reader, UnitOptions};
use podsane_objects::mask::Selection;
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::file::File;
use serde_json::Value;

use crate::decode;
use crate::formats::{Text, kubernetes};
use crate::item::Item;
use crate::masks::Masks;
use crate::options::ReadOptions;
use crate::syntax::separator::first_document;

pub fn options<'a>(options: &'a ReadOptions<'a>) -> UnitOptions<'a> {
    UnitOptions {
        selection: options.selection,
        namespace: options.namespace,
        render: options.render,
        repository: &options.repository,
        parser: options,
    }
}

impl Parser for ReadOptions<'_> {
    fn reader<'a>(&'a self, selection: &'a Selection) -> Reader<'a> {
        let mut masks = Masks::new(selection);
        Box::new(move |file, bytes| read(file, bytes, self, &mut masks))
    }

    fn document(&self, yaml: &[u8]) -> Value {
        first_document(yaml, self.limits)
    }
}

fn read(file: &File, bytes: &mut dyn Read, options: &ReadOptions, masks: &mut Masks) -> Parsed {
    let mut items = Vec::new();
    let mut utf8 = decode::as_utf8(bytes);
    let text = Text {
        file,
        buffer: &mut PeekBuffer::new(&mut utf8),
        options,
        masks,
    };
    kubernetes::read(text, &mut items);
    let mut parsed = Parsed::default();
    for item in items {
        match item {
            Item::Manifest(manifest) => parsed.manifests.push(*manifest),
            Item::Object(object) => parsed.copied.push(object),
            Item::Gap(gap) => parsed.gaps.push(gap),
            Item::Problem(problem) => parsed.problems.push(problem),
            _ => {}
        }
    }
    parsed
}
