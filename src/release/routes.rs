//! What the objects that route a release say about it: the routed share and, for Istio, the rules.

use std::borrow::Cow;

use serde_json::Value;

use super::share::{Share, percent_text};
use super::snapshot::Snapshot;
use super::state::{self, ReleaseState};
use super::step;
use crate::api::controller_kind::ControllerKind;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::kruise::ingress::IngressRoutes;
use crate::kruise::istio;
use crate::routing::read::{self, Routed};
use crate::routing::{RouteTarget, virtual_service};
use crate::view::release::{DestinationView, RuleView};

/// All that reading a release's routes needs of its Rollout.
pub(crate) struct Routes {
    target: Result<RouteTarget, Cow<'static, str>>,
    virtual_services: Vec<String>,
    edge: Option<Box<IngressRoutes>>,
    /// Why stable's own routes lead to new pods too, so that no weight for the canary does not mean no traffic.
    undivided: Option<&'static str>,
    controller: ControllerKind,
}

fn undivided(rollout: &Rollout) -> Option<&'static str> {
    if matches!(ReleaseState::of(rollout), ReleaseState::Finishing | ReleaseState::Promoting) {
        return Some("the routes no longer tell the two sides apart");
    }
    let step = rollout.step(state::current(rollout)?.current_step_index)?;
    let is_routed = step.routes() && (rollout.keeps_stable_pods() || !step.is_all_pods());
    (rollout.controller().kruise_writes_routes() && !is_routed)
        .then_some("stock Kruise does not route this step: traffic follows the pod count")
}

impl Routes {
    pub(crate) fn of(rollout: &Rollout) -> Routes {
        let Some(routing) = rollout.traffic_routing() else {
            return match step::shared_routing(rollout) {
                Some(name) => {
                    Routes::unknown(format!("TrafficRouting {name} routes it, and rollscope does not read that"))
                }
                None => Routes::unknown("no trafficRoutings: traffic follows the pod count"),
            };
        };
        let mut virtual_services: Vec<_> = routing.names(Kind::VirtualService).map(str::to_owned).collect();
        virtual_services.sort();
        virtual_services.dedup();
        let undivided = undivided(rollout);
        if virtual_services.is_empty() {
            let edge = IngressRoutes::of(rollout).map(Box::new);
            return Routes { edge, undivided, ..Routes::unknown("it is not routed by an Istio VirtualService") };
        }
        let controller = rollout.controller();
        let target =
            if controller.kruise_writes_routes() { istio::route_target(rollout) } else { RouteTarget::of(rollout) };
        let target = target.map_err(|problem| problem.without_object().into());
        Routes { target, virtual_services, edge: None, undivided, controller }
    }

    pub(crate) fn unknown(reason: impl Into<Cow<'static, str>>) -> Routes {
        Routes {
            target: Err(reason.into()),
            virtual_services: Vec::new(),
            edge: None,
            undivided: None,
            controller: ControllerKind::default(),
        }
    }

    /// The kind and the names of the objects that tell the routed share.
    pub(crate) fn objects(&self) -> (Kind, &[String]) {
        self.edge.as_ref().map_or((Kind::VirtualService, &self.virtual_services), |edge| (edge.kind, &edge.names))
    }

    /// With the subset names that the routes were last written with: a rename takes a while to reach them.
    pub(crate) fn target(&self, found: &[Value]) -> Result<RouteTarget, &str> {
        let mut target = self.target.as_ref().map_err(AsRef::as_ref)?.clone();
        if self.controller.kruise_writes_routes() {
            istio::name_stable_subset(&mut target, found);
        } else if let Some(written) = found.iter().find_map(virtual_service::written) {
            target.names = written.names;
        }
        Ok(target)
    }

    /// Takes those of its [`Routes::objects`] that exist, or why they are not known.
    pub(crate) fn share(&self, found: Result<&[Value], &str>) -> Share {
        if let Some(edge) = &self.edge {
            let routed = found.map_err(str::to_owned).and_then(|found| edge.routed(found));
            return routed.map_or_else(Share::unknown, |routed| self.noted(&routed, None));
        }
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
        self.noted(&routed, missing)
    }

    pub(crate) fn share_in(&self, snapshot: &Snapshot) -> Share {
        let (kind, _) = self.objects();
        let found = if self.edge.is_some() { &snapshot.ingress_routes } else { &snapshot.virtual_services };
        if snapshot.unserved.contains(&kind) {
            return self.share(Err(&kind.not_served().without_object()));
        }
        match snapshot.unread.get(&kind) {
            Some(why) => self.share(Err(why)),
            None => self.share(Ok(found)),
        }
    }

    fn noted(&self, routed: &Routed, missing: Option<String>) -> Share {
        if let Some(reason) = self.undivided.filter(|_| routed.percent == 0.0 && routed.matches.is_empty()) {
            return Share::unknown(reason);
        }
        let disagreement = routed.rules_disagree().then(|| format!("some rules give {}", percent_text(routed.lowest)));
        let matches =
            (!routed.matches.is_empty()).then(|| format!("plus requests with {}", routed.matches.join(" or ")));
        let notes: Vec<_> = [missing, disagreement, matches].into_iter().flatten().collect();
        Share { percent: Some(routed.percent), note: (!notes.is_empty()).then(|| notes.join("; ")) }
    }

    pub(crate) fn rules(&self, snapshot: &Snapshot) -> Vec<RuleView> {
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
