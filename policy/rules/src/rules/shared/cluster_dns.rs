//! The Service through which pods look names up.

use crate::model::Service;

/// Its name differs between distributions, but its namespace and its port do not.
pub(crate) fn is_cluster_dns(service: &Service) -> bool {
    let mut ports = service.ports.iter();
    matches!(&*service.meta.namespace, "kube-system" | "openshift-dns")
        && !service.is_headless()
        && ports.any(|port| port.number == Some(53) && &*port.protocol == "UDP")
}
