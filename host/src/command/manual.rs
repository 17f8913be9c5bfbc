//! Shell completions and man pages, generated from the command line's own definition.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Command;

use super::output::{Exit, print};

#[derive(clap::Args)]
pub struct CompletionsArgs {
    /// The shell to complete in
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct ManArgs {
    /// Where to write them
    folder: PathBuf,
}

pub fn completions(args: &CompletionsArgs, mut command: Command) -> Result<Exit> {
    // Into memory first, since clap_complete panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "podsane", &mut script);
    print(|out, _| out.write_all(&script))?;
    Ok(Exit::Clean)
}

pub fn man(args: &ManArgs, command: Command) -> Result<Exit> {
    fs::create_dir_all(&args.folder)
        .and_then(|()| clap_mangen::generate_to(command, &args.folder))
        .with_context(|| format!("cannot write into {}", args.folder.display()))?;
    Ok(Exit::Clean)
}
