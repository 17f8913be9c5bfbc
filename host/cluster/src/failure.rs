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
        if let kube::Error::SerdeError(error) = error {
            return Self::malformed(error);
        }
        let error = anyhow::Error::from(error);
        let cause = error.root_cause();
        cause
            .downcast_ref()
            .cloned()
            .unwrap_or_else(|| Self::Unreachable(cause.to_string()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden(reason)
            | Self::NotFound(reason)
            | Self::Conflict(reason)
            | Self::Unreachable(reason)
            | Self::Other(reason) => f.write_str(reason),
            Self::Expired => {
                f.write_str("the server no longer has the version that was being read")
            }
        }
    }
}

impl std::error::Error for Failure {}
