//! Takes in a cluster batch by batch, keeping only the lean model.

use std::mem::ManuallyDrop;
use std::rc::Rc;

use super::{Cluster, KindScope, Objects};
use crate::decode::{Decoder, Scalar, from_json, json_objects};
use crate::model::{
    CustomResource, Lease, Meta, MetadataOnlyJson, Node, Phase, Pod, Sandbox, SandboxEvent, Service, Set, Workload,
    requests_sidecar,
};
use crate::{Clock, Kind, ObjectRef, Outcome, Remark, Settings, Trace, order, scan, trace};

json_objects! {
    struct NamedJson {
        "metadata" => metadata: NameJson<'a>,
    }

    struct NameJson {
        "namespace" => namespace: Scalar<'a>,
        "name" => name: Scalar<'a>,
    }
}

/// The objects of one input, on their way to a scan or a trace.
pub struct Inventory<'a> {
    settings: &'a Settings,
    decoder: Decoder,
    objects: Objects,
    problems: Vec<Remark>,
}

impl<'a> Inventory<'a> {
    pub fn new(settings: &'a Settings) -> Self {
        Self { settings, decoder: Decoder::new(settings), objects: Objects::default(), problems: Vec::new() }
    }

    /// Adds objects of one kind: a line of JSON and an id for each. One that does not decode becomes a problem.
    pub fn add(&mut self, group: &str, kind_name: &str, ids: &[u32], lines: &[u8]) {
        let kind = Kind::of(group, kind_name);
        let lines = simdutf8::basic::from_utf8(lines).map_or_else(|_| String::from_utf8_lossy(lines), Into::into);
        let mut start = 0;
        for (&id, end) in ids.iter().zip(memchr::memchr_iter(b'\n', lines.as_bytes()).chain([lines.len()])) {
            let json = lines.get(start..end).unwrap_or_default();
            start = end + 1;
            self.decoder.source = Some(id);
            self.objects.scope.note_object(kind);
            if let Err(cause) = self.decode(kind, kind_name, json) {
                self.note_problem(kind, kind_name, json, &cause);
            }
        }
    }

    /// Runs every enabled rule.
    pub fn scan(self, scope: Vec<KindScope>, clock: Clock) -> Outcome {
        let settings = self.settings;
        let clock = Clock { now: clock.now.or(self.decoder.newest), ..clock };
        let (cluster, problems) = self.finish(scope);
        Outcome { problems, ..scan::run(&cluster, settings, clock) }
    }

    /// Tells who holds, held and publishes `address`. The error says that it is no address.
    pub fn trace(self, scope: Vec<KindScope>, address: &str) -> Result<Trace, String> {
        let (cluster, problems) = self.finish(scope);
        Ok(Trace { problems, ..trace::run(&cluster, address)? })
    }

    /// The cluster is never freed: its instance ends with the call, and freeing it piece by piece takes long.
    fn finish(mut self, scope: Vec<KindScope>) -> (ManuallyDrop<Cluster>, Vec<Remark>) {
        drop(self.decoder);
        self.objects.scope.vouch(scope);
        order::sort(&mut self.problems);
        (ManuallyDrop::new(Cluster::new(self.objects)), self.problems)
    }

    fn decode(&mut self, kind: Kind, kind_name: &str, json: &str) -> Result<(), String> {
        let Self { decoder, objects, .. } = self;
        // Manifests say nothing about what a cluster lacks.
        let mut infer_scope = |meta: &Meta, has_status: bool| {
            if meta.dumped || has_status {
                objects.scope.infer(kind, &meta.namespace);
            }
        };
        match kind {
            Kind::Pod => {
                let pod = Pod::new(&from_json(json)?, decoder);
                infer_scope(&pod.meta, pod.phase != Phase::Unreported);
                objects.pods.push(Rc::new(pod));
            }
            Kind::Node => {
                let node = Node::decode(json, decoder)?;
                infer_scope(&node.meta, !node.addresses.is_empty());
                objects.nodes.push(Rc::new(node));
            }
            Kind::Service => {
                let service = Service::new(&from_json(json)?, decoder);
                infer_scope(&service.meta, false);
                objects.services.push(Rc::new(service));
            }
            Kind::Endpoints | Kind::EndpointSlice => {
                let set = Set::new(kind, &from_json(json)?, decoder);
                infer_scope(&set.meta, false);
                objects.sets.push(Rc::new(set));
            }
            Kind::Namespace => {
                let MetadataOnlyJson { metadata, .. } = from_json(json)?;
                if requests_sidecar(&metadata) {
                    objects.injected_namespaces.insert((*metadata.name).into());
                }
            }
            Kind::Event => objects.events.extend(SandboxEvent::decode(json, decoder)?),
            Kind::Sandbox => objects.sandboxes.push(Sandbox::decode(json, decoder)?),
            Kind::IpLease => objects.leases.push(Lease::decode(json, decoder)?),
            // Anything with a `kind` may pass for a custom resource, so an odd one is no reason to fail the run.
            Kind::Custom => {
                objects.custom_resources.extend(CustomResource::decode(kind_name, json, decoder).map(Rc::new))
            }
            _ => objects.workloads.push(Rc::new(Workload::decode(kind, json, decoder)?)),
        }
        Ok(())
    }

    fn note_problem(&mut self, kind: Kind, kind_name: &str, json: &str, cause: &str) {
        let named = from_json::<NamedJson<'_>>(json).ok().filter(|json| !json.metadata.name.is_empty());
        let object = named.map(|NamedJson { metadata, .. }| {
            let namespace = if metadata.namespace.is_empty() { "default" } else { &metadata.namespace };
            ObjectRef::new(kind, namespace.into(), (*metadata.name).into())
        });
        self.objects.scope.note_undecodable(kind, object.as_ref());
        let subject = object.map_or_else(|| format!("one {kind_name}"), |object| object.to_string());
        let message = format!("{subject} was not judged: {cause}");
        self.problems.push(Remark { message, source: self.decoder.source });
    }
}
