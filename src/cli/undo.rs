//! `rollscope undo`: releases an earlier template again.

use std::process::ExitCode;
use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail, ensure, eyre};
use tokio::time::{sleep, timeout};

use super::change::{self, ChangeArgs};
use super::global::Global;
use super::output::print;
use crate::actions::Action;
use crate::api::template;
use crate::cluster::{Cluster, ClusterError, snapshot, write};
use crate::release::{ReleaseState, Snapshot, WaitCondition, state};

const FAST: &str = "Once step 1 has its pods Ready and routed, this goes straight to the end, with no approval.";
const FAST_TIMEOUT: Duration = Duration::from_mins(15);
const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(super) struct UndoArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// Release this one from the history instead: a release's number, a revision or an image
    #[arg(long, value_name = "RELEASE")]
    to: Option<String>,
    /// Run step 1, which proves that the old template still starts, and then skip to the end
    #[arg(long)]
    fast: bool,
    /// Show the change and ask the API server whether it would accept it, but start nothing
    #[arg(long)]
    dry_run: bool,
}

pub(super) async fn run(global: &Global, args: UndoArgs) -> Result<ExitCode> {
    let (cluster, before) = change::read_with_neighbours(global, &args.change).await?;
    let mut proposal = change::propose(Action::Undo { to: args.to }, &before)?;
    if args.fast {
        proposal.skip_approvals(FAST);
    }
    if args.dry_run {
        return change::dry_run(&cluster, &proposal).await;
    }
    change::confirm_and_send(&cluster, &before, proposal, &args.change).await?;
    if args.fast {
        let (namespace, name) = (&before.rollout.metadata.namespace, &before.rollout.metadata.name);
        let skipped = timeout(FAST_TIMEOUT, skip_to_end(&cluster, namespace, name)).await;
        let skipped = skipped.unwrap_or_else(|_| Err(eyre!("it took more than {FAST_TIMEOUT:?}")));
        skipped.wrap_err_with(|| format!("{namespace}/{name}: the undo was started, but --fast has stopped"))?;
        print(&[format!(
            "{namespace}/{name}: it now runs to its end; `rollscope wait {name} --for done` waits for that"
        )])?;
    }
    Ok(ExitCode::SUCCESS)
}

/// It asks only for what an operator could, so the release goes on by its steps if this is interrupted.
async fn skip_to_end(cluster: &Cluster, namespace: &str, name: &str) -> Result<()> {
    let mut current = snapshot::for_user(cluster, namespace, name).await?;
    let released = current.workload.as_ref().map(template);
    loop {
        ensure!(current.workload.as_ref().map(template) == released, "someone has changed the template again");
        match next_move(&current)? {
            FastMove::Done => return Ok(()),
            FastMove::Wait => sleep(POLL_INTERVAL).await,
            FastMove::Send(action) => {
                let mut proposal = change::propose(action, &current)?;
                proposal.reason = "undo --fast".to_owned();
                match write::send(cluster, proposal).await {
                    Ok(sent) => {
                        print(&[format!("{namespace}/{name}: {}", write::wait_until_observed(cluster, &sent).await?)])?
                    }
                    // A timer has moved it on.
                    Err(ClusterError::Conflict(_)) => {}
                    Err(error) => return Err(error.into()),
                }
            }
        }
        current = snapshot::for_user(cluster, namespace, name).await?;
    }
}

enum FastMove {
    Wait,
    Send(Action),
    Done,
}

fn next_move(snapshot: &Snapshot) -> Result<FastMove> {
    let rollout = &snapshot.rollout;
    let (step, last) = (state::step_index(rollout).unwrap_or(1), rollout.steps().len());
    let state = ReleaseState::of(rollout);
    Ok(match state {
        ReleaseState::Released | ReleaseState::Finishing => FastMove::Done,
        ReleaseState::Starting => FastMove::Wait,
        ReleaseState::UpdatingPods | ReleaseState::MovingTraffic | ReleaseState::Advancing => {
            if rollout.ends_by_itself(step) { FastMove::Done } else { FastMove::Wait }
        }
        ReleaseState::WaitingForApproval | ReleaseState::TimedPause(_) => {
            let jump = Action::Jump(last);
            if !WaitCondition::is_step_reached(snapshot) {
                FastMove::Wait
            } else if step < last && jump.check(snapshot).is_ok() {
                FastMove::Send(jump)
            } else {
                // Kruise before v0.6 cannot jump.
                FastMove::Send(Action::Approve)
            }
        }
        _ => bail!("the release is {state}. {}", rollout.status.message),
    })
}
