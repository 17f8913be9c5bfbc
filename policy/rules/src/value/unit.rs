//! A unit: the manifests of one application or environment.

/// Manifests that are deployed together.
#[derive(Clone, Debug, Default)]
pub struct Unit {
    pub name: String,
    /// It is the output of Kustomize or Helm, so nothing in another unit belongs with it.
    pub closed: bool,
    /// What would change its objects and was not applied.
    pub unapplied: Option<String>,
    /// What may hold more of its objects and was not read.
    pub unread: Option<String>,
}
