//! Applies a recording's writes one after another, as the API server did.
//!
//! ```text
//! spool (sorted on disk) -> order -> player -> store -> the objects at one time
//!                                                   '-> changes
//! ```

pub mod changes;
pub mod missed;
pub mod order;
pub mod player;
mod record;
mod references;
mod slot;
pub mod spool;
pub mod store;
pub mod unlogged;
