//! The command line: one file for each subcommand, but `change` for those that only send an action.

mod change;
mod check;
mod console;
mod controller;
mod demo;
mod files;
mod get;
mod install;
mod metrics;
mod output;
mod plan;
mod set_param;
#[cfg(test)]
pub(crate) mod tests;
mod trace;
mod wait;

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::OnceLock;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};
use color_eyre::Result;

use crate::actions::action::Action;
use crate::api::params;
use crate::cluster::{self, Cluster};
use crate::config::Config;
use crate::text;
use crate::tui::{Fidelity, Theme};

/// Canary releases with Kruise Rollouts and Istio, from the keyboard.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The Rollout to open; without it, the list
    name: Option<String>,
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// The namespace; by default the context's
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// List Rollouts of every namespace
    #[arg(short = 'A', long, global = true)]
    all_namespaces: bool,
    /// The kubeconfig context
    #[arg(long, global = true)]
    context: Option<String>,
    /// The kubeconfig file; by default $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// Refuse every write
    #[arg(long, global = true)]
    read_only: bool,
    /// default, dark, light, colour-blind, or a theme file
    #[arg(long, global = true)]
    theme: Option<String>,
    /// Draw with ASCII characters only
    #[arg(long, global = true)]
    ascii: bool,
    /// Ring the terminal's bell when a release comes to need a person
    #[arg(long, global = true)]
    bell: bool,
    /// The time over which the rates shown are smoothed
    #[arg(long, global = true, default_value = "1m", value_parser = params::duration)]
    window: Duration,
    #[command(flatten)]
    source: metrics::Flags,
    #[arg(skip)]
    config: OnceLock<Config>,
}

impl Global {
    /// Read on first use, so that a broken file does not stop a command that has no need of it.
    fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = Config::load()?;
        Ok(self.config.get_or_init(|| config))
    }

    async fn connect(&self) -> Result<Cluster> {
        self.connect_to(self.context.as_deref()).await
    }

    async fn connect_to(&self, context: Option<&str>) -> Result<Cluster> {
        let config = self.config()?;
        let cluster = cluster::connect(self.kubeconfig.as_deref(), context).await?;
        let read_only = self.read_only || config.is_read_only(cluster.context());
        Ok(cluster.read_only(read_only))
    }

    fn mouse(&self) -> Result<bool> {
        Ok(self.config()?.mouse.unwrap_or(true))
    }

    fn bell(&self) -> Result<bool> {
        Ok(self.bell || self.config()?.bell)
    }

    fn fidelity(&self) -> Result<Fidelity> {
        Ok(Fidelity::of_terminal(self.ascii || self.config()?.ascii))
    }

    fn theme(&self) -> Result<Theme> {
        Theme::load(self.theme.as_deref().or(self.config()?.theme.as_deref()))
    }

    fn namespace<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        self.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or(cluster.namespace())
    }

    /// The namespace to list; `None` is all of them.
    fn scope<'a>(&'a self, cluster: &'a Cluster) -> Option<&'a str> {
        (!self.all_namespaces).then(|| self.namespace(cluster))
    }

    /// The namespace of a Rollout that is given by name.
    fn one_namespace<'a>(&'a self, cluster: &'a Cluster) -> Result<&'a str> {
        self.scope(cluster).ok_or_else(|| color_eyre::eyre::eyre!("a name needs one namespace: give -n in place of -A"))
    }
}

#[derive(Subcommand)]
enum Command {
    /// Open the console on a simulated cluster; needs no cluster and no network
    Demo {
        /// The release to open; without it, the list
        name: Option<String>,
    },
    /// Print what the console shows, once
    Get(get::Args),
    /// Block until a release pauses or ends; exits 3 if it was rolled back, 4 on a timeout
    Wait(wait::Args),
    /// Let a release go past the step that it waits at
    Approve(change::Target),
    /// Start no further step until resumed
    Pause(change::Target),
    /// Undo a pause; this does not approve the step
    Resume(change::Target),
    /// Put the stable revision's pod template back, which ends the release
    Rollback(change::Target),
    /// Send all traffic to stable at once, and keep the pods and the step
    Cut(change::Target),
    /// Give the canary its step's traffic again
    Uncut(change::Target),
    /// Go to another step, forwards or backwards
    Jump {
        #[command(flatten)]
        target: change::Target,
        /// The step, from 1; the current one runs again
        step: usize,
    },
    /// Edit a Rollout's additionalParams
    SetParam(set_param::Args),
    /// Find what would make a release go wrong, in a cluster or in files; exits 1 on an error
    Check(check::Args),
    /// Show the Istio objects as a step would leave them; needs no cluster
    Plan(plan::Args),
    /// Show where one request would go and by which rule, now and after the next step
    Trace(trace::Args),
    /// Print manifests for `kubectl apply --server-side`
    Install(install::Args),
    /// Run the controller
    Controller(controller::Args),
    /// Print completions for a shell
    Completions {
        /// bash, zsh, fish, elvish or powershell
        shell: clap_complete::Shell,
    },
}

async fn dispatch(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        Some(Command::Demo { name }) => demo::run(&cli.global, name).await,
        Some(Command::Plan(args)) => plan::run(&cli.global, &args),
        Some(Command::Check(args)) => check::run(&cli.global, args).await,
        Some(Command::Get(args)) => get::run(&cli.global, args).await,
        Some(Command::Approve(target)) => target.act(&cli.global, Action::Approve).await,
        Some(Command::Pause(target)) => target.act(&cli.global, Action::Pause).await,
        Some(Command::Resume(target)) => target.act(&cli.global, Action::Resume).await,
        Some(Command::Rollback(target)) => target.act(&cli.global, Action::Rollback).await,
        Some(Command::Cut(target)) => target.act(&cli.global, Action::Cut { by: Cluster::operator() }).await,
        Some(Command::Uncut(target)) => target.act(&cli.global, Action::Uncut).await,
        Some(Command::Jump { target, step }) => target.act(&cli.global, Action::Jump(step)).await,
        Some(Command::SetParam(args)) => set_param::run(&cli.global, args).await,
        Some(Command::Trace(args)) => trace::run(&cli.global, args).await,
        Some(Command::Install(args)) => install::run(&cli.global, &args),
        Some(Command::Controller(args)) => controller::run(&cli.global, &args).await,
        Some(Command::Wait(args)) => wait::run(&cli.global, args).await,
        Some(Command::Completions { shell }) => completions(shell),
        None if !io::stdout().is_terminal() => get::run(&cli.global, get::Args::plain(cli.name)).await,
        None => console::run(cli.global, cli.name).await,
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

/// Runs `rollscope` with the arguments of this process.
pub fn run() -> ExitCode {
    start(Cli::parse()).unwrap_or_else(|error| {
        eprintln!("rollscope: {}", text::lines(&format!("{error:#}")));
        ExitCode::FAILURE
    })
}
