//! Finds the objects in a JSON value, whether it is one, a list of them, or an envelope around one.

mod envelope;
mod kinds;
mod list;
mod object;

use std::rc::Rc;
use std::sync::Arc;

use podsane_objects::json::project::{IdentityField, Pass, Projection};
use podsane_objects::json::token;
use podsane_objects::object::Object;

pub use self::kinds::Kinds;
use self::kinds::{Kind, Type};
use self::object::Raw;
use super::collection::Change;
use super::failure::Failure;
use super::json;
use super::limits::InputLimits;
use super::reader::{File, Reader};
use super::window::Window;

/// What an empty YAML document becomes.
const NULL: &[u8] = b"null";
/// Lists in lists and envelopes in envelopes. Real input has two or three, and each takes stack.
const MAX_WRAPPERS: usize = 16;

/// What the values around a value say about it.
#[derive(Clone, Copy, Default)]
struct Context<'c> {
    wrappers: usize,
    /// The type of an object that states none.
    item_type: Option<&'c Type>,
    namespace: Option<&'c str>,
    /// What a watch event says happened to it.
    change: Option<Change>,
}

impl Context<'_> {
    fn inside(self, line: u64) -> Result<Self, Failure> {
        if self.wrappers >= MAX_WRAPPERS {
            return Err(Failure::new(format!("lists are nested more than {MAX_WRAPPERS} deep")).at(line));
        }
        Ok(Self { wrappers: self.wrappers + 1, ..self })
    }
}

/// An item of a list whose kind is still to come, masked for any kind.
struct Untyped {
    json: Box<[u8]>,
    line: u64,
    field_lines: Box<[(Box<str>, u64)]>,
}

/// Reads the documents of one file.
pub struct Documents<'d, 'a> {
    reader: &'d mut Reader<'a>,
    pub file: &'d File,
    /// The template that Helm made the current document from.
    pub template: Option<Arc<str>>,
    /// The file has turned out to be about Kubernetes.
    pub is_relevant: bool,
    pub has_whole_json: bool,
    is_yaml: bool,
    masked: Vec<u8>,
    /// The kind whose mask made `masked`. None is the mask for any kind.
    masked_as: Option<Rc<Kind>>,
    /// The latest object. YAML that is cut short still parses, so the last item waits for the list's end.
    held: Option<(Object, Change)>,
    untyped: Vec<Untyped>,
}

impl<'d, 'a> Documents<'d, 'a> {
    pub fn new(reader: &'d mut Reader<'a>, file: &'d File) -> Self {
        let (template, masked, masked_as, held, untyped) = Default::default();
        Self {
            reader,
            file,
            template,
            is_relevant: false,
            has_whole_json: false,
            is_yaml: false,
            masked,
            masked_as,
            held,
            untyped,
        }
    }

    pub fn limits(&self) -> &'a InputLimits {
        self.reader.options.limits
    }

    pub fn read_json(&mut self, window: &mut Window) -> Result<(), Failure> {
        self.is_yaml = false;
        if !matches!(json::skip_space(window), Some(b'{' | b'[')) {
            return Err(Failure::new("invalid JSON: other text follows a value").at(window.line()));
        }
        self.read_document(window).inspect(|()| self.has_whole_json = true)
    }

    /// The window gives the JSON of one YAML document.
    pub fn read_yaml(&mut self, window: &mut Window) -> Result<(), Failure> {
        self.is_yaml = true;
        while let Some(first) = json::skip_space(window) {
            match first {
                b'{' | b'[' => self.read_document(window)?,
                b'n' if window.peek(NULL.len()).starts_with(NULL) => window.advance(NULL.len()),
                _ => return Err(Failure::new("plain text, where JSON or YAML objects should be").at(window.line())),
            }
        }
        window.check()
    }

    fn read_document(&mut self, window: &mut Window) -> Result<(), Failure> {
        let result = self.read_value(window, Context::default());
        self.release();
        self.untyped.clear();
        result
    }

    /// Stores the object that was held back.
    fn release(&mut self) {
        if let Some((object, change)) = self.held.take() {
            self.reader.collection.apply(object, change, &self.file.path, &mut self.reader.input.notes);
        }
    }

    fn problem(&mut self, line: u64, message: impl Into<String>) {
        self.is_relevant = true;
        self.reader.input.problems.push(self.file.notice(Some(line), message));
    }

    fn read_value(&mut self, window: &mut Window, context: Context) -> Result<(), Failure> {
        let (line, limits) = (window.line(), self.limits());
        let length = match window.peek(1).first() {
            Some(b'[') => return self.read_array(window, context.inside(line)?),
            Some(b'{') => {
                let projection = json::scan(window, limits, |bytes| self.project(bytes, true))?;
                if projection.is_list {
                    return self.read_list(window, context.inside(line)?);
                }
                if context.wrappers == 0
                    && projection.is_repeated(IdentityField::Kind)
                    && projection.is_repeated(IdentityField::Metadata)
                {
                    let message = "objects are joined here without `---`, so kubectl and podsane see only the last";
                    self.reader.input.notes.push(self.file.notice(Some(line), message));
                }
                self.read_map(
                    Raw { json: &window.at_hand()[..projection.end], line, field_lines: None },
                    &projection,
                    context,
                )?;
                projection.end
            }
            _ => json::scan(window, limits, |bytes| {
                let end = token::value(bytes, 0, 0, &mut Vec::new())?;
                token::check_encoding(&bytes[..end]).map(|()| end)
            })?,
        };
        window.advance(length);
        Ok(())
    }

    /// Masks a map as the kind that it most likely is.
    fn project(&mut self, json: &[u8], stop_at_items: bool) -> token::Scan<Projection> {
        self.masked_as = self.reader.kinds.latest.clone().filter(|_| self.untyped.is_empty());
        self.masked.clear();
        let compiled = self.masked_as.as_ref().map_or(&*self.reader.kinds.any, |kind| &kind.compiled);
        let pass = Pass { max_nesting: self.limits().max_nesting, stop_at_items, trace: None };
        compiled.project(json, &mut self.masked, pass)
    }
}
