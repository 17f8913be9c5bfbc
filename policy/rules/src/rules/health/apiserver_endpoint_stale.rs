use crate::cluster::Cluster;
use crate::cluster::context::Context;
use crate::report::clock::Onset;
use crate::report::collector::Findings;
use crate::rules::prerequisite::Prerequisite;
use crate::rules::rule::{Check, HEALTH, Rule};
use crate::rules::shared::endpoint;
use crate::{Kind, Severity};

pub(crate) const RULE: Rule = Rule {
    name: "apiserver-endpoint-stale",
    topic: HEALTH,
    summary: "default/kubernetes lists an address that no node has",
    finds: "The Service `default/kubernetes` lists a control-plane node, and also an address that \
        no node has.",
    example: "A control-plane node went from 192.0.2.59 to 192.0.2.64, and both are listed.",
    hurts: "Some of every pod's calls to the API server time out.",
    remedy: "Stop or correct the API server that advertises the address. If none does, delete its \
        key under `/registry/masterleases` in etcd.",
    exempt: "Managed control planes.",
    default_level: Some(Severity::Warning),
    lag: false,
    in_review: false,
    prerequisites: &[Prerequisite::SET_ADDRESSES, Prerequisite::NODES],
    also_reads: &[Kind::Pod],
    checks: &[Check::Cluster(check)],
};

fn check(cluster: &Cluster, context: &Context<'_>, findings: &mut Findings<'_>) {
    let is_control_plane = |ip| {
        cluster
            .nodes
            .iter()
            .any(|node| node.control_plane && node.ips().any(|own| own == ip))
    };
    // With a node's addresses masked or missing, any address may be that node's.
    let is_all_shown = cluster
        .nodes
        .iter()
        .all(|node| !node.control_plane || node.shows_all_addresses());
    for set in cluster
        .sets
        .iter()
        .filter(|set| set.is_api_server() && is_all_shown)
    {
        let endpoints = || {
            set.ip_endpoints()
                .iter()
                .filter_map(|endpoint| Some((endpoint, endpoint.address.ip()?)))
        };
        if !endpoints().any(|(_, ip)| is_control_plane(ip)) {
            continue;
        }
        for (endpoint, _) in endpoints().filter(|&(_, ip)| {
            cluster
                .nodes
                .iter()
                .flat_map(|node| node.ips())
                .all(|own| own != ip)
        }) {
            findings.report(
                endpoint::finding(
                    set,
                    endpoint,
                    " for an API server, but no node has that address",
                    context,
                )
                .onset(Onset::after(context.last_write(set)))
                .advice(
                    "stop the API server that advertises it, or correct its --advertise-address",
                )
                .advice("if none does, delete its key under /registry/masterleases in etcd"),
            );
        }
    }
}
