//! Copies the masked fields of a JSON value in one pass, and notes where its identity lies.
//!
//! serde would visit every field that is dropped, and gives no offsets from which to tell a field's line.

use std::borrow::Cow;

use super::keys::{Member, drop_repeated_keys, is_same, key_bit};
use super::token::{self, Fault, Scan};
use super::write_string;
use crate::mask::Mask;

/// A field that tells which object this is, or that it is a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IdentityField {
    ApiVersion,
    Kind,
    Items,
    Metadata,
    Name,
    GenerateName,
    Namespace,
    Uid,
    ResourceVersion,
}

const IN_ROOT: &[(&str, IdentityField)] = &[
    ("apiVersion", IdentityField::ApiVersion),
    ("kind", IdentityField::Kind),
    ("items", IdentityField::Items),
    ("metadata", IdentityField::Metadata),
];

const IN_METADATA: &[(&str, IdentityField)] = &[
    ("name", IdentityField::Name),
    ("generateName", IdentityField::GenerateName),
    ("namespace", IdentityField::Namespace),
    ("uid", IdentityField::Uid),
    ("resourceVersion", IdentityField::ResourceVersion),
];

/// What a pass learned, in offsets into its input.
#[derive(Clone, Debug, Default)]
pub struct Projection {
    pub end: usize,
    /// The pass stopped at an `items` list, which may be too large to hold.
    pub is_list: bool,
    /// A key came twice, so the output is not in the order of the input.
    is_rewritten: bool,
    identity_fields: [Option<usize>; IN_ROOT.len() + IN_METADATA.len()],
    repeated: [bool; IN_ROOT.len() + IN_METADATA.len()],
}

impl Projection {
    pub fn offset(&self, identity_field: IdentityField) -> Option<usize> {
        self.identity_fields[identity_field as usize]
    }

    /// Returns None unless the field is a string with something in it.
    pub fn text<'j>(&self, json: &'j [u8], identity_field: IdentityField) -> Option<Cow<'j, str>> {
        token::text(json, self.offset(identity_field)?).filter(|text| !text.is_empty())
    }

    pub fn is_repeated(&self, identity_field: IdentityField) -> bool {
        self.repeated[identity_field as usize]
    }

    /// Whether it also holds for a value that differs only in its scalars. Only some passes stop at `items`.
    pub(super) fn can_be_reused(&self) -> bool {
        !self.is_rewritten && self.offset(IdentityField::Items).is_none()
    }

    /// Moves the fields that follow the scalar at `start`.
    pub(super) fn resize_scalar(&mut self, start: usize, old_length: usize, new_length: usize) {
        for offset in self.identity_fields.iter_mut().flatten() {
            if *offset > start {
                *offset = *offset + new_length - old_length;
            }
        }
    }

    fn mark(&mut self, identity_field: IdentityField, offset: usize) {
        self.repeated[identity_field as usize] = self.identity_fields[identity_field as usize]
            .replace(offset)
            .is_some();
        if identity_field == IdentityField::Metadata {
            IN_METADATA
                .iter()
                .for_each(|&(_, inner)| self.identity_fields[inner as usize] = None);
        }
    }
}

/// Where a string, number, boolean or null is in the input. A key is no scalar.
pub(super) struct ScalarSpan {
    pub start: usize,
    pub end: usize,
    /// It starts here in the output, if it is kept.
    pub kept_at: Option<usize>,
}

pub struct Pass<'t> {
    pub max_nesting: usize,
    pub stop_at_items: bool,
    /// Receives the depth, the JSON pointer's last step and the offset of each kept field, in the order of the input.
    pub trace: Option<&'t mut Vec<(usize, Box<str>, usize)>>,
}

impl Pass<'_> {
    pub fn whole(max_nesting: usize) -> Self {
        Self {
            max_nesting,
            stop_at_items: false,
            trace: None,
        }
    }
}

/// A mask, laid out for quick look-ups.
#[derive(Debug)]
pub struct CompiledMask {
    /// In the order of their `key_bit`.
    fields: Vec<Field>,
    key_bits: u64,
    keeps_others: bool,
}

