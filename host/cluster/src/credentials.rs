//! Finds the cluster and the credentials, in the order in which kubectl does.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};
use podsane_objects::suggestion::unknown;

/// Which cluster to read. What is not given is found as kubectl finds it.
#[derive(Clone, Debug, Default)]
pub struct ClusterOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

impl ClusterOptions {
    /// The configuration, and its context's name if it has one.
    pub(super) async fn resolve(&self) -> Result<(Config, Option<String>)> {
        let files = self.files();
        // A kubeconfig that is there and broken must not lead to another cluster than the user meant.
        let present: Vec<_> = files.iter().filter(|file| self.kubeconfig.is_some() || file.exists()).collect();
        if present.is_empty() {
            let tried: Vec<_> = files.iter().map(|file| file.display().to_string()).collect();
            let missing = format!("there is no kubeconfig at {}", tried.join(" or "));
            let in_pod = env::var_os("KUBERNETES_SERVICE_HOST").is_some();
            ensure!(in_pod && self.context.is_none(), "{missing}; name one with --kubeconfig");
            return Ok((Config::incluster().context(format!("{missing}, and no service account"))?, None));
        }

        let mut kubeconfig = Kubeconfig::default();
        for file in present {
            // kube's errors repeat their causes, and a parser's cause may quote a line that holds a token.
            let merged = Kubeconfig::read_from(file).and_then(|next| kubeconfig.merge(next));
            kubeconfig = merged.map_err(|error| anyhow!("{}: {}", file.display(), first_line(&error)))?;
        }
        let context = self.context.clone().or(kubeconfig.current_context.clone()).filter(|name| !name.is_empty());
        let context = context.context("the kubeconfig has no current context; name one with --context")?;
        let known: Vec<_> = kubeconfig.contexts.iter().map(|named| named.name.as_str()).collect();
        ensure!(known.contains(&context.as_str()), unknown("context", &context, &known));

        let options = KubeConfigOptions { context: Some(context.clone()), ..Default::default() };
        let config = Config::from_custom_kubeconfig(kubeconfig, &options).await;
        Ok((config.map_err(|error| anyhow!("context `{context}`: {error}"))?, Some(context)))
    }

    fn files(&self) -> Vec<PathBuf> {
        match (&self.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(list)) => env::split_paths(&list).collect(),
            (None, None) => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
        }
    }
}

fn first_line(error: &impl ToString) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
