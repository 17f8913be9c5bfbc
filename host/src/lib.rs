//! The podsane command. Its interfaces are the command line, the JSON report and `wit/`, not this library.

mod baseline;
mod check;
mod command;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod judge;
mod live;
mod overwrite;
mod report;
mod saved;
mod serve;
mod source;
mod state;

pub use command::run;