#[derive(Debug)]
struct Field {
    name: Box<[u8]>,
    /// It is None for an identity field that the mask does not keep.
    compiled: Option<CompiledMask>,
    identity_field: Option<IdentityField>,
}

/// An open map or list.
struct Frame<'s> {
    compiled: &'s CompiledMask,
    closer: u8,
    entries: usize,
    first_member: usize,
    /// Has the `key_bit` of each kept key.
    key_bits: u64,
    may_repeat_key: bool,
}

impl CompiledMask {
    /// Keeps everything, and notes no identity field.
    pub const WHOLE: &Self = &Self {
        fields: Vec::new(),
        key_bits: 0,
        keeps_others: true,
    };

    pub fn new(mask: &Mask) -> Self {
        Self::with_identity_fields(mask, IN_ROOT)
    }

    fn with_identity_fields(mask: &Mask, identity_fields: &[(&str, IdentityField)]) -> Self {
        let field = |name: &str, mask: Option<&Mask>, identity_field: Option<IdentityField>| {
            let inner = if identity_field == Some(IdentityField::Metadata) {
                IN_METADATA
            } else {
                &[]
            };
            Field {
                name: name.as_bytes().into(),
                compiled: mask.map(|mask| Self::with_identity_fields(mask, inner)),
                identity_field,
            }
        };
        let below = |name: &str| match mask {
            Mask::Whole => Some(mask),
            Mask::Fields(kept) => kept.get(name),
        };
        let mut fields: Vec<_> = identity_fields
            .iter()
            .map(|&(name, mark)| field(name, below(name), Some(mark)))
            .collect();
        if let Mask::Fields(kept) = mask {
            let others = kept
                .iter()
                .filter(|(name, _)| identity_fields.iter().all(|(marked, _)| marked != name));
            fields.extend(others.map(|(name, mask)| field(name, Some(mask), None)));
        }
        fields.sort_by_key(|field| key_bit(&field.name));
        let key_bits = fields
            .iter()
            .fold(0, |bits, field| bits | key_bit(&field.name));
        Self {
            fields,
            key_bits,
            keeps_others: *mask == Mask::Whole,
        }
    }

    #[inline(always)]
    fn field(&self, name: &[u8], bit: u64) -> Option<&Field> {
        // Each lower bit stands for at least one field before it.
        let earliest = (self.key_bits & bit != 0)
            .then(|| (self.key_bits & (bit - 1)).count_ones() as usize)?;
        self.fields[earliest..]
            .iter()
            .find(|field| is_same(&field.name, name))
    }

    /// Appends what is kept of the first value, on one line. Of two equal keys the last wins.
    pub fn project(&self, json: &[u8], out: &mut Vec<u8>, pass: Pass) -> Scan<Projection> {
        self.project_with_scalars(json, out, pass, |_| {})
    }

