//! The maps that are no object themselves: watch and audit events, reviews, statuses and the headers of lists.

use podsane_evidence::crictl;
use podsane_history::{Action, AuditReader};
use podsane_objects::json::project::{IdentityField, Projection};
use podsane_objects::text::buffer::{PeekBuffer, count_lines};
use podsane_objects::text::failure::Failure;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::documents::{Context, Documents, Lack, Raw};
use super::kinds::Type;
use crate::item::Item;

#[derive(Deserialize)]
struct WatchEvent<'j> {
    r#type: String,
    #[serde(borrow)]
    object: &'j RawValue,
}

#[derive(Deserialize)]
struct Review<'j> {
    #[serde(borrow)]
    request: Request<'j>,
}

#[derive(Deserialize)]
struct Request<'j> {
    namespace: Option<String>,
    #[serde(borrow)]
    object: Option<&'j RawValue>,
}

#[derive(Deserialize)]
struct Status {
    code: u16,
}

#[derive(Deserialize)]
struct Page {
    metadata: PageMetadata,
}

#[derive(Deserialize)]
struct PageMetadata {
    r#continue: String,
}

impl Documents<'_, '_> {
    /// Tells whether a map without a name was an audit event.
    pub fn read_audit_event(&mut self, raw: &Raw) -> bool {
        if !AuditReader::accepts(raw.json) {
            return false;
        }
        self.is_relevant = true;
        let options = self.options;
        let new_reader = || AuditReader::new(self.file, options.selection, options.limits);
        let reader = self.audit.get_or_insert_with(new_reader);
        reader.read(raw.json, raw.line, &mut |write| {
            self.sink.put(Item::Write(write));
        });
        true
    }

    /// Tells whether a map without a `kind` was a watch event or a sandbox.
    pub fn read_kindless(&mut self, raw: &Raw, context: Context) -> Result<bool, Failure> {
        if context.item_type.is_some() {
            return Ok(false);
        }
        match crictl::sandbox(self.file, raw.line, raw.json) {
            Ok(None) => {}
            Ok(Some(sandbox)) => {
                self.sink.put(Item::Sandbox(Box::new(sandbox)));
                self.is_relevant = true;
                return Ok(true);
            }
            Err(fault) => {
                self.problem(raw.line, fault);
                return Ok(true);
            }
        }
        let has_object = memchr::memmem::find(raw.json, b"\"object\"").is_some();
        let Some(event) = has_object
            .then(|| serde_json::from_slice::<WatchEvent>(raw.json).ok())
            .flatten()
        else {
            return Ok(false);
        };
        let action = match event.r#type.as_str() {
            "ADDED" | "MODIFIED" | "ERROR" => Action::Put,
            "DELETED" => Action::Remove,
            "BOOKMARK" => return Ok(true),
            _ => return Ok(false),
        };
        self.read_inner(
            raw,
            event.object,
            Context {
                watched: Some(action),
                ..context
            },
        )
        .map(|()| true)
    }

    pub fn read_nameless(
        &mut self,
        raw: &Raw,
        projection: &Projection,
        own: &Type,
        context: Context,
    ) -> Result<(), Failure> {
        match own.kind.as_str() {
            "AdmissionReview" => {
                let Ok(Review { request }) = serde_json::from_slice(raw.json) else {
                    return Ok(());
                };
                let Some(object) = request.object else {
                    return Ok(());
                };
                let namespace = request
                    .namespace
                    .as_deref()
                    .filter(|namespace| !namespace.is_empty());
                return self.read_inner(
                    raw,
                    object,
                    Context {
                        namespace,
                        ..context
                    },
                );
            }
            "Status" => {
                if let Ok(Status { code: code @ 400.. }) = serde_json::from_slice(raw.json) {
                    self.problem(
                        raw.line,
                        format!(
                            "the API server answered with error {code} here, and not with objects"
                        ),
                    );
                }
            }
            kind if kind.ends_with("List") => self.read_list_header(raw, projection, own),
            // A tool's configuration looks like an object, but has no name.
            kind => {
                let kind = self.masks.get(&own.api_version, kind);
                if kind.is_wanted && !kind.name.is_custom() {
                    self.problem(
                        raw.line,
                        format!(
                            "a {} has no `metadata.name`, or one that is no string",
                            kind.name
                        ),
                    );
                } else {
                    let has_metadata = projection.offset(IdentityField::Metadata).is_some();
                    let is_configuration =
                        !kind.is_wanted && kind.name.is_custom() && !has_metadata;
                    self.has_configuration |= is_configuration;
                    let lacks = if is_configuration {
                        Lack::Everything
                    } else {
                        Lack::Name
                    };
                    self.leave_over(raw.line, lacks, context);
                    self.note_wrapped_objects(raw, &kind.name);
                }
            }
        }
        Ok(())
    }

    fn read_list_header(&mut self, raw: &Raw, projection: &Projection, own: &Type) {
        self.is_relevant = true;
        if let Some(item) = Type::of_items(Some(&own.api_version), &own.kind) {
            let kind = self.masks.get(&item.api_version, &item.kind);
            self.sink.put(Item::Kind(kind.name.clone()));
        }
        let items = projection
            .offset(IdentityField::Items)
            .map(|at| &raw.json[at..]);
        if items.is_some_and(|items| !items.starts_with(b"null") && !items.starts_with(b"\"null\""))
        {
            self.problem(raw.line, "a list's `items` is not a list");
        }
        if serde_json::from_slice(raw.json)
            .is_ok_and(|page: Page| !matches!(&*page.metadata.r#continue, "" | "null"))
        {
            self.sink.put(Item::Gap(
                self.file
                    .notice(Some(raw.line), "this is one page of a longer list"),
            ));
        }
    }

    fn read_inner(
        &mut self,
        outer: &Raw,
        inner: &RawValue,
        context: Context,
    ) -> Result<(), Failure> {
        let mut json = inner.get().as_bytes();
        if !json.starts_with(b"{") {
            return Ok(());
        }
        let line = outer.line
            + count_lines(&outer.json[..json.as_ptr().addr() - outer.json.as_ptr().addr()]);
        self.read_value(
            &mut PeekBuffer::from_line(&mut json, line),
            context.inside(line)?,
        )
    }
}
