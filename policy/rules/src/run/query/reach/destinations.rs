//! Where the connections to each port of the subject go: a Service's endpoints, or the pods themselves.

use std::net::IpAddr;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::outcome::Reachability::{Allowed, Denied, Unknown};
use super::outcome::{ReachStep, Stage};
use super::request::WantedPort;
use super::wording::some_of;
use crate::Kind;
use crate::cluster::network_policy::Destination;
use crate::cluster::scope::Proof;
use crate::cluster::view::{Lookup, View};
use crate::cluster::{Backend, Cluster, Labelled};
use crate::model::{
    Endpoint, EndpointSet, Fingerprint, Pod, Port, PortRef, Service, ServicePort, SetWriter,
};
use crate::report::wording::{is_placeholder, listed};
use crate::value::address::Family;
use crate::value::kind::KINDS;

/// The subject, as a client meets it.
pub(super) struct Target<'a> {
    pub service: Option<&'a Service>,
    pub ports: Vec<DialledPort>,
    pub has_hints: bool,
}

/// One port at one of the subject's addresses.
pub(super) struct DialledPort {
    pub number: i64,
    pub protocol: Rc<str>,
    /// The families of the endpoints that it leads to. Empty for any.
    pub families: Vec<Family>,
    /// What holds for all connections to it.
    pub steps: Vec<ReachStep>,
    /// If it has none, one of `steps` says why.
    pub receivers: Vec<Receiver>,
}

/// One pod, template or address that connections go to.
pub(super) struct Receiver {
    pub name: String,
    /// None for an address that is not known to be a pod's.
    pub backend: Option<Backend>,
    pub ip: Option<IpAddr>,
    /// Its address is known to be that of no pod and of no node.
    pub is_outside: bool,
    pub port: i64,
    /// It gets traffic only while there is no other.
    pub is_terminating: bool,
    /// Why a connection that is sent to it may not arrive.
    pub fault: Option<ReachStep>,
}

impl Receiver {
    fn of_backend(backend: Backend, port: i64) -> Self {
        Self {
            name: backend.meta().name.to_string(),
            ip: None,
            is_outside: false,
            port,
            is_terminating: false,
            fault: None,
            backend: Some(backend),
        }
    }

    pub(super) fn destination(&self) -> Destination<'_> {
        match &self.backend {
            Some(backend) => Destination::Pods(backend),
            None => Destination::Address {
                ip: self.ip,
                is_outside: self.is_outside,
            },
        }
    }

    pub(super) fn node(&self) -> Option<&str> {
        self.backend.as_ref()?.pod()?.node.as_deref()
    }
}

/// The numbers and protocols of the `declared` ports that are meant. A number needs no declaration.
fn choose(
    declared: &[&Port],
    wanted: Option<&WantedPort>,
    subject: &str,
) -> Result<Vec<(i64, Rc<str>)>, String> {
    let is_meant = |port: &Port, wanted: &WantedPort| {
        wanted
            .protocol
            .is_none_or(|protocol| *port.protocol == *protocol)
            && match &wanted.port {
                PortRef::Name(name) => port.name == *name,
                PortRef::Number(number) => port.number == Some(*number),
            }
    };
    let meant = declared
        .iter()
        .filter(|port| wanted.is_none_or(|it| is_meant(port, it)));
    let mut ports: Vec<_> = meant
        .filter_map(|port| Some((port.number?, port.protocol.clone())))
        .collect();
    ports.sort();
    ports.dedup();
    match wanted {
        None if ports.is_empty() => Err(format!(
            "{subject} declares no port; choose one with --port"
        )),
        None => Ok(ports),
        Some(wanted) => match wanted.port {
            PortRef::Number(number) if ports.is_empty() => {
                Ok(vec![(number, wanted.protocol.unwrap_or("TCP").into())])
            }
            PortRef::Name(_) if ports.is_empty() => Err(format!(
                "{subject} has no port {wanted}; pass its number with --port"
            )),
            _ => {
                // A number that serves several protocols means TCP, as it does everywhere in Kubernetes.
                if ports.iter().any(|(_, protocol)| &**protocol == "TCP") {
                    ports.retain(|(_, protocol)| &**protocol == "TCP");
                }
                Ok(ports)
            }
        },
    }
}

