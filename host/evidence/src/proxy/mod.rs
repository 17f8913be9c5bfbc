//! What a node does with the addresses of Services: kube-proxy's rules in each of its three modes, and Cilium's
//! service map. All become `ProxyService`s, one for each virtual address.

mod chains;
pub mod cilium;
pub mod iptables;
pub mod ipvs;
mod lines;
pub mod nftables;
mod services;
