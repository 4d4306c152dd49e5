//! Tests on a real API server: `cargo test --test cluster -- --ignored`.
//!
//! They need `etcd`, `kube-apiserver`, `kube-controller-manager`, `kubectl`, `prometheus` and `promtool`, in
//! `$KUBEBUILDER_ASSETS` or on `PATH`.
//! `$ROLLSCOPE_TEST_CRDS` may name a folder with Istio's and Kruise's own CRDs.
#![cfg(test)]

mod admission;
mod analysis;
mod app;
mod bastion;
mod check;
mod companion;
mod contexts;
mod crd;
mod drain;
mod first_release;
mod gates;
mod harness;
mod history;
mod image;
mod install;
mod interface;
mod kubeconfig;
mod manual;
mod operator;
mod prometheus;
mod promql;
mod recovery;
mod release;
mod runtime;
mod schema;
mod scripts;
mod sidecars;
mod steering;
mod subsets;
mod survival;
mod tabs;
mod throttling;
mod trace;
mod triage;
mod upgrade;
mod versions;
mod workloads;
