//! The operator's writes.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};

use super::error::ClusterError;
use super::feed::{Task, WatchHealth};
use super::request::{Cluster, path};
use super::watch::{Change, Watch};
use crate::actions::action::{Action, PatchTarget, Proposal};
use crate::actions::pending_write::{OBSERVE_TIMEOUT, PendingWrite};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::release::sources::Query;
use crate::release::unresponsive::{RESPONSE_TIMEOUT, has_pending_request};

/// A busy controller writes the status often, and each such write can cost us one attempt.
const ATTEMPTS: usize = 10;

impl Cluster {
    /// Who is at the keyboard, if the API server does not say. It is for colleagues to read, and proves nothing.
    pub(crate) fn operator() -> String {
        std::env::var("USER").ok().filter(|user| !user.is_empty()).unwrap_or_else(|| "an operator".into())
    }

    /// Sends a proposal if the release is still where the operator saw it. If not, the error is a `Conflict`.
    pub(crate) async fn send(&self, mut proposal: Proposal) -> Result<PendingWrite, ClusterError> {
        self.check_writable()?;
        let operator = self.username().await.unwrap_or_else(Cluster::operator);
        if let Action::Cut { by } = &mut proposal.action {
            by.clone_from(&operator);
        }
        let rollout = self.write(&proposal, false).await?;
        // Only after the template is back: resumed first, the release could go on to its next step.
        let resumed = if proposal.resumes { self.resume(&proposal).await } else { Ok(()) };
        let (reason, message) = proposal.event(&operator);
        self.record(&rollout, reason, &message).await;
        resumed?;
        let metadata = &rollout["metadata"];
        let generation = metadata["generation"].as_i64().unwrap_or_default();
        Ok(PendingWrite { proposal, generation, version: metadata["resourceVersion"].text().to_owned() })
    }

    async fn resume(&self, Proposal { namespace, name, .. }: &Proposal) -> Result<(), ClusterError> {
        let (path, patch) = (path(Kind::Rollout, namespace, name)?, json!({"spec": {"strategy": {"paused": false}}}));
        self.patch(&path, &patch, false).await.map(drop).map_err(|error| {
            ClusterError::Refused(format!(
                "the stable template is back, but nothing rolls back until you resume: {error}"
            ))
        })
    }

    /// Whether no controller is responding. It takes a while only if the Rollout holds a request that is not taken up.
    pub(crate) async fn is_unattended(&self, rollout: &Rollout) -> bool {
        if !rollout.has_status() {
            return true;
        }
        if !has_pending_request(rollout) {
            return false;
        }
        for _ in 0..RESPONSE_TIMEOUT.as_secs() {
            sleep(Duration::from_secs(1)).await;
            let later = self.rollout(&rollout.metadata.namespace, &rollout.metadata.name).await;
            if !later.is_ok_and(|later| later.rollout.status == rollout.status) {
                return false;
            }
        }
        true
    }

    /// Asks whether the API server would take a proposal, and changes nothing.
    pub(crate) async fn rehearse(&self, proposal: &Proposal) -> Result<(), ClusterError> {
        self.write(proposal, true).await.map(drop)
    }

    /// Waits until a watch shows the effect of a write, for as long as [`OBSERVE_TIMEOUT`], and says what it was.
    pub(crate) async fn taken_up(&self, sent: &PendingWrite) -> Result<String, ClusterError> {
        let watch = Watch {
            cluster: self.clone(),
            kind: Kind::Rollout,
            namespace: sent.proposal.namespace.clone(),
            query: Query::Name(sent.proposal.name.clone()),
            keep: |_, _, json| super::discovery::rollout_of_text(json).ok(),
        };
        let (changes, mut changed) = mpsc::channel(1);
        let _task = Task::spawn(watch.run((), changes));
        let unseen = |why: &str| format!("the change was stored, but its effect cannot be seen: {why}");
        let outcome = |rollout: &Option<Rollout>| Some(sent.outcome(rollout.as_ref()?)?.map_err(ClusterError::Refused));
        let (deadline, mut failure) = (Instant::now() + OBSERVE_TIMEOUT, sent.overdue(None));
        while let Ok(Some(((), change))) = timeout_at(deadline, changed.recv()).await {
            let shown = match &change {
                Change::All(all) => all.iter().find_map(|(_, rollout)| outcome(rollout)),
                Change::Put(_, rollout) => outcome(rollout),
                _ => None,
            };
            if let Some(shown) = shown {
                return shown;
            }
            match change {
                Change::Gone(_) => return Err(ClusterError::NotFound(unseen("the Rollout has been deleted"))),
                Change::Health(WatchHealth::Forbidden(why)) => return Err(ClusterError::Forbidden(unseen(&why))),
                Change::Health(WatchHealth::Stale { reason, .. }) => failure = unseen(&reason),
                Change::All(all) => failure = sent.overdue(all.iter().find_map(|(_, rollout)| rollout.as_ref())),
                Change::Put(_, rollout) => failure = sent.overdue(rollout.as_ref()),
                Change::Health(_) => {}
            }
        }
        Err(ClusterError::Unreachable(failure))
    }

    /// Returns the Rollout as it stands after the write.
    async fn write(&self, proposal: &Proposal, dry_run: bool) -> Result<Value, ClusterError> {
        self.check_writable()?;
        let Proposal { namespace, name, .. } = proposal;
        for _ in 0..ATTEMPTS {
            let current = if proposal.action.needs_objects() {
                self.partial_snapshot(namespace, name).await?
            } else {
                self.rollout(namespace, name).await?
            };
            let patch =
                proposal.patch(&current).map_err(|why| ClusterError::Conflict(format!("nothing was sent: {why}")))?;
            let workload = &current.rollout.spec.workload_ref;
            let path = match (patch.to, workload.known_kind()) {
                (PatchTarget::Rollout, _) => path(Kind::Rollout, namespace, name)?,
                (PatchTarget::Status, _) => path(Kind::Rollout, namespace, name)? + "/status",
                (PatchTarget::Workload, Some(kind)) => path(kind, namespace, &workload.name)?,
                (PatchTarget::Workload, None) => {
                    return Err(ClusterError::Refused(format!("cannot write a {}", workload.kind)));
                }
            };
            match self.patch(&path, &patch.body, dry_run).await {
                Ok(stored) => return Ok(if patch.to == PatchTarget::Workload { current.stored } else { stored }),
                Err(ClusterError::Conflict(_)) => {}
                Err(error) => return Err(explain(error, dry_run)),
            }
        }
        Err(ClusterError::Conflict("nothing was changed: something else keeps writing the object; try again".into()))
    }
}

fn explain(error: ClusterError, dry_run: bool) -> ClusterError {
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
