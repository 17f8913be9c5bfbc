//! Sorts manifests into units, which are deployed together, and tells a template from a manifest.
//!
//! ```text
//! manifests, kustomizations, charts -> rendered (with --render) or imitation -> units <- gitops (Flux, Argo CD)
//!                                       '-> render -> programs (Kustomize, Helm), origin (file and line)
//! ```
//!
//! It reads no YAML itself. The caller lends it a [`Parser`].

mod charts;
mod files;
mod gitops;
mod imitation;
mod kustomization;
mod manifest;
mod options;
mod origin;
mod programs;
mod render;
mod rendered;
mod repository;
mod roles;
pub mod template;
mod units;

pub use self::files::Unread;
pub use self::manifest::{Manifest, Origin};
pub use self::options::{Parsed, Parser, Reader, RenderOptions, UnitOptions};
pub use self::origin::CHART_FILE_NAME;
pub use self::repository::{Repository, real};
pub use self::roles::Role;
pub use self::units::{Grouped, Sources, Unchecked, group};
