//! Keeps a scan linear where many Services have one selector, and it matches many workloads.
//!
//! Comparing each such Service with each workload would take quadratic time. So the workloads are
//! sampled once for the selector, with every different list of ports in the sample.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Cluster;
use super::backend::Backend;
use super::label_index::Labelled;
use super::unit_index::Placement;
use crate::Note;
use crate::model::Service;

/// A selector that no more Services share is always checked in full.
const MAX_SHARING: usize = 16;

/// A selector that matches no more backends is always checked in full. No sample is larger.
const MAX_BACKENDS: usize = 128;

/// A sample has this many backends of each sort, so that a rule can still see that there are
/// several.
const OF_EACH_SORT: usize = 2;

/// The sample for each Service that has one. It is empty if the backends are too varied to sample.
pub(super) type Samples = FxHashMap<*const Service, Rc<[Backend]>>;

impl Cluster {
    /// The backends that stand for all that `service` selects, if those are too many.
    pub(super) fn sample_of(&self, service: &Service) -> Option<&[Backend]> {
        self.samples()
            .get(&std::ptr::from_ref(service))
            .map(Rc::as_ref)
    }

    /// Tells the user which checks were cut short.
    pub(crate) fn sampling_notes(&self) -> impl Iterator<Item = Note> {
        let skipped = self
            .samples()
            .values()
            .filter(|sample| sample.is_empty())
            .count();
        let sampled = self.samples().len() - skipped;
        let outcomes = [
            (
                sampled,
                "only a few workloads with each list of ports were checked against them",
            ),
            (skipped, "they were not checked against those workloads"),
        ];
        outcomes
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, outcome)| {
                Note::from(format!(
                    "{count} Services share a selector that matches more than {MAX_BACKENDS} \
                 workloads, so {outcome}"
                ))
            })
    }

    fn samples(&self) -> &Samples {
        self.samples.get_or_init(|| {
            let mut sharing: FxHashMap<_, Vec<&Rc<Service>>> = FxHashMap::default();
            for service in self
                .services
                .iter()
                .filter(|service| service.has_selector())
            {
                let key = (&service.selector, Placement::of(&service.meta));
                sharing.entry(key).or_default().push(service);
            }
            let mut samples = Samples::default();
            for ((selector, place), services) in sharing {
                if services.len() <= MAX_SHARING {
                    continue;
                }
                let tables = self.backends().own(place);
                let selected: Vec<_> = tables.flat_map(|table| table.matching(selector)).collect();
                if selected.len() > MAX_BACKENDS {
                    let sample = sample(&selected);
                    samples.extend(
                        services
                            .into_iter()
                            .map(|service| (Rc::as_ptr(service), sample.clone())),
                    );
                }
            }
            samples
        })
    }
}

/// A sample that lacked some list of ports would raise false alarms, so it has them all or is
/// empty.
fn sample(selected: &[&Backend]) -> Rc<[Backend]> {
    let mut counts: FxHashMap<_, usize> = FxHashMap::default();
    let mut sample = Vec::new();
    for &backend in selected {
        let template = backend.template();
        let ports = (
            &template.ports,
            &template.probed_ports,
            template.requests_sidecar,
        );
        let role = (
            backend.meta().kind,
            backend.meta().from_cluster,
            backend.lifetime(),
        );
        let count = counts.entry((ports, role)).or_default();
        *count += 1;
        if *count <= OF_EACH_SORT {
            sample.push(backend.clone());
        }
    }
    if sample.len() > MAX_BACKENDS {
        sample.clear();
    }
    sample.into()
}
