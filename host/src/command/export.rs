//! `podsane export`.

use std::path::PathBuf;

use anyhow::Result;
use podsane_engine::policy::{BUILT_IN_COMPONENT, BUILT_IN_KUBEWARDEN};
use podsane_objects::files;

use super::output::{Exit, print};
use crate::overwrite::ensure_no_input_data;

#[derive(clap::Args)]
pub struct ExportArgs {
    /// What to write
    #[arg(value_enum)]
    what: Export,

    /// The file to write. Without it the script is printed
    #[arg(short, long, value_name = "FILE", required_if_eq_any = [("what", "component"), ("what", "kubewarden")])]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Export {
    /// The WIT component that podsane itself runs
    Component,
    /// A waPC module for stock Kubewarden, with its metadata
    Kubewarden,
    /// A shell script that collects a node's leases, sandboxes and kube-proxy rules into a folder
    NodeScript,
}

pub fn run(args: &ExportArgs) -> Result<Exit> {
    let content = match args.what {
        Export::Component => BUILT_IN_COMPONENT,
        Export::Kubewarden => BUILT_IN_KUBEWARDEN,
        Export::NodeScript => include_bytes!("collect-node.sh"),
    };
    match &args.output {
        Some(file) => {
            ensure_no_input_data(file)?;
            files::replace(file, |out| out.write_all(content))?;
        }
        None => print(|out, _| out.write_all(content))?,
    }
    Ok(Exit::Clean)
}
