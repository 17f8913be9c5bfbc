//! Takes in a cluster batch by batch, keeping only the lean model.

use std::borrow::Cow;
use std::mem::ManuallyDrop;

use crate::cluster::context::Context;
use crate::cluster::scope::{InputScope, Scope};
use crate::cluster::{Cluster, Objects};
use crate::model::Decoder;
use crate::report::clock::Clock;
use crate::report::remedy::Kubectl;
use crate::run::query::{Answer, Lists, Question, lists_for};
use crate::run::scan;
use crate::value::json::{LooseText, from_json, json_objects};
use crate::{Kind, Note, ObjectRef, Outcome, Settings};

json_objects! {
    struct NamedJson {
        "metadata" => metadata: NameJson<'a>,
    }

    struct NameJson {
        "namespace" => namespace: LooseText<'a>,
        "name" => name: LooseText<'a>,
    }
}

/// Objects of one kind and one unit.
pub struct Batch<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub unit: Option<u32>,
    /// One for each line.
    pub ids: &'a [u32],
    /// One JSON object on each line.
    pub lines: &'a [u8],
}

impl Batch<'_> {
    pub(crate) fn text(&self) -> Cow<'_, str> {
        simdutf8::basic::from_utf8(self.lines)
            .map_or_else(|_| String::from_utf8_lossy(self.lines), Into::into)
    }

    /// The id and the JSON of each object, given the batch's text.
    pub(crate) fn objects<'t>(&self, text: &'t str) -> impl Iterator<Item = (u32, &'t str)> {
        let mut start = 0;
        let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
        let lines = ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]);
        self.ids
            .iter()
            .copied()
            .zip(lines.chain(std::iter::repeat("")))
    }
}

/// The objects of one input, on their way to a scan or a question.
pub struct Inventory<'a> {
    settings: &'a Settings,
    decoder: Decoder,
    objects: Objects,
    scope: Scope,
    problems: Vec<Note>,
}

impl<'a> Inventory<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            decoder: Decoder::new(settings),
            objects: Objects::default(),
            scope: Scope::default(),
            problems: Vec::new(),
        }
    }

    /// An object that does not decode becomes a problem. A kind that the rules do not know is passed over.
    pub fn add(&mut self, batch: &Batch<'_>) {
        let Some(kind) = Kind::of(batch.group, batch.kind) else {
            return;
        };
        self.decoder.unit = batch.unit;
        let text = batch.text();
        let mut add = self.objects.adder(kind);
        for (id, json) in batch.objects(&text) {
            self.decoder.source = Some(id);
            self.scope.note_object(kind);
            if let Err(cause) = add(json, &mut self.decoder) {
                let message = format!(
                    "{} was not checked: {cause}",
                    note_undecodable(kind, json, &mut self.scope)
                );
                self.problems.push(Note {
                    message,
                    source: Some(id),
                });
            }
            if let Some(namespace) = self.decoder.cluster_namespace.take() {
                self.scope.infer(kind, &namespace);
            }
        }
    }

    /// Runs every enabled rule.
    pub fn scan(self, scope: InputScope, clock: Clock, kubectl: &Kubectl) -> Outcome {
        self.finish(scope, clock, kubectl, |cluster, context, problems| {
            Outcome {
                problems,
                ..scan::run(cluster, context)
            }
        })
    }

    /// The error says that the subject is not in the input.
    pub fn answer(
        self,
        question: Question,
        scope: InputScope,
        clock: Clock,
        kubectl: &Kubectl,
    ) -> Result<Answer, String> {
        self.finish(scope, clock, kubectl, |cluster, context, problems| {
            Ok(Answer {
                problems,
                ..question.answer(cluster, context)?
            })
        })
    }

    /// What else a host should read of a live cluster before it asks the question.
    pub fn lists_for(self, question: &Question, scope: InputScope, clock: Clock) -> Lists {
        self.finish(scope, clock, &Kubectl::default(), |cluster, context, _| {
            lists_for(question, cluster, context)
        })
    }

    fn finish<T>(
        mut self,
        scope: InputScope,
        clock: Clock,
        kubectl: &Kubectl,
        work: impl FnOnce(&Cluster, &Context<'_>, Vec<Note>) -> T,
    ) -> T {
        // Node evidence that was collected later must not age the dump, so its times serve only where there is no other.
        let of_nodes = || {
            self.objects
                .sandboxes
                .iter()
                .filter_map(|sandbox| sandbox.created)
                .max()
        };
        let clock = Clock::new(
            clock.now.or(self.decoder.newest).or_else(of_nodes),
            clock.settle_seconds,
        );
        let newest = self.decoder.newest;
        drop(self.decoder);
        self.scope.declare(scope);
        self.problems.sort();
        // Never freed: the instance ends with the call, and freeing the cluster piece by piece takes long.
        let cluster = ManuallyDrop::new(Cluster::new(self.objects, self.scope, newest));
        let context = Context {
            view: &*cluster,
            settings: self.settings,
            clock,
            kubectl,
            in_review: false,
        };
        work(&cluster, &context, self.problems)
    }
}

/// Tells the scope of an object that could not be decoded, and names it as far as that can be done.
fn note_undecodable(kind: Kind, json: &str, scope: &mut Scope) -> String {
    let named = from_json::<NamedJson<'_>>(json)
        .ok()
        .filter(|json| !json.metadata.name.is_empty());
    let object = named.map(|NamedJson { metadata, .. }| {
        let namespace = if metadata.namespace.is_empty() {
            "default"
        } else {
            &metadata.namespace
        };
        ObjectRef::new(kind, namespace.into(), (*metadata.name).into())
    });
    scope.note_undecodable(kind, object.as_ref());
    object.map_or_else(
        || format!("one {}", kind.name()),
        |object| object.to_string(),
    )
}
