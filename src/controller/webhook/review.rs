//! The endpoints, and the answers to AdmissionReviews of workloads.

use axum::extract::{DefaultBodyLimit, State};
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tracing::warn;

use super::{conversion, validation};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::cluster::{Cluster, ClusterError, Query};
use crate::controller::workload::hold;
use crate::text;

pub(super) const HOLD_PATH: &str = "/hold";
pub(super) const VALIDATE_PATH: &str = "/validate";
pub(super) const CONVERT_PATH: &str = "/convert";
/// A review holds two versions of an object, and the API server takes objects of up to 3 MiB.
const LARGEST_REVIEW: usize = 7 << 20;
/// A list of Rollouts may be converted in one request.
const LARGEST_CONVERSION: usize = 128 << 20;

pub(super) fn router(cluster: Cluster) -> Router {
    Router::new()
        .route(HOLD_PATH, post(hold))
        .route(VALIDATE_PATH, post(validation::validate))
        .route(CONVERT_PATH, post(conversion::convert).layer(DefaultBodyLimit::max(LARGEST_CONVERSION)))
        .layer(DefaultBodyLimit::max(LARGEST_REVIEW))
        .with_state(cluster)
}

async fn hold(State(cluster): State<Cluster>, Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let (old, new) = (&request["oldObject"], &request["object"]);
    let response = match rollouts_of(&cluster, request["namespace"].text(), new.name()).await {
        Ok(rollouts) => allow(new, hold::admit(old, new, &rollouts)),
        // Letting it through could send a new template to every pod at once.
        Err(error) => {
            let message = format!("cannot tell whether a Rollout must hold {}: {error}", new.name());
            warn!("{}", text::line(&message));
            json!({"allowed": false, "status": {"code": 503, "message": message}})
        }
    };
    answer(request, response)
}

pub(super) fn answer(request: &Value, mut response: Value) -> Json<Value> {
    response.set(&["uid"], request["uid"].clone());
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

/// The Rollouts that may name a workload. They are read live, since one `kubectl apply` can change both.
async fn rollouts_of(cluster: &Cluster, namespace: &str, workload: &str) -> Result<Vec<Rollout>, ClusterError> {
    let stored: Vec<Box<RawValue>> = match cluster.list_as(Kind::Rollout, namespace, &Query::All).await {
        Err(ClusterError::NotFound(_)) => Vec::new(),
        stored => stored?,
    };
    // Parsing no others is quick, and keeps one that will not parse from blocking its neighbours.
    let quoted = Value::from(workload).to_string();
    let candidates = stored.iter().map(|rollout| rollout.get()).filter(|rollout| rollout.contains(&quoted));
    let rollouts = candidates.map(serde_json::from_str).collect::<Result<_, _>>();
    rollouts.map_err(|error| ClusterError::Unreadable(format!("a Rollout that names it cannot be read: {error}")))
}

fn allow(sent: &Value, admitted: Option<Value>) -> Value {
    let Some(admitted) = admitted else { return json!({"allowed": true}) };
    let patch = json!(json_patch::diff(sent, &admitted)).to_string();
    json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch)})
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use kube::client::Body;

    use super::*;

    /// The answer to a change of image, from a cluster that gives this reply to the list of Rollouts.
    async fn response(status: u16, items: Value) -> Value {
        let server = tower::service_fn(move |_: http::Request<Body>| {
            let body = Body::from(json!({"items": items}).to_string().into_bytes());
            async move { Ok::<_, Infallible>(http::Response::builder().status(status).body(body).unwrap()) }
        });
        let workload = |image| {
            let spec = json!({"template": {"spec": {"containers": [{"image": image}]}}});
            json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec})
        };
        let request = json!({"uid": "7", "namespace": "shop", "oldObject": workload("v1"), "object": workload("v2")});
        let cluster = Cluster::new(kube::Client::new(server, "shop"), "test");
        hold(State(cluster), Json(json!({"request": request}))).await.0["response"].take()
    }

    fn rollout(workload: &str, strategy: Value) -> Value {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": workload});
        json!({"spec": {"workloadRef": target, "strategy": strategy}})
    }

    #[tokio::test]
    async fn a_change_is_held_though_a_neighbour_will_not_parse() {
        let response = response(200, json!([rollout("api", json!(7)), rollout("web", json!({}))])).await;
        assert_eq!((&response["uid"], &response["allowed"]), (&json!("7"), &json!(true)));
        let patch: Value = serde_json::from_slice(&STANDARD.decode(response["patch"].text()).unwrap()).unwrap();
        assert!(patch.items().contains(&json!({"op": "add", "path": "/spec/paused", "value": true})), "{patch}");
    }

    #[tokio::test]
    async fn a_change_is_refused_while_its_rollout_cannot_be_read() {
        assert_eq!(response(403, json!([])).await["allowed"], false);
        assert_eq!(response(200, json!([rollout("web", json!(7))])).await["allowed"], false);
        assert_eq!(response(200, json!([])).await, json!({"allowed": true, "uid": "7"}));
    }
}
