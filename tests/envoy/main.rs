//! Releases under real requests, through an Envoy that istiod configures: `cargo test --test envoy -- --ignored`.
//!
//! They need `pilot-discovery` and `envoy` on `PATH`, beside what the real-cluster tests need. Those of the companion
//! need stock Kruise too, as `kruise` says. Each test runs in a network namespace of its own.
#![cfg(test)]

#[path = "../cluster/app.rs"]
#[expect(dead_code, reason = "the real-cluster tests use the rest")]
mod app;
mod beside_kruise;
mod companion;
#[path = "../cluster/first_release.rs"]
mod first_release;
#[path = "../cluster/harness/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the real-cluster tests use the rest")]
mod harness;
mod history;
mod kruise;
mod late_routes;
mod mesh;
mod pods;
mod routing;
