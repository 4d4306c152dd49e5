//! Measured traffic, and the verdict on the canary. Pure: `telemetry` does the measuring.

mod scope;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod traffic;
pub(crate) mod verdict;

pub(crate) use scope::VerdictScope;
