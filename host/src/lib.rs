//! The podsane command. Its interfaces are the command line, the JSON report and `wit/`, not this library.

mod baseline;
mod command;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod report;
mod scan;
mod serve;
mod state;

pub use command::run;
