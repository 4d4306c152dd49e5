//! The ways in which a release goes wrong in silence. Each family of checks is a file.
//!
//! A check speaks only of what it has seen: an object that is unread, or not among the files, proves nothing.

mod bypass;
pub(crate) mod context;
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

use std::collections::HashMap;
use std::fmt::Write;

use serde_json::Value;

use self::context::CheckContext;
use self::measured::ExpectedShare;
use crate::analysis::traffic::Traffic;
use crate::api::object::Object;
pub(crate) use crate::problem::id::{ProblemId, Severity};
use crate::release::snapshot::Snapshot;
use crate::release::unresponsive::is_stock;

/// Its strings are the cluster's: print them through `text::line`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub(crate) id: ProblemId,
    /// The one to look at: `VirtualService web`.
    pub(crate) object: String,
    pub(crate) message: String,
    pub(crate) fix: String,
}

/// The id, object and fix. Findings that share them are told as one.
type DedupKey = (ProblemId, String, String);

impl Finding {
    pub(crate) fn new(
        id: ProblemId,
        object: impl Into<String>,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Finding {
        Finding { id, object: object.into(), message: message.into(), fix: fix.into() }
    }

    pub(crate) fn on(id: ProblemId, object: &Value, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding::new(id, format!("{} {}", object["kind"].text(), object.name()), message, fix)
    }

    /// From a sentence in the form `cause; remedy`, as validation and the controller write them.
    fn from_sentence(id: ProblemId, object: String, sentence: &str, otherwise: &str) -> Finding {
        let (message, fix) = sentence.rsplit_once("; ").unwrap_or((sentence, otherwise));
        Finding::new(id, object, message, fix)
    }

    fn likeness(&self) -> DedupKey {
        (self.id, self.object.clone(), self.fix.clone())
    }

    pub(crate) fn is_error(&self) -> bool {
        self.id.severity() == Severity::Error
    }
}

/// What the objects of a release show, and what they lead one to expect of its traffic.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Findings {
    standing: Vec<Finding>,
    service: String,
    expected: Option<ExpectedShare>,
}

impl Findings {
    /// Of a release in a cluster. A Rollout that no controller has seen yet is taken to be ours.
    pub(crate) fn of(snapshot: &Snapshot) -> Findings {
        let scene = CheckContext::new(snapshot, is_stock(&snapshot.rollout), None);
        let service = snapshot.rollout.traffic_routing().map(|routing| format!("Service {}", routing.service));
        Findings {
            standing: examine(&scene),
            service: service.unwrap_or_else(|| scene.workload_name()),
            expected: ExpectedShare::of(&scene),
        }
    }

    /// All of them, the worst first.
    pub(crate) fn with(&self, traffic: &Traffic) -> Vec<Finding> {
        let mut all = self.standing.clone();
        all.extend(self.expected.iter().flat_map(|expected| expected.check(&self.service, traffic)));
        all.extend(measured::unanswered(&self.service, traffic));
        all.sort_by_key(|finding| (finding.id.severity(), finding.id));
        all
    }
}

fn examine(scene: &CheckContext) -> Vec<Finding> {
    let mut found = Vec::new();
    spec::check(scene, &mut found);
    pods::check(scene, &mut found);
    progress::check(scene, &mut found);
    if let Some(target) = &scene.target {
        rules::check(scene, target, &mut found);
        subsets::check(scene, target, &mut found);
        bypass::check(scene, target, &mut found);
    }
    if scene.stock {
        crate::kruise::findings::check(scene, &mut found);
    }
    found.sort_by_key(|finding| (finding.id.severity(), finding.id));
    let rests = scene.snapshot.virtual_services.iter().filter_map(|object| scene.rest_of(object));
    fold(found, rests.flat_map(|rest| &rest.more))
}

/// Findings with one fix in one object become one, so that a fault in 2,000 rules does not bury the others.
fn fold<'a>(found: Vec<Finding>, unseen: impl Iterator<Item = &'a (DedupKey, usize)>) -> Vec<Finding> {
    let (mut kept, mut places) = (Vec::<(Finding, usize)>::new(), HashMap::new());
    for finding in found {
        let place = *places.entry(finding.likeness()).or_insert(kept.len());
        match kept.get_mut(place) {
            Some((first, more)) => *more += usize::from(first.message != finding.message),
            None => kept.push((finding, 0)),
        }
    }
    for (likeness, count) in unseen {
        if let Some((_, more)) = places.get(likeness).and_then(|place| kept.get_mut(*place)) {
            *more += count;
        }
    }
    let counted = |(mut finding, more): (Finding, usize)| {
        if more > 0 {
            write!(finding.message, " (and {more} more like it)").ok();
        }
        finding
    };
    kept.into_iter().map(counted).collect()
}
