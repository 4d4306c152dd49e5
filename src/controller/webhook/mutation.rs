//! Answers to AdmissionReviews of workloads.

use axum::Json;
use axum::extract::State;
use http::StatusCode;
use kube::api::DynamicObject;
use kube::core::admission::{AdmissionRequest, AdmissionResponse, AdmissionReview};
use serde_json::{Value, json};
use tracing::warn;

use crate::api::{Kind, Object, Rollout};
use crate::cluster::{Cluster, ClusterError, Watch};
use crate::controller::workload::mutate;
use crate::release::Query;
use crate::text;

pub(super) async fn mutate(
    State(cluster): State<Cluster>,
    Json(review): Json<AdmissionReview<DynamicObject>>,
) -> Result<Json<AdmissionReview<DynamicObject>>, StatusCode> {
    let request: AdmissionRequest<_> = review.try_into().map_err(|_| StatusCode::BAD_REQUEST)?;
    let (old, new) = (json!(request.old_object), json!(request.object));
    let mut response = AdmissionResponse::from(&request);
    match rollouts_naming(&cluster, request.namespace.as_deref().unwrap_or_default(), new.name()).await {
        Ok(rollouts) => {
            if let Some(admitted) = mutate::admit(&old, &new, &rollouts) {
                let patch = json_patch::diff(&new, &admitted);
                response = response.with_patch(patch).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
            }
        }
        // Letting it through could send a new template to every pod at once.
        Err(error) => {
            let message = format!("cannot tell whether a Rollout must hold {}: {error}", new.name());
            warn!("{}", text::line(&message));
            response = response.deny(message);
            response.result.code = StatusCode::SERVICE_UNAVAILABLE.as_u16();
        }
    }
    Ok(Json(response.into_review()))
}

/// For a workload without our label. The API server ignores an error of this webhook, but not a denial.
pub(super) async fn mutate_or_allow(
    cluster: State<Cluster>,
    review: Json<AdmissionReview<DynamicObject>>,
) -> Result<Json<AdmissionReview<DynamicObject>>, StatusCode> {
    let answer = mutate(cluster, review).await?;
    let is_allowed = answer.response.as_ref().is_some_and(|response| response.allowed);
    if is_allowed { Ok(answer) } else { Err(StatusCode::SERVICE_UNAVAILABLE) }
}

/// The Rollouts that may name a workload. They are read live, since one `kubectl apply` can change both.
async fn rollouts_naming(cluster: &Cluster, namespace: &str, workload: &str) -> Result<Vec<Rollout>, ClusterError> {
    let as_text = Watch::new(cluster, Kind::Rollout, namespace, &Query::All, |_, _, json| json.to_owned());
    let stored = match as_text.read_once(None).await {
        Err(ClusterError::NotServed(_)) => Vec::new(),
        stored => stored?,
    };
    // Parsing no others is quick, and keeps one that will not parse from blocking its neighbours.
    let quoted = Value::from(workload).to_string();
    let candidates = stored.iter().filter(|(_, json)| json.contains(&quoted));
    let rollouts = candidates.map(|(_, json)| serde_json::from_str(json)).collect::<Result<_, _>>();
    rollouts.map_err(|error| ClusterError::Unreadable(format!("a Rollout that names it cannot be read: {error}")))
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;

    use super::*;

    /// The answer to a change of image, from a cluster that gives this reply to the list of Rollouts.
    async fn response(status: u16, items: Value) -> Value {
        let server = tower::service_fn(move |_: http::Request<Body>| {
            let body =
                Body::from(json!({"metadata": {"resourceVersion": "1"}, "items": items}).to_string().into_bytes());
            async move { Ok::<_, Infallible>(http::Response::builder().status(status).body(body).unwrap()) }
        });
        let workload = |image| {
            let spec = json!({"template": {"spec": {"containers": [{"image": image}]}}});
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
        };
        let request = json!({
            "uid": "7", "operation": "UPDATE", "userInfo": {},
            "kind": {"group": "apps", "version": "v1", "kind": "Deployment"},
            "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
            "namespace": "shop", "oldObject": workload("v1"), "object": workload("v2"),
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let cluster = Cluster::new(kube::Client::new(server, "shop"), "test");
        json!(mutate(State(cluster), Json(serde_json::from_value(review).unwrap())).await.unwrap().0.response)
    }

    fn rollout(workload: &str, strategy: Value) -> Value {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": workload});
        json!({"metadata": {"name": workload}, "spec": {"workloadRef": target, "strategy": strategy}})
    }

    #[tokio::test]
    async fn a_change_is_held_though_a_neighbour_will_not_parse() {
        let response = response(200, json!([rollout("api", json!(7)), rollout("web", json!({}))])).await;
        assert_eq!((&response["uid"], &response["allowed"]), (&json!("7"), &json!(true)));
        let bytes: Vec<u8> = serde_json::from_value(response["patch"].clone()).unwrap();
        let patch: Value = serde_json::from_slice(&bytes).unwrap();
        assert!(patch.items().contains(&json!({"op": "add", "path": "/spec/paused", "value": true})), "{patch}");
    }

    #[tokio::test]
    async fn a_change_is_refused_while_its_rollout_cannot_be_read() {
        assert_eq!(response(403, json!([])).await["allowed"], false);
        assert_eq!(response(200, json!([rollout("web", json!(7))])).await["allowed"], false);
        assert_eq!(response(200, json!([])).await, json!({"allowed": true, "uid": "7", "status": {}}));
    }
}
