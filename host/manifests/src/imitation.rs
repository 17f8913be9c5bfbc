//! What a kustomization makes of its resources, as far as that can be told without running Kustomize: namespaces,
//! names, labels and annotations. It says what else the kustomization does, and does not guess at that.
//!
//! The tables follow Kustomize's built-in field specifications. A test compares the result with the real program's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::HashMap;
use podsane_objects::json::masker::Masker;
use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Mask;
use podsane_objects::object::ObjectKey;
use serde_json::{Map, Value};

use crate::files::Files;
use crate::kustomization::{Kustomization, Kustomizations, ListedPath, entries};
use crate::manifest::Manifest;
use crate::options::UnitOptions;

/// Kustomizations can list each other along ever more paths. One that goes past these is not built.
const MAX_DEPTH: usize = 32;
pub const MAX_RESOURCES: usize = 100_000;

/// Fields that are applied here, or that change no object by themselves.
const IMITATED: &[&str] = &[
    "apiVersion",
    "bases",
    "buildMetadata",
    "commonAnnotations",
    "commonLabels",
    "components",
    "generatorOptions",
    "kind",
    "metadata",
    "namePrefix",
    "nameSuffix",
    "namespace",
    "openapi",
    "resources",
    "sortOptions",
];

/// A group (`*` for any), a kind and a path, which passes through lists.
type Place = (&'static str, &'static str, &'static str);

const TEMPLATE_METADATA: &[Place] = &[
    ("*", "ReplicationController", "spec/template/metadata"),
    ("*", "Deployment", "spec/template/metadata"),
    ("*", "ReplicaSet", "spec/template/metadata"),
    ("*", "DaemonSet", "spec/template/metadata"),
    ("apps", "StatefulSet", "spec/template/metadata"),
    ("batch", "Job", "spec/template/metadata"),
    ("batch", "CronJob", "spec/jobTemplate/metadata"),
    (
        "batch",
        "CronJob",
        "spec/jobTemplate/spec/template/metadata",
    ),
];

/// Annotations reach these too.
const ANNOTATED_METADATA: &[Place] = &[("*", "StatefulSet", "spec/template/metadata")];

const SELECTORS: &[Place] = &[
    ("*", "Service", "spec/selector"),
    ("*", "ReplicationController", "spec/selector"),
    ("*", "Deployment", "spec/selector/matchLabels"),
    ("*", "ReplicaSet", "spec/selector/matchLabels"),
    ("*", "DaemonSet", "spec/selector/matchLabels"),
    ("apps", "StatefulSet", "spec/selector/matchLabels"),
];

/// Extended only where they exist.
const OPTIONAL_SELECTORS: &[Place] = &[
    ("batch", "Job", "spec/selector/matchLabels"),
    (
        "batch",
        "CronJob",
        "spec/jobTemplate/spec/selector/matchLabels",
    ),
    ("policy", "PodDisruptionBudget", "spec/selector/matchLabels"),
    (
        "networking.k8s.io",
        "NetworkPolicy",
        "spec/podSelector/matchLabels",
    ),
    (
        "networking.k8s.io",
        "NetworkPolicy",
        "spec/ingress/from/podSelector/matchLabels",
    ),
    (
        "networking.k8s.io",
        "NetworkPolicy",
        "spec/egress/to/podSelector/matchLabels",
    ),
];

/// They follow a Service that is renamed. The last two are maps with a name and a namespace.
const SERVICE_REFERENCES: &[Place] = &[
    ("apps", "StatefulSet", "spec/serviceName"),
    ("*", "Ingress", "spec/backend/serviceName"),
    ("*", "Ingress", "spec/defaultBackend/service/name"),
    ("*", "Ingress", "spec/rules/http/paths/backend/serviceName"),
    ("*", "Ingress", "spec/rules/http/paths/backend/service/name"),
    ("apiregistration.k8s.io", "APIService", "spec/service/name"),
    (
        "admissionregistration.k8s.io",
        "MutatingWebhookConfiguration",
        "webhooks/clientConfig/service",
    ),
    (
        "admissionregistration.k8s.io",
        "ValidatingWebhookConfiguration",
        "webhooks/clientConfig/service",
    ),
];

const KEEP_THEIR_NAMES: &[&str] = &["APIService", "CustomResourceDefinition", "Namespace"];

#[derive(Default)]
pub struct Build<'k> {
    pub manifests: Vec<Manifest>,
    /// The files that the manifests are from.
    pub files: BTreeSet<&'k Path>,
    pub unapplied: BTreeSet<String>,
    pub unread: BTreeSet<String>,
}

