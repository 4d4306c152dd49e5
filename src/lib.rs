//! A terminal console and controller for canary releases with Kruise Rollouts and Istio.
//!
//! The product is the `rollscope` binary; this library offers only its entry point.
//! A module imports only from the rows above it, and from its own row.
//!
//! | Module | Job |
//! |---|---|
//! | `text` | Makes text from a cluster or a user safe to print |
//! | `config` | The user's config file |
//! | `backoff` | How long to wait before trying again |
//! | `problem` | The one type for what is wrong with an object, and the ids of all findings |
//! | `api` | The Rollout API, its parameters and validation, and the few fields we read of other objects |
//! | `routing` | Istio's objects as JSON: read shares, write a step, restore |
//! | `analysis` | Measured traffic and the verdict, as data |
//! | `release`, `findings`, `kruise` | A Rollout with its objects; the checks on it; what stock Kruise does differently |
//! | `history` | Past releases, and who did what in each |
//! | `view` | A release as the console and `get` show it |
//! | `preview` | A release as an action would leave it |
//! | `actions` | What an operator can ask for, and when |
//! | `init` | The manifests that `rollscope init` prints |
//! | `trace` | Where one request goes |
//! | `sim` | A simulated cluster |
//! | `cluster` | Talking to the API server: connecting, reading, watching, writing |
//! | `telemetry` | Reading the sidecars or Prometheus |
//! | `controller` | Reconciling Rollouts, and the webhooks |
//! | `install` | The manifests that `rollscope install` prints |
//! | `tui` | The console |
//! | `demo` | The demo's scenarios, on the simulated cluster |
//! | `cli` | One file for each subcommand |

mod actions;
mod analysis;
mod api;
mod backoff;
mod cli;
mod cluster;
mod config;
mod controller;
mod demo;
mod findings;
mod history;
mod init;
mod install;
mod kruise;
mod preview;
mod problem;
mod release;
mod routing;
mod sim;
mod telemetry;
mod text;
mod trace;
mod tui;
mod view;

pub use cli::run;
