//! The controller: observe, decide in a pure function, write.

pub(crate) mod decision;
