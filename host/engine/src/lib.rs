//! Loads policies and runs them in a sandbox. This is the only crate that uses wasmtime.

pub mod admission;
pub mod background;
pub mod contract;
mod extension;
pub mod free_text;
pub mod guest;
pub mod policy;
pub mod reach;
pub mod sandbox;
