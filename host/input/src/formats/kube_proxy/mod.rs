//! kube-proxy's rules, in each of its three modes. All become `ProxyService`s, one for each virtual address.

mod chains;
pub mod iptables;
pub mod ipvs;
pub mod nftables;
mod services;
#[cfg(test)]
mod tests;
