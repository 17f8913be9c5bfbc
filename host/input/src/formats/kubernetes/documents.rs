//! Finds the objects in a JSON value, whether it is one, a list of them, or an envelope around one.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashSet;
use podsane_history::{Action, AuditReader};
use podsane_objects::json::project::{IdentityField, Pass, Projection};
use podsane_objects::json::token;
use podsane_objects::kind::GroupKind;
use podsane_objects::object::FieldLine;
use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use podsane_objects::text::limits::InputLimits;

use super::kinds::Type;
use super::rancher;
use crate::item::{Item, Sink};
use crate::masks::{KindMask, Masks};
use crate::options::ReadOptions;
use crate::syntax::json;

/// An empty YAML document becomes this.
const NULL: &[u8] = b"null";
/// Lists and envelopes may be nested this deep. Real input has two or three levels, and each takes stack.
const MAX_WRAPPERS: usize = 16;

/// What the values around a value say about it.
#[derive(Clone, Copy, Default)]
pub struct Context<'c> {
    pub wrappers: usize,
    /// The type of an object that states none.
    pub item_type: Option<&'c Type>,
    pub namespace: Option<&'c str>,
    /// What a watch event says happened to it.
    pub watched: Option<Action>,
    /// The map is what is left of a list without its items.
    pub is_list_header: bool,
}

impl Context<'_> {
    pub fn inside(self, line: u64) -> Result<Self, Failure> {
        if self.wrappers >= MAX_WRAPPERS {
            return Err(
                Failure::new(format!("lists are nested more than {MAX_WRAPPERS} deep")).at(line),
            );
        }
        Ok(Self {
            wrappers: self.wrappers + 1,
            ..self
        })
    }
}

/// A sound JSON map.
pub struct Raw<'j> {
    pub json: &'j [u8],
    pub line: u64,
    /// These are given when `json` no longer has the file's line breaks.
    pub field_lines: Option<Box<[FieldLine]>>,
}

/// An item of a list whose kind is still to come, masked for any kind.
pub struct Untyped {
    pub json: Box<[u8]>,
    pub line: u64,
    pub field_lines: Box<[FieldLine]>,
}

/// A map that is no object.
pub struct Leftover {
    pub line: u64,
    pub lacks: Lack,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lack {
    /// It is named as an object is, but nothing tells its kind.
    Kind,
    /// It has an `apiVersion`, a `kind` or `metadata`, but no name.
    Name,
    /// It has no sign of an object, or it is the configuration of some tool.
    Everything,
}

/// The parser of one file. `list`, `envelope` and `object` each add the methods for one shape of value.
pub struct Documents<'d, 'm> {
    pub file: &'d File,
    pub options: &'d ReadOptions<'d>,
    pub masks: &'d mut Masks<'m>,
    pub sink: &'d mut dyn Sink,
    /// The template that Helm made the current document from.
    pub template: Option<Arc<str>>,
    /// The file has turned out to be about Kubernetes.
    pub is_relevant: bool,
    pub has_whole_json: bool,
    /// A tool's configuration, which has an `apiVersion` and is no object.
    pub has_configuration: bool,
    pub is_yaml: bool,
    /// The current document is a list, so a fault in one item also loses those after it.
    pub is_in_list: bool,
    pub is_from_rancher: bool,
    /// The maps that turned out to be no object. They matter only if the file is about Kubernetes.
    pub leftovers: Vec<Leftover>,
    /// The kinds that have been checked for a misspelling.
    pub spelling_checked: HashSet<Arc<GroupKind>>,
    pub masked: Vec<u8>,
    /// The kind whose mask made `masked`. None is the mask for any kind.
    pub masked_as: Option<Rc<KindMask>>,
    /// The latest object. YAML that is cut short still parses, so the last item waits for the list's end.
    pub held: Option<Item>,
    pub untyped: Vec<Untyped>,
    /// This reads the audit events that do not come one on each line, or that follow a dump in one stream.
    pub audit: Option<AuditReader<'d>>,
}

impl<'d, 'm> Documents<'d, 'm> {
    pub fn new(
        file: &'d File,
        options: &'d ReadOptions,
        masks: &'d mut Masks<'m>,
        sink: &'d mut dyn Sink,
    ) -> Self {
        Self {
            file,
            options,
            masks,
            sink,
            template: None,
            is_relevant: false,
            has_whole_json: false,
            has_configuration: false,
            is_yaml: false,
            is_in_list: false,
            is_from_rancher: rancher::is_bundle_path(&file.path),
            leftovers: Vec::new(),
            spelling_checked: HashSet::default(),
            masked: Vec::new(),
            masked_as: None,
            held: None,
            untyped: Vec::new(),
            audit: None,
        }
    }

