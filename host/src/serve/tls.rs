//! The server's certificate, and the authorities of its clients.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use podsane_cluster::crypto_provider;
use podsane_objects::files::read_text;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use tracing::{error, info};

use super::changes::WatchedFiles;
use super::logging;
use super::metrics::Metrics;
use super::options::ServeOptions;

pub struct Tls {
    files: Files,
    current: Mutex<TlsAcceptor>,
    first_watched: Mutex<WatchedFiles>,
}

struct Files {
    certificate: PathBuf,
    key: PathBuf,
    client_authorities: Option<PathBuf>,
}

impl Tls {
    /// None for plain HTTP.
    pub fn from_options(options: &ServeOptions) -> Result<Option<Arc<Self>>> {
        let Some((certificate, key)) = options.cert_file.clone().zip(options.key_file.clone())
        else {
            return Ok(None);
        };
        let files = Files {
            certificate,
            key,
            client_authorities: options.client_ca_file.clone(),
        };
        let first_watched = Mutex::new(files.watched());
        Ok(Some(Arc::new(Self {
            current: Mutex::new(files.read()?),
            files,
            first_watched,
        })))
    }

    pub fn acceptor(&self) -> TlsAcceptor {
        self.current.lock().clone()
    }

    /// Files that do not load leave the last good ones in use.
    pub async fn keep_current(self: Arc<Self>, metrics: Arc<Metrics>) {
        let mut watched = std::mem::take(&mut *self.first_watched.lock());
        loop {
            watched.changed().await;
            watched = self.files.watched();
            let read = self.files.read();
            metrics.set_reload_failing("certificate", read.is_err());
            match read {
                Ok(acceptor) => {
                    *self.current.lock() = acceptor;
                    info!("certificate reloaded");
                }
                Err(error) => error!(
                    reason = logging::text(&error),
                    "certificate was not reloaded"
                ),
            }
        }
    }
}

impl Files {
    fn watched(&self) -> WatchedFiles {
        let mut watched = WatchedFiles::default();
        watched.add(
            [self.certificate.clone(), self.key.clone()]
                .into_iter()
                .chain(self.client_authorities.clone()),
        );
        watched
    }

    fn read(&self) -> Result<TlsAcceptor> {
        let provider = Arc::new(crypto_provider());
        let clients = match &self.client_authorities {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(file) => {
                let mut roots = RootCertStore::empty();
                for certificate in certificates(file)? {
                    roots
                        .add(certificate)
                        .with_context(|| file.display().to_string())?;
                }
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                    .build()?
            }
        };
        let chain = certificates(&self.certificate)?;
        let key = key(&self.key)?;
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain, key)
            .with_context(|| {
                format!(
                    "{} is not the key of {}",
                    self.key.display(),
                    self.certificate.display()
                )
            })?;
        // In order of preference. Over HTTP/1.1 a review needs no second thread.
        config.alpn_protocols = vec![b"http/1.1".to_vec(), b"h2".to_vec()];
        Ok(Arc::new(config).into())
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = || {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(read_text(file)?.as_bytes())
            .collect::<Result<_, _>>()?;
        ensure!(!chain.is_empty(), "it holds no certificate in PEM");
        Ok(chain)
    };
    read().with_context(|| file.display().to_string())
}

fn key(file: &Path) -> Result<PrivateKeyDer<'static>> {
    let parse = |text: String| {
        PrivateKeyDer::from_pem_slice(text.as_bytes())
            .ok()
            .context("it holds no private key in PEM")
    };
    read_text(file)
        .and_then(parse)
        .with_context(|| file.display().to_string())
}
