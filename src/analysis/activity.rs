//! Whether requests still reach the pods of one side.

use jiff::Timestamp;

/// What the counters of a side's pods show. A new TCP connection counts as a request.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Activity {
    /// There is no source, or it has nothing from some of the pods.
    #[default]
    Unmeasured,
    /// The first readings are on their way.
    Measuring,
    Requests {
        per_second: f64,
    },
    /// No counter has moved between these two times.
    Still {
        since: Timestamp,
        until: Timestamp,
        /// What the workload's other pods got meanwhile. It is scaled down if only some of the side's pods were read.
        others_per_second: f64,
    },
}
