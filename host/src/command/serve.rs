//! `podsane serve`.

use anyhow::Result;

use super::Exit;
pub use crate::serve::ServeArgs;

pub fn run(args: ServeArgs) -> Result<Exit> {
    crate::serve::run(args).map(|()| Exit::Clean)
}
