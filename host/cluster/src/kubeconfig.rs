//! Finds the cluster and its user, in the order in which kubectl does.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use kube::Config;
use kube::config::{Cluster, Kubeconfig};
use podsane_objects::suggestion::unknown;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::proxy;

/// Which cluster to read. What is not given is found as kubectl finds it.
#[derive(Clone, Debug, Default)]
pub struct ClusterOptions {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// The user to act as.
    pub impersonate: Option<String>,
}

impl ClusterOptions {
    /// The configuration, and its context's name if it has one.
    pub(crate) fn resolve(&self) -> Result<(Config, Option<String>)> {
        let (mut config, context) = self.find()?;
        if self.impersonate.is_some() {
            config.auth_info.impersonate = self.impersonate.clone();
        }
        Ok((config, context))
    }

    fn find(&self) -> Result<(Config, Option<String>)> {
        let files = self.files();
        // A kubeconfig that is there and broken must not lead to another cluster than the user meant.
        let present: Vec<_> = files
            .iter()
            .filter(|file| self.kubeconfig.is_some() || file.exists())
            .collect();
        if present.is_empty() {
            let tried: Vec<_> = files
                .iter()
                .map(|file| file.display().to_string())
                .collect();
            let missing = format!("there is no kubeconfig at {}", tried.join(" or "));
            let in_pod = env::var_os("KUBERNETES_SERVICE_HOST").is_some();
            ensure!(
                in_pod && self.context.is_none(),
                "{missing}; name one with --kubeconfig"
            );
            return Ok((
                Config::incluster().context(format!("{missing}, and no service account"))?,
                None,
            ));
        }

        let mut kubeconfig = Kubeconfig::default();
        for file in present {
            // kube's errors repeat their causes, and a parser's cause may quote a line that holds a token.
            let merged = Kubeconfig::read_from(file).and_then(|next| kubeconfig.merge(next));
            kubeconfig =
                merged.map_err(|error| anyhow!("{}: {}", file.display(), first_line(&error)))?;
        }
        let context = self
            .context
            .clone()
            .or(kubeconfig.current_context.clone())
            .filter(|name| !name.is_empty());
        let context =
            context.context("the kubeconfig has no current context; name one with --context")?;
        let known: Vec<_> = kubeconfig
            .contexts
            .iter()
            .map(|named| named.name.as_str())
            .collect();
        ensure!(
            known.contains(&context.as_str()),
            unknown("context", &context, &known)
        );

        let config =
            configure(&kubeconfig, &context).with_context(|| format!("context `{context}`"))?;
        Ok((config, Some(context)))
    }

    fn files(&self) -> Vec<PathBuf> {
        match (
            &self.kubeconfig,
            env::var_os("KUBECONFIG").filter(|list| !list.is_empty()),
        ) {
            (Some(file), _) => vec![file.clone()],
            (None, Some(list)) => env::split_paths(&list).collect(),
            (None, None) => vec![env::home_dir().unwrap_or_default().join(".kube/config")],
        }
    }
}

/// As kube's `Config::from_custom_kubeconfig`, which cannot be kept from choosing the proxy.
fn configure(kubeconfig: &Kubeconfig, context: &str) -> Result<Config> {
    let context = kubeconfig
        .contexts
        .iter()
        .find(|named| named.name == context);
    let context = context
        .and_then(|named| named.context.as_ref())
        .context("it names no cluster")?;
    let cluster = kubeconfig
        .clusters
        .iter()
        .find(|named| named.name == context.cluster);
    let cluster = cluster.and_then(|named| named.cluster.as_ref());
    let cluster =
        cluster.with_context(|| format!("the kubeconfig has no cluster `{}`", context.cluster))?;
    let user = kubeconfig
        .auth_infos
        .iter()
        .find(|named| Some(&named.name) == context.user.as_ref());

    let server = cluster
        .server
        .as_deref()
        .context("its cluster has no `server`")?;
    let mut config = Config::new(
        server
            .parse()
            .context("its cluster's `server` is not a URL")?,
    );
    if let Some(namespace) = context.namespace.as_ref().filter(|name| !name.is_empty()) {
        config.default_namespace.clone_from(namespace);
    }
    config.root_cert = authorities(cluster).context("cannot read the certificate authority")?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.tls_server_name = cluster
        .tls_server_name
        .clone()
        .filter(|name| !name.is_empty());
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |name| {
        env::var(name).ok()
    })?;
    config.auth_info = user
        .and_then(|named| named.auth_info.clone())
        .unwrap_or_default();
    if let Some(exec) = config
        .auth_info
        .exec
        .as_mut()
        .filter(|exec| exec.provide_cluster_info)
    {
        exec.cluster = Some(cluster.try_into()?);
    }
    Ok(config)
}

/// The cluster's certificate authorities in DER. None stands for those of the system.
fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>> {
    let pem = match (
        cluster.certificate_authority_data.as_deref(),
        cluster.certificate_authority.as_deref(),
    ) {
        (Some(data), _) if !data.is_empty() => {
            BASE64_STANDARD.decode(data.split_whitespace().collect::<String>())?
        }
        (_, Some(file)) if !is_empty_path(file) => {
            fs::read(file).with_context(|| file.to_owned())?
        }
        _ => return Ok(None),
    };
    let certificates =
        CertificateDer::pem_slice_iter(&pem).map(|certificate| certificate.map(|der| der.to_vec()));
    Ok(Some(certificates.collect::<Result<_, _>>()?))
}

/// kube joins each relative path to the kubeconfig's folder, an empty one too.
pub fn is_empty_path(path: &str) -> bool {
    path.is_empty() || path.ends_with('/')
}

fn first_line(error: &impl ToString) -> String {
    error
        .to_string()
        .lines()
        .next()
        .unwrap_or_default()
        .to_owned()
}
