//! Key scripts on the pure state.
