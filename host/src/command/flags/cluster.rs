//! The flags that choose a cluster.

use std::path::PathBuf;

use podsane_cluster::ClusterOptions;

#[derive(clap::Args)]
pub struct ClusterArgs {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,

    /// The user to impersonate, as in kubectl
    #[arg(long = "as", value_name = "USER")]
    pub impersonate: Option<String>,
}

impl ClusterArgs {
    /// The flags that point kubectl at the same cluster.
    pub fn kubectl_flags(&self) -> Vec<String> {
        let kubeconfig = self.kubeconfig.as_ref();
        let flags = [
            kubeconfig.map(|path| format!("--kubeconfig={}", path.display())),
            self.context.as_ref().map(|it| format!("--context={it}")),
            self.impersonate.as_ref().map(|it| format!("--as={it}")),
        ];
        flags.into_iter().flatten().collect()
    }

    pub fn resolve(&self) -> ClusterOptions {
        ClusterOptions {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
            impersonate: self.impersonate.clone(),
        }
    }
}
