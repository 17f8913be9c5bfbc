//! Sorts manifests into units, which are deployed together, and tells a template from a manifest.
//!
//! ```text
//! manifests, kustomizations, charts -> render (with --render) or imitation -> units
//!                                       '-> origin: the source file and line of each rendered object
//! ```
//!
//! It reads no YAML itself. The caller lends it a [`Parser`].

mod files;
mod imitation;
mod kustomization;
mod manifest;
mod options;
mod origin;
mod render;
mod repository;
mod roles;
pub mod template;
mod units;

pub use self::files::Unread;
pub use self::manifest::{Manifest, Origin};
pub use self::options::{Parsed, Parser, UnitOptions};
pub use self::origin::CHART_FILE_NAME;
pub use self::repository::{Repository, real};
pub use self::roles::Role;
pub use self::units::{Grouped, Sources, group};
