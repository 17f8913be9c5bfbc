//! Starts the real Kustomize and Helm. No other part of `check` starts a program.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};

use podsane_objects::kind::GroupKind;
use podsane_objects::mask::Selection;
use serde_json::json;

use crate::options::{RenderOptions, UnitOptions};

/// Kustomize repeats its whole path through the bases in each message, so a longer one loses its middle.
const LONGEST_MESSAGE: usize = 1000;

/// A chart often renders an object only if the cluster serves its API, and `helm template` asks no cluster. Helm is
/// told of each of these that a policy reads. An API that would make a chart assume a platform, such as OpenShift's
/// or Cilium's, is not listed.
const GUARDED_APIS: &[(&str, &str)] = &[
    ("argoproj.io/v1alpha1", "Rollout"),
    ("discovery.k8s.io/v1", "EndpointSlice"),
    ("gateway.networking.k8s.io/v1", "GRPCRoute"),
    ("gateway.networking.k8s.io/v1", "HTTPRoute"),
    ("gateway.networking.k8s.io/v1alpha2", "TCPRoute"),
    ("gateway.networking.k8s.io/v1alpha2", "TLSRoute"),
    ("gateway.networking.k8s.io/v1alpha2", "UDPRoute"),
    ("monitoring.coreos.com/v1", "PodMonitor"),
    ("monitoring.coreos.com/v1", "ServiceMonitor"),
    ("networking.k8s.io/v1", "Ingress"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
];

/// Words of a program's message, and what fixes that failure.
type Cures = &'static [(&'static str, &'static str)];

const KUSTOMIZE_CURES: Cures = &[
    (
        "is not in or below",
        "Flux builds without this restriction: pass --kustomize-arg=--load-restrictor=LoadRestrictionsNone",
    ),
    (
        "must specify --enable-helm",
        "pass --kustomize-arg=--enable-helm",
    ),
    (
        "plugins disabled",
        "if you trust its plugins, pass --kustomize-arg=--enable-alpha-plugins",
    ),
];

const GIVE_VALUES: &str =
    "if it lacks values, pass --helm-arg=--values=FILE or add ci/NAME-values.yaml to the chart";
const HELM_CURES: Cures = &[
    (
        "missing in charts/ directory",
        "run `helm dependency build` first, or pass --helm-arg=--dependency-update",
    ),
    (
        "requires kubeVersion",
        "pass --helm-arg=--kube-version=VERSION",
    ),
    ("execution error at", GIVE_VALUES),
    ("don't meet the specifications", GIVE_VALUES),
    ("nil pointer evaluating", GIVE_VALUES),
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum RenderError {
    /// Names the programs of which one is needed.
    Missing(&'static str),
    Failed(String),
}

impl From<io::Error> for RenderError {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// What a program printed.
pub struct Output {
    pub yaml: Vec<u8>,
    /// The origins that it states are relative to this folder.
    pub origins_start: PathBuf,
}

/// Kustomize has no flag that adds origins, so a temporary kustomization lists the user's and asks for them.
pub fn kustomize(folder: &Path, render: &RenderOptions) -> Result<Output, RenderError> {
    let wrapped = || {
        let wrapper = tempfile::tempdir()?;
        let start = wrapper.path().canonicalize()?;
        // Kustomize refuses an absolute path to a base.
        let up = start.components().skip(1).map(|_| Component::ParentDir);
        let relative: PathBuf = up.chain(folder.components().skip(1)).collect();
        let fields = json!({"resources": [relative.to_string_lossy()], "buildMetadata": ["originAnnotations"]});
        fs::write(start.join("kustomization.yaml"), fields.to_string())?;
        build(&start, render)
    };
    // After a failure it is built without the wrapper, so that the message names only the user's own files.
    wrapped().or_else(|_| build(folder, render))
}

fn build(folder: &Path, render: &RenderOptions) -> Result<Output, RenderError> {
    for (program, subcommand) in [("kustomize", "build"), ("kubectl", "kustomize")] {
        let mut command = Command::new(program);
        command.arg(subcommand).arg(folder);
        command.args(&render.kustomize_args);
        if let Some(yaml) = run(&mut command, KUSTOMIZE_CURES)? {
            let origins_start = folder.into();
            return Ok(Output {
                yaml,
                origins_start,
            });
        }
    }
    Err(RenderError::Missing("`kustomize` or `kubectl`"))
}

pub fn helm(
    folder: &Path,
    values: Option<&Path>,
    render: &RenderOptions,
    options: &UnitOptions,
) -> Result<Output, RenderError> {
    let mut command = Command::new("helm");
    command.arg("template").arg(folder);
    // Helm's default is the kubeconfig's namespace, which differs between machines.
    command.args(["--namespace", options.namespace.unwrap_or("default")]);
    command.arg("--skip-tests");
    command.args(api_flags(options.selection));
    if let Some(values) = values {
        // Helm reads this flag as a line of CSV, so a comma in the path would split it.
        let quoted = values.to_string_lossy().replace('"', "\"\"");
        command.arg(format!("--values=\"{quoted}\""));
    }
    // The user's arguments come last, so that they win.
    command.args(&render.helm_args);
    let yaml = run(&mut command, HELM_CURES)?.ok_or(RenderError::Missing("`helm`"))?;
    let origins_start = folder.into();
    Ok(Output {
        yaml,
        origins_start,
    })
}

/// Charts ask for an API both with and without its kind.
fn api_flags(selection: &Selection) -> impl Iterator<Item = String> {
    GUARDED_APIS
        .iter()
        .filter(|(version, kind)| selection.wants(&GroupKind::of(version, kind)))
        .map(|(version, kind)| format!("--api-versions={version},{version}/{kind}"))
}

/// Returns the program's stdout, or None if there is no such program.
fn run(command: &mut Command, cures: Cures) -> Result<Option<Vec<u8>>, RenderError> {
    // Git would otherwise ask for a password on the terminal, under the progress bar.
    command.stdin(Stdio::null()).env("GIT_TERMINAL_PROMPT", "0");
    let output = match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        started => started?,
    };
    if output.status.success() {
        return Ok(Some(output.stdout));
    }
    let mut said = error_text(&String::from_utf8_lossy(&output.stderr));
    if said.is_empty() {
        said = output.status.to_string();
    }
    let program = command.get_program().display();
    let mut message = format!("{program} says: {}", shortened(&said));
    if let Some((_, cure)) = cures.iter().find(|(words, _)| said.contains(words)) {
        message += &format!(" ({cure})");
    }
    Err(RenderError::Failed(message))
}

/// The error on one line, without the warnings that come before it.
fn error_text(stderr: &str) -> String {
    let start = stderr.find("Error:").or(stderr.find("error:"));
    let words: Vec<_> = stderr[start.unwrap_or(0)..].split_whitespace().collect();
    words.join(" ")
}

fn shortened(text: &str) -> String {
    if text.len() <= LONGEST_MESSAGE {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(LONGEST_MESSAGE / 2);
    let tail = text.ceil_char_boundary(text.len() - LONGEST_MESSAGE / 2);
    format!("{} ... {}", &text[..head], &text[tail..])
}
