//! The ways in which a release goes wrong in silence. Each family of checks is a file.
//!
//! A check speaks only of what it has seen: an object that is unread, or not among the files, proves nothing.

mod bypass;
pub(crate) mod context;
mod dedup;
mod excerpt;
pub(crate) mod files;
mod measured;
mod pods;
mod progress;
mod rules;
mod spec;
mod subsets;
#[cfg(test)]
mod tests;

use self::context::CheckContext;
use self::dedup::fold;
use self::measured::ExpectedShare;
use crate::analysis::traffic::Traffic;
use crate::api::kind::Kind;
use crate::problem::ObjectName;
use crate::problem::Problem;
use crate::release::snapshot::Snapshot;

/// What the objects of a release show, and what they lead one to expect of its traffic.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Findings {
    standing: Vec<Problem>,
    service: ObjectName,
    expected: Option<ExpectedShare>,
}

impl Findings {
    /// Of a release in a cluster.
    pub(crate) fn of(snapshot: &Snapshot) -> Findings {
        let scene = CheckContext::new(snapshot, None);
        let service =
            snapshot.rollout.traffic_routing().map(|routing| ObjectName::new(Kind::Service, &routing.service));
        Findings {
            standing: examine(&scene),
            service: service.unwrap_or_else(|| scene.workload_name()),
            expected: ExpectedShare::of(&scene),
        }
    }

    /// All of them, the worst first.
    pub(crate) fn with(&self, traffic: &Traffic) -> Vec<Problem> {
        let mut all = self.standing.clone();
        all.extend(self.expected.iter().flat_map(|expected| expected.check(&self.service, traffic)));
        all.extend(measured::unanswered(&self.service, traffic));
        all.sort_by_key(|finding| (finding.id.severity(), finding.id));
        all
    }
}

fn examine(scene: &CheckContext) -> Vec<Problem> {
    let mut found = Vec::new();
    spec::check(scene, &mut found);
    pods::check(scene, &mut found);
    progress::check(scene, &mut found);
    if let Some(target) = &scene.target {
        rules::check(scene, target, &mut found);
        subsets::check(scene, target, &mut found);
        bypass::check(scene, target, &mut found);
    }
    crate::kruise::findings::check(scene, &mut found);
    found.sort_by_key(|finding| (finding.id.severity(), finding.id));
    let rests = scene.snapshot.virtual_services.iter().filter_map(|object| scene.rest_of(object));
    fold(found, rests.flat_map(|rest| &rest.more))
}
