//! Why a request failed, in the kinds that callers tell apart.

use serde::Deserialize;

use crate::api::kind::Kind;
use crate::release::sources::{Found, ReadError};

/// Each holds a whole sentence, which is the API server's own where it gave one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum ClusterError {
    #[error("{0}")]
    NotFound(String),
    /// The object has changed since it was read, or exists already.
    #[error("{0}")]
    Conflict(String),
    /// The message names the verb and the resource that the user's roles lack.
    #[error("{0}")]
    Forbidden(String),
    /// Validation, a webhook or `--read-only` said no. Nothing was changed.
    #[error("{0}")]
    Refused(String),
    /// No usable answer came. A write may or may not have been made.
    #[error("{0}")]
    Unreachable(String),
    /// An object came, but not in the shape of its kind.
    #[error("{0}")]
    Unreadable(String),
}

/// The API server's account of a failure.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    pub(super) code: u16,
    pub(super) message: String,
}

impl ClusterError {
    pub(super) fn of_reply(code: http::StatusCode, body: &[u8]) -> ClusterError {
        let message = serde_json::from_slice::<Status>(body).unwrap_or_default().message;
        let message = if message.is_empty() { format!("the API server answered {code}") } else { message };
        Status { code: code.as_u16(), message }.into()
    }

    /// The outer layers of a transport error say little, so this gives the innermost cause.
    pub(crate) fn of_transport(error: &(dyn std::error::Error + 'static)) -> ClusterError {
        ClusterError::Unreachable(format!("cannot reach the API server: {}", ClusterError::root_cause(error)))
    }

    pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
        std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
    }

    pub(super) fn no_rollout(namespace: &str, name: &str) -> ClusterError {
        ClusterError::NotFound(format!(
            "there is no Rollout {name:?} in namespace {namespace}; `rollscope get -A` lists them"
        ))
    }

    /// What a 404 on a whole collection means.
    pub(super) fn not_served(kind: Kind) -> ClusterError {
        ClusterError::NotFound(kind.not_served().without_object())
    }

    pub(super) fn unreadable_rollout(name: &str, error: &serde_json::Error) -> ClusterError {
        ClusterError::Unreadable(format!("cannot read Rollout {name}: {error}"))
    }

    /// What the failure to read some objects of a kind means for a snapshot.
    pub(super) fn into_found<T>(self, kind: Kind) -> Found<T> {
        match self {
            ClusterError::NotFound(_) if self == ClusterError::not_served(kind) => Err(ReadError::NotServed),
            ClusterError::NotFound(_) => Ok(Vec::new()),
            other => Err(ReadError::Failed(other.to_string())),
        }
    }
}

impl From<Status> for ClusterError {
    fn from(Status { code, message }: Status) -> ClusterError {
        match code {
            401 => ClusterError::Unreachable(format!(
                "the API server does not accept your credentials ({message}); log in"
            )),
            404 => ClusterError::NotFound(message),
            409 => ClusterError::Conflict(message),
            _ if message.starts_with("admission webhook") => ClusterError::Refused(message),
            403 => ClusterError::Forbidden(message),
            429 | 502.. => ClusterError::Unreachable(message),
            _ => ClusterError::Refused(message),
        }
    }
}
