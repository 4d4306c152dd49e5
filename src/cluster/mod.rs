//! Connecting to a cluster, watching it, and the operator's writes.
