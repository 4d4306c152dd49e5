//! The Rollout API, and the few fields that we read of other objects.
//!
//! The typed structs are for reading. An object is written as the JSON that was read, so unknown fields survive.

pub(crate) mod controller_kind;
pub(crate) mod convert;
pub(crate) mod crd;
pub(crate) mod hash;
pub(crate) mod keys;
pub(crate) mod kind;
pub(crate) mod manifest;
pub(crate) mod object;
pub(crate) mod params;
pub(crate) mod pod;
pub(crate) mod rollout;
pub(crate) mod status;
pub(crate) mod validate;
pub(crate) mod workload;
pub(crate) mod write;