pub struct Imitation<'k> {
    kustomizations: &'k Kustomizations,
    files: &'k Files,
    options: &'k UnitOptions<'k>,
    maskers: HashMap<GroupKind, Masker>,
    kept_of_any_kind: Mask,
    build: Build<'k>,
    /// The kustomizations that are being built, the outermost first.
    open: Vec<&'k Path>,
    budget: usize,
}

/// A resource on its way through the kustomizations that list it.
/// A manifest on its way up through the kustomizations that list it.
struct Accumulated {
    manifest: Manifest,
    /// Null for an object that is too deep to parse, which is left as it is.
    value: Value,
    /// Its key before each change of name or namespace.
    earlier: Vec<ObjectKey>,
    /// The value that kustomizations gave each label, and how far it has reached.
    labels_given: BTreeMap<String, (Value, Reach)>,
    /// Kustomize uses one YAML node for all the places where it adds a label. So a later change to the label in fewer
    /// places may reach the others too, which is not imitated.
    has_shared_label: bool,
}

/// Where a label or an annotation goes. Each includes those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Metadata,
    Templates,
    Selectors,
}

impl<'k> Imitation<'k> {
    pub fn new(
        kustomizations: &'k Kustomizations,
        files: &'k Files,
        options: &'k UnitOptions<'k>,
    ) -> Self {
        Self {
            kustomizations,
            files,
            options,
            maskers: HashMap::default(),
            kept_of_any_kind: options.selection.mask_for_any_kind(),
            build: Build::default(),
            open: Vec::new(),
            budget: 0,
        }
    }

    /// Returns None if the kustomization goes past the limits.
    pub fn build(&mut self, top: &'k Kustomization) -> Option<Build<'k>> {
        self.build = Build::default();
        self.open.clear();
        self.budget = MAX_RESOURCES;
        let mut resources = self.accumulate(top, Vec::new())?;
        if !follow_renamed_services(&mut resources) {
            self.build
                .unapplied
                .insert("the new name of a Service, in references that fit several".into());
        }
        if resources.iter().any(|resource| resource.has_shared_label) {
            self.build
                .unapplied
                .insert("a label that two kustomizations set in different places".into());
        }
        self.build.manifests = resources
            .into_iter()
            .map(|resource| self.masked(resource))
            .collect();
        Some(std::mem::take(&mut self.build))
    }

    /// A component starts with the resources of the kustomization that lists it, and changes them too.
    fn accumulate(
        &mut self,
        kustomization: &'k Kustomization,
        mut resources: Vec<Accumulated>,
    ) -> Option<Vec<Accumulated>> {
        let name = self.options.repository.name(&kustomization.path);
        if self.open.contains(&kustomization.folder()) {
            self.build
                .unapplied
                .insert(format!("{name}, which lists itself"));
            return Some(resources);
        }
        self.open.push(kustomization.folder());
        for listed in &kustomization.resources {
            resources.extend(self.add(listed, &name, Vec::new())?);
        }
        for listed in &kustomization.components {
            resources = self.add(listed, &name, resources)?;
        }
        self.open.pop();
        self.note_what_is_left(&kustomization.fields, &name);
        resources
            .iter_mut()
            .filter(|each| each.value.is_object())
            .for_each(|each| each.transform(&kustomization.fields));
        Some(resources)
    }

    fn add(
        &mut self,
        listed: &'k ListedPath,
        lister: &str,
        mut resources: Vec<Accumulated>,
    ) -> Option<Vec<Accumulated>> {
        self.budget = self
            .budget
            .checked_sub(1)
            .filter(|_| self.open.len() < MAX_DEPTH)?;
        let ListedPath::Local(path) = listed else {
            self.build
                .unread
                .insert(format!("a remote resource of {lister}"));
            return Some(resources);
        };
        if let Some(inner) = self.kustomizations.get(path) {
            return self.accumulate(inner, resources);
        }
        let file = self.files.get(path);
        if file.is_none_or(|file| file.unread.is_some()) {
            self.build.unread.insert(self.options.repository.name(path));
        }
        let manifests = file.map_or(&[][..], |file| &file.manifests);
        self.budget = self.budget.checked_sub(manifests.len())?;
        self.build.files.insert(path);
        resources.extend(manifests.iter().map(|manifest| Accumulated {
            value: serde_json::from_slice(&manifest.object.json.bytes()).unwrap_or_default(),
            manifest: manifest.clone(),
            earlier: Vec::new(),
            labels_given: BTreeMap::new(),
            has_shared_label: false,
        }));
        Some(resources)
    }

    /// A change that no policy could see does not count.
    fn note_what_is_left(&mut self, fields: &Value, name: &str) {
        let is_kept = |path: &str| {
            self.kept_of_any_kind
                .keeps(&path.split('/').collect::<Vec<_>>())
        };
        let is_wanted = |kind| self.options.selection.wants(&GroupKind::new("", kind));
        let is_set = |value: &Value| {
            !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
        };
        for (field, _) in fields
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| is_set(value))
        {
            let list = match field.as_str() {
                field if IMITATED.contains(&field) => continue,
                "labels" if entries(fields, &["labels"]).all(|entry| entry["fields"].is_null()) => {
                    continue;
                }
                "images"
                    if !is_kept("spec/containers/image")
                        && !is_kept("spec/template/spec/containers/image") =>
                {
                    continue;
                }
                "replicas" if !is_kept("spec/replicas") => continue,
                "configMapGenerator" if !is_wanted("ConfigMap") => continue,
                "secretGenerator" if !is_wanted("Secret") => continue,
                "configMapGenerator" | "secretGenerator" | "generators" | "helmCharts"
                | "helmGlobals" => &mut self.build.unread,
                _ => &mut self.build.unapplied,
            };
            list.insert(format!("the {field} of {name}"));
        }
    }

