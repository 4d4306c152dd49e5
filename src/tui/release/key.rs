//! The context, namespace and name of a Rollout.

use std::fmt;

use crate::view::Row;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ReleaseKey {
    pub(crate) context: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
}

impl ReleaseKey {
    pub(crate) fn new(context: &str, namespace: &str, name: &str) -> ReleaseKey {
        ReleaseKey { context: context.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub(crate) fn of(row: &Row) -> ReleaseKey {
        ReleaseKey::new(&row.context, &row.namespace, &row.name)
    }
}

impl fmt::Display for ReleaseKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