impl<'a> Target<'a> {
    /// `pods` is not empty.
    pub(super) fn of_pods(pods: Vec<Backend>, wanted: Option<&WantedPort>) -> Result<Self, String> {
        let declared: Vec<_> = pods.iter().flat_map(|it| &it.template().ports).collect();
        let receiver = |backend: &Backend, port| Receiver {
            fault: why_unreachable(backend).map(|text| Stage::Endpoints.step(Denied, text)),
            ..Receiver::of_backend(backend.clone(), port)
        };
        let ports = choose(&declared, wanted, &pods[0].meta().to_string())?;
        let ports = ports.into_iter().map(|(number, protocol)| DialledPort {
            number,
            protocol,
            families: Vec::new(),
            steps: Vec::new(),
            receivers: pods
                .iter()
                .map(|backend| receiver(backend, number))
                .collect(),
        });
        Ok(Self {
            service: None,
            ports: ports.collect(),
            has_hints: false,
        })
    }

    pub(super) fn of_service(
        service: &'a Service,
        wanted: Option<&WantedPort>,
        client: &Backend,
        cluster: &Cluster,
    ) -> Result<Self, String> {
        let families = service.families();
        let may_use = |family: &Family| {
            let addresses = client.pod().map_or(&[][..], |pod| &pod.addresses);
            // A node can have more addresses than its pods show.
            addresses.is_empty()
                || client.template().host_network
                || addresses
                    .iter()
                    .any(|it| it.family().is_none_or(|own| own == *family))
        };
        let mut target = Self {
            service: Some(service),
            ports: Vec::new(),
            has_hints: cluster.sets_of(service).iter().any(|set| set.has_hints),
        };
        if service.is_external_name() {
            let text = format!(
                "It is another name for {}, which podsane does not follow.",
                service.external_name
            );
            let steps = vec![Stage::Service.step(Unknown, text)];
            target.ports.push(DialledPort {
                number: 0,
                protocol: "TCP".into(),
                families: Vec::new(),
                steps,
                receivers: Vec::new(),
            });
            return Ok(target);
        }
        let as_port = |it: &ServicePort| Port {
            name: it.name.clone(),
            number: it.number,
            protocol: it.protocol.clone(),
        };
        let declared: Vec<_> = service.ports.iter().map(as_port).collect();
        let declared: Vec<_> = declared.iter().collect();
        let mut usable: Vec<_> = families.iter().copied().filter(may_use).collect();
        let has_slices = cluster.sets_of(service).iter().any(|set| set.is_slice());
        if !has_slices {
            // Endpoints list only one family.
            usable.truncate(1);
        }
        // Each cluster IP leads to the endpoints of its own family. The name of a headless Service gives those of all.
        let addresses: Vec<_> = match service.is_headless() || usable.is_empty() {
            true => vec![&usable[..]],
            false => usable.chunks(1).collect(),
        };
        for (number, protocol) in choose(&declared, wanted, &service.meta.to_string())? {
            for own_families in &addresses {
                let mut port = DialledPort {
                    number,
                    protocol: protocol.clone(),
                    families: own_families.to_vec(),
                    steps: Vec::new(),
                    receivers: Vec::new(),
                };
                match (own_families.first(), families.first()) {
                    (None, Some(family)) => {
                        let text = format!(
                            "The Service is {family} only, and the client has no such address."
                        );
                        port.steps.push(Stage::Service.step(Denied, text));
                    }
                    _ => port.follow(service, cluster),
                }
                target.ports.push(port);
            }
        }
        Ok(target)
    }
}

fn why_unreachable(backend: &Backend) -> Option<&'static str> {
    match backend.pod()? {
        pod if pod.is_terminal() => Some("The pod has finished."),
        pod if pod.is_active() && pod.addresses.is_empty() => Some("The pod has no address yet."),
        _ => None,
    }
}

/// Which port of a backend a connection arrives at.
#[derive(Clone, Copy)]
enum Forwarding<'a> {
    /// A client of a headless Service dials the pod, so `targetPort` is not applied.
    Direct(i64),
    Through(&'a ServicePort),
}

