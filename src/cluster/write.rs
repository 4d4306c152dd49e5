//! The operator's writes, and whether a controller acts on them.

use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use super::client::Cluster;
use super::error::ClusterError;
use super::feed::WatchHealth;
use super::joined_watch::watch_joined;
use super::operator_record::record;
use super::watch::WatchUpdate;
use super::{access, snapshot};
use crate::actions::{Action, OBSERVE_TIMEOUT, PatchTarget, PendingWrite, Proposal};
use crate::api::{IstioRouting, Kind, Object, Rollout, Write, keys, short_name, without_finalizer, workload};
use crate::release::{Query, RESPONSE_TIMEOUT, has_pending_request};

/// A busy controller writes the status often, and each such write can cost us one attempt.
const ATTEMPTS: usize = 10;

/// Sends a proposal if the release is still where the operator saw it. If not, the error is a `Conflict`.
pub(crate) async fn send(cluster: &Cluster, mut proposal: Proposal) -> Result<PendingWrite, ClusterError> {
    cluster.check_writable()?;
    let operator = access::operator(cluster).await;
    if let Action::Cut { by } | Action::Pause { by } = &mut proposal.action {
        by.clone_from(&operator);
    }
    if proposal.action.starts_release() {
        dry_run(cluster, &proposal).await?;
    }
    let mut action = proposal.operator_action(&operator, Timestamp::now());
    let Patched { rollout, target, written } = patch(cluster, &proposal, false).await?;
    // Only after the template is back: resumed first, the release could go on to its next step.
    let resumed = if proposal.resumes { resume(cluster, &rollout).await } else { Ok(()) };
    if proposal.action.starts_release() {
        action.template = short_name(workload::template(&written));
    }
    let is_recorded = record(cluster, &rollout, proposal.event(&operator), &action).await;
    resumed?;
    let (generation, wrote_routing) =
        (rollout["metadata"]["generation"].as_i64().unwrap_or_default(), target == PatchTarget::IstioRouting);
    let version = if wrote_routing { &written } else { &rollout }["metadata"]["resourceVersion"].text().to_owned();
    let is_reason_lost = !is_recorded && !proposal.reason.is_empty();
    Ok(PendingWrite { proposal, generation, version, wrote_routing, is_reason_lost })
}

/// Asks whether the API server would accept the write, and whether a webhook would hold a new template.
pub(crate) async fn dry_run(cluster: &Cluster, proposal: &Proposal) -> Result<(), ClusterError> {
    let Patched { written, .. } = patch(cluster, proposal, true).await?;
    if !proposal.action.starts_release() || workload::is_held(&written) {
        return Ok(());
    }
    Err(ClusterError::Refused(format!(
        "nothing was changed: no webhook holds this workload, so the new template would go to every pod with no steps; \
         check that the controller is running, and see `rollscope check {}`",
        proposal.name
    )))
}

/// The objects as they stand after a write.
struct Patched {
    rollout: Value,
    target: PatchTarget,
    written: Value,
}

async fn patch(cluster: &Cluster, proposal: &Proposal, dry_run: bool) -> Result<Patched, ClusterError> {
    let Proposal { namespace, name, .. } = proposal;
    for _ in 0..ATTEMPTS {
        let current = if proposal.action.needs_objects() {
            snapshot::for_user(cluster, namespace, name).await?
        } else {
            snapshot::rollout_only(cluster, namespace, name).await?
        };
        let patch =
            proposal.patch(&current).map_err(|why| ClusterError::Conflict(format!("nothing was sent: {why}")))?;
        match cluster.patch(patch.to.object(&current), patch.to, &patch.body, dry_run).await {
            Ok(written) => {
                let is_rollout = matches!(patch.to, PatchTarget::Rollout | PatchTarget::Status);
                let rollout = if is_rollout { written.clone() } else { current.stored };
                return Ok(Patched { rollout, target: patch.to, written });
            }
            Err(ClusterError::Conflict(_)) => {}
            Err(error) => return Err(with_remedy(error, dry_run)),
        }
    }
    Err(ClusterError::Conflict("nothing was changed: something else keeps writing the object; try again".into()))
}

