//! A held workload as two sides of pods, whatever its kind.

use crate::api::{Pod, Side, Write};
use crate::controller::planner::PodBudget;
use crate::problem::Problem;

/// Which of the release's revisions the workload's pod template is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TemplateMatch {
    Canary,
    Stable,
    Neither,
    /// The workload's own controller has yet to see the last change.
    Unobserved,
}

pub(crate) trait Workload {
    fn template_match(&self) -> TemplateMatch;
    /// Identifies the template, for `canaryRevision`.
    fn template_revision(&self) -> String;
    /// The revision label of the pods that the template gives; empty until it is known.
    fn template_hash(&self) -> String;
    /// Pods that a side has or is about to have.
    fn wanted(&self, side: Side) -> u32;
    /// A side's pods that nothing is about to replace.
    fn pods(&self, side: Side) -> Vec<&Pod>;
    /// How many of a side's pods can go without losing a Ready one.
    fn spare(&self, side: Side) -> u32;
    fn budget(&self) -> PodBudget;
    /// Canary pods that run beside the workload's own replicas.
    fn extra_replicas(&self) -> u32;
    /// Why no new pod of the stable revision can be made.
    fn why_no_stable_pods(&self) -> Option<Problem>;
    /// The next write towards `count` pods.
    fn scale(&self, side: Side, count: u32) -> Result<Write, Problem>;
    /// A write that keeps the workload's own controller from doing harm or getting stuck.
    fn repair(&self) -> Option<Write>;
    /// A write that removes pods of neither side.
    fn remove_other_revisions(&self) -> Option<Write>;
}
