//! The JSON shape of a NetworkPolicy: what the API server refuses in it, and how its model is made.

use super::decoder::{Decode, Decoder};
use super::meta::PlainMetaJson;
use super::network_policy::{NetworkPolicy, Peer, PolicyPort, PolicyRule, PortSet};
use super::selector::{Operator, Selector, SelectorJson};
use crate::Kind;
use crate::report::wording::is_placeholder;
use crate::value::address::{Address, parse_range};
use crate::value::json::{IntOrString, List, Text, json_objects};

json_objects! {
    pub(crate) struct NetworkPolicyJson {
        "metadata" => metadata: PlainMetaJson<'a>,
        "spec" => spec: PolicySpecJson<'a>,
    }

    pub(crate) struct PolicySpecJson {
        "podSelector" => pods: SelectorJson<'a>,
        "policyTypes" => types: List<Text<'a>>,
        "ingress" => ingress: List<IngressRuleJson<'a>>,
        "egress" => egress: List<EgressRuleJson<'a>>,
    }

    pub(crate) struct IngressRuleJson {
        "from" => peers: List<PeerJson<'a>>,
        "ports" => ports: List<PolicyPortJson<'a>>,
    }

    pub(crate) struct EgressRuleJson {
        "to" => peers: List<PeerJson<'a>>,
        "ports" => ports: List<PolicyPortJson<'a>>,
    }

    /// An empty selector matches everything, and so differs from one that is absent or null.
    pub(crate) struct PeerJson {
        "podSelector" => pods: Option<SelectorJson<'a>>,
        "namespaceSelector" => namespaces: Option<SelectorJson<'a>>,
        "ipBlock" => block: Option<IpBlockJson<'a>>,
    }

    pub(crate) struct IpBlockJson {
        "cidr" => range: Text<'a>,
        "except" => except: List<Text<'a>>,
    }

    pub(crate) struct PolicyPortJson {
        "protocol" => protocol: Option<Text<'a>>,
        "port" => port: IntOrString<'a>,
        "endPort" => end: IntOrString<'a>,
    }
}

impl<'a> Decode<'a> for NetworkPolicyJson<'a> {
    type Model = NetworkPolicy;

    /// A policy that is refused never takes effect, so no verdict may rest on a guess at what it means.
    fn validate(&self) -> Result<(), String> {
        // Older API servers took any text in a selector, and what they stored stays in force.
        let checks_labels = self.metadata.identity.uid.is_empty();
        self.spec
            .validate(checks_labels)
            .map_err(|refusal| format!("the API server would refuse spec{refusal}"))
    }

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<NetworkPolicy> {
        let spec = &self.spec;
        let has_type = |name: &str| spec.types.iter().any(|own| **own == *name);
        // Without `policyTypes`, a policy is always for ingress, and for egress only if it has such a rule.
        let is_for_ingress = has_type("Ingress") || spec.types.is_empty();
        let is_for_egress = has_type("Egress") || spec.types.is_empty() && !spec.egress.is_empty();
        let ingress = is_for_ingress.then(|| {
            let rules = spec.ingress.iter();
            rules
                .map(|it| rule(&it.peers, &it.ports, decoder))
                .collect()
        });
        let egress = is_for_egress.then(|| {
            let rules = spec.egress.iter();
            rules
                .map(|it| rule(&it.peers, &it.ports, decoder))
                .collect()
        });
        Some(NetworkPolicy {
            meta: self.metadata.meta(kind, decoder),
            pods: spec.pods.selector(decoder),
            ingress,
            egress,
        })
    }
}

fn rule(peers: &[PeerJson<'_>], ports: &[PolicyPortJson<'_>], decoder: &mut Decoder) -> PolicyRule {
    PolicyRule {
        peers: peers.iter().map(|json| peer(json, decoder)).collect(),
        ports: ports.iter().map(|json| port(json, decoder)).collect(),
    }
}

