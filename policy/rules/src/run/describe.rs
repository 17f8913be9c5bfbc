//! What the policy tells a host about itself: its rules, and the fields that it reads of each kind.

use crate::cluster::Objects;
use crate::rules::RULES;
use crate::run::free_text::{FreeText, Keep};
use crate::{Kind, Settings, Severity};

pub struct RuleDescription {
    pub name: &'static str,
    pub topic: &'static str,
    pub summary: &'static str,
    /// Returns the rule's text as Markdown.
    pub explanation: String,
    /// The level is None if the rule is off.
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
    /// Keys from the object's root. A path passes through arrays, and keeps all that lies below its
    /// end.
    pub fields: Vec<Vec<String>>,
    /// Reviews look these objects up by [`index`](crate::index).
    pub indexed: bool,
    /// Not worth fetching from a live cluster.
    pub files_only: bool,
    /// A cluster that does not serve the kind has none of it.
    pub optional: bool,
}

pub struct Description {
    pub rules: Vec<RuleDescription>,
    pub needs: Vec<Need>,
}

impl Description {
    /// The fields of the needs that hold free text, as the JSON of the extension `free-text`.
    pub fn free_text(&self) -> Vec<u8> {
        let mut marked = Vec::new();
        for need in &self.needs {
            marked.extend(need.fields.iter().filter_map(|path| {
                Some(FreeText {
                    keep: Keep::of(need.kind, path)?,
                    group: need.group,
                    kind: need.kind.name(),
                    path: path.clone(),
                })
            }));
        }
        serde_json::to_vec(&marked).unwrap_or_default()
    }
}

/// The rules, and what they read under `settings`. Files give every kind. A cluster is asked only
/// for those that an enabled rule reads.
pub fn describe(settings: &Settings) -> Description {
    let fetched: Vec<_> = RULES
        .iter()
        .filter(|rule| rule.level(settings).is_some())
        .flat_map(|rule| rule.reads())
        .collect();
    let mut needs = Vec::new();
    for &kind in Kind::ALL {
        let resource = kind.resource();
        let need = |group, files_only| Need {
            kind,
            group,
            fields: fields(kind, settings),
            indexed: matches!(kind, Kind::Pod | Kind::Service),
            files_only,
            optional: resource.optional,
        };
        needs.push(need(
            resource.group,
            resource.files_only || !fetched.contains(&kind),
        ));
        needs.extend(resource.other_group.map(|group| need(group, true)));
    }
    let rules = RULES.iter().map(|rule| RuleDescription {
        name: rule.name,
        topic: rule.topic,
        summary: rule.summary,
        explanation: rule.explanation(),
        default_level: rule.default_level,
        level: rule.level(settings),
        lag: rule.lag,
    });
    Description {
        rules: rules.collect(),
        needs,
    }
}

/// The fields that the model reads of `kind`. Outside `metadata`, no setting changes them.
pub fn fields(kind: Kind, settings: &Settings) -> Vec<Vec<String>> {
    let owned = |path: &[&str]| path.iter().map(|&key| key.to_owned()).collect::<Vec<_>>();
    let mut paths: Vec<_> = Objects::fields(kind)
        .iter()
        .map(|path| owned(path))
        .collect();
    if let (Kind::Pod, Some(key)) = (kind, &settings.network_key) {
        paths.push(owned(&["metadata", "annotations", key]));
    }
    paths
}
