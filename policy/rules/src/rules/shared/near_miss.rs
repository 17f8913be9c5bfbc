//! Evidence that a selector which matches nothing is a slip: something that it was very likely meant for.

use crate::cluster::view::View;
use crate::cluster::{Backend, Cluster, LabelTable, Labelled, Lifetime, Placement};
use crate::model::{Labels, Service};
use crate::report::finding::MAX_RELATED;
use crate::report::wording::{distance, is_close, is_placeholder, listed};
use crate::rules::shared::label_keys::{APP_KEYS, RELEASE_KEYS, names_variant};

/// A label with one of these words is set on a pod by its own program or operator, to mark its present role.
const ROLE_WORDS: &[&str] = &[
    "active", "leader", "master", "primary", "replica", "slave", "standby", "role", "ready",
    "state", "status",
];

const MAKE_THEM_AGREE: &str = "make the selector and the pod template's labels agree";

pub(crate) struct NearMiss<'a> {
    pub backend: &'a Backend,
    /// As in "has app=cart".
    pub difference: String,
    pub advice: &'static str,
    signs: Signs,
}

/// Why the differing labels look like a slip. The order is that of their weight.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Signs {
    close_spelling: bool,
    value_under_other_key: bool,
    has_service_name: bool,
    matches_another_key: bool,
}

impl<'a> NearMiss<'a> {
    /// Without `sees_all_workloads`, the workload that was meant may be unseen, so a sibling of it is no evidence.
    pub(crate) fn find(
        service: &'a Service,
        cluster: &'a Cluster,
        sees_all_workloads: bool,
    ) -> Option<Self> {
        let tables = cluster.backends().own(Placement::of(&service.meta));
        let misses = tables
            .flat_map(|table| candidates(service, table))
            .filter_map(|backend| {
                let has_service = || {
                    cluster
                        .services_selecting(backend.meta(), backend.labels())
                        .next()
                        .is_some()
                };
                let by_one_label =
                    Self::by_one_label(service, backend).filter(|Self { signs, .. }| {
                        let is_sibling = signs.matches_another_key && sees_all_workloads;
                        signs.close_spelling
                            || (signs.has_service_name || is_sibling)
                                && !(may_be_idle(service) && has_service())
                    });
                by_one_label
                    .or_else(|| Self::by_other_keys(service, backend, &has_service))
                    .or_else(|| Self::by_extra_key(service, backend).filter(|_| !has_service()))
            });
        Self::best(misses)
            .or_else(|| Self::in_other_namespace(service, cluster))
            .or_else(|| Self::in_other_unit(service, cluster))
    }

    /// Another unit may have nothing to do with the Service, so a miss there needs more signs.
    fn in_other_unit(service: &'a Service, cluster: &'a Cluster) -> Option<Self> {
        let place = Placement::of(&service.meta);
        let is_alone = cluster.backends().own(place).next().is_none();
        let misses = cluster
            .backends()
            .foreign(place, &cluster.scope)
            .flat_map(|table| candidates(service, table))
            .filter(|backend| !cluster.scope.is_closed(backend.meta().unit))
            .filter_map(|backend| Self::by_one_label(service, backend));
        Self::best(misses.filter(|Self { signs, .. }| {
            if is_alone {
                signs.close_spelling || signs.has_service_name && signs.matches_another_key
            } else {
                signs.close_spelling && signs.has_service_name
            }
        }))
    }

    /// The one with the weightiest signs, and a workload before its pods.
    fn best(misses: impl Iterator<Item = Self>) -> Option<Self> {
        misses.min_by_key(|it| {
            (
                std::cmp::Reverse(it.signs),
                matches!(it.backend, Backend::Pod(_)),
                it.backend.meta().sort_key(),
            )
        })
    }

    /// None unless exactly one label of the selector is wrong: its value, or the spelling of its key.
    fn by_one_label(service: &Service, backend: &'a Backend) -> Option<Self> {
        let labels = backend.labels();
        let [(key, wanted)] = unmatched(&service.selector, labels)[..] else {
            return None;
        };
        let is_misspelled = |own: &str| {
            (is_close(own, key) || distance(own, key) == 1) && service.selector.get(own).is_none()
        };
        let (own_key, own) = match labels.get(key) {
            Some(own) => (key, own),
            None => labels
                .iter()
                .find(|&(own, value)| value == wanted && is_misspelled(own))?,
        };
        let name = &*service.meta.name;
        let signs = Signs {
            close_spelling: own_key != key || is_close(own, wanted),
            value_under_other_key: false,
            has_service_name: *backend.meta().name == *name || own == name,
            matches_another_key: service.selector.pairs().len() > 1,
        };
        (!is_placeholder(own)).then(|| Self {
            backend,
            difference: format!("has {own_key}={own}"),
            advice: MAKE_THEM_AGREE,
            signs,
        })
    }

