//! What Istio's objects say about a release: the routed share, the rules, and what new parameters would change.

use std::borrow::Cow;

use serde_json::Value;

use super::share::{Share, percent_text};
use super::snapshot::Snapshot;
use super::state::State;
use super::view::{DestinationView, RuleView};
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::routing::{Target, read, routes};

/// All that reading a release's routes needs of its Rollout.
pub(super) struct Routes {
    target: Result<Target, Cow<'static, str>>,
    virtual_services: Vec<String>,
    /// Stable's own routes now lead to new pods, so no weight for the canary does not mean no traffic.
    ending: bool,
}

impl Routes {
    pub(super) fn of(rollout: &Rollout) -> Routes {
        let Some(routing) = rollout.traffic_routing() else {
            return Routes::unknown("no trafficRoutings: traffic follows the pod count");
        };
        let mut virtual_services: Vec<_> = routing.names(Kind::VirtualService).map(str::to_owned).collect();
        virtual_services.sort();
        virtual_services.dedup();
        if virtual_services.is_empty() {
            return Routes::unknown("it is not routed by an Istio VirtualService");
        }
        let target = Target::of(rollout).map_err(|refusal| format!("{}; {}", refusal.cause, refusal.remedy).into());
        Routes { target, virtual_services, ending: matches!(State::of(rollout), State::Finishing | State::Promoting) }
    }

    pub(super) fn unknown(reason: &'static str) -> Routes {
        Routes { target: Err(reason.into()), virtual_services: Vec::new(), ending: false }
    }

    pub(super) fn virtual_services(&self) -> &[String] {
        &self.virtual_services
    }

    /// With the subset names that the routes were last written with: a rename takes a while to reach them.
    pub(super) fn target(&self, found: &[Value]) -> Result<Target, &str> {
        let mut target = self.target.as_ref().map_err(AsRef::as_ref)?.clone();
        if let Some(written) = found.iter().find_map(routes::written) {
            target.names = written.names;
        }
        Ok(target)
    }

    /// Takes the VirtualServices that exist, or why they are not known.
    pub(super) fn share(&self, found: Result<&[Value], &str>) -> Share {
        let (target, found) = match (self.target(found.unwrap_or_default()), found) {
            (Ok(target), Ok(found)) => (target, found),
            (Err(reason), _) | (_, Err(reason)) => return Share::unknown(reason),
        };
        let missing = self.virtual_services.iter().find(|name| found.iter().all(|vs| vs.name() != *name));
        let missing = missing.map(|name| format!("VirtualService {name} does not exist"));
        let Some(routed) = read::routed(found, &target) else {
            let unrouted = || format!("no rule leads to {} or its subset {}", target.service, target.names.stable);
            return Share::unknown(missing.unwrap_or_else(unrouted));
        };
        if self.ending && routed.percent == 0.0 {
            return Share::unknown("the routes no longer tell the two sides apart");
        }
        let disagreement = routed.rules_disagree().then(|| format!("some rules give {}", percent_text(routed.lowest)));
        let matches =
            (!routed.matches.is_empty()).then(|| format!("plus requests with {}", routed.matches.join(" or ")));
        let notes: Vec<_> = [missing, disagreement, matches].into_iter().flatten().collect();
        Share { percent: Some(routed.percent), note: (!notes.is_empty()).then(|| notes.join("; ")) }
    }

    pub(super) fn rules(&self, snapshot: &Snapshot) -> Vec<RuleView> {
        let Ok(target) = self.target(&snapshot.virtual_services) else { return Vec::new() };
        let of_object = |vs: &Value| read::rules(vs, &target).into_iter().map(|r| rule_view(vs, r)).collect::<Vec<_>>();
        snapshot.virtual_services.iter().flat_map(of_object).collect()
    }
}

fn rule_view(vs: &Value, rule: read::Rule) -> RuleView {
    let destination = |to: read::Destination| DestinationView {
        host: to.port.map_or_else(|| to.host.clone(), |port| format!("{}:{port}", to.host)),
        subset: to.subset,
        percent: to.share,
        side: to.side,
    };
    let everything = match (rule.protocol, rule.index) {
        ("http", 0) => "every request",
        ("http", _) => "every other request",
        (_, 0) => "every connection",
        _ => "every other connection",
    };
    let when = if rule.matches.is_empty() { everything.to_owned() } else { rule.matches };
    RuleView {
        virtual_service: vs.name().to_owned(),
        position: format!("{}[{}]", rule.protocol, rule.index),
        name: rule.name,
        when: if rule.unreachable { format!("{when} (never reached: an earlier rule takes all)") } else { when },
        added: rule.match_copy,
        destinations: rule.destinations.into_iter().map(destination).collect(),
        action: rule.action,
        retries: rule.retries,
    }
}
