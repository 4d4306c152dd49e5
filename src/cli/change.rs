//! What every command that writes does: show the change, ask, send it, and wait until it is taken up.

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use clap::Args;
use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail};
use jiff::Timestamp;

use super::Global;
use super::get::measured_view;
use super::output::{print, write_lines};
use crate::actions::action::{Action, Proposal};
use crate::cluster::Cluster;
use crate::release::snapshot::Snapshot;
use crate::release::unresponsive::WILL_WAIT;

#[derive(Args)]
pub(super) struct Target {
    /// The Rollout
    name: String,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Target {
    pub(super) async fn read(&self, global: &Global) -> Result<(Cluster, Snapshot)> {
        let cluster = global.connect().await?;
        let snapshot = cluster.partial_snapshot(global.one_namespace(&cluster)?, &self.name).await?;
        Ok((cluster, snapshot))
    }

    /// For an action that can be named before the release is read.
    pub(super) async fn act(&self, global: &Global, action: Action) -> Result<ExitCode> {
        let (cluster, snapshot) = self.read(global).await?;
        let mut proposal = propose(action, &snapshot)?;
        if proposal.goes_on() {
            let verdict = measured_view(global, &cluster, &snapshot).await?.verdict(Timestamp::now());
            proposal.changes.extend(verdict.as_ref().map(|verdict| format!("The verdict is {verdict}")));
            proposal.warnings.extend(verdict.and_then(|verdict| verdict.caution()).map(str::to_owned));
        }
        self.carry_out(&cluster, &snapshot, proposal).await
    }

    pub(super) async fn carry_out(
        &self,
        cluster: &Cluster,
        snapshot: &Snapshot,
        mut proposal: Proposal,
    ) -> Result<ExitCode> {
        let object = format!("{}/{}", proposal.namespace, proposal.name);
        cluster.check_writable()?;
        proposal.still_holds(snapshot).wrap_err_with(|| object.clone())?;
        proposal.warnings.extend(cluster.is_unattended(&snapshot.rollout).await.then(|| WILL_WAIT.to_owned()));
        show(cluster, &proposal)?;
        if !self.yes {
            confirm().await?;
        }
        let sent = cluster.send(proposal).await.wrap_err_with(|| object.clone())?;
        let done = cluster.taken_up(&sent).await.wrap_err_with(|| object.clone())?;
        print(&[format!("{object}: {done}")])?;
        Ok(ExitCode::SUCCESS)
    }
}

pub(super) fn propose(action: Action, snapshot: &Snapshot) -> Result<Proposal> {
    let metadata = &snapshot.rollout.metadata;
    action.propose(snapshot).wrap_err_with(|| format!("{}/{}", metadata.namespace, metadata.name))
}

fn description(cluster: &Cluster, proposal: &Proposal) -> Vec<String> {
    let Proposal { title, namespace, name, .. } = proposal;
    let mut lines = vec![format!("{title}: Rollout {namespace}/{name}, context {}", cluster.context())];
    lines.extend(proposal.changes.iter().map(|change| format!("  {change}")));
    if !proposal.diff.is_empty() {
        lines.extend([String::new(), format!("The Istio objects {}:", proposal.diff_basis)]);
        lines.extend(proposal.diff.iter().map(ToString::to_string));
    }
    lines.extend(proposal.warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines
}

/// The whole output of a dry run.
pub(super) fn print_proposal(cluster: &Cluster, proposal: &Proposal) -> Result<()> {
    print(&description(cluster, proposal))
}

/// Goes where the question goes, so that redirecting the output cannot hide what is being asked.
fn show(cluster: &Cluster, proposal: &Proposal) -> Result<()> {
    Ok(write_lines(std::io::stderr().lock(), &description(cluster, proposal))?)
}

async fn confirm() -> Result<()> {
    if !stdin().is_terminal() || !std::io::stderr().is_terminal() {
        bail!("nothing was sent: there is no terminal to ask on; give --yes to go ahead without asking");
    }
    eprint!("Go ahead? [y/N] ");
    let answer = tokio::task::spawn_blocking(|| stdin().lines().next()).await?.transpose()?.unwrap_or_default();
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("nothing was sent: the answer was {:?}, not yes", answer.trim());
    }
    Ok(())
}
