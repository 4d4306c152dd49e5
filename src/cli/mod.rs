//! The command line.
//!
//! Each subcommand has a file, but the simplest writes share `change`, and the demo is in `console`. `global` and
//! `metrics` have the options of every command, `files` reads manifests, and `output` prints.

mod adopt;
mod change;
mod check;
mod console;
mod controller;
mod cut;
mod files;
mod get;
mod get_contexts;
mod global;
mod history;
mod init;
mod install;
mod metrics;
mod output;
mod plan;
mod set_image;
mod set_param;
mod set_steps;
#[cfg(test)]
mod tests;
mod trace;
mod undo;
mod wait;
mod wait_ending;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use color_eyre::Result;

use self::change::ChangeArgs;
use self::global::Global;
use crate::actions::Action;
use crate::cluster::local_username;
use crate::text;

/// Canary releases with Kruise Rollouts and Istio, from the keyboard.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The Rollout to open. Without it, the list opens
    name: Option<String>,
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Option<CliCommand>,
}

#[derive(Subcommand)]
enum CliCommand {
    /// Open the console on a simulated cluster. It needs no real cluster and no network
    Demo {
        /// The release to open. Without it, the list opens
        name: Option<String>,
    },
    /// Print what the console shows, once
    Get(get::GetArgs),
    /// List a Rollout's past releases, with who did what in each
    History(history::HistoryArgs),
    /// Print the manifests that a workload lacks for a first canary. It applies nothing
    Init(init::InitArgs),
    /// Start a release, by giving containers new images
    SetImage(set_image::SetImageArgs),
    /// Wait until a release pauses, ends or is healthy. Exits with 3 if it was rolled back, 4 on a timeout, and 5 if it fails
    Wait(wait::WaitArgs),
    /// Let a release go past the step that it waits at
    Approve {
        #[command(flatten)]
        args: ChangeArgs,
        /// Refuse unless the verdict on this step of this revision is healthy
        #[arg(long)]
        if_healthy: bool,
    },
    /// Pause a release, so that no further step starts until you resume it
    Pause(ChangeArgs),
    /// Undo a pause. This does not approve the step
    Resume(ChangeArgs),
    /// Put the stable revision's pod template back, which ends the release
    Rollback(ChangeArgs),
    /// Release again the template that was stable before the last promotion
    Undo(undo::UndoArgs),
    /// Send all traffic to stable at once, and keep the canary pods and the current step
    Cut(ChangeArgs),
    /// Undo a cut, so that the canary gets its share of traffic again
    Uncut(ChangeArgs),
    /// Go to another step, forwards or backwards
    Jump {
        #[command(flatten)]
        args: ChangeArgs,
        /// The step, counted from 1. Give the current step to run it again
        step: usize,
    },
    /// Edit a Rollout's additionalParams
    SetParam(set_param::SetParamArgs),
    /// Replace a Rollout's steps
    SetSteps(set_steps::SetStepsArgs),
    /// Find what would make a release go wrong, in a cluster or in files. Exits with 1 if it finds an error
    Check(check::CheckArgs),
    /// Show the Istio objects as a step would leave them. It needs no cluster
    Plan(plan::PlanArgs),
    /// Show where one request would go and by which rule, now and after the next step
    Trace(trace::TraceArgs),
    /// Move an idle Rollout's Istio routing into an IstioRouting, so that the companion routes its releases
    Adopt(adopt::AdoptArgs),
    /// Print manifests for `kubectl apply --server-side`
    Install(install::InstallArgs),
    /// Run our controller, or the companion to stock Kruise
    Controller(controller::ControllerArgs),
    /// Print completions for a shell
    Completions {
        /// bash, zsh, fish, elvish or powershell
        shell: clap_complete::Shell,
    },
}

async fn dispatch(Cli { name, global, command }: Cli) -> Result<ExitCode> {
    let command = match command {
        Some(command) => command,
        None if io::stdout().is_terminal() => return console::run(global, name).await,
        None => CliCommand::Get(get::GetArgs { name, output: None }),
    };
    match command {
        CliCommand::Demo { name } => console::run_demo(&global, name).await,
        CliCommand::Plan(args) => plan::run(&global, &args),
        CliCommand::Check(args) => check::run(&global, args).await,
        CliCommand::Get(args) if !global.contexts.is_empty() => get_contexts::run(&global, &args).await,
        CliCommand::Get(args) => get::run(&global, args).await,
        CliCommand::Approve { args, if_healthy: true } => change::approve_if_healthy(&global, &args).await,
        CliCommand::Approve { args, .. } => change::run(&global, &args, Action::Approve).await,
        CliCommand::Pause(args) => change::run(&global, &args, Action::Pause { by: local_username() }).await,
        CliCommand::Resume(args) => change::run(&global, &args, Action::Resume).await,
        CliCommand::Rollback(args) => change::run(&global, &args, Action::Rollback).await,
        CliCommand::Cut(args) => cut::run(&global, &args).await,
        CliCommand::Uncut(args) => change::run(&global, &args, Action::Uncut).await,
        CliCommand::Jump { args, step } => change::run(&global, &args, Action::Jump(step)).await,
        CliCommand::SetParam(args) => set_param::run(&global, args).await,
        CliCommand::SetSteps(args) => set_steps::run(&global, args).await,
        CliCommand::SetImage(args) => set_image::run(&global, args).await,
        CliCommand::Undo(args) => undo::run(&global, args).await,
        CliCommand::History(args) => history::run(&global, &args).await,
        CliCommand::Init(args) => init::run(&global, &args).await,
        CliCommand::Trace(args) => trace::run(&global, args).await,
        CliCommand::Adopt(args) => adopt::run(&global, &args).await,
        CliCommand::Install(args) => install::run(&global, &args),
        CliCommand::Controller(args) => controller::run(&global, &args).await,
        CliCommand::Wait(args) => wait::run(&global, args).await,
        CliCommand::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "rollscope", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

fn start(cli: Cli) -> Result<ExitCode> {
    color_eyre::install()?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let outcome = runtime.block_on(dispatch(cli));
    // A blocked read of the terminal must not keep the process alive.
    runtime.shutdown_background();
    outcome
}

/// clap does not relate global flags that stand on either side of a subcommand.
fn check_contexts(cli: &Cli) -> Result<(), clap::Error> {
    let why = match &cli.command {
        _ if cli.global.contexts.is_empty() => return Ok(()),
        _ if cli.global.context.is_some() => "give --context or --contexts, not both",
        _ if cli.global.source.is_url() => {
            "one Prometheus URL would pass for every context's; give it as NAMESPACE/SERVICE:PORT, or leave it out"
        }
        None | Some(CliCommand::Get(_)) => return Ok(()),
        Some(_) => "only the console and get take --contexts; give this command one --context",
    };
    Err(Cli::command().error(ErrorKind::ArgumentConflict, why))
}

/// Runs `rollscope` with the arguments of this process.
pub fn run() -> ExitCode {
    let cli = Cli::parse();
    check_contexts(&cli).unwrap_or_else(|error| error.exit());
    start(cli).unwrap_or_else(|error| {
        eprintln!("rollscope: {}", text::lines(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
