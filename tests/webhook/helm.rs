//! The chart as the real Helm renders it, and its use on a control plane that has no kubelet.

use std::path::PathBuf;
use std::process::Command;

use super::*;
use crate::harness::{Run, repository};
use crate::lab::{Lab, items};

/// Each setting is a value for `--set`, or else a flag.
pub fn helm(helm: &Path, settings: &[&str]) -> Run {
    let mut command = Command::new(helm);
    command
        .env("KUBECONFIG", "/nonexistent/kubeconfig")
        .current_dir(repository());
    command.args(["template", "podsane", "deploy/chart", "--namespace=guard"]);
    let flag = |setting: &&str| {
        if setting.starts_with("--") {
            setting.to_string()
        } else {
            format!("--set={setting}")
        }
    };
    Run::of(command.args(settings.iter().map(flag)), b"")
}

pub struct Rendered(pub Vec<Value>);

impl Rendered {
    pub fn with(program: &Path, settings: &[&str]) -> Self {
        let run = helm(program, settings);
        assert_eq!(run.exit, 0, "{run:#?}");
        Self(serde_saphyr::from_multiple(&run.stdout).unwrap())
    }

    pub fn find(&self, kind: &str) -> Option<&Value> {
        self.0.iter().find(|object| object["kind"] == kind)
    }

    /// In the first object of the kind that has the field.
    #[track_caller]
    pub fn at(&self, kind: &str, pointer: &str) -> &Value {
        self.0
            .iter()
            .filter(|object| object["kind"] == kind)
            .find_map(|object| object.pointer(pointer))
            .unwrap()
    }

    pub fn decoded(&self, kind: &str, pointer: &str) -> String {
        String::from_utf8(
            BASE64_STANDARD
                .decode(self.at(kind, pointer).as_str().unwrap())
                .unwrap(),
        )
        .unwrap()
    }

    pub fn write_policies(&self, folder: &Path) -> String {
        let text = self
            .at("ConfigMap", "/data/policies.yaml")
            .as_str()
            .unwrap();
        format!(
            "--policies={}",
            write(folder, "policies.yaml", text).display()
        )
    }

    /// The container's flags for a server on loopback, with the folder in place of its volumes.
    pub fn args(&self, folder: &Path, kubeconfig: &Path) -> Vec<String> {
        self.write_policies(folder);
        let here = folder.to_str().unwrap();
        let args = items(self.at("Deployment", "/spec/template/spec/containers/0/args"));
        let args = args.iter().skip(1).map(|arg| arg.as_str().unwrap());
        args.filter(|arg| {
            !["--addr=", "--port=", "--probe-port="]
                .iter()
                .any(|flag| arg.starts_with(flag))
        })
        .map(|arg| {
            arg.replace("/etc/podsane/tls", here)
                .replace("/etc/podsane/policies", here)
        })
        .chain([format!("--kubeconfig={}", kubeconfig.display())])
        .collect()
    }

    /// Applies all but the registrations, and returns a kubeconfig of the chart's service account.
    pub fn install(&self, lab: &Lab) -> PathBuf {
        apply(
            lab,
            &[],
            &self
                .0
                .iter()
                .filter(|object| object.get("webhooks").is_none())
                .cloned()
                .collect::<Vec<_>>(),
        );
        let token = lab
            .kubectl(&["create", "token", "podsane", "-n", "guard"], "")
            .stdout;
        lab.kubeconfig_with_token("podsane", token.trim())
    }

    /// With no kubelet the Service leads nowhere, so the webhooks go to an address on loopback.
    pub fn registrations_at(&self, address: &str, authority_pem: &str) -> Vec<Value> {
        let mut registrations: Vec<_> = self
            .0
            .iter()
            .filter(|object| object.get("webhooks").is_some())
            .cloned()
            .collect();
        for webhook in registrations
            .iter_mut()
            .flat_map(|object| object["webhooks"].as_array_mut().unwrap())
        {
            let url = format!(
                "https://{address}{}",
                webhook["clientConfig"]["service"]["path"].as_str().unwrap()
            );
            webhook["clientConfig"] =
                json!({"url": url, "caBundle": BASE64_STANDARD.encode(authority_pem)});
        }
        registrations
    }
}

#[track_caller]
pub fn apply(lab: &Lab, args: &[&str], objects: &[Value]) {
    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
    let run = lab.kubectl(
        &[
            &[
                "apply",
                "--warnings-as-errors",
                "--validate=strict",
                "-f",
                "-",
            ],
            args,
        ]
        .concat(),
        &list,
    );
    assert_eq!(run.exit, 0, "{run:#?}");
}
