//! What every command that writes does: show the change, ask, send it, and wait until the controller acts on it.

use std::io::{IsTerminal, stderr, stdin};
use std::process::ExitCode;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail};
use jiff::Timestamp;

use super::get::measured_view;
use super::global::Global;
use super::output::{print, write_lines};
use crate::actions::{Action, Proposal};
use crate::analysis::{Grade, Verdict};
use crate::cluster::{self, Cluster, write};
use crate::history::OperatorAction;
use crate::release::{Responder, Snapshot, WaitCondition};
use crate::view::Reading;

#[derive(clap::Args)]
pub(super) struct ChangeArgs {
    /// The Rollout
    name: String,
    #[command(flatten)]
    flags: WriteFlags,
}

#[derive(clap::Args)]
pub(super) struct WriteFlags {
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub(super) yes: bool,
    /// Why you do this. It goes into the history and the Event, and shows on colleagues' screens
    #[arg(long, value_name = "TEXT", value_parser = OperatorAction::parse_reason)]
    pub(super) reason: Option<String>,
}

/// For an action that can be named before the release is read.
pub(super) async fn run(global: &Global, args: &ChangeArgs, action: Action) -> Result<ExitCode> {
    let (cluster, snapshot) = read(global, args).await?;
    let mut proposal = propose(action, &snapshot)?;
    if proposal.goes_on()
        && let Some(verdict) = measured_view(global, &cluster, &snapshot).await?.verdict(Timestamp::now())
    {
        add_verdict(&mut proposal, &verdict);
    }
    confirm_and_send(&cluster, &snapshot, proposal, args).await
}

pub(super) async fn approve_if_healthy(global: &Global, args: &ChangeArgs) -> Result<ExitCode> {
    let (cluster, before) = read(global, args).await?;
    let Proposal { namespace, name, .. } = propose(Action::Approve, &before)?;
    let traffic = measured_view(global, &cluster, &before).await?.traffic;
    // Measuring takes seconds, in which the release may move on or get a new template.
    let snapshot = cluster::snapshot::for_user(&cluster, &namespace, &name).await?;
    let mut proposal = propose(Action::Approve, &snapshot)?;
    let verdict = Reading::of(&snapshot.rollout, &traffic, Timestamp::now()).verdict;
    if verdict.grade != Grade::Healthy {
        bail!("{namespace}/{name}: nothing was sent: the verdict is {verdict}");
    }
    if !WaitCondition::is_step_reached(&snapshot) {
        bail!("{namespace}/{name}: nothing was sent: the controller has yet to see the latest change; try again");
    }
    add_verdict(&mut proposal, &verdict);
    confirm_and_send(&cluster, &snapshot, proposal, args).await
}

fn add_verdict(proposal: &mut Proposal, verdict: &Verdict) {
    proposal.notes.push(format!("The verdict is {verdict}"));
    proposal.warnings.extend(verdict.caution().map(str::to_owned));
}

pub(super) async fn read(global: &Global, args: &ChangeArgs) -> Result<(Cluster, Snapshot)> {
    let cluster = global.connect().await?;
    let snapshot = cluster::snapshot::for_user(&cluster, global.one_namespace(&cluster)?, &args.name).await?;
    Ok((cluster, snapshot))
}

/// With the other Istio objects, for a question that shows findings.
pub(super) async fn read_with_neighbours(global: &Global, args: &ChangeArgs) -> Result<(Cluster, Snapshot)> {
    let cluster = global.connect().await?;
    let snapshot = cluster::snapshot::with_neighbours(&cluster, global.one_namespace(&cluster)?, &args.name).await?;
    Ok((cluster, snapshot))
}

pub(super) async fn dry_run(cluster: &Cluster, proposal: &Proposal) -> Result<ExitCode> {
    print(&describe(cluster, proposal))?;
    if cluster.is_read_only() {
        print(&["Dry run: nothing was saved. With --read-only, the API server was not asked."])?;
    } else {
        write::dry_run(cluster, proposal).await?;
        print(&["Dry run: the API server would accept this. Nothing was saved."])?;
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) async fn confirm_and_send(
    cluster: &Cluster,
    snapshot: &Snapshot,
    mut proposal: Proposal,
    args: &ChangeArgs,
) -> Result<ExitCode> {
    proposal.reason = args.flags.reason.clone().unwrap_or_default();
    let object = format!("{}/{}", proposal.namespace, proposal.name);
    cluster.check_writable()?;
    proposal.still_holds(snapshot).wrap_err(object.clone())?;
    if !write::is_controller_responding(cluster, &snapshot.rollout).await {
        proposal.warnings.push(Responder::of(&snapshot.rollout).will_wait().to_owned());
    }
    // It goes where the question goes, so that redirecting the output cannot hide what is being asked.
    write_lines(stderr().lock(), &describe(cluster, &proposal))?;
    if !args.flags.yes {
        confirm().await?;
    }
    let sent = write::send(cluster, proposal).await.wrap_err(object.clone())?;
    let outcome = write::wait_until_observed(cluster, &sent).await.wrap_err(object.clone())?;
    print(&[format!("{object}: {outcome}")])?;
    Ok(ExitCode::SUCCESS)
}

pub(super) fn propose(action: Action, snapshot: &Snapshot) -> Result<Proposal> {
    let metadata = &snapshot.rollout.metadata;
    action.propose(snapshot).wrap_err_with(|| format!("{}/{}", metadata.namespace, metadata.name))
}

fn describe(cluster: &Cluster, proposal: &Proposal) -> Vec<String> {
    let (title, Proposal { namespace, name, .. }) = (&proposal.title, proposal);
    let mut lines = vec![format!("{title}: Rollout {namespace}/{name}, context {}", cluster.context())];
    let changes = proposal.changes.iter().chain(&proposal.next_stop).chain(&proposal.notes);
    lines.extend(changes.map(|change| format!("  {change}")));
    if !proposal.reason.is_empty() {
        lines.push(format!("  Reason: {}", proposal.reason));
    }
    if !proposal.template_diff.is_empty() {
        lines.extend([String::new(), "The pod template:".to_owned()]);
        lines.extend(proposal.template_diff.iter().cloned());
    }
    if !proposal.diff.is_empty() {
        lines.extend([String::new(), format!("The Istio objects {}:", proposal.diff_basis)]);
        lines.extend(proposal.diff.iter().map(ToString::to_string));
    }
    lines.extend(proposal.warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines
}

pub(super) async fn confirm() -> Result<()> {
    if !stdin().is_terminal() || !stderr().is_terminal() {
        bail!("nothing was sent: there is no terminal to ask on; give --yes to go ahead without asking");
    }
    eprint!("Go ahead? [y/N] ");
    let answer = tokio::task::spawn_blocking(|| stdin().lines().next()).await?.transpose()?.unwrap_or_default();
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("nothing was sent: the answer was {:?}, not yes", answer.trim());
    }
    Ok(())
}
