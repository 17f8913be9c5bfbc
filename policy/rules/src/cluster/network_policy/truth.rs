//! A logic with three values, so that what is not known never passes for yes or no.

use std::fmt;

use crate::Kind;
use crate::model::{NetworkPolicy, PluginPolicy};

#[derive(Clone, Copy)]
pub(crate) enum Truth<'a> {
    Yes,
    No,
    Unknown(Uncertainty<'a>),
}

impl From<bool> for Truth<'_> {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl<'a> Truth<'a> {
    pub(crate) fn is_yes(self) -> bool {
        matches!(self, Self::Yes)
    }

    pub(crate) fn is_no(self) -> bool {
        matches!(self, Self::No)
    }

    pub(crate) fn and(self, other: Self) -> Self {
        match (self, other) {
            (_, Self::No) | (Self::Yes, _) => other,
            _ => self,
        }
    }

    pub(crate) fn or(self, other: Self) -> Self {
        match (self, other) {
            (_, Self::Yes) | (Self::No, _) => other,
            _ => self,
        }
    }

    pub(crate) fn all(truths: impl IntoIterator<Item = Self>) -> Self {
        truths.into_iter().fold(Self::Yes, Self::and)
    }

    pub(crate) fn any(truths: impl IntoIterator<Item = Self>) -> Self {
        truths.into_iter().fold(Self::No, Self::or)
    }

    /// Unknown if it may hold, and otherwise no.
    pub(crate) fn unknown_if(may_hold: bool, reason: Uncertainty<'a>) -> Self {
        if may_hold {
            Self::Unknown(reason)
        } else {
            Self::No
        }
    }
}

/// Why the input does not decide a question.
#[derive(Clone, Copy)]
pub(crate) enum Uncertainty<'a> {
    IpBlock,
    HostNetwork,
    /// A pod reaches itself through a Service.
    Hairpin,
    /// The name of a port that is not simply one of an ordinary container.
    PortName(&'a str),
    MeshTunnel,
    /// An endpoint's address that may be a pod's.
    UnknownHolder,
    /// The name of a namespace whose labels were not read.
    NamespaceLabels(&'a str),
    NamespaceUnset,
    /// The key of a label that a controller gives to pods.
    ControllerLabel(&'a str),
    Placeholder(&'a str),
    OtherUnit(&'a NetworkPolicy),
    /// What would change the manifests of a unit.
    Unapplied(&'a str),
    /// What may hold more manifests of a unit.
    Unread(&'a str),
    NotCollected,
    /// A namespace of which the input may lack policies, although it has some.
    NamespaceNotCollected(&'a str),
    /// A kind, with the host's reason.
    Unavailable(Kind, &'a str),
    Undecodable(Kind),
    PluginPolicy(&'a PluginPolicy),
    /// The name of a network plugin whose own policies were not collected, and a kind of those.
    PluginNotCollected(&'static str, Kind),
}

/// A clause that can follow "since".
impl fmt::Display for Uncertainty<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::IpBlock => f.write_str(
                "network plugins differ on whether an ipBlock matches the address of a pod, a node or a Service",
            ),
            Self::HostNetwork => {
                f.write_str("network plugins differ on pods that use the host's network")
            }
            Self::Hairpin => {
                f.write_str("network plugins differ on a pod that reaches itself through a Service")
            }
            Self::PortName(name) => write!(
                f,
                "the port name \"{name}\" may belong to a sidecar, and network plugins differ on those"
            ),
            Self::MeshTunnel => {
                f.write_str("a service mesh may carry the connection on a port of its own")
            }
            Self::UnknownHolder => {
                f.write_str("the input does not show whether the endpoint is a pod")
            }
            Self::NamespaceLabels(name) => {
                write!(f, "the input does not show the labels of namespace {name}")
            }
            Self::NamespaceUnset => {
                f.write_str("a manifest names no namespace (give it one with -n)")
            }
            Self::ControllerLabel(key) => {
                write!(f, "pods get the label {key} only when they are created")
            }
            Self::Placeholder(text) => write!(f, "the value of {text} is not known"),
            Self::OtherUnit(policy) => write!(
                f,
                "{} is among other manifests, which may or may not be deployed with these",
                policy.meta
            ),
            Self::Unapplied(what) => write!(f, "{what} was not applied (try --render)"),
            Self::Unread(what) => write!(f, "{what} was not read"),
            Self::NotCollected => f.write_str("the input has no NetworkPolicies"),
            Self::NamespaceNotCollected(namespace) => write!(
                f,
                "the input may lack the NetworkPolicies of namespace {namespace} (if it has all, pass --complete)"
            ),
            Self::Unavailable(kind, reason) if *kind != Kind::NetworkPolicy => {
                write!(f, "{} of {} could not be read: {reason}", kind.plural(), kind.group())
            }
            Self::Unavailable(kind, reason) => {
                write!(f, "{} could not be read: {reason}", kind.plural())
            }
            Self::Undecodable(kind) => write!(f, "a {} is not valid", kind.name()),
            Self::PluginPolicy(policy) => {
                write!(f, "{policy} may apply, and its rules are not interpreted")
            }
            Self::PluginNotCollected(plugin, _) => write!(
                f,
                "the cluster runs {plugin}, and the input may lack {plugin}'s own policies (try --live)"
            ),
        }
    }
}
