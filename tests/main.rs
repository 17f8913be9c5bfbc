//! End-to-end tests of the real binary. They are one test binary because each one links wasmtime.

// Support code outside `#[test]` functions fails the same way as the tests do.
#![allow(clippy::unwrap_used)]

mod check;
mod ci;
mod control_plane;
mod formats;
mod guests;
mod harness;
mod inputs;
#[cfg(feature = "kubewarden")]
mod kubewarden;
mod lab;
mod live;
mod policies;
mod release;
mod reports;
mod sandbox;
mod webhook;