    /// None unless the value of every label that does not match stands under another key.
    fn by_other_keys(
        service: &Service,
        backend: &'a Backend,
        has_service: &dyn Fn() -> bool,
    ) -> Option<Self> {
        let labels = backend.labels();
        let mut moved = Vec::new();
        let mut are_synonyms = true;
        for (key, wanted) in unmatched(&service.selector, labels) {
            let others = labels
                .iter()
                .filter(|&(own, value)| value == wanted && service.selector.get(own).is_none());
            let own = others
                .map(|(own, _)| own)
                .min_by_key(|own| !is_synonym(key, own))?;
            // A key that the pods have with another value is overruled only by a name, not by its synonym.
            let is_renamed = is_synonym(key, own) && labels.get(key).is_none();
            if !is_renamed && (names_group(own) || !is_name(wanted)) {
                return None;
            }
            are_synonyms &= is_renamed;
            moved.push(format!("{own}={wanted}"));
        }
        let is_slip = are_synonyms && !names_variant(&service.meta.name) || !has_service();
        is_slip.then(|| Self {
            backend,
            difference: format!("has {}", listed(&moved, "and")),
            advice: MAKE_THEM_AGREE,
            signs: Signs {
                value_under_other_key: true,
                has_service_name: backend.meta().name == service.meta.name,
                ..Signs::default()
            },
        })
    }

    /// None unless a cluster's pods lack exactly one key of the selector. In manifests, something else may add it.
    fn by_extra_key(service: &Service, backend: &'a Backend) -> Option<Self> {
        let [(key, wanted)] = unmatched(&service.selector, backend.labels())[..] else {
            return None;
        };
        let is_role = ROLE_WORDS
            .iter()
            .any(|word| key.contains(word) || wanted.contains(word));
        // Labels that a whole release or system shares do not point to one workload.
        let matches_name = service
            .selector
            .iter()
            .any(|(other, _)| other != key && !names_group(other));
        let is_stopped = matches!(backend, Backend::Workload(it, _) if it.wanted == Some(0));
        let is_slip = service.meta.from_cluster
            && backend.meta().from_cluster
            && backend.labels().get(key).is_none()
            && matches_name
            && !is_role
            && !is_stopped;
        is_slip.then(|| Self {
            backend,
            difference: format!("lacks {key}={wanted}"),
            advice: "remove that label from the selector, or add it to the pod template",
            signs: Signs {
                has_service_name: backend.meta().name == service.meta.name,
                ..Signs::default()
            },
        })
    }

    /// In a cluster, the same app often runs in several namespaces, so only manifests count.
    fn in_other_namespace(service: &'a Service, cluster: &'a Cluster) -> Option<Self> {
        let meta = Some(&service.meta).filter(|meta| !meta.from_cluster)?;
        let has_own_service = |backend: &Backend| {
            let found = cluster
                .service(&backend.meta().namespace, &meta.name, meta.unit)
                .found();
            found.is_some_and(|other| other.meta.unit == meta.unit)
        };
        let namesakes = cluster
            .backends()
            .own_anywhere(meta.unit)
            .flat_map(|table| table.named(&meta.name));
        let mut matches = namesakes
            .take(MAX_RELATED)
            .filter(|it| !it.meta().from_cluster && it.labels().satisfy(&service.selector));
        matches
            .find(|backend| !has_own_service(backend))
            .map(|backend| Self {
                backend,
                difference: "matches, but is in another namespace".into(),
                advice: "put the Service and its workload in one namespace",
                signs: Signs::default(),
            })
    }
}

/// The backends of `table` that `service` may have been meant for. Finished pods and Jobs serve nothing.
pub(crate) fn candidates<'a>(
    service: &Service,
    table: &'a LabelTable<Backend>,
) -> impl Iterator<Item = &'a Backend> + use<'a> {
    let name = &service.meta.name;
    let near = table
        .near(&service.selector, name)
        .into_iter()
        .chain(table.around(name));
    near.filter(|backend| backend.lifetime() == Lifetime::LongRunning)
}

/// The labels of `selector` that `labels` lack.
pub(crate) fn unmatched<'a>(selector: &'a Labels, labels: &Labels) -> Vec<(&'a str, &'a str)> {
    selector
        .iter()
        .filter(|&(key, value)| labels.get(key) != Some(value))
        .collect()
}

/// Whether `service` may be one of a canary or a standby, which has no pods most of the time.
fn may_be_idle(service: &Service) -> bool {
    let is_role = |value: &str| ROLE_WORDS.iter().any(|word| value.contains(word));
    let mut values = service.selector.iter().map(|(_, value)| value);
    names_variant(&service.meta.name) || values.any(|value| names_variant(value) || is_role(value))
}

/// Whether two keys mean the same, as `app` and `app.kubernetes.io/name` do.
fn is_synonym(a: &str, b: &str) -> bool {
    let are_both_in = |keys: &[&str]| keys.contains(&a) && keys.contains(&b);
    are_both_in(APP_KEYS)
        || are_both_in(RELEASE_KEYS)
        || a.rsplit('/').next() == b.rsplit('/').next()
}

/// Whether the workloads of a whole release or system share the value of `key`.
fn names_group(key: &str) -> bool {
    RELEASE_KEYS.contains(&key)
        || ["part-of", "managed-by", "chart", "heritage"]
            .iter()
            .any(|end| key.ends_with(end))
}

/// Values such as "true" and "1" stand under many keys by chance.
fn is_name(value: &str) -> bool {
    value.contains(char::is_alphabetic)
        && !matches!(value, "true" | "false" | "yes" | "no" | "enabled")
}
