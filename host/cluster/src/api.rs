//! Requests to an API server, and their retries.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, USER_AGENT,
};
use hyper::http::request::Builder;
use hyper::{Method, Request, StatusCode};
use kube::client::Body;
use kube::core::Status;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::backoff::backoff;
use crate::credentials::Credentials;
use crate::failure::Failure;
use crate::kubeconfig::ClusterOptions;

const CONNECT_TIME: Duration = Duration::from_secs(5);

/// How long to wait for an answer that costs the server little.
pub const SHORT_WAIT: Duration = Duration::from_secs(15);

/// How often a read is sent again: as often as kubectl does when the server asks for it, and otherwise for 1.5 s.
const MOST_INVITED_RETRIES: u32 = 10;
const MOST_OWN_RETRIES: u32 = 4;
const FIRST_RETRY: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Api {
    credentials: Arc<Credentials>,
    pub server: String,
    pub context: Option<String>,
    /// The namespace of the context, or of the pod that podsane runs in.
    pub default_namespace: String,
}

#[derive(Clone, Copy)]
pub enum Write<'a> {
    Create(&'a Value),
    Replace(&'a Value),
    MergePatch(&'a Value),
    /// Server-side apply, which creates the object or replaces the fields that podsane wrote before.
    Apply(&'a Value),
    Delete,
}

struct FailedTry {
    failure: Failure,
    is_transient: bool,
    retry_after: Option<Duration>,
}

impl From<Failure> for FailedTry {
    fn from(failure: Failure) -> Self {
        Self {
            is_transient: matches!(failure, Failure::Unreachable(_)),
            retry_after: None,
            failure,
        }
    }
}

impl From<kube::Error> for FailedTry {
    fn from(error: kube::Error) -> Self {
        Failure::from(error).into()
    }
}

impl Api {
    /// Runs the credential plugin, if there is one, and sends nothing yet.
    pub async fn new(options: &ClusterOptions) -> Result<Self> {
        let (mut config, context) = options.resolve()?;
        config.connect_timeout = Some(CONNECT_TIME);
        // kube would repeat a 503 for longer than any caller waits, and the server's message would be lost.
        config.default_retry = false;
        config.headers.push((
            USER_AGENT,
            HeaderValue::from_static(concat!("podsane/", env!("CARGO_PKG_VERSION"))),
        ));
        let server = config
            .cluster_url
            .to_string()
            .trim_end_matches('/')
            .to_owned();
        let default_namespace = config.default_namespace.clone();
        let credentials = Credentials::new(config)
            .await
            .with_context(|| format!("the credentials for {server}"))?;
        Ok(Self {
            credentials: Arc::new(credentials),
            server,
            context,
            default_namespace,
        })
    }

    /// Tries again after a lost connection or a server's error, for as long as `wait` allows.
    pub(crate) async fn get(&self, path: &str, wait: Duration) -> Result<Bytes, Failure> {
        let deadline = Instant::now() + wait;
        let mut retries = 0;
        loop {
            let failed =
                match timeout_at(deadline, self.fetch(Request::get(path), Vec::new())).await {
                    Ok(Ok(body)) => return Ok(body),
                    Ok(Err(failed)) => failed,
                    Err(_) => return Err(Failure::silent(wait)),
                };
            let most = if failed.retry_after.is_some() {
                MOST_INVITED_RETRIES
            } else {
                MOST_OWN_RETRIES
            };
            let pause = failed
                .retry_after
                .unwrap_or_else(|| backoff(retries, FIRST_RETRY, wait));
            // Twice the pause leaves time for the answer.
            let has_time =
                pause.saturating_mul(2) < deadline.saturating_duration_since(Instant::now());
            if !(failed.is_transient && retries < most && has_time) {
                return Err(failed.failure);
            }
            retries += 1;
            sleep(pause).await;
        }
    }

    /// Makes one try only. A review's fresh reads must not add to the load of a server in trouble.
    pub(crate) async fn get_once(&self, path: &str, wait: Duration) -> Result<Bytes, Failure> {
        within(wait, self.fetch(Request::get(path), Vec::new())).await
    }

    pub async fn get_json<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        serde_json::from_slice(&self.get(path, SHORT_WAIT).await?).map_err(Failure::malformed)
    }

    /// The answer is asked for uncompressed, since the client would stop after the first of a watch's gzip members.
    pub(crate) async fn stream(&self, path: &str, wait: Duration) -> Result<Body, Failure> {
        within(
            wait,
            self.send(
                Request::get(path).header(ACCEPT_ENCODING, "identity"),
                Vec::new(),
            ),
        )
        .await
    }

    /// A write is sent once, since a write whose answer was lost may have been made. The path must have no query.
    pub async fn write(&self, path: &str, write: Write<'_>) -> Result<(), Failure> {
        const MANAGER: &str = "?fieldManager=podsane";
        let (method, query, content_type, body) = match write {
            Write::Create(body) => (Method::POST, MANAGER, "application/json", Some(body)),
            Write::Replace(body) => (Method::PUT, MANAGER, "application/json", Some(body)),
            Write::MergePatch(body) => (
                Method::PATCH,
                MANAGER,
                "application/merge-patch+json",
                Some(body),
            ),
            Write::Apply(body) => (
                Method::PATCH,
                "?fieldManager=podsane&force=true",
                "application/apply-patch+yaml",
                Some(body),
            ),
            Write::Delete => (Method::DELETE, "", "application/json", None),
        };
        let request = Request::builder()
            .method(method)
            .uri(format!("{path}{query}"));
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        within(
            SHORT_WAIT,
            self.fetch(request.header(CONTENT_TYPE, content_type), body),
        )
        .await
        .map(drop)
    }

    async fn fetch(&self, request: Builder, body: Vec<u8>) -> Result<Bytes, FailedTry> {
        Ok(self.send(request, body).await?.collect().await?.to_bytes())
    }

    async fn send(&self, mut request: Builder, body: Vec<u8>) -> Result<Body, FailedTry> {
        let session = self.credentials.session().await?;
        if let Some(bearer) = &session.bearer {
            request = request.header(AUTHORIZATION, bearer);
        }
        let request = request
            .header(ACCEPT, "application/json")
            .body(Body::from(body));
        let response = session
            .client
            .send(request.map_err(|error| Failure::Other(error.to_string()))?)
            .await?;
        let code = response.status();
        if code.is_success() {
            return Ok(response.into_body());
        }
        let is_renewed = code == StatusCode::UNAUTHORIZED && self.credentials.discard(&session);
        let retry_after = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let body = response.into_body().collect().await?.to_bytes();
        // A proxy in the way answers with a page of its own.
        let message = serde_json::from_slice(&body)
            .ok()
            .map(|status: Status| status.message);
        let message = message
            .filter(|text| !text.is_empty())
            .unwrap_or_else(|| code.to_string());
        Err(FailedTry {
            failure: Failure::of(Status::failure(&message, "").with_code(code.as_u16())),
            is_transient: is_renewed
                || code.is_server_error()
                || code == StatusCode::TOO_MANY_REQUESTS,
            retry_after: retry_after.map(Duration::from_secs),
        })
    }
}

async fn within<T>(
    wait: Duration,
    request: impl Future<Output = Result<T, FailedTry>>,
) -> Result<T, Failure> {
    timeout(wait, request)
        .await
        .map_err(|_| Failure::silent(wait))?
        .map_err(|failed| failed.failure)
}

/// Text as one segment of a path, or one value of a query.
pub fn escaped(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    utf8_percent_encode(text, RESERVED)
}
