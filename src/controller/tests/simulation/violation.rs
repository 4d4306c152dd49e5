//! How a simulated release can go wrong.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rule {
    /// A route sends requests where no pod is Ready.
    BlackHole,
    /// The canary has more traffic than any step that it may have reached gives.
    EarlyTraffic,
    /// The canary has more pods than any step that it may have reached gives.
    EarlyPods,
    /// The hold on the workload is lifted before the last step may have passed.
    EarlyPromotion,
    AdvancedWhilePaused,
    /// A canary that is cut has traffic, or gets more pods.
    CutIgnored,
    /// A pod takes twice its usual load.
    Overloaded,
    /// `maxSurge` or `maxUnavailable` is broken.
    OverBudget,
    /// Two releases steer one VirtualService at once.
    SharedRoutes,
    /// The API server refuses a write as invalid, or the write changes nothing.
    BadWrite,
    /// The controller keeps writing, or keeps waking with no release under way.
    Restless,
    /// The release does not end, though nothing is in its way.
    Unfinished,
    /// The release has ended, and the objects are not as the user has them.
    NotRestored,
}

#[derive(Debug)]
pub(super) struct Violation {
    pub(super) rule: Rule,
    pub(super) detail: String,
}

impl Rule {
    pub(super) fn broken<T>(self, detail: impl Into<String>) -> Result<T, Violation> {
        Err(Violation { rule: self, detail: detail.into() })
    }
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.detail)
    }
}
