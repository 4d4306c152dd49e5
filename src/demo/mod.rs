//! A simulated cluster inside the process.

pub(crate) mod world;
