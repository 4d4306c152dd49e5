//! `rollscope wait`: blocks until a release pauses or ends.

use std::process::ExitCode;
use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::bail;

use super::Global;
use super::output::print;
use crate::api::params;
use crate::cluster::feed::{ReleaseLookup, WatchHealth};
use crate::cluster::{Cluster, ClusterError};
use crate::release::snapshot::Snapshot;
use crate::release::state::{self, ReleaseState};
use crate::release::wait_condition::WaitCondition;
use crate::text;

const ROLLED_BACK: u8 = 3;
const TIMED_OUT: u8 = 4;
const RETRY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(super) struct Args {
    /// The Rollout
    name: String,
    /// What to wait for
    #[arg(long = "for", value_name = "WHAT")]
    goal: Goal,
    /// How long to wait
    #[arg(long, default_value = "10m", value_parser = params::duration)]
    timeout: Duration,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Goal {
    /// A step has been reached and waits, or someone has paused the release
    Paused,
    /// No release is under way
    Done,
}

pub(super) async fn run(global: &Global, args: Args) -> Result<ExitCode> {
    let cluster = global.connect().await?;
    let namespace = global.one_namespace(&cluster)?;
    let object = format!("{namespace}/{}", args.name);
    let mut last = standing(&cluster.partial_snapshot(namespace, &args.name).await?);
    match tokio::time::timeout(args.timeout, follow(&cluster, namespace, &args, &mut last)).await {
        Ok(reached) => {
            let code = if reached? == WaitCondition::RolledBack { ROLLED_BACK } else { 0 };
            print(&[format!("{object}: {last}")])?;
            Ok(code.into())
        }
        Err(_) => {
            eprintln!("rollscope: {}", text::line(&format!("{object}: timed out after {:?}: {last}", args.timeout)));
            Ok(TIMED_OUT.into())
        }
    }
}

fn standing(snapshot: &Snapshot) -> String {
    let rollout = &snapshot.rollout;
    let step = state::step_index(rollout).map(|index| format!(" at step {index} of {}", rollout.steps().len()));
    let state = ReleaseState::of(rollout);
    let reason = Some(state.reason(&rollout.status.message)).filter(|reason| !reason.is_empty());
    format!("{state}{}{}", step.unwrap_or_default(), reason.map(|reason| format!(": {reason}")).unwrap_or_default())
}

/// Keeps `last` up to date with where the release stands.
async fn follow(cluster: &Cluster, namespace: &str, args: &Args, last: &mut String) -> Result<WaitCondition> {
    let mut feed = cluster.watch_release(namespace, &args.name);
    let mut has_run = false;
    loop {
        let watched = feed.next().await;
        match (&watched.release, watched.health.overall()) {
            (_, WatchHealth::Stale { reason, .. }) => *last = format!("the API server cannot be reached ({reason})"),
            (ReleaseLookup::Unavailable(why), _) => bail!("{why}"),
            (ReleaseLookup::Found(snapshot), _) => {
                has_run |= snapshot.rollout.is_releasing();
                *last = standing(snapshot);
                // A release that has yet to begin may still pause.
                let settles = |reached: &WaitCondition| match reached {
                    WaitCondition::Paused => args.goal == Goal::Paused,
                    WaitCondition::Done => args.goal == Goal::Done || has_run,
                    WaitCondition::RolledBack => true,
                };
                if WaitCondition::of(snapshot).filter(settles).is_none() {
                    continue;
                }
                // Each watch lags by itself, so what they show together may never have been so.
                let fresh = read(cluster, namespace, &args.name).await?;
                *last = standing(&fresh);
                match WaitCondition::of(&fresh).filter(settles) {
                    Some(WaitCondition::Done) if args.goal == Goal::Paused => {
                        bail!("{namespace}/{}: the release ended without a pause; wait --for done instead", args.name)
                    }
                    Some(reached) => return Ok(reached),
                    None => {}
                }
            }
            (ReleaseLookup::Loading, _) => {}
        }
    }
}

/// An API server that restarts in mid-wait is no reason to fail a pipeline.
async fn read(cluster: &Cluster, namespace: &str, name: &str) -> Result<Snapshot, ClusterError> {
    loop {
        match cluster.partial_snapshot(namespace, name).await {
            Err(ClusterError::Unreachable(_)) => tokio::time::sleep(RETRY).await,
            reply => return reply,
        }
    }
}
