//! Kubernetes' LabelSelector, which has expressions that a Service's selector lacks.

use std::fmt;
use std::rc::Rc;

use super::decoder::Decoder;
use crate::value::json::{List, LooseText, Pairs, Text, json_objects};

json_objects! {
    pub(crate) struct SelectorJson {
        "matchLabels" => labels: Pairs<'a>,
        "matchExpressions" => expressions: List<RequirementJson<'a>>,
    }

    pub(crate) struct RequirementJson {
        "key" => key: Text<'a>,
        "operator" => operator: Text<'a>,
        "values" => values: List<LooseText<'a>>,
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Operator {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            "In" => Some(Self::In),
            "NotIn" => Some(Self::NotIn),
            "Exists" => Some(Self::Exists),
            "DoesNotExist" => Some(Self::DoesNotExist),
            _ => None,
        }
    }
}

/// One expression. An entry of `matchLabels` is `In` with one value.
pub(crate) struct Requirement {
    pub key: Rc<str>,
    pub operator: Operator,
    pub values: Box<[Rc<str>]>,
}

impl Requirement {
    /// Whether an object meets it whose label has this value, or that lacks the label.
    pub(crate) fn is_met_by(&self, value: Option<&str>) -> bool {
        let is_listed = || self.values.iter().any(|own| Some(&**own) == value);
        match self.operator {
            Operator::In => is_listed(),
            Operator::NotIn => !is_listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

/// Matches the objects that meet all of its requirements. With none, it matches every object.
pub(crate) struct Selector(pub Box<[Requirement]>);

impl Selector {
    /// Whether it has one of the namespace labels that stand for the traffic of hosts and routers
    /// on OpenShift.
    pub(crate) fn stands_for_hosts(&self) -> bool {
        let mut keys = self.0.iter().map(|requirement| &requirement.key);
        keys.any(|key| key.contains("network.openshift.io/"))
    }
}

impl SelectorJson<'_> {
    /// Its operators must have been validated.
    pub(super) fn selector(&self, decoder: &mut Decoder) -> Selector {
        let mut requirements = Vec::new();
        for (key, value) in decoder.labels(&self.labels).pairs() {
            requirements.push(Requirement {
                key: key.clone(),
                operator: Operator::In,
                values: [value.clone()].into(),
            });
        }
        requirements.extend(self.expressions.iter().filter_map(|json| {
            Some(Requirement {
                key: decoder.share(&json.key),
                operator: Operator::named(&json.operator)?,
                values: json.values.iter().map(|it| decoder.share(it)).collect(),
            })
        }));
        Selector(requirements.into())
    }
}

/// As kubectl's `--selector` takes it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match (self.operator, &*self.values) {
            (Operator::In, [value]) => write!(f, "{key}={value}"),
            (Operator::NotIn, [value]) => write!(f, "{key}!={value}"),
            (Operator::In, values) => write!(f, "{key} in ({})", values.join(",")),
            (Operator::NotIn, values) => write!(f, "{key} notin ({})", values.join(",")),
            (Operator::Exists, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let requirements: Vec<_> = self.0.iter().map(Requirement::to_string).collect();
        f.write_str(&requirements.join(","))
    }
}
