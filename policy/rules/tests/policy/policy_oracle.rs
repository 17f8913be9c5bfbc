//! NetworkPolicy as its documentation describes it, on plain JSON. It shares no code with the product.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

/// What a network plugin does where the documentation leaves it free.
#[derive(Clone, Copy)]
pub struct Plugin {
    pub blocks_match_pods: bool,
    pub reads_sidecar_ports: bool,
    pub takes_host_pods_for_nodes: bool,
    pub exempts_hairpins: bool,
}

/// A way to misread the documentation. The generated cases must tell each from the right reading.
#[derive(Clone, Copy, Debug, PartialEq, strum::VariantArray)]
pub enum Mistake {
    OneSideIsEnough,
    EveryPolicyMustAllow,
    PoliciesCrossNamespaces,
    EmptyEgressIsolates,
    EgressRulesLeaveIngressOpen,
    RulesOverridePolicyTypes,
    NoRuleAllowsAll,
    NullRuleAllowsNothing,
    NoPeerMatchesNothing,
    NoPortMatchesNothing,
    AbsentSelectorSelectsNothing,
    PeerOrPortIsEnough,
    OneSelectorIsEnough,
    PodSelectorCrossesNamespaces,
    NullNamespaceSelectorIsAll,
    NoNameLabel,
    ShortNameLabel,
    AbsentProtocolIsAny,
    EndPortIsExcluded,
    NamesAreTheClients,
    NamesHaveNoProtocol,
    NamesAreTheServices,
    ServicePortIsMatched,
    NoPodReachesItself,
    InitContainersAreExempt,
}

pub struct Case {
    pub namespaces: Vec<Value>,
    pub policies: Vec<Value>,
    pub client: Value,
    pub server: Value,
    /// The port of the server.
    pub port: i64,
    pub protocol: String,
    /// The name and the number of the Service's port, if the client dials a Service.
    pub service_port: Option<(&'static str, i64)>,
}

pub struct Oracle<'a> {
    pub case: &'a Case,
    pub plugin: Plugin,
    pub mistake: Option<Mistake>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let mut pairs = selector["matchLabels"].as_object().into_iter().flatten();
    pairs.all(|(key, value)| labels[key] == *value)
        && list(&selector["matchExpressions"])
            .iter()
            .all(|expression| {
                let value = &labels[expression["key"].as_str().unwrap()];
                match expression["operator"].as_str().unwrap() {
                    "In" => list(&expression["values"]).contains(value),
                    "NotIn" => !list(&expression["values"]).contains(value),
                    "Exists" => !value.is_null(),
                    _ => value.is_null(),
                }
            })
}

fn covers(range: &Value, pod: &Value) -> bool {
    let range: IpNet = range.as_str().unwrap().parse().unwrap();
    let ip: IpAddr = pod["status"]["podIP"].as_str().unwrap().parse().unwrap();
    range.contains(&ip)
}

