//! Takes in a cluster batch by batch, keeping only the lean model.

use std::mem::ManuallyDrop;

use crate::clock::Clock;
use crate::cluster::{Cluster, Objects};
use crate::context::Context;
use crate::json::{Scalar, from_json, json_objects};
use crate::model::Decoder;
use crate::query::{Answer, Question};
use crate::remedy::Kubectl;
use crate::scope::{InputScope, Scope};
use crate::{Kind, Note, ObjectRef, Outcome, Settings, order, scan};

json_objects! {
    struct NamedJson {
        "metadata" => metadata: NameJson<'a>,
    }

    struct NameJson {
        "namespace" => namespace: Scalar<'a>,
        "name" => name: Scalar<'a>,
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
    /// Gives `visit` the id and the JSON of each object.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(u32, &str)) {
        let lines =
            simdutf8::basic::from_utf8(self.lines).map_or_else(|_| String::from_utf8_lossy(self.lines), Into::into);
        let mut start = 0;
        for (&id, end) in self.ids.iter().zip(memchr::memchr_iter(b'\n', lines.as_bytes()).chain([lines.len()])) {
            visit(id, lines.get(start..end).unwrap_or_default());
            start = end + 1;
        }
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
        let (objects, scope, problems) = Default::default();
        Self { settings, decoder: Decoder::new(settings), objects, scope, problems }
    }

    /// An object that does not decode becomes a problem. A kind that the rules do not know is passed over.
    pub fn add(&mut self, batch: &Batch<'_>) {
        let Some(kind) = Kind::of(batch.group, batch.kind) else { return };
        self.decoder.unit = batch.unit;
        batch.for_each(|id, json| {
            self.decoder.source = Some(id);
            self.scope.note_object(kind);
            if let Err(cause) = self.objects.add(kind, json, &mut self.decoder) {
                self.note_problem(kind, json, &cause);
            }
            if let Some(namespace) = self.decoder.cluster_namespace.take() {
                self.scope.infer(kind, &namespace);
            }
        });
    }

    /// Runs every enabled rule.
    pub fn scan(self, scope: InputScope, clock: Clock, kubectl: &Kubectl) -> Outcome {
        self.finish(scope, clock, kubectl, |cluster, context, problems| Outcome {
            problems,
            ..scan::run(cluster, context)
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
            Ok(Answer { problems, ..question.answer(cluster, context)? })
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
        let of_nodes = || self.objects.sandboxes.iter().filter_map(|sandbox| sandbox.created).max();
        let clock = Clock { now: clock.now.or(self.decoder.newest).or_else(of_nodes), ..clock };
        let newest = self.decoder.newest;
        drop(self.decoder);
        self.scope.declare(scope);
        order::sort(&mut self.problems);
        // Never freed: the instance ends with the call, and freeing the cluster piece by piece takes long.
        let cluster = ManuallyDrop::new(Cluster::new(self.objects, self.scope, newest));
        let context = Context { view: &*cluster, settings: self.settings, clock, kubectl, in_review: false };
        work(&cluster, &context, self.problems)
    }

    fn note_problem(&mut self, kind: Kind, json: &str, cause: &str) {
        let named = from_json::<NamedJson<'_>>(json).ok().filter(|json| !json.metadata.name.is_empty());
        let object = named.map(|NamedJson { metadata, .. }| {
            let namespace = if metadata.namespace.is_empty() { "default" } else { &metadata.namespace };
            ObjectRef::new(kind, namespace.into(), (*metadata.name).into())
        });
        self.scope.note_undecodable(kind, object.as_ref());
        let subject = object.map_or_else(|| format!("one {}", kind.name()), |object| object.to_string());
        let message = format!("{subject} was not judged: {cause}");
        self.problems.push(Note { message, source: self.decoder.source });
    }
}
