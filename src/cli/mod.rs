//! The command line: one file for each subcommand.

mod console;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use color_eyre::Result;

use crate::api::params;
use crate::text;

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
    /// A built-in theme's name, or a theme file
    #[arg(long, global = true)]
    theme: Option<String>,
    /// The time over which the rates shown are smoothed
    #[arg(long, global = true, default_value = "1m", value_parser = params::duration)]
    window: Duration,
}

#[derive(Subcommand)]
enum Command {}

async fn dispatch(cli: Cli) -> Result<ExitCode> {
    match cli.command {
        Some(command) => match command {},
        None => console::run(&cli.global, cli.name).await,
    }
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
