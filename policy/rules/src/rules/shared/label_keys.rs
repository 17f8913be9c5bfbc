//! What common labels mean.

/// The keys whose value names an application, the most exact first.
pub(crate) const APP_KEYS: &[&str] = &["app.kubernetes.io/name", "app", "k8s-app"];

/// The keys whose value names one installation of an application.
pub(crate) const RELEASE_KEYS: &[&str] = &["app.kubernetes.io/instance", "release"];

/// The words that tell one version or copy of an application from another.
const VARIANTS: &[&str] = &[
    "v", "canary", "stable", "baseline", "blue", "green", "preview", "primary", "standby", "old",
    "new", "next", "beta", "legacy",
];

fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| !word.is_empty())
}

/// `name` without its numbers and such words as "canary". Both "cart-v2" and "cart-canary" give
/// "cart".
pub(crate) fn without_variant(name: &str) -> String {
    let kept: Vec<_> = words(name)
        .filter(|word| !VARIANTS.contains(word))
        .collect();
    kept.join("-")
}

/// Whether `name` has such a word as "canary" or "v2".
pub(crate) fn names_variant(name: &str) -> bool {
    words(name).any(|word| VARIANTS.contains(&word))
}