    /// A change may have added fields that no policy asked for.
    fn masked(
        &mut self,
        Accumulated {
            mut manifest,
            value,
            ..
        }: Accumulated,
    ) -> Manifest {
        if let (Some(api_version), Some(kind)) =
            (value["apiVersion"].as_str(), value["kind"].as_str())
        {
            let masker = self
                .maskers
                .entry(GroupKind::of(api_version, kind))
                .or_insert_with_key(|kind| Masker::new(&self.options.selection.mask_for(kind)));
            let mut json = Vec::new();
            if masker
                .apply(value.to_string().as_bytes(), &mut json)
                .is_ok()
            {
                manifest.object.json = json.into();
            }
        }
        manifest
    }
}

impl Accumulated {
    fn key(&self) -> &ObjectKey {
        &self.manifest.object.key
    }

    /// Applies a kustomization's fields in the order in which Kustomize does.
    fn transform(&mut self, fields: &Value) {
        let text = |field: &str| fields[field].as_str().filter(|text| !text.is_empty());
        let kind = self.key().kind.clone();
        if let Some(namespace) = text("namespace") {
            match (kind.group.as_str(), kind.kind.as_str()) {
                ("", "Namespace") => self.rename(None, namespace.into()),
                ("apiregistration.k8s.io", "APIService") => {
                    set(
                        &mut self.value,
                        "spec/service",
                        [("namespace".into(), namespace.into())],
                    );
                }
                _ if self.key().namespace.is_empty() => {}
                _ => self.rename(Some(namespace), self.key().name.to_string()),
            }
        }
        if !KEEP_THEIR_NAMES.contains(&kind.kind.as_str()) && !self.manifest.is_generated {
            if let Some(prefix) = text("namePrefix") {
                self.rename(None, format!("{prefix}{}", self.key().name));
            }
            if let Some(suffix) = text("nameSuffix") {
                self.rename(None, format!("{}{suffix}", self.key().name));
            }
        }
        for entry in entries(fields, &["labels"]) {
            let reach = match (
                entry["includeSelectors"] == true,
                entry["includeTemplates"] == true,
            ) {
                (true, _) => Reach::Selectors,
                (false, true) => Reach::Templates,
                (false, false) => Reach::Metadata,
            };
            self.label(&entry["pairs"], reach);
        }
        self.label(&fields["commonLabels"], Reach::Selectors);
        self.mark(
            "annotations",
            &fields["commonAnnotations"],
            Reach::Templates,
        );
    }

    fn rename(&mut self, namespace: Option<&str>, name: String) {
        let key = &mut self.manifest.object.key;
        self.earlier.push(key.clone());
        if let Some(namespace) = namespace {
            key.namespace = namespace.into();
            set(
                &mut self.value,
                "metadata",
                [("namespace".into(), namespace.into())],
            );
        }
        if name != *key.name {
            key.name = name.as_str().into();
            set(&mut self.value, "metadata", [("name".into(), name.into())]);
        }
    }

    fn label(&mut self, pairs: &Value, reach: Reach) {
        for (key, value) in pairs.as_object().into_iter().flatten() {
            let (given, reached) = self
                .labels_given
                .entry(key.clone())
                .or_insert((value.clone(), reach));
            self.has_shared_label |= given != value && reach < *reached;
            *given = value.clone();
            *reached = reach.max(*reached);
        }
        self.mark("labels", pairs, reach);
    }

