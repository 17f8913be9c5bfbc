//! Which pods hold each address.

use std::net::IpAddr;
use std::rc::Rc;

use crate::cluster::view::holder_order;
use crate::model::Pod;

/// The index is a sorted list, because each look-up in so large a hash table would miss the
/// processor's cache.
#[derive(Default)]
pub(super) struct HolderIndex {
    addresses: Vec<u128>,
    /// The holder of the address in the same place.
    pods: Vec<Rc<Pod>>,
    /// The few addresses that have several holders.
    shared: Vec<u128>,
}

impl HolderIndex {
    pub(super) fn new(pods: &[Rc<Pod>], is_holder: impl Fn(&Pod) -> bool) -> Self {
        // This is the largest list of a scan, and growing it would leave its earlier copies in memory.
        let mut claims = Vec::with_capacity(pods.iter().map(|pod| pod.addresses.len()).sum());
        for pod in pods.iter().filter(|pod| is_holder(pod)) {
            claims.extend(pod.ips().map(|ip| (number(ip), pod.clone())));
        }
        claims.sort_unstable_by_key(|(address, _)| *address);
        for sharing in claims.chunk_by_mut(|a, b| a.0 == b.0) {
            sharing.sort_by(|a, b| holder_order(&a.1, &b.1));
        }
        claims.dedup_by(|a, b| a.0 == b.0 && Rc::ptr_eq(&a.1, &b.1));
        let (addresses, pods): (Vec<_>, _) = claims.into_iter().unzip();
        let shared = addresses
            .chunk_by(u128::eq)
            .filter(|same| same.len() > 1)
            .map(|same| same[0])
            .collect();
        Self {
            addresses,
            pods,
            shared,
        }
    }

    /// Lists the holders of `ip` in the order of [`holder_order`].
    pub(super) fn get(&self, ip: IpAddr) -> &[Rc<Pod>] {
        let wanted = number(ip);
        let start = self.addresses.partition_point(|address| *address < wanted);
        &self.pods[start..self.addresses.partition_point(|address| *address <= wanted)]
    }

    pub(super) fn is_shared(&self, ip: IpAddr) -> bool {
        self.shared.binary_search(&number(ip)).is_ok()
    }
}

/// Kubernetes reads a mapped address as the IPv4 one, so the two may have one number.
fn number(ip: IpAddr) -> u128 {
    match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().into(),
        IpAddr::V6(ip) => ip.into(),
    }
}
