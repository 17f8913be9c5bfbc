//! Things that make pods, and the Namespaces that add sidecars to them.

use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::meta::{AnnotationsJson, ConditionJson, Meta, MetaJson, Object, PlainMetaJson};
use super::pod_spec::{PodSpecJson, SidecarPairs, requests_sidecar};
use super::template::PodTemplate;
use crate::Kind;
use crate::value::json::{List, Pairs, Unread, json_objects};

json_objects! {
    /// Any kind that has a pod template at `spec.template`.
    pub(crate) struct WorkloadJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: WorkloadSpecJson<'a>,
    }

    pub(crate) struct WorkloadSpecJson {
        "template" => template: TemplateJson<'a>,
    }

    pub(crate) struct TemplateJson {
        "metadata" => metadata: TemplateMetaJson<'a, Pairs<'a>, SidecarPairs<'a>>,
        "spec" => spec: PodSpecJson<'a>,
    }

    pub(crate) struct TemplateMetaJson<Labels, Annotations> {
        "labels" => labels: Labels,
        "annotations" => annotations: AnnotationsJson<'a, Annotations>,
    }

    pub(crate) struct JobJson {
        "status" => status: JobStatusJson<'a>,
        ..rest: WorkloadJson<'a>,
    }

    pub(crate) struct JobStatusJson {
        "conditions" => conditions: List<ConditionJson<'a>>,
    }

    pub(crate) struct CronJobJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: CronJobSpecJson<'a>,
    }

    pub(crate) struct CronJobSpecJson {
        "jobTemplate" => job: JobTemplateJson<'a>,
    }

    pub(crate) struct JobTemplateJson {
        "metadata" => metadata: TemplateMetaJson<'a, Unread, Unread>,
        "spec" => spec: WorkloadSpecJson<'a>,
    }

    pub(crate) struct NamespaceJson {
        "metadata" => metadata: MetaJson<'a, SidecarPairs<'a>, SidecarPairs<'a>>,
    }
}

pub(crate) struct Workload {
    /// Its `ignore` includes the template's.
    pub meta: Meta,
    pub template: Rc<PodTemplate>,
    /// The same with the other labels that its pods may get.
    pub variants: Vec<Rc<PodTemplate>>,
    /// A Job that will start no more pods.
    pub finished: bool,
}

impl Object for Workload {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl Workload {
    pub(super) fn new(
        meta: Meta,
        job_ignore: Option<&str>,
        json: &TemplateJson<'_>,
        decoder: &mut Decoder,
    ) -> Self {
        let TemplateMetaJson {
            labels,
            annotations,
            ..
        } = &json.metadata;
        let ignores = [
            meta.ignore.as_deref(),
            job_ignore,
            annotations.ignore.present(),
        ];
        let ignores: Vec<_> = ignores.into_iter().flatten().collect();
        let ignore = (!ignores.is_empty()).then(|| ignores.join("\n").into());
        Self {
            meta: Meta { ignore, ..meta },
            template: json.spec.template(labels, &annotations.own, decoder),
            variants: Vec::new(),
            finished: false,
        }
    }

    pub(crate) fn is_job(&self) -> bool {
        matches!(self.meta.kind, Kind::Job | Kind::CronJob)
    }

    /// The JSON pointer to its pods' spec.
    pub(crate) fn spec_pointer(&self) -> &'static str {
        if self.meta.kind == Kind::CronJob {
            "/spec/jobTemplate/spec/template/spec"
        } else {
            "/spec/template/spec"
        }
    }
}

impl<'a> Decode<'a> for WorkloadJson<'a> {
    type Model = Workload;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Workload> {
        Some(Workload::new(
            self.metadata.meta(kind, decoder),
            None,
            &self.spec.template,
            decoder,
        ))
    }
}

impl<'a> Decode<'a> for JobJson<'a> {
    type Model = Workload;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Workload> {
        let is_end = |condition: &ConditionJson<'_>| {
            condition.is("Complete", "True") || condition.is("Failed", "True")
        };
        Some(Workload {
            finished: self.status.conditions.iter().any(is_end),
            ..self.rest.decode(kind, decoder)?
        })
    }
}

impl<'a> Decode<'a> for CronJobJson<'a> {
    type Model = Workload;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Workload> {
        let JobTemplateJson { metadata, spec, .. } = &self.spec.job;
        Some(Workload::new(
            self.metadata.meta(kind, decoder),
            metadata.annotations.ignore.present(),
            &spec.template,
            decoder,
        ))
    }
}

/// A Namespace whose pods all get a sidecar. No rule needs any other.
pub(crate) struct Namespace {
    pub meta: Meta,
}

impl Object for Namespace {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for NamespaceJson<'a> {
    type Model = Namespace;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Namespace> {
        let injects = requests_sidecar(&self.metadata.labels.0, &self.metadata.annotations.own);
        injects.then(|| Namespace {
            meta: self.metadata.meta(kind, decoder),
        })
    }
}