impl DialledPort {
    /// Finds the receivers behind this port of `service`.
    fn follow(&mut self, service: &Service, cluster: &Cluster) {
        let dialled = format!("{}/{}", self.number, self.protocol);
        let own = service
            .ports
            .iter()
            .find(|it| it.number == Some(self.number) && it.protocol == self.protocol);
        let (forwarding, text) = match own {
            _ if service.is_headless() => (
                Forwarding::Direct(self.number),
                format!("It is headless, so the client dials {dialled} of a pod."),
            ),
            Some(port) => (
                Forwarding::Through(port),
                format!("It sends {dialled} to port {}.", port.target),
            ),
            None => {
                let ports: Vec<_> = service.ports.iter().map(ServicePort::describe).collect();
                let has_placeholder = service.ports.iter().any(|port| port.number.is_none());
                let text = format!(
                    "The Service has no port {dialled}. It has {}.",
                    listed(&ports, "and")
                );
                return self.steps.push(
                    Stage::Service.step(if has_placeholder { Unknown } else { Denied }, text),
                );
            }
        };
        self.steps.push(Stage::Service.step(Allowed, text));
        let shows_sets = |kind: &Kind| {
            cluster
                .scope
                .covers(*kind, &service.meta.namespace)
                .is_some()
        };
        let has_sets = !cluster.sets_of(service).is_empty();
        let step = if service.has_selector() && !service.meta.from_cluster {
            self.follow_manifests(service, forwarding, cluster)
        } else if has_sets || service.meta.from_cluster && KINDS.sets.iter().any(shows_sets) {
            self.follow_endpoints(service, forwarding, cluster)
        } else {
            let ready = cluster
                .selected_pods(service)
                .filter(|pod| pod.ready && pod.is_active());
            for pod in ready {
                self.add_backend(&Backend::Pod(pod.clone()), forwarding, cluster);
            }
            Stage::Endpoints.step(Unknown, "The input does not show the Service's endpoints.")
        };
        self.steps.push(step);
        self.receivers
            .sort_by(|a, b| (&a.name, a.port).cmp(&(&b.name, b.port)));
    }

    /// False if it is not known which port of `backend` the connection arrives at.
    fn add_backend(
        &mut self,
        backend: &Backend,
        forwarding: Forwarding<'_>,
        cluster: &Cluster,
    ) -> bool {
        let port = match forwarding {
            Forwarding::Direct(number) => Some(number),
            Forwarding::Through(port) => port.resolve(backend.template()),
        };
        self.receivers
            .extend(port.map(|port| Receiver::of_backend(backend.clone(), port)));
        let Forwarding::Through(ServicePort {
            target: PortRef::Name(name),
            ..
        }) = forwarding
        else {
            return true;
        };
        let has_unfilled_port = backend
            .template()
            .ports
            .iter()
            .any(|it| it.number.is_none());
        port.is_some()
            || !(is_placeholder(name) || has_unfilled_port || cluster.gets_sidecar(backend))
    }

    fn follow_manifests(
        &mut self,
        service: &Service,
        forwarding: Forwarding<'_>,
        cluster: &Cluster,
    ) -> ReachStep {
        let groups = cluster.lasting_backends(service);
        let backends = match &groups[..] {
            [backends] if !backends.is_empty() => backends,
            [] | [_] => {
                return Stage::Endpoints
                    .step(Unknown, "The Service selects no workload of the input.");
            }
            _ => {
                return Stage::Endpoints.step(
                    Unknown,
                    "The Service selects workloads in several other folders.",
                );
            }
        };
        let mut knows_ports = true;
        for backend in backends {
            knows_ports &= self.add_backend(backend, forwarding, cluster);
        }
        let names = some_of(backends.iter().map(|it| it.meta().to_string()));
        match (knows_ports, self.receivers.is_empty()) {
            (false, _) => Stage::Endpoints.step(
                Unknown,
                format!("The manifests do not show the target port in {names}."),
            ),
            (true, true) => Stage::Endpoints.step(
                Denied,
                format!("The target port is not declared in {names}."),
            ),
            (true, false) => {
                Stage::Endpoints.step(Allowed, format!("The Service selects {names}."))
            }
        }
    }

    fn follow_endpoints(
        &mut self,
        service: &Service,
        forwarding: Forwarding<'_>,
        cluster: &Cluster,
    ) -> ReachStep {
        let sets = cluster.sets_of(service);
        // kube-proxy and cluster DNS follow the slices.
        let has_slices = sets.iter().any(|set| set.is_slice());
        let mut seen = FxHashSet::default();
        for set in sets.iter().filter(|set| set.is_slice() == has_slices) {
            for endpoint in set.all_endpoints() {
                let is_of_family = self.families.is_empty()
                    || endpoint
                        .address
                        .family()
                        .is_none_or(|own| self.families.contains(&own));
                let Some(port) = port_of(set, endpoint, forwarding).filter(|_| is_of_family) else {
                    continue;
                };
                let receiver = receiver(service, set, endpoint, port, cluster);
                let pod = receiver.backend.as_ref().and_then(Backend::pod);
                let still_serves = endpoint.terminating
                    && !service.is_headless()
                    && pod.is_none_or(|pod| pod.ready);
                if (endpoint.ready || still_serves)
                    && seen.insert((endpoint.address.to_string(), receiver.name.clone(), port))
                {
                    self.receivers.push(receiver);
                }
            }
        }
        let namespace = &service.meta.namespace;
        let dialled = format!("{}/{}", self.number, self.protocol);
        if KINDS
            .sets
            .iter()
            .any(|&kind| cluster.scope.has_undecodable(kind, namespace))
        {
            Stage::Endpoints.step(
                Unknown,
                "Some Endpoints or EndpointSlices of its namespace are not valid.",
            )
        } else if !has_slices && self.families.first() != service.families().first() {
            Stage::Endpoints.step(Unknown, "Only EndpointSlices show a Service's second family, and the input has none for it.")
        } else if let ([], [family], [_, _]) = (
            &self.receivers[..],
            &self.families[..],
            &service.families()[..],
        ) {
            Stage::Endpoints.step(
                Denied,
                format!("The Service has no ready {family} endpoint for {dialled}."),
            )
        } else if self.receivers.is_empty() {
            Stage::Endpoints.step(
                Denied,
                format!("The Service has no ready endpoint for {dialled}."),
            )
        } else {
            let has_ready = self.receivers.iter().any(|it| !it.is_terminating);
            let used = self
                .receivers
                .iter()
                .filter(|it| it.is_terminating != has_ready);
            let names = some_of(used.map(|it| it.name.clone()));
            Stage::Endpoints.step(Allowed, format!("Traffic goes to {names}."))
        }
    }
}

