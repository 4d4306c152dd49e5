//! A VirtualService of the files, read once for all the Rollouts that share it.
//!
//! Each Rollout is checked against an excerpt, which keeps `check` linear in the size of its input. Findings in the
//! rules of other Services are made here, and one rule with each goes into the excerpt to stand for the rest.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::checks::{refused_by_istio, shadowed};
use super::dedup::{self, DedupKey};
use super::located_rule::{LocatedRule, OmittedRules};
use crate::kruise;
use crate::problem::ProblemId;
use crate::routing::{HostIndex, ListPosition, RouteTarget, unreachable_rules};

pub(super) struct SharedVirtualService {
    index: HostIndex,
    shadowed_by: HashMap<ListPosition, usize>,
    /// The rules, sorted, that have a finding whichever Service is released.
    findings: HashMap<DedupKey, Vec<ListPosition>>,
}

impl SharedVirtualService {
    pub(super) fn new(object: &Arc<Value>) -> SharedVirtualService {
        let shadowed_by: HashMap<_, _> = unreachable_rules::shadowed(object).into_iter().collect();
        let mut findings = HashMap::<_, Vec<_>>::new();
        for rule in LocatedRule::all(object, &RouteTarget::default(), None) {
            let unreachable =
                shadowed_by.get(&rule.position()).map(|by| shadowed(ProblemId::UnreachableRule, &rule, *by));
            let all = [unreachable, refused_by_istio(&rule), kruise::findings::empty_retries(&rule)];
            for finding in all.into_iter().flatten() {
                findings.entry(dedup::key(&finding)).or_default().push(rule.position());
            }
        }
        SharedVirtualService { index: HostIndex::new(object.clone()), shadowed_by, findings }
    }

    pub(super) fn excerpt(&self, namespace: &str, service: &str) -> (Value, OmittedRules) {
        let (object, places) = self.index.excerpt(namespace, service, self.findings.values().map(Vec::as_slice));
        let shadowed_by = places.all().filter_map(|kept| Some((kept, *self.shadowed_by.get(&kept)?))).collect();
        let mut findings = Vec::new();
        for (key, rules) in &self.findings {
            let kept = places.all().filter(|kept| rules.binary_search(kept).is_ok()).count();
            findings.push((key.clone(), rules.len() - kept));
        }
        (object, OmittedRules { positions: places, shadowed_by, findings })
    }
}
