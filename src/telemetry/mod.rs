//! Measured traffic.

mod feed;

pub(crate) use feed::{DEFAULT_WINDOW, Feed, measure};