    /// It keeps its own stack, so that no depth of input can overflow the thread's.
    pub(super) fn project_with_scalars(
        &self,
        json: &[u8],
        out: &mut Vec<u8>,
        mut pass: Pass,
        mut on_scalar: impl FnMut(ScalarSpan),
    ) -> Scan<Projection> {
        let mut projection = Projection::default();
        let mut frames: Vec<Frame> = Vec::with_capacity(16);
        let mut members: Vec<Member> = Vec::with_capacity(32);
        let mut closers = Vec::with_capacity(32);
        let mut compiled = self;
        let (mut at, mut first) = token::next(json, 0)?;
        loop {
            if matches!(first, b'{' | b'[') {
                if frames.len() >= pass.max_nesting {
                    return Err(Fault::TooDeep.at(at));
                }
                let closer = token::closer(first);
                let first_member = members.len();
                frames.push(Frame {
                    compiled,
                    closer,
                    entries: 0,
                    first_member,
                    key_bits: 0,
                    may_repeat_key: false,
                });
                out.push(first);
                at += 1;
            } else {
                let end = token::scalar(json, at, first)?;
                on_scalar(ScalarSpan {
                    start: at,
                    end,
                    kept_at: Some(out.len()),
                });
                append(out, &json[at..], end - at);
                at = end;
            }

            // Finds the next value to keep.
            loop {
                let depth = frames.len();
                let Some(frame) = frames.last_mut() else {
                    token::check_encoding(&json[..at])?;
                    projection.end = at;
                    return Ok(projection);
                };
                (at, first) = token::next(json, at)?;
                if first == frame.closer {
                    if frame.may_repeat_key {
                        projection.is_rewritten |=
                            drop_repeated_keys(out, &members[frame.first_member..]);
                    }
                    members.truncate(frame.first_member);
                    out.push(first);
                    frames.pop();
                    at += 1;
                    continue;
                }
                if frame.entries > 0 {
                    if first != b',' {
                        return Err(Fault::Comma.at(at));
                    }
                    (at, first) = token::next(json, at + 1)?;
                }
                frame.entries += 1;
                let start = at;

                if frame.closer == b']' {
                    if frame.entries > 1 {
                        out.push(b',');
                    }
                    if let Some(trace) = &mut pass.trace {
                        trace.push((depth - 1, (frame.entries - 1).to_string().into(), start));
                    }
                    compiled = frame.compiled;
                    break;
                }

                if first != b'"' {
                    return Err(Fault::Key.at(at));
                }
                let (end, escaped) = token::string(json, start)?;
                let unescaped = if escaped {
                    token::text(json, start)
                } else {
                    None
                };
                let name = unescaped
                    .as_deref()
                    .map_or(&json[start + 1..end - 1], str::as_bytes);
                (at, first) = token::colon(json, end)?;

                let bit = key_bit(name);
                let field = frame.compiled.field(name, bit);
                // Masks pass through lists, so `metadata: [{name: a}]` matches too. The depth rules it out.
                if let Some(identity_field) = field.and_then(|field| field.identity_field)
                    && depth
                        == if std::ptr::eq(frame.compiled, self) {
                            1
                        } else {
                            2
                        }
                {
                    projection.mark(identity_field, at);
                    if identity_field == IdentityField::Items && first == b'[' && pass.stop_at_items
                    {
                        projection.is_list = true;
                        return Ok(projection);
                    }
                }
                let kept = field.map_or(
                    frame.compiled.keeps_others.then_some(Self::WHOLE),
                    |field| field.compiled.as_ref(),
                );
                let Some(kept) = kept else {
                    let mut on_dropped = |start, end| {
                        on_scalar(ScalarSpan {
                            start,
                            end,
                            kept_at: None,
                        })
                    };
                    at = if matches!(first, b'{' | b'[') {
                        let levels = pass.max_nesting - depth;
                        token::value_with_scalars(json, at, levels, &mut closers, on_dropped)?
                    } else {
                        let end = token::scalar(json, at, first)?;
                        on_dropped(at, end);
                        end
                    };
                    continue;
                };

                if members.len() > frame.first_member {
                    out.push(b',');
                }
                let key_start = out.len();
                match &unescaped {
                    Some(name) => write_string(out, name),
                    None => append(out, &json[start..], end - start),
                }
                frame.may_repeat_key |= frame.key_bits & bit != 0;
                frame.key_bits |= bit;
                members.push((key_start, out.len()));
                out.push(b':');
                if let Some(trace) = &mut pass.trace {
                    let step = String::from_utf8_lossy(name)
                        .replace('~', "~0")
                        .replace('/', "~1");
                    trace.push((depth - 1, step.into(), start));
                }
                compiled = kept;
                break;
            }
        }
    }
}

/// Appends the first `length` bytes. Most texts are short, and a copy of a fixed size needs no call.
#[inline(always)]
fn append(out: &mut Vec<u8>, text: &[u8], length: usize) {
    match text
        .first_chunk::<48>()
        .filter(|chunk| length <= chunk.len())
    {
        Some(chunk) => {
            let end = out.len() + length;
            out.extend_from_slice(chunk);
            out.truncate(end);
        }
        None => out.extend_from_slice(&text[..length]),
    }
}
