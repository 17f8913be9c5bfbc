//! Streams the items of a list, whose kind may come before them, after them or never.

use podsane_objects::json::token::{self, Fault};

use super::kinds::Type;
use super::object::Raw;
use super::{Context, Documents};
use crate::failure::Failure;
use crate::json;
use crate::window::Window;

/// A list without its items.
#[derive(Default)]
struct Shell {
    api_version: Option<String>,
    kind: Option<String>,
    has_items: bool,
    ends_with_items: bool,
    /// Each member, with a comma before it.
    members: Vec<u8>,
}

impl Shell {
    fn item_type(&self) -> Option<Type> {
        Type::of_items(self.api_version.as_deref(), self.kind.as_deref()?)
    }

    /// kubectl prints a list's kind after its items.
    fn lacks_its_end(&self) -> bool {
        let has_part_of_kind =
            self.kind.as_ref().is_some_and(|kind| !kind.ends_with("List") && kind.len() < "List".len());
        self.api_version.is_some() && ((self.ends_with_items && self.kind.is_none()) || has_part_of_kind)
    }
}

impl Documents<'_, '_> {
    /// A bare array.
    pub(super) fn read_array(&mut self, window: &mut Window, context: Context) -> Result<(), Failure> {
        let first_untyped = self.untyped.len();
        self.read_items(window, context)?;
        self.type_items(first_untyped, None, context)
    }

    fn read_items(&mut self, window: &mut Window, context: Context) -> Result<(), Failure> {
        window.advance(1);
        let mut is_first = true;
        while json::next_entry(window, b']', std::mem::take(&mut is_first))?.is_some() {
            self.release();
            self.read_value(window, context)?;
        }
        Ok(())
    }

    /// A map that has `items`.
    pub(super) fn read_list(&mut self, window: &mut Window, context: Context) -> Result<(), Failure> {
        let (line, limits, first_untyped) = (window.line(), self.limits(), self.untyped.len());
        let (mut shell, mut is_first) = (Shell::default(), true);
        window.advance(1);
        while json::next_entry(window, b'}', std::mem::take(&mut is_first))?.is_some() {
            let (key, start, first) = json::scan(window, limits, |bytes| {
                if token::byte(bytes, 0)? != b'"' {
                    return Err(Fault::Key.at(0));
                }
                let end = token::string(bytes, 0)?.0;
                let (start, first) = token::colon(bytes, end)?;
                token::check_encoding(&bytes[..end])?;
                Ok((token::text(bytes, 0).unwrap_or_default().into_owned(), start, first))
            })?;
            let repeats = match key.as_str() {
                "apiVersion" => shell.api_version.is_some(),
                "kind" => shell.kind.is_some(),
                "items" => shell.has_items,
                _ => false,
            };
            // Two runs of `kubectl get -o yaml >> file` make one map.
            if repeats && shell.has_items {
                self.finish_list(std::mem::take(&mut shell), line, first_untyped, context)?;
                let message = "lists are joined here without `---`; podsane reads both, but kubectl only the last";
                self.reader.input.notes.push(self.file.notice(Some(window.line()), message));
            }
            shell.ends_with_items = key == "items" && first == b'[';
            if shell.ends_with_items {
                shell.has_items = true;
                window.advance(start);
                self.read_items(window, Context { item_type: shell.item_type().as_ref(), ..context })?;
                continue;
            }
            let end = json::scan(window, limits, |bytes| {
                let end = token::value(bytes, start, limits.max_nesting.saturating_sub(1), &mut Vec::new())?;
                token::check_encoding(&bytes[..end]).map(|()| end)
            })?;
            let member = &window.at_hand()[..end];
            match key.as_str() {
                "apiVersion" => shell.api_version = token::text(member, start).map(Into::into),
                "kind" => shell.kind = Some(token::text(member, start).unwrap_or_default().into()),
                _ => {}
            }
            shell.members.push(b',');
            shell.members.extend_from_slice(member);
            if shell.members.len() > limits.object_bytes() {
                return Err(limits.object_too_large().at(line));
            }
            window.advance(end);
        }
        if self.is_yaml && shell.lacks_its_end() {
            self.held = None;
            return Err(Failure::new("cut short: the list ends before its `kind`").at(window.line()));
        }
        self.finish_list(shell, line, first_untyped, context)
    }

    fn finish_list(&mut self, shell: Shell, line: u64, first_untyped: usize, context: Context) -> Result<(), Failure> {
        self.is_relevant |= shell.api_version.is_some() && shell.kind.as_deref() == Some("List");
        self.type_items(first_untyped, shell.item_type(), context)?;
        let mut json = shell.members;
        let Some(first_comma) = json.first_mut() else { return Ok(()) };
        *first_comma = b'{';
        json.push(b'}');
        // A custom resource may have a field named `items`, and be an object all the same.
        self.read_again(Raw { json: &json, line, field_lines: Some(Box::default()) }, context)
    }

    /// Takes up the items that waited for their list's kind. Failing that, the file's name may tell.
    fn type_items(&mut self, first: usize, stated: Option<Type>, context: Context) -> Result<(), Failure> {
        if self.untyped.len() == first {
            return Ok(());
        }
        let items = self.untyped.split_off(first);
        let Some(item_type) = stated.or_else(|| Type::from_path(self.file)) else {
            if self.is_relevant || self.file.is_named {
                self.problem(items[0].line, "an item has no `kind`, and neither its list nor the file's name tells it");
            }
            return Ok(());
        };
        items.into_iter().try_for_each(|item| {
            let raw = Raw { json: &item.json, line: item.line, field_lines: Some(item.field_lines) };
            self.read_again(raw, Context { item_type: Some(&item_type), ..context })
        })
    }

    /// For a map that has been read once, and so is sound.
    fn read_again(&mut self, raw: Raw, context: Context) -> Result<(), Failure> {
        match self.project(raw.json, false) {
            Ok(projection) => self.read_map(raw, &projection, context),
            Err(stop) => Err(Failure::new(stop.fault.cause()).at(raw.line)),
        }
    }
}