    /// Adds labels or annotations.
    fn mark(&mut self, field: &str, pairs: &Value, reach: Reach) {
        let Some(pairs) = pairs.as_object().filter(|pairs| !pairs.is_empty()) else {
            return;
        };
        let kind = &self.manifest.object.key.kind;
        let annotated = paths(ANNOTATED_METADATA, kind).filter(|_| field == "annotations");
        let templates = paths(TEMPLATE_METADATA, kind)
            .chain(annotated)
            .filter(|_| reach >= Reach::Templates);
        for metadata in ["metadata"].into_iter().chain(templates) {
            set(
                &mut self.value,
                &format!("{metadata}/{field}"),
                pairs.clone(),
            );
        }
        if reach == Reach::Selectors {
            paths(SELECTORS, kind)
                .for_each(|selector| set(&mut self.value, selector, pairs.clone()));
            for selector in paths(OPTIONAL_SELECTORS, kind) {
                visit(&mut self.value, selector, &mut |found| {
                    found
                        .as_object_mut()
                        .into_iter()
                        .for_each(|labels| labels.extend(pairs.clone()));
                });
            }
        }
    }
}

/// Where a reference looks for its Service.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Search {
    Anywhere,
    CurrentNamespace(Box<str>),
    OriginalNamespace(Box<str>),
}

/// False if some reference fits several Services. Kustomize then goes by their prefixes, which is not imitated.
fn follow_renamed_services(resources: &mut [Accumulated]) -> bool {
    let mut by_earlier_name: BTreeMap<(Search, Box<str>), BTreeSet<ObjectKey>> = BTreeMap::new();
    for service in resources
        .iter()
        .filter(|each| each.key().kind.kind == "Service")
    {
        for earlier in &service.earlier {
            let current = Search::CurrentNamespace(service.key().namespace.clone());
            for search in [
                Search::Anywhere,
                current,
                Search::OriginalNamespace(service.earlier[0].namespace.clone()),
            ] {
                by_earlier_name
                    .entry((search, earlier.name.clone()))
                    .or_default()
                    .insert(service.key().clone());
            }
        }
    }
    let original_namespaces: BTreeSet<_> = resources
        .iter()
        .map(|each| each.earlier.first().unwrap_or(each.key()).namespace.clone())
        .collect();
    let mut is_certain = true;
    for Accumulated {
        manifest, value, ..
    } in resources
    {
        let referrer = &manifest.object.key;
        let mut follow = |reference: &mut Value| {
            let Some(name) = reference.as_str().or(reference["name"].as_str()) else {
                return;
            };
            let find = |search| by_earlier_name.get(&(search, name.into()));
            let found = match reference["namespace"].as_str() {
                Some(stated) if original_namespaces.contains(stated) => {
                    find(Search::OriginalNamespace(stated.into()))
                }
                Some(stated) => find(Search::CurrentNamespace(stated.into())),
                None if referrer.namespace.is_empty() => find(Search::Anywhere),
                None => find(Search::CurrentNamespace(referrer.namespace.clone())),
            };
            is_certain &= found.is_none_or(|services| services.len() == 1);
            let Some(service) = found
                .filter(|services| services.len() == 1)
                .and_then(BTreeSet::first)
            else {
                return;
            };
            match reference.as_object_mut() {
                Some(map) => map.extend(
                    [("name", &service.name), ("namespace", &service.namespace)]
                        .map(|(field, text)| (field.into(), (**text).into())),
                ),
                None => *reference = (*service.name).into(),
            }
        };
        paths(SERVICE_REFERENCES, &referrer.kind).for_each(|path| visit(value, path, &mut follow));
    }
    is_certain
}

fn paths(places: &'static [Place], kind: &GroupKind) -> impl Iterator<Item = &'static str> {
    let is_for_kind =
        |place: &&Place| place.1 == kind.kind && (place.0 == "*" || place.0 == kind.group);
    places.iter().filter(is_for_kind).map(|place| place.2)
}

/// Calls `change` on each value at the path.
fn visit(value: &mut Value, path: &str, change: &mut dyn FnMut(&mut Value)) {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, path, change)),
        _ if path.is_empty() => change(value),
        _ => value
            .get_mut(first)
            .into_iter()
            .for_each(|inner| visit(inner, rest, change)),
    }
}

/// Extends the map at the path, and makes the maps that are missing. A value of another type stays, for the policy to name.
fn set(object: &mut Value, path: &str, pairs: impl IntoIterator<Item = (String, Value)>) {
    let mut map = object.as_object_mut();
    for step in path.split('/') {
        let member = map.map(|map| map.entry(step).or_insert(Value::Null));
        map = member.and_then(|member| {
            if member.is_null() {
                *member = Map::new().into();
            }
            member.as_object_mut()
        });
    }
    if let Some(map) = map {
        map.extend(pairs);
    }
}
