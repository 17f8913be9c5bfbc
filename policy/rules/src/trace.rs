//! Who holds an address, who held it, and who publishes it.

use std::net::IpAddr;

use crate::address::Address;
use crate::cluster::Cluster;
use crate::model::Pod;
use crate::prerequisite::{absence, collect_command};
use crate::scan::redaction_note;
use crate::view::View;
use crate::{Kind, Party, Remark, order};

/// The roles of a trace's parties, in the order in which they are told.
const ROLES: &[&str] =
    &["holder", "host-network", "former-holder", "node", "service", "range", "publisher", "sandbox", "lease"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trace {
    /// The address in its canonical spelling.
    pub address: String,
    pub parties: Vec<Party>,
    /// What the trace could not see.
    pub notes: Vec<Remark>,
    /// Objects that could not be decoded.
    pub problems: Vec<Remark>,
}

pub(crate) fn run(cluster: &Cluster, text: &str) -> Result<Trace, String> {
    let ip = Address::parse(text.trim()).ip().ok_or_else(|| format!("{text:?} is not an IP address"))?;
    let mut parties: Vec<_> =
        cluster.pods.iter().filter(|pod| pod.has(ip)).map(|pod| pod_party(pod, cluster)).collect();
    for node in &cluster.nodes {
        if node.ips().any(|own| own == ip) {
            parties.push(Party::new(&node.meta, "node", "address of", ""));
        }
        if let Some(range) = node.range_of(ip) {
            parties.push(Party::new(&node.meta, "range", "in the range of", range.to_string()));
        }
    }
    let services = cluster.services.iter().filter(|service| service.addresses().iter().any(|own| own.ip() == Some(ip)));
    parties.extend(services.map(|service| Party::new(&service.meta, "service", "cluster IP of", "")));
    parties.extend(publishers(cluster, ip));
    let sandboxes = cluster.sandboxes.iter().filter(|sandbox| sandbox.has(ip));
    parties.extend(sandboxes.map(|sandbox| sandbox.party("sandbox", "set up in")));
    parties.extend(cluster.leases.iter().filter(|lease| lease.address.ip() == Some(ip)).map(|lease| Party {
        object: lease.reference(),
        source: lease.source,
        role: "lease",
        label: "leased as",
        detail: format!("network {}, for {}", lease.network, lease.holder()),
    }));
    fn rank(party: &Party) -> impl Ord {
        (ROLES.iter().position(|role| *role == party.role), &party.object, &party.detail, party.source)
    }
    order::sort_by(&mut parties, |a, b| rank(a).cmp(&rank(b)));
    parties.dedup();
    Ok(Trace { address: ip.to_string(), parties, notes: blind_spots(cluster), problems: Vec::new() })
}

fn pod_party(pod: &Pod, cluster: &Cluster) -> Party {
    if cluster.is_holder(pod) {
        return pod.party("holder", "held by");
    }
    if pod.is_terminal() {
        return pod.party("former-holder", "once held by");
    }
    if pod.host_network {
        return pod.party("host-network", "used on the host by");
    }
    let mut party = pod.party("former-holder", "last held by");
    party.detail += match cluster.node_of(pod) {
        Some(node) if node.lost => ", which is lost",
        Some(node) if node.simulated => ", which is simulated",
        _ if pod.meta.is_terminating() => "",
        _ => ", with no sandbox",
    };
    party
}

/// One party for each entry. It is named as the Service, and its source is the set.
fn publishers(cluster: &Cluster, ip: IpAddr) -> Vec<Party> {
    let mut parties = Vec::new();
    for set in &cluster.sets {
        for entry in set.ip_entries().iter().filter(|entry| entry.address.ip() == Some(ip)) {
            let readiness = if entry.ready { "ready" } else { "not ready" };
            let mut party = Party::new(&set.meta, "publisher", "published by", readiness);
            if let Some(target) = entry.target.as_ref().filter(|target| target.kind != Kind::Custom) {
                party.detail += &format!(", for {}", target.reference());
            }
            if let Some(service) = &set.service {
                party.detail += &format!(", in {} {}", set.meta.kind.name(), set.meta.name);
                party.object.kind = Kind::Service;
                party.object.name = service.clone();
            }
            parties.push(party);
        }
    }
    parties
}

fn blind_spots(cluster: &Cluster) -> Vec<Remark> {
    let questions: [(&[Kind], &str); 5] = [
        (&[Kind::Pod], "holders"),
        (&[Kind::Node], "node addresses and ranges"),
        (&[Kind::Service], "cluster IPs"),
        (Kind::SETS, "publishers"),
        (&[Kind::Sandbox, Kind::IpLease], "node evidence"),
    ];
    let mut notes: Vec<Remark> = Vec::new();
    for (kinds, what) in questions {
        let lacking: Vec<_> = kinds.iter().copied().filter(|&kind| !cluster.scope.has(kind)).collect();
        if !lacking.is_empty() {
            let (absence, command) = (absence(cluster, &lacking), collect_command(&lacking, None));
            notes.push(format!("{what} may be missing, as {absence}; collect with: {command}").into());
        }
    }
    if cluster.scope.is_narrowed(Kind::Pod) {
        notes.push(String::from("only some namespaces were read; a pod in another may hold the address").into());
    }
    notes.extend(redaction_note(cluster));
    notes
}