    pub fn limits(&self) -> &'d InputLimits {
        self.options.limits
    }

    pub fn read_json(&mut self, buffer: &mut PeekBuffer) -> Result<(), Failure> {
        self.is_yaml = false;
        if !matches!(json::skip_space(buffer), Some(b'{' | b'[')) {
            return Err(
                json::invalid("other text follows a value", buffer.peek(4)).at(buffer.line())
            );
        }
        self.read_document(buffer)
            .inspect(|()| self.has_whole_json = true)
    }

    /// The buffer gives the JSON of one YAML document.
    pub fn read_yaml(&mut self, buffer: &mut PeekBuffer) -> Result<(), Failure> {
        self.is_yaml = true;
        self.is_in_list = false;
        while let Some(first) = json::skip_space(buffer) {
            match first {
                b'{' | b'[' => self.read_document(buffer)?,
                b'n' if buffer.peek(NULL.len()).starts_with(NULL) => buffer.advance(NULL.len()),
                _ => {
                    return Err(
                        Failure::new("plain text, where JSON or YAML objects should be")
                            .at(buffer.line()),
                    );
                }
            }
        }
        buffer.check()
    }

    fn read_document(&mut self, buffer: &mut PeekBuffer) -> Result<(), Failure> {
        let result = self.read_value(buffer, Context::default());
        self.release();
        self.untyped.clear();
        result
    }

    /// Hands on the object that was held back.
    pub fn release(&mut self) {
        if let Some(item) = self.held.take() {
            self.sink.put(item);
        }
    }

    pub fn leave_over(&mut self, line: u64, lacks: Lack, context: Context) {
        if !context.is_list_header {
            self.leftovers.push(Leftover { line, lacks });
        }
    }

    pub fn problem(&mut self, line: u64, message: impl Into<String>) {
        self.is_relevant = true;
        self.sink
            .put(Item::Problem(self.file.notice(Some(line), message)));
    }

    pub fn read_value(&mut self, buffer: &mut PeekBuffer, context: Context) -> Result<(), Failure> {
        let line = buffer.line();
        let limits = self.limits();
        let length = match buffer.peek(1).first() {
            Some(b'[') => return self.read_array(buffer, context.inside(line)?),
            Some(b'{') => {
                let projection = json::scan(buffer, limits, |bytes| self.project(bytes, true))?;
                if projection.is_list {
                    return self.read_list(buffer, context.inside(line)?);
                }
                if projection.is_repeated(IdentityField::Metadata)
                    || projection.is_repeated(IdentityField::Name)
                {
                    let message = "objects are joined here without `---`, so kubectl and podsane see only the last";
                    self.sink
                        .put(Item::Note(self.file.notice(Some(line), message)));
                }
                self.read_map(
                    Raw {
                        json: &buffer.buffered()[..projection.end],
                        line,
                        field_lines: None,
                    },
                    &projection,
                    context,
                )?;
                projection.end
            }
            _ => json::scan(buffer, limits, |bytes| {
                let end = token::value(bytes, 0, 0, &mut Vec::new())?;
                token::check_encoding(&bytes[..end]).map(|()| end)
            })?,
        };
        buffer.advance(length);
        Ok(())
    }

    /// Masks a map as the kind that it most likely is.
    pub fn project(&mut self, json: &[u8], stop_at_items: bool) -> token::Scan<Projection> {
        self.masked_as = self.masks.likely().filter(|_| self.untyped.is_empty());
        let pass = Pass {
            stop_at_items,
            ..Pass::whole(self.limits().max_nesting)
        };
        self.masks
            .project(self.masked_as.as_ref(), json, &mut self.masked, pass)
    }
}
