//! Decides one side of a connection: the client's egress, or the destination's ingress.

use std::cmp::Reverse;
use std::net::IpAddr;

use ipnet::IpNet;

use super::truth::{Truth, Uncertainty};
use crate::cluster::view::View;
use crate::cluster::{Backend, Cluster, Labelled};
use crate::model::{Direction, NetworkPolicy, Peer, PolicyRule, Selector, Service};

#[derive(Clone, Copy)]
pub(crate) enum Destination<'a> {
    Pods(&'a Backend),
    /// An endpoint that is no pod of the input.
    Address {
        /// None if it is redacted, or is a name.
        ip: Option<IpAddr>,
        /// It is known to be the address of no pod and of no node.
        is_outside: bool,
    },
}

impl<'a> Destination<'a> {
    pub(crate) fn backend(self) -> Option<&'a Backend> {
        match self {
            Self::Pods(backend) => Some(backend),
            Self::Address { .. } => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Connection<'a> {
    pub client: &'a Backend,
    pub destination: Destination<'a>,
    /// The destination's own port, which is what policies match.
    pub port: i64,
    pub protocol: &'a str,
    /// The Service whose cluster IP the client dials, with the port that it dials.
    pub through: Option<(&'a Service, i64)>,
}

/// How one rule compares with a connection.
#[derive(Clone, Copy)]
pub(crate) struct RuleMatch<'a> {
    pub policy: &'a NetworkPolicy,
    /// Its place among the policy's rules of that direction.
    pub index: usize,
    pub rule: &'a PolicyRule,
    pub has_peer: Truth<'a>,
    pub has_port: Truth<'a>,
    /// It opens the port that the client dials, which is not the one that policies match.
    pub has_service_port: bool,
    /// It opens the port's number only for another protocol.
    pub has_other_protocol: bool,
    pub allows: Truth<'a>,
}

impl RuleMatch<'_> {
    /// A rule that names the peer or the port comes nearer than one that takes any.
    fn nearness(&self) -> impl Ord + use<> {
        let score = |truth: Truth<'_>, takes_any: bool| match truth {
            Truth::No => 0,
            _ if takes_any => 1,
            _ => 2,
        };
        let parts = score(self.has_peer, self.rule.peers.is_empty())
            + score(self.has_port, self.rule.ports.is_empty())
            + 3 * u8::from(self.has_service_port || self.has_other_protocol);
        (self.allows.is_yes(), !self.allows.is_no(), parts)
    }
}

pub(crate) struct Decision<'a> {
    pub allows: Truth<'a>,
    /// The policies that isolate the pod in that direction, or may do so.
    pub isolating: Vec<&'a NetworkPolicy>,
    /// The rule that allows the connection, or else the one that comes nearest.
    pub nearest: Option<RuleMatch<'a>>,
}

impl Decision<'_> {
    fn without_policies(allows: Truth<'_>) -> Decision<'_> {
        Decision {
            allows,
            isolating: Vec::new(),
            nearest: None,
        }
    }
}

impl Connection<'_> {
    /// Whether both ends are one pod, or one template.
    fn has_one_end(&self) -> bool {
        let destination = self.destination.backend();
        destination.is_some_and(|backend| std::ptr::eq(backend.meta(), self.client.meta()))
    }

    /// A pod always reaches its own address.
    pub(crate) fn stays_in_pod(&self) -> bool {
        self.has_one_end() && self.through.is_none() && self.client.pod().is_some()
    }

    /// Why a plugin may allow it although no rule does.
    fn exemption(
        &self,
        subject: &Backend,
        peer: Destination<'_>,
        cluster: &Cluster,
    ) -> Truth<'static> {
        let node = |backend: &Backend| backend.pod().and_then(|pod| pod.node.clone());
        // Traffic between a pod and its own node is exempt from policy.
        let may_be_own_node = match peer {
            Destination::Pods(peer) => {
                let nodes = node(peer).zip(node(subject));
                peer.template().host_network && nodes.is_none_or(|(a, b)| a == b)
            }
            Destination::Address {
                ip: Some(ip),
                is_outside: false,
            } => {
                let node = subject.pod().and_then(|pod| cluster.node_of(pod));
                node.is_none_or(|node| node.ips().any(|own| own == ip))
            }
            Destination::Address { .. } => false,
        };
        let is_of_host = subject.template().host_network || may_be_own_node;
        let is_hairpin = self.has_one_end() && self.through.is_some();
        Truth::unknown_if(is_of_host, Uncertainty::HostNetwork)
            .or(Truth::unknown_if(is_hairpin, Uncertainty::Hairpin))
    }
}

