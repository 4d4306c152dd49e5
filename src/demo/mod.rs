//! The simulated cluster and its scenarios.
