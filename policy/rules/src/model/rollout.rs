//! Argo's Rollouts, which relabel their pods as a release goes on.

use super::decoder::{Decode, Decoder};
use super::meta::PlainMetaJson;
use super::workload::{Workload, WorkloadSpecJson, WorkloadStatusJson};
use crate::Kind;
use crate::value::json::{List, Pairs, json_objects};

json_objects! {
    pub(crate) struct RolloutJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: RolloutSpecJson<'a>,
        "status" => status: WorkloadStatusJson<'a>,
    }

    pub(crate) struct RolloutSpecJson {
        "strategy" => strategy: StrategyJson<'a>,
        ..rest: WorkloadSpecJson<'a>,
    }

    pub(crate) struct StrategyJson {
        "canary" => canary: CanaryJson<'a>,
        "blueGreen" => blue_green: BlueGreenJson<'a>,
    }

    pub(crate) struct CanaryJson {
        "canaryMetadata" => canary: HasLabelsJson<'a>,
        "stableMetadata" => stable: HasLabelsJson<'a>,
        "steps" => steps: List<CanaryStepJson<'a>>,
    }

    pub(crate) struct BlueGreenJson {
        "previewMetadata" => preview: HasLabelsJson<'a>,
        "activeMetadata" => active: HasLabelsJson<'a>,
    }

    pub(crate) struct CanaryStepJson {
        "experiment" => experiment: ExperimentJson<'a>,
    }

    pub(crate) struct ExperimentJson {
        "templates" => templates: List<ExperimentTemplateJson<'a>>,
    }

    pub(crate) struct ExperimentTemplateJson {
        "metadata" => metadata: HasLabelsJson<'a>,
    }

    pub(crate) struct HasLabelsJson {
        "labels" => labels: Pairs<'a>,
    }
}

impl<'a> Decode<'a> for RolloutJson<'a> {
    type Model = Workload;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<Workload> {
        let StrategyJson {
            canary, blue_green, ..
        } = &self.spec.strategy;
        let template = &self.spec.rest.template;
        let meta = self.metadata.meta(kind, decoder);
        let mut workload = Workload::new(meta, None, template, decoder);
        workload.read_progress(&self.spec.rest, &self.status, decoder);
        let experiments = canary
            .steps
            .iter()
            .flat_map(|step| step.experiment.templates.iter())
            .map(|it| &it.metadata);
        for added in [
            &canary.canary,
            &canary.stable,
            &blue_green.preview,
            &blue_green.active,
        ]
        .into_iter()
        .chain(experiments)
        {
            if added.labels.iter().next().is_some() {
                let labels = template.metadata.labels.overridden_by(&added.labels);
                workload.variants.push(template.spec.template(
                    &labels,
                    &template.metadata.annotations.own,
                    decoder,
                ));
            }
        }
        Some(workload)
    }
}
