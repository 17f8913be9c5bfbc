//! Groups of flags that several commands share. Each resolves into the plain configuration of the crate that it is for.

mod cluster;
mod input;
mod policy;
mod source;

pub use cluster::ClusterArgs;
pub use input::StateArgs;
pub use policy::PolicyArgs;
pub use source::SourceArgs;
