//! Turns the lines of a log into writes. Every line is either read or named in a remark.
//!
//! ```text
//! format -> lines -> entries -> audit or address_log -> writes, and a summary of the file
//!                           '-> unread, for the lines that are damaged
//! ```

mod address_log;
mod audit;
mod entries;
mod format;
mod lines;
mod parallel;
pub mod spans;
pub mod summary;
mod unread;

pub use self::audit::AuditReader;
pub use self::format::LogFormat;
pub use self::summary::LogSummary;
