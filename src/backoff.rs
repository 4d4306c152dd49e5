//! How long to wait before trying again.

use std::time::Duration;

/// A delay that doubles with each failure in a row, up to a limit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub(crate) first: Duration,
    pub(crate) longest: Duration,
}

impl Backoff {
    /// The delay after a failure that followed `earlier_failures` others.
    pub(crate) fn delay(self, earlier_failures: u32) -> Duration {
        self.first.saturating_mul(2_u32.saturating_pow(earlier_failures)).min(self.longest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delay_doubles_up_to_its_limit() {
        let backoff = Backoff { first: Duration::from_secs(5), longest: Duration::from_secs(300) };
        assert_eq!([0, 1, 5, 6, u32::MAX].map(|failures| backoff.delay(failures).as_secs()), [5, 10, 160, 300, 300]);
    }
}