impl Cluster {
    /// A connection is allowed if both of its directions are.
    pub(crate) fn decide<'a>(
        &'a self,
        connection: &Connection<'a>,
        direction: Direction,
    ) -> Decision<'a> {
        let client = connection.client;
        let (subject, peer) = match (direction, connection.destination) {
            _ if connection.stays_in_pod() => return Decision::without_policies(Truth::Yes),
            (Direction::Egress, destination) => (client, destination),
            (Direction::Ingress, Destination::Pods(pods)) => (pods, Destination::Pods(client)),
            (Direction::Ingress, Destination::Address { is_outside, .. }) => {
                let unknown = Truth::Unknown(Uncertainty::UnknownHolder);
                return Decision::without_policies(Truth::from(is_outside).or(unknown));
            }
        };
        let isolating = self.isolating(subject, direction);
        let mut matches = Vec::new();
        // It is allowed if a policy surely applies and allows it, or if every policy that may apply allows it.
        let mut some_policy_allows = Truth::No;
        let mut no_policy_objects = Truth::Yes;
        for &(policy, applies) in &isolating {
            let rules = policy.rules(direction).unwrap_or_default();
            let own: Vec<_> = (0..rules.len())
                .map(|index| self.compare(policy, index, connection, direction, peer))
                .collect();
            let allows = Truth::any(own.iter().map(|it| it.allows));
            some_policy_allows = some_policy_allows.or(applies.and(allows));
            let may_not_apply = if applies.is_yes() { Truth::No } else { applies };
            no_policy_objects = no_policy_objects.and(allows.or(may_not_apply));
            matches.extend(own);
        }
        let by_policies = some_policy_allows
            .or(no_policy_objects)
            .or(connection.exemption(subject, peer, self));
        // Policies only add to each other, so one that was not read cannot take back what a rule allows.
        let unread = self.unconfirmed_policies(subject);
        let gap = (self.overruling_policy(subject))
            .or(self.unapplied_changes(subject))
            .or(peer.backend().and_then(|it| self.unapplied_changes(it)))
            .or(unread.filter(|_| !some_policy_allows.is_yes()));
        Decision {
            allows: gap.map_or(by_policies, Truth::Unknown),
            isolating: isolating.into_iter().map(|(policy, _)| policy).collect(),
            nearest: matches.into_iter().min_by_key(|it| Reverse(it.nearness())),
        }
    }

    fn compare<'a>(
        &'a self,
        policy: &'a NetworkPolicy,
        index: usize,
        connection: &Connection<'a>,
        direction: Direction,
        other_end: Destination<'a>,
    ) -> RuleMatch<'a> {
        let rule = &policy.rules(direction).unwrap_or_default()[index];
        let destination = connection.destination.backend();
        let opens = |port, backend| self.opens_port(rule, port, connection.protocol, backend);
        let peers = rule.peers.iter();
        let mut has_peer = Truth::from(rule.peers.is_empty()).or(Truth::any(
            peers.map(|peer| self.matches_peer(policy, peer, other_end)),
        ));
        let mut has_port = opens(connection.port, destination);
        if has_port.is_yes()
            && destination.is_some_and(|backend| backend.template().host_network)
            && !opens(connection.port, None).is_yes()
        {
            // A plugin that takes the destination for a node has no pod in which to look up a port's name.
            has_port = Truth::Unknown(Uncertainty::HostNetwork);
        }
        let mut allows = has_peer.and(has_port);
        let mut opens_dialled_port = Truth::No;
        if let Some((service, dialled)) = connection.through {
            opens_dialled_port = opens(dialled, None);
            // Some plugins apply egress policy before the cluster IP is replaced with an endpoint's address.
            if direction == Direction::Egress && may_cover_cluster_ip(rule, service) {
                let unknown = Truth::Unknown(Uncertainty::IpBlock);
                has_peer = has_peer.or(unknown);
                allows = allows.or(unknown.and(opens_dialled_port));
            }
        }
        let opens_as = |protocol| {
            self.opens_port(rule, connection.port, protocol, destination)
                .is_yes()
        };
        RuleMatch {
            policy,
            index,
            rule,
            has_peer,
            has_port,
            has_service_port: has_port.is_no() && opens_dialled_port.is_yes(),
            has_other_protocol: has_port.is_no()
                && !has_peer.is_no()
                && ["TCP", "UDP"].into_iter().any(opens_as),
            allows,
        }
    }

    fn matches_peer<'a>(
        &'a self,
        policy: &NetworkPolicy,
        peer: &'a Peer,
        other_end: Destination<'a>,
    ) -> Truth<'a> {
        match (peer, other_end) {
            (Peer::UnreadableBlock(text), _) => Truth::Unknown(Uncertainty::Placeholder(text)),
            (Peer::IpBlock { range, except }, Destination::Address { ip, .. }) => {
                Truth::unknown_if(may_cover(range, except, [ip]), Uncertainty::IpBlock)
            }
            // A node sends from whichever of its addresses the route has, such as that of a tunnel.
            (Peer::IpBlock { .. }, Destination::Pods(pods)) if pods.template().host_network => {
                Truth::Unknown(Uncertainty::HostNetwork)
            }
            (Peer::IpBlock { range, except }, Destination::Pods(pods)) => {
                let addresses = pods.pod().into_iter().flat_map(|pod| &pod.addresses);
                let may_cover = may_cover(range, except, addresses.map(|it| it.ip()));
                Truth::unknown_if(may_cover, Uncertainty::IpBlock)
            }
            (Peer::Pods { .. }, Destination::Address { is_outside, .. }) => {
                Truth::unknown_if(!is_outside, Uncertainty::UnknownHolder)
            }
            (Peer::Pods { namespaces, pods }, Destination::Pods(backend)) => {
                let selects = self.selects_peer(policy, namespaces.as_ref(), pods, backend);
                if !backend.template().host_network {
                    return selects;
                }
                let stands_for_hosts = namespaces.as_ref().is_some_and(Selector::stands_for_hosts);
                Truth::unknown_if(
                    !selects.is_no() || stands_for_hosts,
                    Uncertainty::HostNetwork,
                )
            }
        }
    }
}

/// Whether an `ipBlock` may cover one of `ips`. An address that is not known, or not given yet, can be any.
fn may_cover(
    range: &IpNet,
    except: &[IpNet],
    ips: impl IntoIterator<Item = Option<IpAddr>>,
) -> bool {
    let covers = |ip: IpAddr| range.contains(&ip) && !except.iter().any(|it| it.contains(&ip));
    let mut ips = ips.into_iter().peekable();
    ips.peek().is_none() || ips.any(|ip| ip.is_none_or(covers))
}

fn may_cover_cluster_ip(rule: &PolicyRule, service: &Service) -> bool {
    rule.peers.iter().any(|peer| match peer {
        Peer::IpBlock { range, except } => {
            may_cover(range, except, service.addresses().map(|it| it.ip()))
        }
        Peer::UnreadableBlock(_) => true,
        Peer::Pods { .. } => false,
    })
}
