//! The manifests that `rollscope install` prints.

pub(crate) mod controller;
pub(crate) mod roles;