fn peer(json: &PeerJson<'_>, decoder: &mut Decoder) -> Peer {
    if let Some(block) = &json.block {
        let except = block.except.iter().map(|text| parse_range(text)).collect();
        return match (parse_range(&block.range), except) {
            (Some(range), Some(except)) => Peer::IpBlock { range, except },
            _ => Peer::UnreadableBlock(decoder.share(&block.range)),
        };
    }
    Peer::Pods {
        namespaces: json.namespaces.as_ref().map(|it| it.selector(decoder)),
        pods: match &json.pods {
            Some(pods) => pods.selector(decoder),
            None => Selector(Box::default()),
        },
    }
}

fn port(json: &PolicyPortJson<'_>, decoder: &mut Decoder) -> PolicyPort {
    let ports = match (&json.port, &json.end) {
        (IntOrString::Absent, _) => PortSet::All,
        (IntOrString::String(text), _) if is_placeholder(text) => {
            PortSet::Placeholder(decoder.share(text))
        }
        (IntOrString::String(name), _) => PortSet::Name(decoder.share(name)),
        (_, IntOrString::String(text)) => PortSet::Placeholder(decoder.share(text)),
        (&IntOrString::Int(first), end) => PortSet::Range(first..=end.number().unwrap_or(first)),
    };
    PolicyPort {
        protocol: decoder.share(json.protocol.as_deref().unwrap_or("TCP")),
        ports,
    }
}

/// The error is the path from the validated value to the field at fault, and then the cause.
type Validation = Result<(), String>;

fn require(holds: bool, field: &str, cause: &str) -> Validation {
    if holds {
        Ok(())
    } else {
        Err(format!("{field}: {cause}"))
    }
}

fn within(field: &str, validation: Validation) -> Validation {
    validation.map_err(|refusal| format!(".{field}{refusal}"))
}

fn each<T>(field: &str, items: &[T], validate: impl Fn(&T) -> Validation) -> Validation {
    items.iter().enumerate().try_for_each(|(index, item)| {
        validate(item).map_err(|refusal| format!(".{field}[{index}]{refusal}"))
    })
}

impl PolicySpecJson<'_> {
    fn validate(&self, checks_labels: bool) -> Validation {
        within("podSelector", self.pods.validate(checks_labels))?;
        each("ingress", &self.ingress, |rule| {
            each("ports", &rule.ports, PolicyPortJson::validate)?;
            each("from", &rule.peers, |peer| peer.validate(checks_labels))
        })?;
        each("egress", &self.egress, |rule| {
            each("ports", &rule.ports, PolicyPortJson::validate)?;
            each("to", &rule.peers, |peer| peer.validate(checks_labels))
        })?;
        require(
            self.types.len() <= 2,
            ".policyTypes",
            "it may have two entries at most",
        )?;
        each("policyTypes", &self.types, |name| {
            let is_known = matches!(&**name, "Ingress" | "Egress");
            require(is_known, "", "it must be Ingress or Egress")
        })
    }
}

impl PeerJson<'_> {
    fn validate(&self, checks_labels: bool) -> Validation {
        if let Some(pods) = &self.pods {
            within("podSelector", pods.validate(checks_labels))?;
        }
        if let Some(namespaces) = &self.namespaces {
            within("namespaceSelector", namespaces.validate(checks_labels))?;
        }
        let has_selector = self.pods.is_some() || self.namespaces.is_some();
        let Some(block) = &self.block else {
            return require(
                has_selector,
                "",
                "a peer needs a podSelector, a namespaceSelector or an ipBlock",
            );
        };
        within("ipBlock", block.validate())?;
        require(
            !has_selector,
            "",
            "one peer cannot have both an ipBlock and a selector",
        )
    }
}

impl IpBlockJson<'_> {
    fn validate(&self) -> Validation {
        const NO_RANGE: &str = "it must be a range such as 192.0.2.0/24";
        let is_range = |text: &str| {
            let address = text.split('/').next().unwrap_or_default();
            parse_range(text).is_some()
                || is_placeholder(text)
                || Address::parse(address).is_redacted()
        };
        require(is_range(&self.range), ".cidr", NO_RANGE)?;
        each("except", &self.except, |text| {
            require(is_range(text), "", NO_RANGE)?;
            let ranges = parse_range(&self.range).zip(parse_range(text));
            let is_inside = ranges.is_none_or(|(all, part)| all.contains(&part) && all != part);
            require(is_inside, "", "it must be a smaller range inside cidr")
        })
    }
}

