//! The Rollout API, and the few fields that we read of other objects.
//!
//! The typed structs are for reading. An object is written as the JSON that was read, so unknown fields survive.

mod analysis_status;
pub(crate) mod controller_kind;
pub(crate) mod convert;
pub(crate) mod crd;
pub(crate) mod gitops;
pub(crate) mod hash;
mod image;
mod istio_routing;
pub(crate) mod keys;
mod kind;
pub(crate) mod managed_fields;
mod manifest;
pub(crate) mod metric_check;
pub(crate) mod names;
mod object;
pub(crate) mod params;
pub(crate) mod pod;
pub(crate) mod re2;
mod rollout;
pub(crate) mod schema;
mod side;
pub(crate) mod status;
pub(crate) mod steps_text;
pub(crate) mod validate;
pub(crate) mod workload;

pub(crate) use self::analysis_status::{AnalysisStatus, Baseline, CheckValue, Grade, LatencyHistogram, RequestCounts};
pub(crate) use self::controller_kind::ControllerKind;
pub(crate) use self::convert::{V1ALPHA1, V1BETA1};
pub(crate) use self::hash::{NAME_LETTERS, hash, short_name};
pub(crate) use self::image::Image;
pub(crate) use self::istio_routing::{IstioRouting, StepRequest};
pub(crate) use self::keys::{CONTROLLER_REVISION_HASH, ORIGINAL_SPEC, POD_TEMPLATE_HASH, ROLLOUT_ID};
pub(crate) use self::kind::Kind;
pub(crate) use self::managed_fields::FIELD_MANAGER;
pub(crate) use self::manifest::{ManifestError, ManifestReader};
pub(crate) use self::metric_check::MetricCheck;
pub(crate) use self::object::{
    Labels, Meta, Object, Write, list_mut, nullable, put, selector_text, selects, set_owner, with_field,
    without_finalizer,
};
pub(crate) use self::params::{
    Analysis, CANARY_SUBSET, DRAIN_TIMEOUT, KNOWN, KnownParam, OnFailure, Params, RETRIES, Retries, STABLE_SUBSET,
    SUBSET_KEYS, bad_param,
};
pub(crate) use self::pod::{Pod, PodCondition, count};
pub(crate) use self::rollout::{
    CANARY_SUFFIX, Companion, HeaderModifier, IntOrPercent, Match, MatchCondition, ObjectRef, Rollout, Step,
    TrafficRouting, condition_text,
};
pub(crate) use self::side::{Side, Sides};
pub(crate) use self::status::{
    CompanionStatus, Condition, ControllerStatus, Draining, FinalisingStep, FrozenSpec, PROGRESSING, Phase, Progress,
    READY, RouteResets, SUCCEEDED, SkippedRelease, Status, StepState, SubStatus, TERMINATING,
};
pub(crate) use self::validate::{SubmittedRollout, Validation, ValidationContext, is_token};
pub(crate) use self::workload::{
    is_held, is_supported, max_surge, own_strategy, replicas, revision, rolling_update_limit, strategy_field, template,
};
