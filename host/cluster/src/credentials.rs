//! Gets a user's token or certificate, and a new one when it expires or is refused.
//!
//! kube can do most of this, but it runs a credential plugin three times, never again after a 401, and sends the
//! newline at the end of a token file.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::HeaderValue;
use k8s_openapi::jiff::Timestamp;
use kube::config::ExecConfig;
use kube::{Client, Config};
use parking_lot::Mutex;
use rustls::crypto::CryptoProvider;
use secrecy::{ExposeSecret, SecretString};
use tokio::task::spawn_blocking;

use crate::failure::{Failure, version_1_certificate};
use crate::kubeconfig::is_empty_path;
use crate::plugin::{self, Credential};

/// A kubelet replaces a pod's token long before it expires.
const TOKEN_FILE_LIFETIME: Duration = Duration::from_secs(60);

/// A request must reach the server before its credential expires.
const EXPIRY_MARGIN: Duration = Duration::from_secs(10);

/// A credential is kept at least this long, so that a plugin whose tokens are refused does not run for each request.
const SHORTEST_SESSION: Duration = Duration::from_secs(5);

pub struct Credentials(Arc<Shared>);

struct Shared {
    /// The configuration, without the token file or plugin that `source` holds.
    config: Config,
    source: CredentialSource,
    current: Mutex<Arc<Session>>,
    /// Held during a renewal. It holds the time and reason of the last one, if that failed.
    renewal: Mutex<Option<(Instant, Failure)>>,
}

enum CredentialSource {
    /// kube sends what the kubeconfig holds.
    Kubeconfig,
    TokenFile(String),
    Plugin(Box<ExecConfig>),
}

/// A client with one credential.
pub struct Session {
    pub client: Client,
    pub bearer: Option<HeaderValue>,
    started: Instant,
    /// By the wall clock, which also runs while a laptop sleeps.
    expires: Option<Timestamp>,
    is_refused: AtomicBool,
}

impl Credentials {
    pub async fn new(mut config: Config) -> Result<Self> {
        // kube takes the process's provider, and panics when a build has two and none is chosen.
        let _ = crypto_provider().install_default();
        let source = CredentialSource::take_from(&mut config);
        spawn_blocking(move || {
            let current = Mutex::new(Arc::new(source.start_session(&config, None)?));
            Ok(Self(Arc::new(Shared {
                config,
                source,
                current,
                renewal: Mutex::new(None),
            })))
        })
        .await?
    }

    pub async fn session(&self) -> Result<Arc<Session>, Failure> {
        let current = self.0.current.lock().clone();
        if !current.is_over() {
            return Ok(current);
        }
        // This runs on a thread, so that a request which times out leaves the plugin running for the next one.
        let shared = self.0.clone();
        spawn_blocking(move || shared.renew())
            .await
            .map_err(|error| Failure::Other(error.to_string()))?
    }

    /// Notes a 401. Returns whether the next request will have a new credential.
    pub fn discard(&self, session: &Session) -> bool {
        session.is_refused.store(
            !matches!(self.0.source, CredentialSource::Kubeconfig),
            Ordering::Relaxed,
        );
        session.is_over()
    }
}

impl Shared {
    fn renew(&self) -> Result<Arc<Session>, Failure> {
        let mut last_failure = self.renewal.lock();
        let old = self.current.lock().clone();
        if !old.is_over() {
            return Ok(old);
        }
        if let Some((_, failure)) = last_failure
            .as_ref()
            .filter(|(at, _)| at.elapsed() < SHORTEST_SESSION)
        {
            return Err(failure.clone());
        }
        let renewed = self
            .source
            .start_session(&self.config, Some(&old))
            .map(Arc::new);
        let renewed = renewed
            .map_err(|error| Failure::Other(format!("cannot renew the credentials: {error:#}")));
        *last_failure = renewed
            .as_ref()
            .err()
            .map(|failure| (Instant::now(), failure.clone()));
        renewed.inspect(|session| *self.current.lock() = session.clone())
    }
}

impl Session {
    fn is_over(&self) -> bool {
        let is_expiring = self
            .expires
            .is_some_and(|expires| Timestamp::now() + EXPIRY_MARGIN >= expires);
        (is_expiring || self.is_refused.load(Ordering::Relaxed))
            && self.started.elapsed() >= SHORTEST_SESSION
    }
}

impl CredentialSource {
    fn take_from(config: &mut Config) -> Self {
        let user = &mut config.auth_info;
        // kubectl reads an empty field as an absent one.
        for secret in [
            &mut user.token,
            &mut user.password,
            &mut user.client_key_data,
        ] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
        for text in [&mut user.username, &mut user.client_certificate_data] {
            text.take_if(|text| text.is_empty());
        }
        for path in [
            &mut user.token_file,
            &mut user.client_certificate,
            &mut user.client_key,
        ] {
            path.take_if(|path| is_empty_path(path));
        }
        let is_inline =
            user.auth_provider.is_some() || user.token.is_some() || user.password.is_some();
        match (user.token_file.take(), user.exec.take()) {
            _ if is_inline => Self::Kubeconfig,
            (Some(path), _) => Self::TokenFile(path),
            (None, Some(exec)) => Self::Plugin(Box::new(exec)),
            (None, None) => Self::Kubeconfig,
        }
    }

    /// Blocks.
    fn start_session(&self, config: &Config, old: Option<&Session>) -> Result<Session> {
        let (bearer, identity, expires) = match self {
            Self::Kubeconfig => (None, None, None),
            Self::TokenFile(path) => {
                let token = fs::read_to_string(path)
                    .with_context(|| format!("cannot read the token file {path}"));
                // Some systems remove the file once the process has started.
                let bearer = token
                    .and_then(|token| bearer(&token))
                    .or_else(|e| old.and_then(|old| old.bearer.clone()).ok_or(e));
                (
                    Some(bearer?),
                    None,
                    Some(Timestamp::now() + TOKEN_FILE_LIFETIME),
                )
            }
            Self::Plugin(exec) => {
                let Credential {
                    token,
                    identity,
                    expires,
                } = plugin::run(exec)?;
                (token.as_deref().map(bearer).transpose()?, identity, expires)
            }
        };
        let client = match (identity, old) {
            (Some((certificate, key)), _) => {
                let mut config = config.clone();
                config.auth_info.client_certificate_data =
                    Some(BASE64_STANDARD.encode(certificate));
                config.auth_info.client_key_data =
                    Some(SecretString::from(BASE64_STANDARD.encode(key)));
                client(config)?
            }
            // Its open connections are still good.
            (None, Some(old)) => old.client.clone(),
            (None, None) => client(config.clone())?,
        };
        Ok(Session {
            client,
            bearer,
            started: Instant::now(),
            expires,
            is_refused: AtomicBool::new(false),
        })
    }
}

fn bearer(token: &str) -> Result<HeaderValue> {
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    let mut header = header.context("the token holds a line break or another control character")?;
    header.set_sensitive(true);
    Ok(header)
}

fn client(config: Config) -> Result<Client> {
    Client::try_from(config).map_err(|error| match error.to_string() {
        // kube blames the private key, and the error's type is private to webpki.
        text if text.contains("UnsupportedCertVersion") => anyhow!(
            "{}. A token from `kubectl create token` works too",
            version_1_certificate("the client certificate")
        ),
        text => anyhow!(text),
    })
}

#[expect(deprecated, reason = "the other provider needs a much larger C build")]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
