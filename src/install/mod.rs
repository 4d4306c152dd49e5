//! The manifests that `rollscope install` prints: what runs the `controller`, and the `rbac` rules for it and for people.

pub(crate) mod controller;
pub(crate) mod rbac;
