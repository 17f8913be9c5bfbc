//! The pages for a browser. Each is one file that loads nothing.

mod answer;
mod check;
mod page;
mod timeline;

pub use self::answer::write_answer;
pub use self::check::write;
