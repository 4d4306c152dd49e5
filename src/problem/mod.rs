//! What is wrong with an object, and what to do about it.

pub(crate) mod id;
