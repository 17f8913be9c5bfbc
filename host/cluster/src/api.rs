//! GET requests to an API server, and the ways in which they fail.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, anyhow};
use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::header::{ACCEPT, ACCEPT_ENCODING, HeaderValue, USER_AGENT};
use hyper::{Request, StatusCode};
use kube::Client;
use kube::client::Body;
use kube::core::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::crypto::CryptoProvider;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::ClusterOptions;

const CONNECT_TIME: Duration = Duration::from_secs(5);

/// For answers that cost the server nothing.
pub const SHORT_WAIT: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub enum Failure {
    /// RBAC's refusal, in the server's words.
    Forbidden(String),
    /// No such object, or no such resource.
    NotFound(String),
    /// The resource version or continue token is too old.
    Expired,
    Other(String),
}

impl Failure {
    pub fn of(status: Status) -> Self {
        match status.code {
            401 => Self::Other("the server did not accept the credentials (401 Unauthorized)".into()),
            403 => Self::Forbidden(status.message),
            404 | 405 => Self::NotFound(status.message),
            410 => Self::Expired,
            code => Self::Other(format!("the server answered {code}: {}", status.message)),
        }
    }

    pub fn malformed(error: impl fmt::Display) -> Self {
        Self::Other(format!("the server's answer is malformed: {error:#}"))
    }

    pub fn silent(waited: Duration) -> Self {
        Self::Other(format!("the server did not answer in {}", humantime::format_duration(waited)))
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        Self::Other(anyhow::Error::from(error).root_cause().to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden(reason) | Self::NotFound(reason) | Self::Other(reason) => f.write_str(reason),
            Self::Expired => f.write_str("the server no longer has the version that was being read"),
        }
    }
}

impl std::error::Error for Failure {}

#[derive(Clone)]
pub struct Api {
    client: Client,
    pub server: String,
    pub context: Option<String>,
}

impl Api {
    /// Runs the credential plugin, if there is one, and sends nothing yet.
    pub async fn new(options: &ClusterOptions) -> Result<Self> {
        // kube takes the process's provider, and panics when a build has two and none is chosen.
        let _ = crypto_provider().install_default();
        let (mut config, context) = options.resolve().await?;
        config.connect_timeout = Some(CONNECT_TIME);
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("podsane/", env!("CARGO_PKG_VERSION")))));
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let client = Client::try_from(config).map_err(|error| anyhow!("the credentials for {server}: {error}"))?;
        Ok(Self { client, server, context })
    }

    pub async fn get(&self, path: &str, wait: Duration) -> Result<Bytes, Failure> {
        let read = async { Ok(self.send(Request::get(path)).await?.collect().await?.to_bytes()) };
        timeout(wait, read).await.map_err(|_| Failure::silent(wait))?
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        serde_json::from_slice(&self.get(path, SHORT_WAIT).await?).map_err(Failure::malformed)
    }

    /// Uncompressed, since the client would stop after the first of a watch's gzip members.
    pub async fn stream(&self, path: &str, wait: Duration) -> Result<Body, Failure> {
        let request = Request::get(path).header(ACCEPT_ENCODING, "identity");
        timeout(wait, self.send(request)).await.map_err(|_| Failure::silent(wait))?
    }

    async fn send(&self, request: hyper::http::request::Builder) -> Result<Body, Failure> {
        let request = request.header(ACCEPT, "application/json").body(Body::empty());
        let response = self.client.send(request.map_err(|error| Failure::Other(error.to_string()))?).await?;
        let code = response.status();
        if code == StatusCode::OK {
            return Ok(response.into_body());
        }
        let body = response.into_body().collect().await?.to_bytes();
        // A proxy in the way answers with a page of its own.
        let message = serde_json::from_slice(&body).ok().map(|status: Status| status.message);
        let message = message.filter(|text| !text.is_empty()).unwrap_or_else(|| code.to_string());
        Err(Failure::of(Status::failure(&message, "").with_code(code.as_u16())))
    }
}

#[expect(deprecated, reason = "the other provider needs a much larger C build")]
pub fn crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Text as one segment of a path, or one value of a query.
pub fn escaped(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}
