//! Which controller a new Rollout would get. A Role for one namespace is enough to tell.

use serde_json::Value;

use super::client::Cluster;
use super::error::ClusterError;
use super::timeout::with_timeout;
use crate::api::{ControllerKind, Kind, Object, Rollout};
use crate::release::{Query, sources};

/// `rollouts` are those of the namespace.
pub(crate) async fn controller(
    cluster: &Cluster,
    namespace: &str,
    rollouts: &[Value],
) -> Result<ControllerKind, ClusterError> {
    let seen = rollouts.iter().filter_map(|stored| sources::rollout(stored).ok()).find(Rollout::has_status);
    let is_ours = match seen {
        Some(rollout) => !rollout.controller().kruise_moves_pods(),
        None => serves_our_rollouts(cluster).await?,
    };
    if is_ours {
        return Ok(ControllerKind::Rollscope);
    }
    match cluster.list(Kind::IstioRouting, namespace, &Query::All).await {
        Ok(_) => Ok(ControllerKind::Companion),
        // Whoever may not read IstioRoutings could not apply one either.
        Err(ClusterError::NotServed(_) | ClusterError::Forbidden(_)) => Ok(ControllerKind::Stock),
        Err(error) => Err(error),
    }
}

/// Every user may read the OpenAPI document, and few the CRD.
async fn serves_our_rollouts(cluster: &Cluster) -> Result<bool, ClusterError> {
    let path = format!("/openapi/v3/apis/{}", Kind::Rollout.api_version());
    let request = http::Request::get(path).body(Vec::new()).map_err(|error| ClusterError::of_transport(&error))?;
    let document: Value = with_timeout(cluster.client().request(request)).await?;
    let has_our_status = |schema: &Value| schema.pointer("/properties/status/properties/rollscope").is_some();
    Ok(document["components"]["schemas"].fields().any(|(_, schema)| has_our_status(schema)))
}
