//! A release as the console and `get` show it. Pure.

pub(crate) mod events;
pub(crate) mod json;
pub(crate) mod logs;
pub(crate) mod release;
pub(crate) mod row;
pub(crate) mod sides;
#[cfg(test)]
pub(crate) mod tests;