fn port_of(set: &EndpointSet, endpoint: &Endpoint, forwarding: Forwarding<'_>) -> Option<i64> {
    match forwarding {
        Forwarding::Direct(number) => Some(number),
        Forwarding::Through(wanted) => {
            let mut ports = set.ports_of(endpoint).iter();
            ports
                .find(|it| it.name == wanted.name && it.protocol == wanted.protocol)?
                .number
        }
    }
}

/// Traffic goes to the endpoint's address, whichever pod the endpoint names.
fn receiver(
    service: &Service,
    set: &EndpointSet,
    endpoint: &Endpoint,
    port: i64,
    cluster: &Cluster,
) -> Receiver {
    let ip = endpoint.address.ip();
    let mut receiver = Receiver {
        name: endpoint.address.to_string(),
        backend: None,
        ip,
        is_outside: false,
        port,
        is_terminating: !endpoint.ready,
        fault: None,
    };
    let holders = ip.map(|ip| cluster.holders(ip, None)).unwrap_or_default();
    let is_stale = |pod: &Pod| {
        pod.is_terminal() || ip.is_some_and(|ip| !pod.has(ip) && pod.ips().next().is_some())
    };
    let is_selected = |pod: &Pod| {
        service.has_selector()
            && pod.meta.namespace == service.meta.namespace
            && pod.template.labels.satisfy(&service.selector)
    };
    let named = endpoint
        .target_pod()
        .map(|target| (target, cluster.pod_of_target(target)));
    let pod = match (named, &holders[..]) {
        (Some((target, Lookup::Found(pod))), _)
            if !Fingerprint::differ(target.uid, pod.meta.uid) && !is_stale(&pod) =>
        {
            pod
        }
        // Another controller may list the pods of another cluster.
        (Some(_), _) if set.writer == SetWriter::ThirdParty => return receiver,
        // Another pod of the Service may have been given the address.
        (Some(_), [holder]) if is_selected(holder) => holder.clone(),
        (None, [holder]) => holder.clone(),
        // An input that may be partial does not prove that the pod is gone.
        (Some((_, Lookup::Absent(Proof::Inferred))), []) => return receiver,
        (Some((target, Lookup::Found(_) | Lookup::Absent(_))), _) => {
            let stale = format!(
                "The endpoint is stale, since Pod {} no longer has its address.",
                target.name
            );
            receiver.fault = Some(match holders.first() {
                Some(holder) => {
                    Stage::Endpoints.step(Denied, format!("{stale} {} has it now.", holder.meta))
                }
                None => Stage::Endpoints.step(Denied, stale),
            });
            return receiver;
        }
        _ => {
            let is_of_node = |ip| {
                cluster
                    .nodes
                    .iter()
                    .any(|node| node.ips().any(|own| own == ip) || node.range_of(ip).is_some())
            };
            let shows_all =
                cluster.scope.is_complete(Kind::Pod) && cluster.scope.is_complete(Kind::Node);
            receiver.is_outside = shows_all
                && holders.is_empty()
                && !endpoint.has_target
                && ip.is_some_and(|ip| !is_of_node(ip));
            return receiver;
        }
    };
    if cluster.node_of(&pod).is_some_and(|node| node.lost) {
        receiver.fault =
            Some(Stage::Endpoints.step(Unknown, "The pod's node has stopped reporting."));
    } else if holders.len() > 1 && !pod.host_network {
        receiver.fault =
            Some(Stage::Endpoints.step(Unknown, "More than one pod has the endpoint's address."));
    }
    receiver.name = pod.meta.name.to_string();
    receiver.backend = Some(Backend::Pod(pod));
    receiver
}