/// The API server's `Status` has no field that tells these two refusals from others, only its message.
fn with_remedy(error: ClusterError, dry_run: bool) -> ClusterError {
    match error {
        ClusterError::Refused(why) if why.contains("unknown field") && why.contains("additionalParams") => {
            ClusterError::Refused(
                "not saved: this cluster's Rollout CRD has no additionalParams; \
                 saving them needs rollscope's CRD and controller (see `rollscope install`)"
                    .into(),
            )
        }
        ClusterError::Refused(why) if why.contains("failed calling webhook") => ClusterError::Refused(format!(
            "nothing was changed: a webhook that must admit this is not responding; \
             start the controller that serves it, then try again ({why})"
        )),
        ClusterError::Unreachable(why) if !dry_run => {
            ClusterError::Unreachable(format!("{why}; the change may have been made, so look before you try again"))
        }
        other => other,
    }
}

async fn resume(cluster: &Cluster, rollout: &Value) -> Result<(), ClusterError> {
    let patch = json!({"spec": {"strategy": {"paused": false}}});
    if let Err(error) = cluster.patch(rollout, PatchTarget::Rollout, &patch, false).await {
        let why = format!("the stable template is back, but nothing rolls back until you resume: {error}");
        return Err(ClusterError::Refused(why));
    }
    Ok(())
}

/// Deletes an IstioRouting that routes no release. It has nothing to restore, so it need not wait for the companion.
pub(crate) async fn delete_idle_routing(cluster: &Cluster, namespace: &str, name: &str) -> Result<(), ClusterError> {
    for _ in 0..ATTEMPTS {
        let routing = match cluster.get(Kind::IstioRouting, namespace, name).await {
            Err(ClusterError::NotFound(_)) => return Ok(()),
            routing => routing?,
        };
        let write = if !routing.is_deleting() {
            Write::Delete(routing)
        } else if !IstioRouting::deserialize(&routing)?.status.has_release()
            && let Some(routing) = without_finalizer(&routing, keys::ROUTING_FINALIZER)
        {
            Write::Replace(routing)
        } else {
            return Ok(());
        };
        match cluster.write(&write).await {
            Ok(_) | Err(ClusterError::Conflict(_) | ClusterError::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Err(ClusterError::Conflict("something else keeps writing the IstioRouting".into()))
}

/// Waits until a watch shows the effect of a write, for as long as [`OBSERVE_TIMEOUT`], and says what it was.
pub(crate) async fn wait_until_observed(cluster: &Cluster, sent: &PendingWrite) -> Result<String, ClusterError> {
    let Proposal { namespace, name, .. } = &sent.proposal;
    let mut updates = watch_joined(cluster, namespace, &Query::Name(name.clone()));
    let unseen = |why: &str| format!("the change was stored, but its effect cannot be seen: {why}");
    let deadline = Instant::now() + OBSERVE_TIMEOUT;
    let mut on_timeout = sent.overdue(None);
    while let Ok(Some((kind, update))) = timeout_at(deadline, updates.next()).await {
        let rollout = match update {
            WatchUpdate::Listed(rollouts) => rollouts.into_iter().next().map(|(_, joined)| joined.rollout),
            WatchUpdate::Applied(_, joined) => Some(joined.rollout),
            WatchUpdate::Health(_) if kind == Kind::IstioRouting && !sent.wrote_routing => continue,
            WatchUpdate::Deleted(..) => return Err(ClusterError::NotFound(unseen("the Rollout has been deleted"))),
            WatchUpdate::Health(WatchHealth::Forbidden(why)) => return Err(ClusterError::Forbidden(unseen(&why))),
            WatchUpdate::Health(WatchHealth::Stale { reason, .. }) => {
                on_timeout = unseen(&reason);
                continue;
            }
            WatchUpdate::Health(_) => continue,
        };
        if let Some(outcome) = rollout.as_ref().and_then(|rollout| sent.outcome(rollout)) {
            return outcome.map_err(ClusterError::Refused);
        }
        on_timeout = sent.overdue(rollout.as_ref());
    }
    Err(ClusterError::Unreachable(on_timeout))
}

/// It takes a while only if the Rollout has a request that no controller has acted on.
pub(crate) async fn is_controller_responding(cluster: &Cluster, rollout: &Rollout) -> bool {
    if !rollout.has_status() {
        return false;
    }
    if !has_pending_request(rollout) {
        return true;
    }
    for _ in 0..RESPONSE_TIMEOUT.as_secs() {
        sleep(Duration::from_secs(1)).await;
        let later = snapshot::rollout_only(cluster, &rollout.metadata.namespace, &rollout.metadata.name).await;
        if !later.is_ok_and(|later| later.rollout.status == rollout.status) {
            return true;
        }
    }
    false
}
