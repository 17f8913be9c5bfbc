//! The podsane command. Its interfaces are the command line, the JSON report and `wit/`, not this library.

mod admission;
mod background;
mod baseline;
mod cluster;
mod command;
mod contract;
mod files;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod guest;
mod input;
mod kind;
mod mask;
mod object;
mod policy;
mod report;
mod sandbox;
mod scan;
mod serve;
mod store;
mod suggestion;
mod terminal;

pub use command::run;
