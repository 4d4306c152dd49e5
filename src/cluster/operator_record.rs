//! Leaves word of an operator's write: an Event, and an annotation for the history and for colleagues' screens.

use std::time::Duration;

use futures::future::join;
use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::client::Cluster;
use super::error::ClusterError;
use super::events::new_event;
use crate::actions::PatchTarget;
use crate::api::{Kind, Object, Write, keys};
use crate::history::OperatorAction;
use crate::release::sources;

const TIMEOUT: Duration = Duration::from_secs(3);

/// `event` has the Event's reason and message. The write has been made, so a refusal here is no failure.
///
/// False if the annotation could not be written.
pub(crate) async fn record(cluster: &Cluster, rollout: &Value, event: (&str, String), action: &OperatorAction) -> bool {
    let involved = ObjectReference {
        api_version: Some(rollout["apiVersion"].text().into()),
        kind: Some(Kind::Rollout.to_string()),
        namespace: Some(rollout.namespace().into()),
        name: Some(rollout.name().into()),
        uid: Some(rollout.uid().into()),
        ..ObjectReference::default()
    };
    let (reason, mut message) = event;
    if !action.entry.reason.is_empty() {
        message += &format!(": {}", action.entry.reason);
    }
    let event = Write::Create(new_event(involved, false, reason, &message, action.entry.at));
    let (_, annotated) =
        join(timeout(TIMEOUT, cluster.write(&event)), timeout(TIMEOUT, annotate(cluster, rollout.clone(), action)))
            .await;
    matches!(annotated, Ok(Ok(())))
}

/// The controller is writing the status just now, so a conflict is usual.
async fn annotate(cluster: &Cluster, mut rollout: Value, action: &OperatorAction) -> Result<(), ClusterError> {
    loop {
        let annotations = json!({keys::ACTIONS: action.annotation(&sources::rollout(&rollout)?)});
        let version = &rollout["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version, "annotations": annotations}});
        match cluster.patch(&rollout, PatchTarget::Rollout, &patch, false).await {
            Err(ClusterError::Conflict(_)) => {
                rollout = cluster.get(Kind::Rollout, rollout.namespace(), rollout.name()).await?;
            }
            outcome => return outcome.map(drop),
        }
    }
}
