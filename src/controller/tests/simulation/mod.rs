//! The controller on the simulated cluster, with every order of events that a seed can pick.
//!
//! | File | Job |
//! |---|---|
//! | `app` | The application that is released |
//! | `runner` | Lets the controller and Kubernetes take turns, and shows each write to the judge |
//! | `proxy` | A caller's proxy, which follows routes late and endpoints at once, and what the pods count of its requests |
//! | `operator` | What people, other tools and accidents do to a release |
//! | `judge`, `violation` | The guarantees, and how they can be broken |
//! | `chaos`, `fault` | Random releases with random faults, one for each seed |
//! | `mutants` | Controllers with a planted fault, which the judge must catch |
//! | `stories` | Particular releases |
//! | `findings`, `previews` | The console's findings, previews and traces against what really happens |
//!
//! `ROLLSCOPE_SEEDS=FIRST..END` runs other seeds; a failure prints all that happened in its seed.

mod app;
mod chaos;
mod fault;
mod findings;
mod judge;
mod mutants;
mod operator;
mod previews;
mod proxy;
mod runner;
mod stories;
mod violation;
