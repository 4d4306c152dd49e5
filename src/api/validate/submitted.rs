//! A Rollout as its user wrote it, so that a problem can name each field as the user's API version spells it.

use serde_json::Value;

use crate::api::convert::{self, V1ALPHA1, V1BETA1};
use crate::api::rollout::Rollout;
use crate::problem::{Field, Problem, ProblemId};

pub(crate) struct SubmittedRollout<'a> {
    /// In the shape of v1beta1.
    pub(crate) rollout: Rollout,
    /// The original, if that is v1alpha1.
    pub(super) alpha: Option<&'a Value>,
}

impl<'a> SubmittedRollout<'a> {
    pub(crate) fn read(object: &'a Value) -> Result<SubmittedRollout<'a>, Problem> {
        let unreadable = |path: String, cause: String| {
            let remedy = "correct that field, or remove it";
            Problem::new(ProblemId::InvalidRollout, object, cause, remedy).at(Field::Path(path))
        };
        let converted = convert::to(object, V1BETA1).map_err(|e| unreadable("apiVersion".into(), e.to_string()))?;
        let rollout = serde_path_to_error::deserialize(converted)
            .map_err(|error| unreadable(error.path().to_string(), error.into_inner().to_string()))?;
        Ok(SubmittedRollout { rollout, alpha: (object["apiVersion"] == V1ALPHA1).then_some(object) })
    }

    pub(crate) fn workload_field(&self) -> &'static str {
        if self.alpha.is_some() { "spec.objectRef.workloadRef" } else { "spec.workloadRef" }
    }

    /// A field of the strategy in use, such as `steps[0]`.
    pub(crate) fn strategy_field(&self, field: &str) -> String {
        let strategy = if self.rollout.is_blue_green() { "blueGreen" } else { "canary" };
        format!("spec.strategy.{strategy}.{field}")
    }

    pub(crate) fn routing_field(&self, field: &str) -> String {
        self.strategy_field(&format!("trafficRoutings[0].{field}"))
    }

    /// A field of the strategy that v1alpha1 keeps in an annotation.
    pub(super) fn field_or_annotation(&self, field: &str, annotation: &str) -> String {
        if self.alpha.is_some() { format!("metadata.annotations[{annotation}]") } else { self.strategy_field(field) }
    }

    pub(super) fn style_field(&self) -> String {
        self.field_or_annotation(convert::EXTRA_WORKLOAD, convert::STYLE)
    }

    pub(super) fn traffic_name(&self) -> &'static str {
        if self.alpha.is_some() { "weight" } else { "traffic" }
    }

    /// In v1alpha1, a `weight` without `replicas` gives the pods too. `at` counts from 0.
    pub(super) fn has_lone_weight(&self, at: usize) -> bool {
        let Some(alpha) = self.alpha else { return false };
        let step = &alpha["spec"]["strategy"]["canary"]["steps"][at];
        step["replicas"].is_null() && !step["weight"].is_null()
    }

    pub(crate) fn replicas_field(&self, at: usize) -> String {
        let name = if self.has_lone_weight(at) { "weight" } else { "replicas" };
        self.strategy_field(&format!("steps[{at}].{name}"))
    }
}
