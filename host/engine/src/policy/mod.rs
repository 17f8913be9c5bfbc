//! Configured policies: a guest, its mode, and what it is granted.

pub mod config;
mod configured;
mod load;
#[cfg(test)]
mod model_test;
mod views;

pub use self::config::{Entry, Mode, Module};
pub use self::configured::Policy;
pub use self::load::{BUILT_IN_COMPONENT, BUILT_IN_KUBEWARDEN, Policies};
