//! The operator's writes.

use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::error::Error;
use super::feed::{Health, Task};
use super::request::{Cluster, Query, path};
use super::watch::{Change, Watch};
use crate::api::kind::Kind;
use crate::api::rollout::Rollout;
use crate::release::action::{PATIENCE, Proposal, Sent};

/// A busy controller writes the status often, and each such write can cost us one attempt.
const ATTEMPTS: usize = 10;

impl Cluster {
    /// Sends a proposal if the release is still where the operator saw it. If not, the error is a `Conflict`.
    pub(crate) async fn send(&self, proposal: Proposal) -> Result<Sent, Error> {
        let generation = self.write(&proposal, false).await?;
        Ok(Sent { proposal, generation })
    }

    /// Asks whether the API server would take a proposal, and changes nothing.
    pub(crate) async fn rehearse(&self, proposal: &Proposal) -> Result<(), Error> {
        self.write(proposal, true).await.map(drop)
    }

    /// Waits until a watch shows the effect of a write, for as long as [`PATIENCE`].
    pub(crate) async fn taken_up(&self, sent: &Sent) -> Result<(), Error> {
        let watch = Watch {
            cluster: self.clone(),
            kind: Kind::Rollout,
            namespace: sent.proposal.namespace.clone(),
            query: Query::Name(sent.proposal.name.clone()),
            keep: |_, _, json| serde_json::from_str(json).map(Rollout::in_effect).ok(),
        };
        let (changes, mut changed) = mpsc::channel(1);
        let _task = Task::spawn(watch.run((), changes));
        let unseen = |why: &str| format!("the change was stored, but its effect cannot be seen: {why}");
        let shows = |rollout: &Option<Rollout>| rollout.as_ref().is_some_and(|rollout| sent.has_shown(rollout));
        let (deadline, mut failure) = (Instant::now() + PATIENCE, sent.overdue());
        while let Ok(Some(((), change))) = timeout_at(deadline, changed.recv()).await {
            match change {
                Change::All(all) if all.iter().any(|(_, rollout)| shows(rollout)) => return Ok(()),
                Change::Put(_, rollout) if shows(&rollout) => return Ok(()),
                Change::Gone(_) => return Err(Error::NotFound(unseen("the Rollout has been deleted"))),
                Change::Health(Health::Forbidden(why)) => return Err(Error::Forbidden(unseen(&why))),
                Change::Health(Health::Stale { reason, .. }) => failure = unseen(&reason),
                _ => failure = sent.overdue(),
            }
        }
        Err(Error::Unreachable(failure))
    }

    async fn write(&self, proposal: &Proposal, dry_run: bool) -> Result<i64, Error> {
        self.check_writable()?;
        let Proposal { namespace, name, .. } = proposal;
        for _ in 0..ATTEMPTS {
            let current = self.rollout(namespace, name).await?;
            let patch = proposal.patch(&current).map_err(|why| Error::Conflict(format!("nothing was sent: {why}")))?;
            let path = path(Kind::Rollout, namespace, name)? + if patch.to_status { "/status" } else { "" };
            match self.patch(&path, &patch.body, dry_run).await {
                Ok(stored) => return Ok(stored["metadata"]["generation"].as_i64().unwrap_or_default()),
                Err(Error::Conflict(_)) => {}
                Err(error) => return Err(explain(error, dry_run)),
            }
        }
        Err(Error::Conflict("nothing was changed: something else keeps writing this Rollout; try again".into()))
    }
}

fn explain(error: Error, dry_run: bool) -> Error {
    match error {
        Error::Refused(why) if why.contains("unknown field") && why.contains("additionalParams") => Error::Refused(
            "not saved: this cluster's Rollout CRD has no additionalParams; \
             saving them needs rollscope's CRD and controller (see `rollscope install`)"
                .into(),
        ),
        Error::Unreachable(why) if !dry_run => {
            Error::Unreachable(format!("{why}; the change may have been made, so look before you try again"))
        }
        other => other,
    }
}
