//! The Service through which pods look names up.

use crate::model::Service;

pub(crate) const DNS_NAMESPACES: &[&str] = &["kube-system", "openshift-dns"];

/// Its name differs between distributions, but its namespace and its port do not.
pub(crate) fn is_cluster_dns(service: &Service) -> bool {
    let mut ports = service.ports.iter();
    DNS_NAMESPACES.contains(&&*service.meta.namespace)
        && !service.is_headless()
        && ports.any(|port| port.number == Some(53) && &*port.protocol == "UDP")
}
