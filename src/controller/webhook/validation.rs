//! Answers to AdmissionReviews of Rollouts.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::review::answer;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::params::{CANARY_SUBSET, STABLE_SUBSET};
use crate::api::rollout::Rollout;
use crate::api::validate::{self, SubmittedRollout, Validation, ValidationContext};
use crate::cluster::{Cluster, ClusterError, Query};
use crate::problem::{Field, Problem, ProblemId};
use crate::routing::{RouteTarget, Side, subsets};
use crate::text;

/// Past its own timeout the API server would admit the Rollout with no check at all.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) async fn validate(State(cluster): State<Cluster>, Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let faults = judge(&cluster, request["namespace"].text(), &request["oldObject"], &request["object"]).await;
    let warnings: Vec<_> =
        faults.warnings.iter().map(|fault| text::line(&fault.without_object()).to_string()).collect();
    let mut response = json!({"allowed": faults.errors.is_empty(), "warnings": warnings});
    if let Some(message) = faults.refusal() {
        // kubectl prints the causes, one to a line. Other clients print the message.
        let cause = |problem: &Problem| {
            let field = problem.field.as_deref().map(Field::path).unwrap_or_default();
            let message = format!("{}; {}", problem.cause, problem.remedy);
            json!({"field": text::line(&field), "message": text::line(&message)})
        };
        let causes: Vec<_> = faults.errors.iter().map(cause).collect();
        let details = json!({"kind": Kind::Rollout.names().kind, "name": request["object"].name(), "causes": causes});
        let status = json!({"code": 422, "reason": "Invalid", "message": text::line(&message), "details": details});
        response.set(&["status"], status);
    }
    answer(request, response)
}

async fn judge(cluster: &Cluster, namespace: &str, old: &Value, new: &Value) -> Validation {
    if !old.is_null() && validate::is_always_admitted(old, new) {
        return Validation::default();
    }
    let new = match SubmittedRollout::read(new) {
        Ok(new) => new,
        Err(fault) => return fault.into(),
    };
    let old = SubmittedRollout::read(old).ok();
    let reading = surroundings(cluster, namespace, old.as_ref().map(|old| &old.rollout));
    let (around, unread) = match tokio::time::timeout(PATIENCE, reading).await {
        Ok(Ok(around)) => (around, None),
        Ok(Err(error)) => (ValidationContext::default(), Some(error.to_string())),
        Err(_) => (ValidationContext::default(), Some("the API server was too slow".to_owned())),
    };
    let mut faults = match &old {
        Some(old) => validate::update(old, &new, &around),
        None => validate::create(&new, &around),
    };
    if let Some(reason) = unread {
        let cause = format!("not checked against other Rollouts and existing subsets: {reason}");
        let problem =
            Problem::new(ProblemId::InvalidRollout, new.rollout.object_name(), cause, "run `rollscope check`");
        faults.warnings.push(problem.at(Field::Path("spec".into())));
    }
    faults
}

async fn surroundings(
    cluster: &Cluster,
    namespace: &str,
    old: Option<&Rollout>,
) -> Result<ValidationContext, ClusterError> {
    let stored = cluster.list(Kind::Rollout, namespace, &Query::All).await?;
    let rollouts = stored.iter().filter_map(|rollout| Rollout::deserialize(rollout).ok()).collect();
    let taken = match old.filter(|old| old.is_releasing() && old.uses_subsets()) {
        Some(old) => taken_subsets(cluster, namespace, old).await?,
        None => Vec::new(),
    };
    Ok(ValidationContext { rollouts, taken })
}

/// For each side, the Service's subsets less those that the release holds for that side.
async fn taken_subsets(
    cluster: &Cluster,
    namespace: &str,
    rollout: &Rollout,
) -> Result<Vec<(&'static str, String)>, ClusterError> {
    let (Ok(target), Some(routing)) = (RouteTarget::of(rollout), rollout.traffic_routing()) else {
        return Ok(Vec::new());
    };
    let mut rules = Vec::new();
    for name in routing.names(Kind::DestinationRule) {
        match cluster.get(Kind::DestinationRule, namespace, name).await {
            Err(ClusterError::NotFound(_)) => {}
            rule => rules.push(rule?),
        }
    }
    let held: Vec<_> = rules.iter().flat_map(subsets::written).collect();
    let names = rules.iter().flat_map(|rule| rule["spec"]["subsets"].items()).map(|subset| subset["name"].text());
    let mut taken = Vec::new();
    for name in names.filter(|name| subsets::labels(&rules, &target, name).is_some()) {
        for (side, key) in [(Side::Stable, STABLE_SUBSET), (Side::Canary, CANARY_SUBSET)] {
            if !held.iter().any(|held| held.name == name && held.side == side) {
                taken.push((key, name.to_owned()));
            }
        }
    }
    Ok(taken)
}
