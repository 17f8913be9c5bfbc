//! Runs a kubeconfig's credential plugin, by the protocol of client.authentication.k8s.io. kube's own code does not
//! run a plugin again after the status 401.

use std::io::{self, IsTerminal};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

pub struct Credential {
    pub token: Option<String>,
    /// A certificate and its key, in PEM.
    pub identity: Option<(String, String)>,
    pub expires: Option<Timestamp>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Time>,
}

/// Blocks. Errors name only the program, since its arguments and output may hold secrets.
pub fn run(exec: &ExecConfig) -> Result<Credential> {
    let program = exec
        .command
        .as_deref()
        .context("the credential plugin has no `command`")?;
    let is_interactive =
        exec.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
    let mut request = json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if let Some(cluster) = &exec.cluster {
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = exec
        .env
        .iter()
        .flatten()
        .filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let output = Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        // It may ask the user to open a login page.
        .stderr(Stdio::inherit())
        .output()
        .map_err(|error| {
            let hint = exec
                .install_hint
                .as_ref()
                .map(|hint| format!(". {}", hint.trim()))
                .unwrap_or_default();
            anyhow!("cannot run the credential plugin `{program}`: {error}{hint}")
        })?;
    ensure!(
        output.status.success(),
        "the credential plugin `{program}` failed ({})",
        output.status
    );

    // kubectl takes YAML too.
    let ExecCredential { status } = serde_saphyr::from_slice(&output.stdout).map_err(|_| {
        anyhow!("the credential plugin `{program}` did not print an ExecCredential with a status")
    })?;
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let token = given(status.token);
    let identity = given(status.client_certificate_data).zip(given(status.client_key_data));
    ensure!(
        token.is_some() || identity.is_some(),
        "the credential plugin `{program}` gave no token or certificate"
    );
    Ok(Credential {
        token,
        identity,
        expires: status.expiration_timestamp.map(|time| time.0),
    })
}
