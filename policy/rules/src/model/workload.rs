//! Things that make pods.

use std::rc::Rc;

use super::decoder::{Decode, Decoder};
use super::explanation::{ExplainedConditionJson, Explanation};
use super::meta::{AnnotationsJson, Meta, Object, PlainMetaJson};
use super::pod_spec::{PodSpecJson, SidecarPairs};
use super::template::PodTemplate;
use crate::Kind;
use crate::value::json::{List, Pairs, Raw, Text, Unread, json_objects};
use crate::value::timestamp::Timestamp;

json_objects! {
    /// Any kind that has a pod template at `spec.template`.
    pub(crate) struct WorkloadJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: WorkloadSpecJson<'a>,
        "status" => status: WorkloadStatusJson<'a>,
    }

    pub(crate) struct WorkloadStatusJson {
        "desiredNumberScheduled" => daemons_wanted: Option<i64>,
        "conditions" => conditions: List<ExplainedConditionJson<'a>>,
    }

    pub(crate) struct WorkloadSpecJson {
        "replicas" => replicas: Raw<'a>,
        "template" => template: TemplateJson<'a>,
        "serviceName" => service_name: Text<'a>,
    }

    pub(crate) struct TemplateJson {
        "metadata" => metadata: TemplateMetaJson<'a, Pairs<'a>, SidecarPairs<'a>>,
        "spec" => spec: PodSpecJson<'a>,
    }

    pub(crate) struct TemplateMetaJson<Labels, Annotations> {
        "labels" => labels: Labels,
        "annotations" => annotations: AnnotationsJson<'a, Annotations>,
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
}

pub(crate) struct Workload {
    /// Its `ignore` includes the template's.
    pub meta: Meta,
    pub template: Rc<PodTemplate>,
    /// The same with the other labels that its pods may get.
    pub variants: Vec<Rc<PodTemplate>>,
    /// A Job that will start no more pods.
    pub finished: bool,
    /// How many pods it should keep running. None for a Job, and where the object does not tell.
    pub wanted: Option<usize>,
    /// The condition that says why its pods are not created, or why its rollout is stuck.
    pub failure: Option<Explanation>,
    /// Since when its conditions say that it has too few pods.
    pub unavailable_since: Option<Timestamp>,
    /// A StatefulSet's `serviceName`, under which its pods get their DNS names.
    pub service_name: Option<Rc<str>>,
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
            wanted: None,
            failure: None,
            unavailable_since: None,
            service_name: None,
        }
    }

    /// Reads how many pods it wants, and what its conditions say about them.
    pub(super) fn read_progress(
        &mut self,
        spec: &WorkloadSpecJson<'_>,
        status: &WorkloadStatusJson<'_>,
        decoder: &mut Decoder,
    ) {
        let condition = |name: &str, wanted: &str| {
            let mut conditions = status.conditions.iter();
            conditions.find(|condition| condition.rest.is(name, wanted))
        };
        if self.is_job() {
            let end = condition("Complete", "True").or(condition("Failed", "True"));
            self.finished = end.is_some();
            return;
        }
        // In a manifest, `replicas` may be a placeholder of any type.
        let wanted = status.daemons_wanted.or(spec.replicas.0.parse().ok());
        self.wanted = wanted.and_then(|count| usize::try_from(count).ok());
        let failure = condition("ReplicaFailure", "True").or(condition("Progressing", "False"));
        self.failure = failure.map(|condition| condition.explanation(decoder));
        let unavailable = condition("Available", "False").or(failure);
        self.unavailable_since = unavailable.and_then(|condition| condition.rest.changed.0);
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
        let meta = self.metadata.meta(kind, decoder);
        let mut workload = Workload::new(meta, None, &self.spec.template, decoder);
        workload.read_progress(&self.spec, &self.status, decoder);
        workload.service_name = self.spec.service_name.present().map(Rc::from);
        Some(workload)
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
