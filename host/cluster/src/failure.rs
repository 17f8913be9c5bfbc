//! The ways in which a request to an API server fails.

use std::fmt;
use std::time::Duration;

use kube::core::Status;

#[derive(Clone, Debug)]
pub enum Failure {
    /// RBAC's refusal, in the server's words.
    Forbidden(String),
    /// No such object, or no such resource.
    NotFound(String),
    /// The object already exists, or has changed since it was read.
    Conflict(String),
    /// The resource version or continue token is too old.
    Expired,
    /// No answer came, or only part of one.
    Unreachable(String),
    /// The server answered 429 or 5xx.
    Server(String),
    Other(String),
}

impl Failure {
    pub(crate) fn of(status: Status) -> Self {
        match status.code {
            401 => {
                Self::Other("the server did not accept the credentials (401 Unauthorized)".into())
            }
            403 => Self::Forbidden(status.message),
            404 | 405 => Self::NotFound(status.message),
            409 => Self::Conflict(status.message),
            410 => Self::Expired,
            code @ (429 | 500..) => {
                Self::Server(format!("the server answered {code}: {}", status.message))
            }
            code => Self::Other(format!("the server answered {code}: {}", status.message)),
        }
    }

    pub(crate) fn malformed(error: impl fmt::Display) -> Self {
        Self::Other(format!("the server's answer is malformed: {error:#}"))
    }

    pub(crate) fn silent(waited: Duration) -> Self {
        Self::Unreachable(format!(
            "the server did not answer in {}",
            humantime::format_duration(waited)
        ))
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        let cause = anyhow::Error::from(error).root_cause().to_string();
        // The error's type is private to the TLS library.
        if cause.contains("UnsupportedCertVersion") {
            return Self::Other(version_1_certificate("the server's certificate"));
        }
        Self::Unreachable(cause)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden(reason)
            | Self::NotFound(reason)
            | Self::Conflict(reason)
            | Self::Unreachable(reason)
            | Self::Server(reason)
            | Self::Other(reason) => f.write_str(reason),
            Self::Expired => {
                f.write_str("the server no longer has the version that was being read")
            }
        }
    }
}

impl std::error::Error for Failure {}

/// Why podsane cannot use a certificate, and the way round that.
pub fn version_1_certificate(which: &str) -> String {
    format!(
        "{which} is X.509 version 1, and podsane's TLS library needs version 3. Run `kubectl proxy`, and use a \
         kubeconfig whose server is the address that it prints"
    )
}
