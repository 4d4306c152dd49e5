//! Istio's objects as JSON: read shares, write a step, restore. Pure.
