//! One write to the API server.

use serde_json::Value;

/// Each holds a whole object. Its `resourceVersion` guards every write but a creation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Write {
    Create(Value),
    Replace(Value),
    /// To the Rollout's `/status`.
    Status(Value),
    /// Only `apiVersion`, `kind` and `metadata` count. Dependents go in the background.
    Delete(Value),
}
