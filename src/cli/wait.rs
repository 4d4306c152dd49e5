//! `rollscope wait`: blocks until a release pauses or ends.

use std::process::ExitCode;
use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::bail;

use super::global::Global;
use super::output::print;
use crate::api::params;
use crate::cluster::{Cluster, ClusterError, ReleaseLookup, WatchHealth, snapshot, watch_release};
use crate::release::{ReleaseState, Snapshot, WaitCondition, state};
use crate::text;

const ROLLED_BACK: u8 = 3;
const TIMED_OUT: u8 = 4;
const RETRY_DELAY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct WaitArgs {
    /// The Rollout
    name: String,
    /// What to wait for
    #[arg(long = "for", value_name = "WHAT")]
    goal: WaitFor,
    /// How long to wait
    #[arg(long, default_value = "10m", value_parser = params::duration)]
    timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum WaitFor {
    /// The release waits at a step, or someone has paused it
    Paused,
    /// No release is under way
    Done,
}

pub(super) async fn run(global: &Global, args: WaitArgs) -> Result<ExitCode> {
    let cluster = global.connect().await?;
    let namespace = global.one_namespace(&cluster)?;
    let object = format!("{namespace}/{}", args.name);
    let mut last_seen = describe(&snapshot::for_user(&cluster, namespace, &args.name).await?);
    match tokio::time::timeout(args.timeout, follow(&cluster, namespace, &args, &mut last_seen)).await {
        Ok(reached) => {
            let code = if reached? == WaitCondition::RolledBack { ROLLED_BACK } else { 0 };
            print(&[format!("{object}: {last_seen}")])?;
            Ok(code.into())
        }
        Err(_) => {
            let message = format!("{object}: timed out after {:?}: {last_seen}", args.timeout);
            eprintln!("rollscope: {}", text::line(&message));
            Ok(TIMED_OUT.into())
        }
    }
}

fn describe(snapshot: &Snapshot) -> String {
    let rollout = &snapshot.rollout;
    let state = ReleaseState::of(rollout);
    let mut text = state.to_string();
    if let Some(index) = state::step_index(rollout) {
        text += &format!(" at step {index} of {}", rollout.steps().len());
    }
    let reason = state.reason(&rollout.status);
    if !reason.is_empty() {
        text += &format!(": {reason}");
    }
    text
}

/// Keeps `last_seen` up to date with where the release stands.
async fn follow(cluster: &Cluster, namespace: &str, args: &WaitArgs, last_seen: &mut String) -> Result<WaitCondition> {
    let mut feed = watch_release(cluster, namespace, &args.name);
    let mut has_run = false;
    loop {
        let watched = feed.next().await;
        if let WatchHealth::Stale { reason, .. } = watched.health.overall() {
            *last_seen = format!("the API server cannot be reached ({reason})");
            continue;
        }
        let snapshot = match watched.release {
            ReleaseLookup::Found(snapshot) => snapshot,
            ReleaseLookup::Unavailable(why) => bail!("{why}"),
            ReleaseLookup::Loading => continue,
        };
        has_run |= snapshot.rollout.is_releasing();
        *last_seen = describe(&snapshot);
        if ending_condition(&snapshot, args.goal, has_run).is_none() {
            continue;
        }
        // Each watch lags by itself, so what they show together may never have been so.
        let fresh = read(cluster, namespace, &args.name).await?;
        *last_seen = describe(&fresh);
        match ending_condition(&fresh, args.goal, has_run) {
            Some(WaitCondition::Done) if args.goal == WaitFor::Paused => {
                bail!("{namespace}/{}: the release ended without a pause; wait --for done instead", args.name)
            }
            Some(WaitCondition::Skipped) => {
                let name = &args.name;
                bail!(
                    "{namespace}/{name}: the last change went to the pods with no steps; see `rollscope check {name}`"
                )
            }
            Some(condition) => return Ok(condition),
            None => {}
        }
    }
}

/// The release's condition, if it ends the wait.
fn ending_condition(snapshot: &Snapshot, goal: WaitFor, has_run: bool) -> Option<WaitCondition> {
    WaitCondition::of(snapshot).filter(|condition| match condition {
        WaitCondition::Paused => goal == WaitFor::Paused,
        // A release that has yet to begin may still pause.
        WaitCondition::Done => goal == WaitFor::Done || has_run,
        WaitCondition::RolledBack | WaitCondition::Skipped => true,
    })
}

/// An API server that restarts in mid-wait is no reason to fail a pipeline.
async fn read(cluster: &Cluster, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
    loop {
        match snapshot::for_user(cluster, namespace, name).await {
            Err(ClusterError::Unreachable(_)) => tokio::time::sleep(RETRY_DELAY).await,
            reply => return reply,
        }
    }
}
