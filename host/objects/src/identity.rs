//! Tells when the input is of two clusters.

use crate::object::{Notice, Object};

/// These last as long as their cluster does: the kind, the namespace and the name.
const LASTING: [(&str, &str, &str); 2] = [
    ("Service", "default", "kubernetes"),
    ("Namespace", "", "kube-system"),
];

#[derive(Default)]
pub struct ClusterIdentity {
    uids: [Option<Box<str>>; 2],
    /// The first sign that the objects are of two clusters.
    pub two_clusters: Option<Notice>,
}

impl ClusterIdentity {
    pub fn see(
        &mut self,
        Object {
            key, uid, location, ..
        }: &Object,
    ) {
        let is_it = |&(kind, namespace, name): &(&str, &str, &str)| {
            *key.name == *name && *key.namespace == *namespace && key.kind.is("", kind)
        };
        if let Some((position, uid)) = LASTING.iter().position(is_it).zip(uid.as_ref())
            && self.uids[position].get_or_insert_with(|| uid.clone()) != uid
        {
            let message = format!(
                "the input looks like two clusters, as {key} has two uids; --each checks each argument on its own"
            );
            self.two_clusters.get_or_insert(Notice {
                message,
                location: location.clone(),
            });
        }
    }
}