impl PolicyPortJson<'_> {
    fn validate(&self) -> Validation {
        const NO_NUMBER: &str = "it must be a number from 1 to 65535";
        let is_number = |number: i64| (1..=65535).contains(&number);
        require(
            matches!(
                self.protocol.as_deref(),
                None | Some("TCP" | "UDP" | "SCTP")
            ),
            ".protocol",
            "it must be TCP, UDP or SCTP",
        )?;
        match &self.port {
            IntOrString::String(text) if is_placeholder(text) => return Ok(()),
            IntOrString::String(text) => {
                let is_quoted_number = self.port.number().is_some();
                require(!is_quoted_number, ".port", "a number must not be in quotes")?;
                require(
                    is_port_name(text),
                    ".port",
                    "a port's name has up to 15 lower-case letters, digits and single inner dashes",
                )?;
            }
            &IntOrString::Int(number) => require(is_number(number), ".port", NO_NUMBER)?,
            IntOrString::Absent => {}
        }
        match (&self.port, &self.end) {
            (_, IntOrString::Absent) => Ok(()),
            (IntOrString::Int(first), &IntOrString::Int(last)) => {
                require(is_number(last), ".endPort", NO_NUMBER)?;
                require(last >= *first, ".endPort", "it must not be less than port")
            }
            (IntOrString::Int(_), IntOrString::String(text)) => {
                require(is_placeholder(text), ".endPort", NO_NUMBER)
            }
            _ => require(false, ".endPort", "it needs a port that is a number"),
        }
    }
}

impl SelectorJson<'_> {
    fn validate(&self, checks_labels: bool) -> Validation {
        let validate_key = |field, key: &str| {
            let is_valid = !checks_labels || is_label_key(key) || is_placeholder(key);
            is_valid
                .then_some(())
                .ok_or_else(|| format!("{field}: {key:?} cannot be a label's key"))
        };
        let validate_value = |field, value: &str| {
            let is_valid =
                !checks_labels || value.is_empty() || is_label_word(value) || is_placeholder(value);
            is_valid
                .then_some(())
                .ok_or_else(|| format!("{field}: {value:?} cannot be a label's value"))
        };
        for (key, value) in self.labels.iter() {
            validate_key(".matchLabels", key)?;
            validate_value(".matchLabels", value)?;
        }
        each("matchExpressions", &self.expressions, |expression| {
            let has_values = !expression.values.is_empty();
            match Operator::named(&expression.operator) {
                Some(Operator::In | Operator::NotIn) => {
                    require(has_values, ".values", "In and NotIn need a value")?;
                }
                Some(Operator::Exists | Operator::DoesNotExist) => {
                    require(
                        !has_values,
                        ".values",
                        "Exists and DoesNotExist take no value",
                    )?;
                }
                None => require(
                    false,
                    ".operator",
                    "it must be In, NotIn, Exists or DoesNotExist",
                )?,
            }
            validate_key(".key", &expression.key)?;
            each("values", &expression.values, |it| validate_value("", it))
        })
    }
}

/// Whether `text` is letters and digits, with any of `inner` between them.
fn is_word(text: &str, inner: &[char]) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || inner.contains(&letter);
    !text.is_empty() && text.chars().all(is_allowed) && text.trim_matches(inner) == text
}

fn is_lower_case_word(text: &str) -> bool {
    is_word(text, &['-']) && !text.contains(char::is_uppercase)
}

fn is_port_name(text: &str) -> bool {
    text.len() <= 15
        && is_lower_case_word(text)
        && text.contains(char::is_alphabetic)
        && !text.contains("--")
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && is_word(text, &['-', '_', '.'])
}

fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((domain, name)) => {
            domain.len() <= 253 && domain.split('.').all(is_lower_case_word) && is_label_word(name)
        }
        None => is_label_word(text),
    }
}
