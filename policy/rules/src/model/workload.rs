//! Things that make pods: built-in workloads, and custom resources that may.

use std::rc::Rc;

use super::blueprint::PodSpecJson;
use super::meta::{ConditionJson, MetaJson, MetadataOnlyJson};
use super::{Blueprint, Labels, Meta};
use crate::Kind;
use crate::decode::{Decoder, List, from_json, json_objects};

json_objects! {
    struct WorkloadJson {
        "metadata" => metadata: MetaJson<'a>,
        "spec" => spec: SpecJson<'a>,
        "status" => status: StatusJson<'a>,
    }

    struct SpecJson {
        "template" => template: TemplateJson<'a>,
        "jobTemplate" => job: Option<Box<WorkloadJson<'a>>>,
    }

    struct TemplateJson {
        "metadata" => metadata: MetaJson<'a>,
        "spec" => spec: PodSpecJson<'a>,
    }

    struct StatusJson {
        "conditions" => conditions: List<ConditionJson<'a>>,
    }
}

pub(crate) struct Workload {
    /// Its `ignore` includes the template's.
    pub meta: Meta,
    pub blueprint: Rc<Blueprint>,
    /// A Job that will start no more pods.
    pub finished: bool,
}

impl Workload {
    pub(crate) fn decode(kind: Kind, json: &str, decoder: &mut Decoder) -> Result<Self, String> {
        let json: WorkloadJson<'_> = from_json(json)?;
        let job = json.spec.job.as_deref();
        let template = &job.unwrap_or(&json).spec.template;
        let mut meta = Meta::new(kind, &json.metadata, decoder);
        let places = [Some(&json.metadata), job.map(|job| &job.metadata), Some(&template.metadata)];
        let ignores: Vec<_> = places.into_iter().filter_map(|place| place?.annotations.get(Meta::IGNORE)).collect();
        meta.ignore = (!ignores.is_empty()).then(|| ignores.join("\n").into());
        let is_end = |condition: &ConditionJson<'_>| condition.is("Complete", "True") || condition.is("Failed", "True");
        Ok(Self {
            meta,
            blueprint: Blueprint::shared(&template.metadata, &template.spec, decoder),
            finished: kind == Kind::Job && json.status.conditions.iter().any(is_end),
        })
    }
}

pub(crate) struct CustomResource {
    pub meta: Meta,
    pub kind: Rc<str>,
    pub labels: Labels,
}

impl CustomResource {
    pub(crate) fn decode(kind: &str, json: &str, decoder: &mut Decoder) -> Result<Self, String> {
        let MetadataOnlyJson { metadata, .. } = from_json(json)?;
        // Only one rule asks for these, and what stands for now must not depend on which rules are on.
        let newest = decoder.newest;
        let meta = Meta::new(Kind::Custom, &metadata, decoder);
        decoder.newest = newest;
        Ok(Self { meta, kind: decoder.share(kind), labels: Labels::new(&metadata.labels, decoder) })
    }
}
