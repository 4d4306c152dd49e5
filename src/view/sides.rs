//! The two sides of a release: what selects them, and how many pods they have.

use crate::api::{Labels, Object, Side, count, selector_text, selects, workload};
use crate::release::{PodCounts, ReleaseState, Routes, Snapshot, state};
use crate::routing::subsets;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SideView {
    /// The subset's name or, with a generated Service, the Service's. `None` without traffic routing.
    pub(crate) subset: Option<String>,
    /// What that subset or Service really selects; `None` while it does not exist.
    pub(crate) selector: Option<Labels>,
    /// `selector`, short: the revision's hash if it names one, else its labels.
    pub(crate) selects: Option<String>,
    /// The revision label of this side's pods.
    pub(crate) revision: Option<String>,
    pub(crate) ready: Option<u32>,
    pub(crate) wanted: Option<u32>,
}

impl SideView {
    pub(super) fn of(snapshot: &Snapshot, routes: &Routes, side: Side) -> SideView {
        let rollout = &snapshot.rollout;
        let (subset, selector) = match destination(snapshot, routes, side) {
            Some((name, selector)) => (Some(name), selector),
            None => (None, None),
        };
        let short = |labels: &Labels| match labels.get(rollout.revision_label()) {
            Some(revision) => revision.clone(),
            None if labels.is_empty() => "every pod".to_owned(),
            None => selector_text(labels),
        };
        SideView {
            subset,
            selects: selector.as_ref().map(short),
            selector,
            revision: state::revision(rollout, side).map(str::to_owned),
            ready: snapshot.knows_pods().then(|| count(snapshot.ready_pods(side))),
            wanted: wanted_pods(snapshot).map(|pods| pods[side]),
        }
    }

    /// Ready canary pods that this side selects. Those of stable get more than the routes say.
    pub(super) fn canary_pods_selected(&self, snapshot: &Snapshot) -> u32 {
        let Some(selector) = &self.selector else { return 0 };
        count(snapshot.ready_pods(Side::Canary).filter(|pod| selects(selector, &pod.metadata.labels)))
    }
}

/// The name of a side's subset or Service, and what that selects if it exists.
fn destination(snapshot: &Snapshot, routes: &Routes, side: Side) -> Option<(String, Option<Labels>)> {
    let routing = snapshot.rollout.traffic_routing()?;
    if snapshot.rollout.uses_subsets() {
        let target = routes.target(&snapshot.virtual_services).ok()?;
        let name = target.names[side].as_str();
        return Some((name.to_owned(), subsets::labels(&snapshot.destination_rules, &target, name)));
    }
    let (name, service) = match side {
        Side::Stable => (routing.service.clone(), &snapshot.service),
        Side::Canary => (routing.canary_service(), &snapshot.canary_service),
    };
    Some((name, service.as_ref().map(|service| service["spec"]["selector"].to_labels())))
}

fn wanted_pods(snapshot: &Snapshot) -> Option<PodCounts> {
    let rollout = &snapshot.rollout;
    let total = workload::replicas(snapshot.workload.as_ref()?);
    Some(match (ReleaseState::of(rollout), state::current_step(rollout)) {
        (ReleaseState::Finishing | ReleaseState::Promoting, _) => PodCounts { stable: 0, canary: total },
        (ReleaseState::RollingBack, _) => PodCounts { stable: total, canary: 0 },
        (_, Some(step)) if !state::awaits_start(rollout) => PodCounts::at_step(rollout, step, total),
        _ => PodCounts { stable: total, canary: 0 },
    })
}
