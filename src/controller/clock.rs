//! The time of one decision.

use std::cell::Cell;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

/// Remembers the nearest deadline that it was asked about, so that no wait can be left without an alarm.
pub(crate) struct Clock {
    pub(crate) now: Timestamp,
    alarm: Cell<Option<Duration>>,
}

impl Clock {
    pub(crate) fn new(now: Timestamp) -> Clock {
        Clock { now, alarm: Cell::new(None) }
    }

    pub(crate) fn has_passed(&self, since: Timestamp, seconds: i64) -> bool {
        let left = SignedDuration::from_secs(seconds).saturating_sub(self.now.duration_since(since));
        if left.is_positive() {
            self.wake_in(left.unsigned_abs());
        }
        !left.is_positive()
    }

    pub(crate) fn wake_in(&self, delay: Duration) {
        if self.alarm.get().is_none_or(|alarm| delay < alarm) {
            self.alarm.set(Some(delay));
        }
    }

    pub(crate) fn alarm(&self) -> Option<Duration> {
        self.alarm.get()
    }
}
