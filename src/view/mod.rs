//! A release as the console and `get` show it. Pure.
//!
//! `release` is the open release, made of `steps`, `sides`, `rules` and `pods`. `row` is a line of the list.
//! `reading` picks the figures that either shows, and `failures` says why a canary fails.
//! `json` is both as `get -o json` prints them. `history` has past releases in words, and its two neighbours as `-o` prints them.

pub(crate) mod events;
mod failures;
pub(crate) mod history;
pub(crate) mod history_json;
pub(crate) mod history_markdown;
pub(crate) mod json;
pub(crate) mod logs;
mod pods;
mod reading;
mod release;
mod row;
mod rules;
mod sides;
mod steps;
#[cfg(test)]
mod tests;

pub(crate) use self::events::{EventFilter, TimelineEvent};
pub(crate) use self::failures::{FailuresView, PodFailuresView};
pub(crate) use self::logs::{LineSplitter, LogLine, LogSource, MOST_LINES, MOST_PODS};
pub(crate) use self::pods::PodView;
pub(crate) use self::reading::Reading;
pub(crate) use self::release::ReleaseView;
pub(crate) use self::row::{RolloutSummary, Row, merged, with_readings};
pub(crate) use self::rules::RuleView;
pub(crate) use self::sides::SideView;
pub(crate) use self::steps::{StepProgress, StepView, StepWait};
