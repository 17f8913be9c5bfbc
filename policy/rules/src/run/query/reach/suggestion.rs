//! Writes the least NetworkPolicies that would allow the connections that are denied.

use std::fmt::Write;

use serde_json::Value;

use crate::cluster::network_policy::{CONTROLLER_LABELS, Connection, Destination};
use crate::cluster::{Backend, Labelled};
use crate::model::{Direction, NAMESPACE_NAME_LABEL, NetworkPolicy};

/// More would be too long to read, and the steps tell of the rest.
const MOST_POLICIES: usize = 4;
/// These change with each release, and a policy that required them would then stop matching.
const RELEASE_LABELS: &[&str] = &[
    "app.kubernetes.io/version",
    "chart",
    "helm.sh/chart",
    "version",
];

#[derive(Default)]
pub(super) struct Suggestion {
    policies: Vec<SuggestedPolicy>,
}

/// A policy with one rule. Its texts are YAML.
struct SuggestedPolicy {
    direction: Direction,
    namespace: Option<String>,
    pods: String,
    /// The fields of its one peer. Empty for anyone.
    peer: Vec<String>,
    name: String,
    ports: Vec<(i64, String)>,
}

impl Suggestion {
    /// Adds what `connection` lacks in one direction, in which the policies `isolating` select the pod.
    pub(super) fn allow(
        &mut self,
        connection: &Connection<'_>,
        direction: Direction,
        isolating: &[&NetworkPolicy],
    ) {
        let client = connection.client;
        let (subject, peer) = match (direction, connection.destination) {
            (Direction::Ingress, Destination::Pods(pods)) => (pods, Destination::Pods(client)),
            (_, destination) => (client, destination),
        };
        let (peer_name, peer) = match peer {
            // No selector matches such a pod under most network plugins.
            Destination::Pods(pods) if pods.template().host_network => return,
            Destination::Pods(pods) => (app_name(pods), selecting_peer(pods, subject)),
            Destination::Address { ip: Some(ip), .. } => (
                "endpoint",
                vec![format!(
                    "ipBlock: {{cidr: {}}}",
                    quoted(&ipnet::IpNet::from(ip).to_string())
                )],
            ),
            Destination::Address { ip: None, .. } => ("any", Vec::new()),
        };
        let meta = subject.meta();
        let wanted = SuggestedPolicy {
            direction,
            namespace: (!meta.namespace_unset).then(|| quoted(&meta.namespace)),
            pods: selector(subject, isolating),
            peer,
            name: format!(
                "{}-{}-{peer_name}",
                app_name(subject),
                direction.peers_field()
            ),
            ports: Vec::new(),
        };
        let position = self.policies.iter().position(|it| it.has_ends_of(&wanted));
        let position = position.unwrap_or(self.policies.len());
        if position == self.policies.len() && position < MOST_POLICIES {
            self.policies.push(wanted);
        }
        let port = (connection.port, connection.protocol.to_owned());
        if let Some(policy) = self
            .policies
            .get_mut(position)
            .filter(|it| !it.ports.contains(&port))
        {
            policy.ports.push(port);
        }
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.policies.extend(other.policies);
    }

    /// A resolver repeats a query over TCP when the answer is long.
    pub(super) fn add_tcp(&mut self) {
        for policy in &mut self.policies {
            let tcp: Vec<_> = policy
                .ports
                .iter()
                .map(|(number, _)| (*number, "TCP".to_owned()))
                .collect();
            policy.ports.extend(tcp);
        }
    }

    /// None if nothing is denied by a policy.
    pub(super) fn yaml(&self) -> Option<String> {
        let mut documents = Vec::new();
        for (index, policy) in self.policies.iter().enumerate() {
            let namesakes = self.policies[..index]
                .iter()
                .filter(|it| it.name == policy.name);
            documents.push(policy.yaml(namesakes.count()));
        }
        (!documents.is_empty()).then(|| documents.join("---\n"))
    }
}

impl SuggestedPolicy {
    fn has_ends_of(&self, other: &Self) -> bool {
        self.direction == other.direction
            && self.namespace == other.namespace
            && self.pods == other.pods
            && self.peer == other.peer
    }

    /// `namesakes` is how many policies before it have its name.
    fn yaml(&self, namesakes: usize) -> String {
        let Self {
            direction, pods, ..
        } = self;
        let words = self
            .name
            .split(|letter: char| !letter.is_ascii_alphanumeric());
        let mut name: Vec<_> = words
            .filter(|word| !word.is_empty())
            .map(str::to_ascii_lowercase)
            .collect();
        name.extend((namesakes > 0).then(|| (namesakes + 1).to_string()));
        let mut text =
            String::from("apiVersion: networking.k8s.io/v1\nkind: NetworkPolicy\nmetadata:\n");
        let _ = writeln!(text, "  name: allow-{}", name.join("-"));
        if let Some(namespace) = &self.namespace {
            let _ = writeln!(text, "  namespace: {namespace}");
        }
        let policy_type = if *direction == Direction::Ingress {
            "Ingress"
        } else {
            "Egress"
        };
        let _ = write!(
            text,
            "spec:\n  podSelector: {pods}\n  policyTypes: [{policy_type}]\n  {direction}:\n  - ports:\n"
        );
        for (number, protocol) in &self.ports {
            let _ = writeln!(
                text,
                "    - {{port: {number}, protocol: {}}}",
                quoted(protocol)
            );
        }
        if !self.peer.is_empty() {
            let _ = writeln!(
                text,
                "    {}:\n    - {}",
                direction.peers_field(),
                self.peer.join("\n      ")
            );
        }
        text
    }
}

/// A JSON string is a YAML string too.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn app_name(backend: &Backend) -> &str {
    let mut keys = ["app.kubernetes.io/name", "app", "k8s-app"].into_iter();
    keys.find_map(|key| backend.labels().get(key))
        .unwrap_or(&backend.meta().name)
}

/// A policy isolates what it selects. So it keeps each label by which `isolating` select, and selects no more than they do.
fn selector(backend: &Backend, isolating: &[&NetworkPolicy]) -> String {
    let is_required = |key: &str| {
        isolating
            .iter()
            .flat_map(|policy| &policy.pods.0)
            .any(|it| *it.key == *key)
    };
    let is_lasting =
        |key: &str| !CONTROLLER_LABELS.contains(&key) && !RELEASE_LABELS.contains(&key);
    let has_lasting = backend.labels().iter().any(|(key, _)| is_lasting(key));
    let labels = backend.labels().iter();
    match_labels(labels.filter(|(key, _)| !has_lasting || is_lasting(key) || is_required(key)))
}

fn match_labels<'a>(labels: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let pairs: Vec<_> = labels
        .map(|(key, value)| format!("{}: {}", quoted(key), quoted(value)))
        .collect();
    format!("{{matchLabels: {{{}}}}}", pairs.join(", "))
}

fn selecting_peer(peer: &Backend, subject: &Backend) -> Vec<String> {
    let namespace = &peer.meta().namespace;
    let mut fields = vec![format!("podSelector: {}", selector(peer, &[]))];
    if *namespace != subject.meta().namespace {
        let label = [(NAMESPACE_NAME_LABEL, &**namespace)];
        fields.push(format!(
            "namespaceSelector: {}",
            match_labels(label.into_iter())
        ));
    }
    fields
}
