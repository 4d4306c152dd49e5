//! A terminal console and controller for canary releases with Kruise Rollouts and Istio.
//!
//! The product is the `rollscope` binary; this library offers only its entry point.
//! Imports point up this list, never down:
//!
//! | Module | Job |
//! |---|---|
//! | `text` | Makes text from a cluster or a user safe to print |
//! | `config` | The user's config file |
//! | `api` | The Rollout API, its parameters, and the few fields we read of other objects (pure) |
//! | `routing` | Istio's objects as JSON: read shares, write a step, restore (pure) |
//! | `release` | A Rollout joined with its objects (pure) |
//! | `cluster` | Connecting, watching, and the operator's writes |
//! | `telemetry` | Measured traffic |
//! | `controller` | Observe, decide (pure), write; webhooks |
//! | `tui` | The console |
//! | `demo` | The simulated cluster |
//! | `cli` | One file for each subcommand |

mod api;
mod cli;
mod cluster;
mod config;
mod controller;
mod demo;
mod release;
mod routing;
mod telemetry;
mod text;
mod tui;

pub use cli::run;
