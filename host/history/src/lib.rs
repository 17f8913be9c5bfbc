//! Reads audit logs and address logs, and replays them together with watches and dumps.
//!
//! ```text
//! logs -> writes -> recorder -> replay -> the objects at one time
//!                                     '-> the changes that led to them, for a policy
//! ```
//!
//! A *recording* is all the writes of one input. Its files come in any order and may be pipes, so
//! the writes are sorted on disk first. Memory follows the size of the cluster, not of the logs.

mod extent;
mod levels;
mod lifecycle;
mod logs;
mod recorder;
mod remarks;
mod replay;
mod write;

pub use self::lifecycle::own_time;
pub use self::logs::{AuditReader, LogFormat, LogSummary};
pub use self::recorder::{Recorder, ReplayOptions, Replayed};
pub use self::remarks::Remarks;
pub use self::write::{Action, Write, WriteSource};
