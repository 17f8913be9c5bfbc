//! Streams the items of a list, whose kind may come before them, after them or never.

use podsane_objects::json::token::{self, Fault};
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;

use super::documents::{Context, Documents, Lack, Raw};
use super::kinds::Type;
use crate::item::Item;
use crate::syntax::json;

/// A list without its items.
#[derive(Default)]
struct ListHeader {
    api_version: Option<String>,
    kind: Option<String>,
    has_items: bool,
    ends_with_items: bool,
    /// This is the JSON of its members, each with a comma before it.
    members: Vec<u8>,
}

impl ListHeader {
    fn item_type(&self) -> Option<Type> {
        Type::of_items(self.api_version.as_deref(), self.kind.as_deref()?)
    }

    /// kubectl prints a list's kind after its items.
    fn lacks_its_end(&self) -> bool {
        let has_part_of_kind = self
            .kind
            .as_ref()
            .is_some_and(|kind| !kind.ends_with("List") && kind.len() < "List".len());
        self.api_version.is_some()
            && ((self.ends_with_items && self.kind.is_none()) || has_part_of_kind)
    }
}

impl Documents<'_, '_> {
    /// Reads a bare array.
    pub fn read_array(&mut self, buffer: &mut PeekBuffer, context: Context) -> Result<(), Failure> {
        let first_untyped = self.untyped.len();
        self.read_items(buffer, context)?;
        self.type_items(first_untyped, None, context)
    }

    fn read_items(&mut self, buffer: &mut PeekBuffer, context: Context) -> Result<(), Failure> {
        self.is_in_list = true;
        buffer.advance(1);
        let mut is_first = true;
        while json::next_entry(buffer, b']', std::mem::take(&mut is_first))?.is_some() {
            self.release();
            self.read_value(buffer, context)?;
        }
        Ok(())
    }

    /// Reads a map that has `items`.
    pub fn read_list(&mut self, buffer: &mut PeekBuffer, context: Context) -> Result<(), Failure> {
        let line = buffer.line();
        let limits = self.limits();
        let first_untyped = self.untyped.len();
        let mut header = ListHeader::default();
        let mut is_first = true;
        buffer.advance(1);
        while json::next_entry(buffer, b'}', std::mem::take(&mut is_first))?.is_some() {
            let (key, start, first) = json::scan(buffer, limits, |bytes| {
                if token::byte(bytes, 0)? != b'"' {
                    return Err(Fault::Key.at(0));
                }
                let end = token::string(bytes, 0)?.0;
                let (start, first) = token::colon(bytes, end)?;
                token::check_encoding(&bytes[..end])?;
                Ok((
                    token::text(bytes, 0).unwrap_or_default().into_owned(),
                    start,
                    first,
                ))
            })?;
            let repeats = match key.as_str() {
                "apiVersion" => header.api_version.is_some(),
                "kind" => header.kind.is_some(),
                "items" => header.has_items,
                _ => false,
            };
            // Two runs of `kubectl get -o yaml >> file` make one map.
            if repeats && header.has_items {
                self.finish_list(std::mem::take(&mut header), line, first_untyped, context)?;
                let message = "lists are joined here without `---`; podsane reads both, but kubectl only the last";
                self.sink
                    .put(Item::Note(self.file.notice(Some(buffer.line()), message)));
            }
            header.ends_with_items = key == "items" && first == b'[';
            if header.ends_with_items {
                header.has_items = true;
                buffer.advance(start);
                self.read_items(
                    buffer,
                    Context {
                        item_type: header.item_type().as_ref(),
                        ..context
                    },
                )?;
                continue;
            }
            let end = json::scan(buffer, limits, |bytes| {
                let end = token::value(
                    bytes,
                    start,
                    limits.max_nesting.saturating_sub(1),
                    &mut Vec::new(),
                )?;
                token::check_encoding(&bytes[..end]).map(|()| end)
            })?;
            let member = &buffer.buffered()[..end];
            match key.as_str() {
                "apiVersion" => header.api_version = token::text(member, start).map(Into::into),
                "kind" => header.kind = Some(token::text(member, start).unwrap_or_default().into()),
                _ => {}
            }
            header.members.push(b',');
            header.members.extend_from_slice(member);
            if header.members.len() > limits.object_bytes() {
                return Err(limits.object_too_large().at(line));
            }
            buffer.advance(end);
        }
        if self.is_yaml && header.lacks_its_end() {
            self.held = None;
            return Err(
                Failure::new("cut short: the list ends before its `kind`").at(buffer.line())
            );
        }
        self.finish_list(header, line, first_untyped, context)
    }

    fn finish_list(
        &mut self,
        header: ListHeader,
        line: u64,
        first_untyped: usize,
        context: Context,
    ) -> Result<(), Failure> {
        self.is_relevant |= header.api_version.is_some() && header.kind.as_deref() == Some("List");
        self.type_items(first_untyped, header.item_type(), context)?;
        let mut json = header.members;
        let Some(first_comma) = json.first_mut() else {
            return Ok(());
        };
        *first_comma = b'{';
        json.push(b'}');
        // A custom resource may have a field named `items`, and be an object all the same.
        self.read_again(
            Raw {
                json: &json,
                line,
                field_lines: Some(Box::default()),
            },
            Context {
                is_list_header: true,
                ..context
            },
        )
    }

    /// Takes up the items that waited for their list's kind. Failing that, the file's name may tell.
    fn type_items(
        &mut self,
        first: usize,
        stated: Option<Type>,
        context: Context,
    ) -> Result<(), Failure> {
        if self.untyped.len() == first {
            return Ok(());
        }
        let items = self.untyped.split_off(first);
        let Some(item_type) = stated.or_else(|| Type::from_path(self.file)) else {
            if self.is_relevant || self.file.is_named() {
                let mut message = String::from(
                    "an item has no `kind`, and neither its list nor the file's name tells it",
                );
                if let [_, others @ ..] = &items[..]
                    && !others.is_empty()
                {
                    message += &format!("; the list has {} more like it", others.len());
                }
                self.problem(items[0].line, message);
            } else {
                self.leave_over(items[0].line, Lack::Kind, context);
            }
            return Ok(());
        };
        items.into_iter().try_for_each(|item| {
            let raw = Raw {
                json: &item.json,
                line: item.line,
                field_lines: Some(item.field_lines),
            };
            self.read_again(
                raw,
                Context {
                    item_type: Some(&item_type),
                    ..context
                },
            )
        })
    }

    /// Reads a map that has been scanned once, and so is sound.
    fn read_again(&mut self, raw: Raw, context: Context) -> Result<(), Failure> {
        match self.project(raw.json, false) {
            Ok(projection) => self.read_map(raw, &projection, context),
            Err(stop) => Err(Failure::new(stop.fault.cause()).at(raw.line)),
        }
    }
}
