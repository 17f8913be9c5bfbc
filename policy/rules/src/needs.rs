//! What the policy tells a host about itself: its rules, and the fields that the enabled ones read.

use crate::fields::{self, Read};
use crate::model::SIDECAR_KEYS;
use crate::rules::RULES;
use crate::{Kind, Settings, Severity, order};

pub struct RuleDescription {
    pub name: &'static str,
    pub topic: &'static str,
    pub summary: &'static str,
    /// Markdown.
    pub explanation: String,
    /// None is "off".
    pub default_level: Option<Severity>,
    pub level: Option<Severity>,
    /// A controller that is merely behind looks the same.
    pub lag: bool,
}

/// The fields to keep of one kind.
pub struct Need {
    pub kind: Kind,
    /// A kind that two groups serve has a need for each.
    pub group: &'static str,
    /// Keys from the object's root. A path passes through arrays, and keeps all that lies below its end.
    pub fields: Vec<Vec<String>>,
    /// Reviews look these objects up by [`index`](crate::index).
    pub indexed: bool,
    /// Not worth fetching from a live cluster.
    pub files_only: bool,
}

pub struct Description {
    pub rules: Vec<RuleDescription>,
    pub needs: Vec<Need>,
}

/// The rules, and what they read under `settings`.
pub fn describe(settings: &Settings) -> Description {
    let mut wanted = Wanted::default();
    for rule in RULES.iter().filter(|rule| settings.level(rule).is_some()) {
        wanted.add(Read::All(rule.reads));
    }
    let fetched = wanted.kinds();
    wanted.add(fields::ALWAYS);

    let mut needs = Vec::new();
    for kind in wanted.kinds() {
        let need = |group, files_only| Need {
            kind,
            group,
            fields: wanted.fields(kind, settings),
            indexed: matches!(kind, Kind::Pod | Kind::Service),
            files_only,
        };
        needs.push(need(kind.group(), !kind.is_fetched() || !fetched.contains(&kind)));
        needs.extend(kind.other_group().map(|group| need(group, true)));
    }
    let rules = RULES.iter().map(|rule| RuleDescription {
        name: rule.name,
        topic: rule.topic,
        summary: rule.summary,
        explanation: rule.explanation(),
        default_level: rule.default_level,
        level: settings.level(rule),
        lag: rule.lag,
    });
    Description { rules: rules.collect(), needs }
}

/// The fields of `kind` that a review reads in the objects that it looks up. Outside `metadata`, no setting
/// changes them.
pub fn review_fields(kind: Kind) -> Vec<Vec<String>> {
    let mut wanted = Wanted::default();
    for rule in RULES.iter().filter(|rule| rule.in_review) {
        wanted.add(Read::All(rule.reads));
    }
    wanted.fields(kind, &Settings::default())
}

#[derive(Default)]
struct Wanted(Vec<(Kind, String)>);

impl Wanted {
    fn add(&mut self, read: Read) {
        match read {
            Read::Of(kind, paths) => self.0.extend(paths.iter().map(|&path| (kind, path.into()))),
            Read::Templates(paths) => paths.iter().for_each(|path| self.add_to_templates(path)),
            Read::SidecarRequests => {
                for key in SIDECAR_KEYS {
                    for path in [format!("metadata.labels.{key}"), format!("metadata.annotations.{key}")] {
                        self.add_to_templates(&path);
                        self.0.push((Kind::Namespace, path));
                    }
                }
            }
            Read::Probes => {
                for list in ["containers", "initContainers"] {
                    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
                        let fields = fields::PROBE_TIMING.iter().chain(fields::PROBE_QUESTION);
                        self.0.extend(fields.map(|field| (Kind::Pod, format!("spec.{list}.{probe}.{field}"))));
                    }
                }
            }
            Read::All(reads) => reads.iter().for_each(|&read| self.add(read)),
        }
    }

    fn add_to_templates(&mut self, path: &str) {
        self.0.push((Kind::Pod, path.into()));
        for &kind in Kind::WORKLOADS {
            let job = if kind == Kind::CronJob { "spec.jobTemplate." } else { "" };
            self.0.push((kind, format!("{job}spec.template.{path}")));
        }
    }

    fn kinds(&self) -> Vec<Kind> {
        Kind::built_in().chain([Kind::Custom]).filter(|kind| self.0.iter().any(|(wanted, _)| wanted == kind)).collect()
    }

    fn fields(&self, kind: Kind, settings: &Settings) -> Vec<Vec<String>> {
        let own = self.0.iter().filter(|(wanted, _)| *wanted == kind).map(|(_, path)| path.as_str());
        let mut paths: Vec<_> = own.chain(fields::METADATA.iter().copied()).map(segments).collect();
        if let (Kind::Pod, Some(key)) = (kind, &settings.network_key) {
            paths.extend(["labels", "annotations"].map(|map| segments(&format!("metadata.{map}.{key}"))));
        }
        order::sort(&mut paths);
        paths.dedup_by(|longer, kept| longer.starts_with(kept));
        paths
    }
}

fn segments(mut path: &str) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    while !path.is_empty() {
        let is_one_key = keys.last().is_some_and(|key| key == "labels" || key == "annotations");
        let (key, rest) = path.split_once('.').filter(|_| !is_one_key).unwrap_or((path, ""));
        keys.push(key.into());
        path = rest;
    }
    keys
}
