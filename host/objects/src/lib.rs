//! Masked Kubernetes objects and the stores that hold them: the types that the other host crates share.

pub mod files;
pub mod history;
pub mod identity;
pub mod json;
pub mod kind;
pub mod list;
pub mod mask;
pub mod object;
pub mod store;
pub mod suggestion;
pub mod terminal;
pub mod text;