impl Oracle<'_> {
    fn errs(&self, mistake: Mistake) -> bool {
        self.mistake == Some(mistake)
    }

    pub fn allows(&self) -> bool {
        let Case {
            client,
            server,
            service_port,
            ..
        } = self.case;
        let stays_in_pod = service_port.is_none() || self.plugin.exempts_hairpins;
        if client == server && stays_in_pod && !self.errs(Mistake::NoPodReachesItself) {
            return true;
        }
        let is_exempt =
            client["status"]["phase"] == "Pending" && self.errs(Mistake::InitContainersAreExempt);
        let leaves = is_exempt || self.side_allows("egress", client, server);
        let enters = self.side_allows("ingress", server, client);
        if self.errs(Mistake::OneSideIsEnough) {
            leaves || enters
        } else {
            leaves && enters
        }
    }

    fn is_node(&self, pod: &Value) -> bool {
        self.plugin.takes_host_pods_for_nodes && pod["spec"]["hostNetwork"] == true
    }

    fn side_allows(&self, direction: &str, pod: &Value, other: &Value) -> bool {
        if self.is_node(pod)
            || self.is_node(other) && other["spec"]["nodeName"] == pod["spec"]["nodeName"]
        {
            return true;
        }
        let isolating = self
            .case
            .policies
            .iter()
            .filter(|policy| self.isolates(policy, direction, pod));
        let verdicts: Vec<_> = isolating
            .map(|policy| {
                let rules = list(&policy["spec"][direction]);
                rules.is_empty() && self.errs(Mistake::NoRuleAllowsAll)
                    || rules
                        .iter()
                        .any(|rule| self.rule_allows(policy, rule, direction, other))
            })
            .collect();
        if self.errs(Mistake::EveryPolicyMustAllow) {
            return !verdicts.contains(&false);
        }
        verdicts.is_empty() || verdicts.contains(&true)
    }

    fn isolates(&self, policy: &Value, direction: &str, pod: &Value) -> bool {
        let spec = &policy["spec"];
        let has_rules = |direction: &str| !list(&spec[direction]).is_empty();
        let has_direction = match (list(&spec["policyTypes"]), direction) {
            ([], "ingress") => {
                !(has_rules("egress") && self.errs(Mistake::EgressRulesLeaveIngressOpen))
            }
            ([], _) => {
                has_rules("egress")
                    || spec["egress"].is_array() && self.errs(Mistake::EmptyEgressIsolates)
            }
            (types, _) => {
                types
                    .iter()
                    .any(|it| it.as_str().unwrap().eq_ignore_ascii_case(direction))
                    || has_rules(direction) && self.errs(Mistake::RulesOverridePolicyTypes)
            }
        };
        has_direction
            && (policy["metadata"]["namespace"] == pod["metadata"]["namespace"]
                || self.errs(Mistake::PoliciesCrossNamespaces))
            && selects(&spec["podSelector"], &pod["metadata"]["labels"])
            && !(spec["podSelector"].is_null() && self.errs(Mistake::AbsentSelectorSelectsNothing))
    }

    fn rule_allows(&self, policy: &Value, rule: &Value, direction: &str, other: &Value) -> bool {
        let has_peer = match list(&rule[if direction == "ingress" { "from" } else { "to" }]) {
            [] => !self.errs(Mistake::NoPeerMatchesNothing),
            peers => peers.iter().any(|peer| self.is_peer(policy, peer, other)),
        };
        let has_port = match list(&rule["ports"]) {
            [] => !self.errs(Mistake::NoPortMatchesNothing),
            ports => ports.iter().any(|port| self.is_port(port)),
        };
        match self.mistake {
            Some(Mistake::NullRuleAllowsNothing) if rule.is_null() => false,
            Some(Mistake::PeerOrPortIsEnough) => has_peer || has_port,
            _ => has_peer && has_port,
        }
    }

    fn is_peer(&self, policy: &Value, peer: &Value, pod: &Value) -> bool {
        if let block @ Value::Object(_) = &peer["ipBlock"] {
            let is_excepted = list(&block["except"])
                .iter()
                .any(|range| covers(range, pod));
            return self.plugin.blocks_match_pods && covers(&block["cidr"], pod) && !is_excepted;
        }
        let namespace = &pod["metadata"]["namespace"];
        let in_namespace = match peer.get("namespaceSelector") {
            None if self.errs(Mistake::PodSelectorCrossesNamespaces) => true,
            Some(Value::Null) if self.errs(Mistake::NullNamespaceSelectorIsAll) => true,
            None | Some(Value::Null) => policy["metadata"]["namespace"] == *namespace,
            Some(selector) => selects(selector, &self.namespace_labels(namespace)),
        };
        let is_selected = selects(&peer["podSelector"], &pod["metadata"]["labels"]);
        let has_both = peer["podSelector"].is_object() && peer["namespaceSelector"].is_object();
        if has_both && self.errs(Mistake::OneSelectorIsEnough) {
            return in_namespace || is_selected;
        }
        in_namespace && is_selected && !self.is_node(pod)
    }

    fn namespace_labels(&self, name: &Value) -> Value {
        let mut namespaces = self.case.namespaces.iter();
        let mut labels = namespaces
            .find(|it| it["metadata"]["name"] == *name)
            .unwrap()["metadata"]["labels"]
            .clone();
        if !self.errs(Mistake::NoNameLabel) {
            labels["kubernetes.io/metadata.name"] = name.clone();
        }
        if self.errs(Mistake::ShortNameLabel) {
            labels["name"] = name.clone();
        }
        labels
    }

    fn is_port(&self, port: &Value) -> bool {
        let case = self.case;
        let protocol_of = |port: &Value| port["protocol"].as_str().unwrap_or("TCP").to_owned();
        if protocol_of(port) != case.protocol
            && !(port["protocol"].is_null() && self.errs(Mistake::AbsentProtocolIsAny))
        {
            return false;
        }
        let number = match case.service_port {
            Some((_, dialled)) if self.errs(Mistake::ServicePortIsMatched) => dialled,
            _ => case.port,
        };
        match (&port["port"], port["endPort"].as_i64()) {
            (Value::Null, _) => true,
            (Value::String(name), _)
                if self.errs(Mistake::NamesAreTheServices) && case.service_port.is_some() =>
            {
                case.service_port.is_some_and(|(own, _)| own == name)
            }
            (Value::String(name), _) => {
                let pod = if self.errs(Mistake::NamesAreTheClients) {
                    &case.client
                } else {
                    &case.server
                };
                let sidecars = list(&pod["spec"]["initContainers"])
                    .iter()
                    .filter(|_| self.plugin.reads_sidecar_ports);
                let containers = list(&pod["spec"]["containers"]).iter().chain(sidecars);
                !self.is_node(pod)
                    && containers
                        .flat_map(|container| list(&container["ports"]))
                        .any(|own| {
                            own["name"] == *name
                                && own["containerPort"] == number
                                && (protocol_of(own) == case.protocol
                                    || self.errs(Mistake::NamesHaveNoProtocol))
                        })
            }
            (first, None) => *first == json!(number),
            (first, Some(last)) => {
                first.as_i64().unwrap() <= number
                    && number <= last - i64::from(self.errs(Mistake::EndPortIsExcluded))
            }
        }
    }
}
