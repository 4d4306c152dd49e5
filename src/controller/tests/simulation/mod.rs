//! The controller on the simulated cluster, with every order of events that a seed can pick.
//!
//! | File | Job |
//! |---|---|
//! | `app` | The application that is released |
//! | `runner` | Lets the controller and Kubernetes take turns, and shows each write to the judge |
//! | `operator` | What people, other tools and accidents do to a release |
//! | `judge`, `violation` | The guarantees, and how they can be broken |
//! | `chaos`, `fault` | Random releases with random faults, one for each seed |
//! | `known_faults` | What the controller still gets wrong, and the seeds therefore leave out |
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
mod known_faults;
mod mutants;
mod operator;
mod previews;
mod runner;
mod stories;
mod violation;
