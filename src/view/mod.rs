//! A release as the console and `get` show it. Pure.
//!
//! `release` is the open release, made of `steps`, `sides`, `rules`, `pods` and `images`. `row` is a line of the list.
//! `json` is both as `get -o json` prints them.

pub(crate) mod events;
pub(crate) mod images;
pub(crate) mod json;
pub(crate) mod logs;
pub(crate) mod pods;
pub(crate) mod release;
pub(crate) mod row;
pub(crate) mod rules;
pub(crate) mod sides;
pub(crate) mod steps;
#[cfg(test)]
mod tests;
