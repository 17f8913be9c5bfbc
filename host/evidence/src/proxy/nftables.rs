//! The output of `nft -j list ruleset`, or of `nft -j list table` for the tables `kube-proxy`.
//!
//! The map `service-ips` sends each virtual address to its Service's chain. That goes on to a chain for each backend
//! or, in later versions, picks the backend itself. A Service without endpoints is in the map `no-endpoint-services`.

use std::collections::BTreeMap;
use std::io::BufReader;
use std::net::SocketAddr;

use podsane_objects::text::buffer::PeekBuffer;
use podsane_objects::text::failure::Failure;
use podsane_objects::text::file::File;
use podsane_objects::text::sniff::compact_start;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::chains::{Action, Chains};
use super::services::{ProxyService, ProxyServices, VirtualAddress, protocol, service_in_comment};
use crate::format::{Format, Reading};

pub const FORMAT: Format = Format { recognises, read };

#[derive(Deserialize)]
struct Listing {
    nftables: Vec<Listed>,
}

/// Tables, chains and sets say nothing that the maps and rules do not.
#[derive(Deserialize)]
struct Listed {
    #[serde(alias = "rule")]
    map: Option<MapOrRule>,
}

#[derive(Deserialize)]
struct MapOrRule {
    family: Box<str>,
    table: Box<str>,
    /// A map's name, or a rule's chain.
    #[serde(alias = "chain")]
    name: Box<str>,
    elem: Option<Box<RawValue>>,
    expr: Option<Box<RawValue>>,
}

/// A listing starts with `metainfo`. A file of commands for `nft -j -f` does not.
fn recognises(_: &File, head: &[u8]) -> bool {
    compact_start(head).starts_with(br#"{"nftables":[{"metainfo""#)
}

fn read(file: &File, buffer: &mut PeekBuffer) -> Result<Reading, Failure> {
    buffer.skip_to(b"{");
    let lines_before = buffer.line() - 1;
    let mut tables = BTreeMap::<Box<str>, Vec<MapOrRule>>::new();
    for listing in
        serde_json::Deserializer::from_reader(BufReader::new(buffer)).into_iter::<Listing>()
    {
        let listed = listing
            .map_err(|error| Failure::from_json(error, lines_before, "nft -j list ruleset"))?
            .nftables;
        for item in listed
            .into_iter()
            .filter_map(|listed| listed.map)
            .filter(|item| &*item.table == "kube-proxy")
        {
            tables.entry(item.family.clone()).or_default().push(item);
        }
    }

    let mut chains = Chains::default();
    let mut services = ProxyServices::default();
    let mut empty_families = Vec::new();
    let parse =
        |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).map_err(|_| unknown_layout());
    for (family, table) in tables {
        let has_service_map = table.iter().any(|item| &*item.name == "service-ips");
        let earlier_count = services.0.len();
        for MapOrRule {
            name, elem, expr, ..
        } in table
        {
            if let Some(expressions) = expr {
                for_each_action(&parse(&expressions)?, &mut |action| {
                    chains.append(&name, action)
                });
            } else if let ("service-ips" | "no-endpoint-services", Some(elements)) = (&*name, elem)
            {
                for element in parse(&elements)?.as_array().ok_or_else(unknown_layout)? {
                    read_element(element, &mut chains).ok_or_else(unknown_layout)?;
                }
            }
        }
        chains.resolve(&mut services)?;
        if has_service_map && services.0.len() == earlier_count {
            empty_families.push(if &*family == "ip6" { "IPv6" } else { "IPv4" });
        }
    }
    Ok(services.into_reading_with_empty(file, "nftables", &empty_families))
}

fn unknown_layout() -> Failure {
    Failure::new("the table kube-proxy is not laid out as podsane knows it")
}

/// Reads a key and its verdict. One that rejects or drops leads to no backend, and names its Service in a comment.
fn read_element(element: &Value, chains: &mut Chains) -> Option<()> {
    let commented = &element[0]["elem"];
    let key = &(if commented.is_null() {
        &element[0]
    } else {
        &commented["val"]
    })["concat"];
    let protocol = key[1]
        .as_str()
        .map_or_else(|| protocol(&key[1].to_string()), protocol)?;
    let chain = jump_target(&element[1]).unwrap_or_default();
    let service =
        service_in_chain_name(chain).or_else(|| service_in_comment(commented["comment"].as_str()?));
    let address = VirtualAddress::new(socket(&key[0], &key[2])?, protocol);
    chains.enter(
        address,
        ProxyService {
            service,
            ..ProxyService::default()
        },
        chain,
    );
    Some(())
}

/// Finds the Service in a name such as `service-HASH-shop/web/tcp/http`.
fn service_in_chain_name(chain: &str) -> Option<String> {
    let mut parts = chain.splitn(3, '-').nth(2)?.split('/');
    Some(format!("{}/{}", parts.next()?, parts.next()?))
}

fn jump_target(verdict: &Value) -> Option<&str> {
    verdict.get("goto").or(verdict.get("jump"))?["target"].as_str()
}

fn socket(address: &Value, port: &Value) -> Option<SocketAddr> {
    Some(SocketAddr::new(
        address.as_str()?.parse().ok()?,
        port.as_u64()?.try_into().ok()?,
    ))
}

fn for_each_action(expressions: &Value, found: &mut dyn FnMut(Action)) {
    let backend =
        |address, port| socket(address, port).map_or(Action::Unreadable(None), Action::Backend);
    for expression in expressions.as_array().into_iter().flatten() {
        if let Some(target) = jump_target(expression) {
            found(Action::Jump(target.into()));
        } else if let Some(map) = expression.get("vmap") {
            match values(map) {
                Some(verdicts) => verdicts
                    .filter_map(jump_target)
                    .for_each(|to| found(Action::Jump(to.into()))),
                None => found(Action::Unreadable(None)),
            }
        } else if let Some(dnat) = expression.get("dnat") {
            match values(&dnat["addr"]["map"]) {
                Some(choices) => {
                    choices.for_each(|to| found(backend(&to["concat"][0], &to["concat"][1])))
                }
                None => found(backend(&dnat["addr"], &dnat["port"])),
            }
        }
    }
}

/// Lists the values of a map that is written out in its rule.
fn values(map: &Value) -> Option<impl Iterator<Item = &Value>> {
    Some(
        map["data"]["set"]
            .as_array()?
            .iter()
            .map(|element| &element[1]),
    )
}
