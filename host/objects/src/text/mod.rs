//! What every reader of a file needs: the file's name, a buffer that knows its line, the limits, and how to fail.

pub mod buffer;
pub mod console;
pub mod failure;
pub mod file;
pub mod limits;
pub mod lines;
pub mod sniff;
