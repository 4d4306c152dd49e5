//! Measured traffic, as samples for each pod.
