//! `podsane export`.

use std::path::PathBuf;

use anyhow::Result;
use podsane_engine::policy::{BUILT_IN_COMPONENT, BUILT_IN_KUBEWARDEN};
use podsane_objects::files;

use super::output::Exit;

#[derive(clap::Args)]
pub struct ExportArgs {
    /// Which build of the policy
    #[arg(value_enum)]
    build: Build,

    /// Where to write it
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Build {
    /// The WIT component that podsane itself runs
    Component,
    /// A waPC module for stock Kubewarden, with its metadata
    Kubewarden,
}

pub fn run(args: &ExportArgs) -> Result<Exit> {
    let wasm = match args.build {
        Build::Component => BUILT_IN_COMPONENT,
        Build::Kubewarden => BUILT_IN_KUBEWARDEN,
    };
    files::replace(&args.output, |out| out.write_all(wasm))?;
    Ok(Exit::Clean)
}
