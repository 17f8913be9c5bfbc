//! NetworkPolicies, with the API server's defaults applied, and the network plugins' own policies.

use std::fmt;
use std::ops::RangeInclusive;
use std::rc::Rc;

use ipnet::IpNet;

use super::decoder::{Decode, Decoder};
use super::meta::{Meta, Object, PlainMetaJson};
use super::selector::Selector;
use crate::Kind;
use crate::report::wording::listed;
use crate::value::json::json_objects;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Ingress,
    Egress,
}

/// The name of the field that holds the direction's rules.
impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ingress => "ingress",
            Self::Egress => "egress",
        })
    }
}

impl Direction {
    /// The name of the field that holds a rule's peers.
    pub(crate) fn peers_field(self) -> &'static str {
        match self {
            Self::Ingress => "from",
            Self::Egress => "to",
        }
    }
}

pub(crate) struct NetworkPolicy {
    pub meta: Meta,
    pub pods: Selector,
    /// None if `policyTypes` omits the direction. An empty list isolates the pods and allows nothing.
    pub(super) ingress: Option<Box<[PolicyRule]>>,
    pub(super) egress: Option<Box<[PolicyRule]>>,
}

impl Object for NetworkPolicy {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl NetworkPolicy {
    /// None if it does not isolate its pods in that direction.
    pub(crate) fn rules(&self, direction: Direction) -> Option<&[PolicyRule]> {
        match direction {
            Direction::Ingress => self.ingress.as_deref(),
            Direction::Egress => self.egress.as_deref(),
        }
    }
}

/// Allows a connection that has one of its peers and one of its ports.
pub(crate) struct PolicyRule {
    /// Empty for everyone.
    pub peers: Box<[Peer]>,
    /// Empty for all ports of all protocols.
    pub ports: Box<[PolicyPort]>,
}

impl PolicyRule {
    /// As in "pods app=web or 192.0.2.0/24".
    pub(crate) fn describe_peers(&self) -> String {
        describe(&self.peers, "or", "anyone")
    }

    /// As in "80/TCP and 53/UDP".
    pub(crate) fn describe_ports(&self) -> String {
        describe(&self.ports, "and", "every port")
    }
}

fn describe<T: fmt::Display>(items: &[T], conjunction: &str, if_empty: &str) -> String {
    const MOST: usize = 5;
    if items.is_empty() {
        return if_empty.into();
    }
    let mut texts: Vec<_> = items.iter().take(MOST).map(T::to_string).collect();
    if items.len() > MOST {
        texts.push(format!("{} more", items.len() - MOST));
    }
    listed(&texts, conjunction)
}

pub(crate) enum Peer {
    /// The pods that both selectors match.
    Pods {
        /// None for the policy's own namespace.
        namespaces: Option<Selector>,
        pods: Selector,
    },
    IpBlock {
        range: IpNet,
        except: Box<[IpNet]>,
    },
    /// An `ipBlock` that holds a placeholder or a redacted address. Holds its `cidr`.
    UnreadableBlock(Rc<str>),
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pods { namespaces, pods } => {
                match &*pods.0 {
                    [] => f.write_str("all pods")?,
                    _ => write!(f, "pods {pods}")?,
                }
                match namespaces {
                    None => f.write_str(" of its own namespace"),
                    Some(namespaces) if namespaces.0.is_empty() => f.write_str(" of any namespace"),
                    Some(namespaces) => write!(f, " of namespaces {namespaces}"),
                }
            }
            Self::IpBlock { range, except } if except.is_empty() => range.fmt(f),
            Self::IpBlock { range, except } => {
                write!(f, "{range} (except {})", describe(except, "and", ""))
            }
            Self::UnreadableBlock(text) => f.write_str(text),
        }
    }
}

pub(crate) struct PolicyPort {
    pub protocol: Rc<str>,
    pub ports: PortSet,
}

pub(crate) enum PortSet {
    All,
    /// From `port` to `endPort`.
    Range(RangeInclusive<i64>),
    /// The name of a port of the destination pod.
    Name(Rc<str>),
    /// A text such as `${PORT}`, which some tool has yet to fill in.
    Placeholder(Rc<str>),
}

/// As in `80/TCP` or `"http"/TCP`.
impl fmt::Display for PolicyPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let protocol = &self.protocol;
        match &self.ports {
            PortSet::All => write!(f, "every {protocol} port"),
            PortSet::Range(range) if range.start() == range.end() => {
                write!(f, "{}/{protocol}", range.start())
            }
            PortSet::Range(range) => write!(f, "{}-{}/{protocol}", range.start(), range.end()),
            PortSet::Name(name) => write!(f, "\"{name}\"/{protocol}"),
            PortSet::Placeholder(text) => write!(f, "{text}/{protocol}"),
        }
    }
}

json_objects! {
    pub(crate) struct PluginPolicyJson {
        "metadata" => metadata: PlainMetaJson<'a>,
    }
}

/// A policy of another kind, which can overrule NetworkPolicies. It is only named, and never interpreted.
pub(crate) struct PluginPolicy {
    pub meta: Meta,
}

impl Object for PluginPolicy {
    fn meta(&self) -> Option<&Meta> {
        Some(&self.meta)
    }
}

impl<'a> Decode<'a> for PluginPolicyJson<'a> {
    type Model = PluginPolicy;

    fn decode(&self, kind: Kind, decoder: &mut Decoder) -> Option<PluginPolicy> {
        Some(PluginPolicy {
            meta: self.metadata.meta(kind, decoder),
        })
    }
}

/// With its group, since Calico and Antrea also call their kinds NetworkPolicy.
impl fmt::Display for PluginPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.meta, self.meta.kind.group())
    }
}
