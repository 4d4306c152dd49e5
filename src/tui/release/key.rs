//! The namespace and name of a Rollout.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ReleaseKey {
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl ReleaseKey {
    pub(crate) fn new(namespace: &str, name: &str) -> ReleaseKey {
        ReleaseKey { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for ReleaseKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
