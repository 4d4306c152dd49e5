//! What is wrong with an object, and what to do about it.
//!
//! Validation, routing, the controller's status and the findings all use [`Problem`]. It becomes a sentence only where
//! it is shown.

pub(crate) mod id;

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::id::ProblemId;
use self::id::Severity;

/// The status of a stuck release stores one, so fields may be added but never changed.
///
/// Its strings come from the cluster: print them through `text::line`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{object}: {}", self.without_object())]
pub(crate) struct Problem {
    pub(crate) id: ProblemId,
    /// The object to look at.
    pub(crate) object: ObjectName,
    /// Boxed, like the names in `object`, to keep a `Result` with a problem in it small.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) field: Option<Box<Field>>,
    /// A clause about the object or the field: `it does not exist`.
    pub(crate) cause: String,
    /// What the user can do: `create it`.
    pub(crate) remedy: String,
}

/// An object in the Rollout's namespace, or in one that the cause names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, derive_more::Display)]
#[display("{kind} {name}")]
pub(crate) struct ObjectName {
    pub(crate) kind: Box<str>,
    pub(crate) name: Box<str>,
}

/// The part of an object that has the problem.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Field {
    /// As the user's API version spells it: `spec.strategy.canary.steps[0].replicas`.
    Path(String),
    /// A key of a Rollout's `additionalParams`.
    Param(String),
    /// A rule of a VirtualService.
    Rule { protocol: String, index: usize, name: Option<String> },
}

impl Problem {
    pub(crate) fn new(
        id: ProblemId,
        on: impl Into<ObjectName>,
        cause: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Problem { id, object: on.into(), field: None, cause: cause.into(), remedy: remedy.into() }
    }

    pub(crate) fn at(self, field: Field) -> Problem {
        Problem { field: Some(Box::new(field)), ..self }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.id.severity() == Severity::Error
    }

    /// The field and the cause, for where the object and the remedy are shown apart.
    pub(crate) fn message(&self) -> String {
        match &self.field {
            Some(field) => format!("{field}: {}", self.cause),
            None => self.cause.clone(),
        }
    }

    /// All but the object, for where it is plain which one is meant.
    pub(crate) fn without_object(&self) -> String {
        format!("{}; {}", self.message(), self.remedy)
    }
}

impl ObjectName {
    pub(crate) fn new(kind: impl fmt::Display, name: &str) -> ObjectName {
        ObjectName { kind: kind.to_string().into(), name: name.into() }
    }
}

impl From<&Value> for ObjectName {
    fn from(object: &Value) -> ObjectName {
        let (kind, name) = (&object["kind"], &object["metadata"]["name"]);
        ObjectName::new(kind.as_str().unwrap_or_default(), name.as_str().unwrap_or_default())
    }
}

impl Field {
    /// From the root of the object, as the API server names a field that it refuses.
    pub(crate) fn path(&self) -> String {
        match self {
            Field::Path(path) => path.clone(),
            Field::Param(key) => format!("spec.strategy.canary.trafficRoutings[0].additionalParams[{key}]"),
            Field::Rule { protocol, index, .. } => format!("spec.{protocol}[{index}]"),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Field::Path(text) | Field::Param(text) => f.write_str(text),
            Field::Rule { protocol, index, name: None } => write!(f, "{protocol}[{index}]"),
            Field::Rule { protocol, index, name: Some(name) } => write!(f, "{protocol}[{index}] ({name})"),
        }
    }
}
