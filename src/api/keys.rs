//! Labels, annotations and finalizers. Clusters store these, so none may change.

/// On pods of a Deployment or a CloneSet.
pub(crate) const POD_TEMPLATE_HASH: &str = "pod-template-hash";
/// On pods of a StatefulSet or a DaemonSet.
pub(crate) const CONTROLLER_REVISION_HASH: &str = "controller-revision-hash";

/// Finalizer on a Rollout.
pub(crate) const FINALIZER: &str = "rollouts.kruise.io/rollout";
/// Label on a workload that has a Rollout. The mutating webhook selects on it.
pub(crate) const WORKLOAD_TYPE: &str = "rollouts.kruise.io/workload-type";
/// Annotation on a held workload: `{"rolloutName": "..."}`.
pub(crate) const IN_PROGRESSING: &str = "rollouts.kruise.io/in-progressing";
/// Label on an extra canary Deployment: the name of the workload.
pub(crate) const CANARY_DEPLOYMENT: &str = "rollouts.kruise.io/canary-deployment";
/// Annotation on a workload: for stock Kruise, a change of it starts a release, and a change of template does not.
pub(crate) const ROLLOUT_ID: &str = "rollouts.kruise.io/rollout-id";
/// Annotation on a Rollout: stock Kruise rolls back step by step.
pub(crate) const ROLLBACK_IN_BATCH: &str = "rollouts.kruise.io/rollback-in-batch";
/// Annotation on an Istio object that stock Kruise has routed: the object as it was before.
pub(crate) const ORIGINAL_SPEC: &str = "rollouts.kruise.io/original-spec-configuration";

/// Finalizer on an IstioRouting.
pub(crate) const ROUTING_FINALIZER: &str = "rollscope.io/restore-routes";
/// Annotation on an IstioRouting: an approval or a rerun that Kruise's status cannot carry. It is a `StepRequest`.
pub(crate) const STEP_REQUEST: &str = "rollscope.io/step-request";
/// Annotation on a Rollout: when the companion last had Kruise try a move again.
pub(crate) const RETRIED_AT: &str = "rollscope.io/retried-at";
/// Annotation on a Rollout under plain stock Kruise: its `analysis.*` parameters, as a JSON object.
pub(crate) const ANALYSIS: &str = "rollscope.io/analysis";
/// Annotation on a Rollout or its IstioRouting: all traffic goes to stable while it is there. The value says who cut.
pub(crate) const CUT: &str = "rollscope.io/cut";
/// Annotation on a Rollout: who paused it, and the generation that this made: `{"by": "...", "generation": 7}`.
pub(crate) const PAUSED_BY: &str = "rollscope.io/paused-by";
/// Annotation on a Rollout: who made the latest writes with rollscope, and why. It is a list of `OperatorAction`s.
pub(crate) const ACTIONS: &str = "rollscope.io/actions";
/// Annotation on a held workload: its own strategy, as JSON, to be put back at the end.
pub(crate) const STRATEGY: &str = "rollscope.io/strategy";
/// Annotation on a held Deployment: its own `revisionHistoryLimit`, if the hold has raised that.
pub(crate) const HISTORY_LIMIT: &str = "rollscope.io/revision-history-limit";
/// Annotation on the controller's own write to a held workload: the `resourceVersion` that it replaces.
/// The webhook lets that write through and takes the annotation off.
pub(crate) const OWN_WRITE: &str = "rollscope.io/own-write";
/// Annotation on an Istio object or Service: the Rollout whose release has edited it.
pub(crate) const EDITED_BY: &str = "rollscope.io/rollout";
/// Annotation on an Istio object or Service: when the controller last changed it.
pub(crate) const WRITTEN_AT: &str = "rollscope.io/written-at";
/// Annotation on a VirtualService: the splits that it had lately, which some proxy may still follow.
pub(crate) const REPLACED_SPLITS: &str = "rollscope.io/replaced-splits";
/// Annotation on an Istio object or Service: the field managers that owned its spec before the release.
pub(crate) const FIELD_MANAGERS: &str = "rollscope.io/field-managers";
/// Annotation on a VirtualService: the record of the release's edits.
pub(crate) const ROUTES: &str = "rollscope.io/routes";
/// Annotation on a DestinationRule: likewise.
pub(crate) const SUBSETS: &str = "rollscope.io/subsets";
/// Annotation on a Service: likewise.
pub(crate) const SELECTOR: &str = "rollscope.io/selector";
/// Annotation on a Rollout: what its other API version holds and this one cannot.
pub(crate) const CONVERSION: &str = "rollscope.io/conversion";
