//! What goes wrong only under the stock Kruise controller.

use serde_json::Value;

use super::pods::{ignores_count, is_partition};
use crate::api::convert::V1ALPHA1;
use crate::api::keys::ROLLOUT_ID;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::status::{Phase, Progress};
use crate::api::workload;
use crate::findings::context::{CheckContext, LocatedRule};
use crate::problem::{Problem, ProblemId};
use crate::release::state;
use crate::routing::{RouteTarget, Side};

const GRAY: (&str, &str) = ("istio.service.tag", "gray");

fn or_ours(fix: &str) -> String {
    format!("{fix}, or run rollscope's controller")
}

pub(crate) fn check(scene: &CheckContext, found: &mut Vec<Problem>) {
    if scene.controller.kruise_moves_pods() {
        pods(scene, found);
    }
    if scene.controller.kruise_writes_routes() {
        routing_spec(scene, found);
        istio_objects(scene, found);
    }
}

fn pods(scene: &CheckContext, found: &mut Vec<Problem>) {
    let rollout = scene.rollout;
    for ((before, step), index) in rollout.steps().iter().zip(rollout.steps().iter().skip(1)).zip(2..) {
        if ignores_count(rollout, before, step) {
            let cause = format!("step {index} has a count after a percentage, for which stock Kruise adds no pod");
            let remedy = or_ours("write it as a percentage");
            found.push(Problem::new(ProblemId::StockIgnoresCount, scene.rollout_name(), cause, remedy));
        }
    }
    if let Some(workload) = &scene.snapshot.workload {
        hold(scene, workload, found);
    }
}

fn istio_objects(scene: &CheckContext, found: &mut Vec<Problem>) {
    let Some(target) = &scene.target else { return };
    found.extend(scene.own.iter().filter_map(empty_retries));
    if scene.has_weighted_step() {
        weights(scene, target, found);
    }
    if scene.has_match_step() {
        found.extend(scene.own.iter().find_map(|placed| bare_match_rule(placed, target)));
    }
    if let Some(service) = scene.snapshot.service.as_ref().filter(|service| service["spec"]["ports"].items().len() > 1)
    {
        let message = "it has several ports, and stock Kruise writes the canary's destination without one";
        found.push(Problem::new(
            ProblemId::StockNoPort,
            service,
            message,
            or_ours("release through a Service with one port"),
        ));
    }
    for rule in scene.snapshot.destination_rules.iter().filter(|rule| rule["spec"]["subsets"].is_null()) {
        let message = "it has no subsets, and stock Kruise fails on that";
        found.push(Problem::new(ProblemId::Unroutable, rule, message, or_ours("add a subset for stable")));
    }
    let (key, value) = GRAY;
    if target.subsets && scene.canary_labels().is_some_and(|labels| labels.get(key).is_none_or(|own| own != value)) {
        let message = format!("stock Kruise's canary subset selects {key}={value}, which new pods do not get");
        let fix = or_ours("set that label in patchPodTemplateMetadata, with enableExtraWorkloadForCanary");
        found.push(Problem::new(ProblemId::StockGrayLabel, scene.rollout_name(), message, fix));
    }
}

/// Its scripts cannot write an empty object, so it never finds the routes as it meant to leave them.
pub(crate) fn empty_retries(placed: &LocatedRule) -> Option<Problem> {
    placed.json["retries"].as_object().filter(|retries| retries.is_empty())?;
    let message = format!("{} has `retries: {{}}`, which stock Kruise removes and then waits for", placed.position());
    Some(Problem::new(ProblemId::StockEmptyRetries, placed.object, message, or_ours("write `attempts: 0`")))
}

fn routing_spec(scene: &CheckContext, found: &mut Vec<Problem>) {
    let rollout = scene.rollout;
    let mut report = |id, message: &str, fix| found.push(Problem::new(id, scene.rollout_name(), message, or_ours(fix)));
    if rollout.traffic_routing().is_some_and(|routing| !routing.additional_params.is_empty()) {
        report(ProblemId::StockIgnoresParams, "stock Kruise does not read additionalParams", "remove them");
    }
    let stored = &scene.snapshot.stored;
    if stored["apiVersion"] == V1ALPHA1 && stored["spec"]["strategy"]["canary"]["disableGenerateCanaryService"] == true
    {
        report(
            ProblemId::StockDropsFlag,
            "stock Kruise drops disableGenerateCanaryService from v1alpha1",
            "write it as v1beta1",
        );
    }
    for ((before, step), index) in rollout.steps().iter().zip(rollout.steps().iter().skip(1)).zip(2..) {
        if rollout.traffic_routing().is_some() && before.routes() && !step.routes() && !step.is_all_pods() {
            let message = format!("at step {index} stock Kruise removes the routing, and requests follow the pods");
            report(ProblemId::StockDropsRouting, &message, "give the step traffic");
        }
    }
}

fn hold(scene: &CheckContext, workload: &Value, found: &mut Vec<Problem>) {
    let status = &scene.rollout.status;
    if workload.annotation(ROLLOUT_ID).is_some() {
        let message = format!("it has {ROLLOUT_ID}: a new template without a new id goes to every pod at once");
        found.push(Problem::new(
            ProblemId::StockRolloutTrigger,
            scene.workload_name(),
            message,
            "remove the annotation",
        ));
    }
    let mut init = workload["spec"]["template"]["spec"]["initContainers"].items().iter();
    if let Some(sidecar) = init.find(|it| it["restartPolicy"] == "Always").filter(|_| is_partition(scene.rollout)) {
        let message = format!("stock Kruise drops the restartPolicy of init container {}", sidecar["name"].text());
        let fix = or_ours("have the sidecar injected, not written into the template");
        found.push(Problem::new(ProblemId::StockBreaksSidecar, scene.workload_name(), message, fix));
    }
    if status.phase == Phase::Disabled && workload["spec"]["paused"] == true {
        let message = "it is paused, and a disabled Rollout will not resume it";
        found.push(Problem::new(
            ProblemId::StockStrandedHold,
            scene.workload_name(),
            message,
            "run `kubectl rollout resume`",
        ));
    }
    let stable = state::current(scene.rollout).and_then(|sub| scene.snapshot.template_of(&sub.stable_revision));
    if status.progress() == Some(Progress::Paused) && stable == Some(workload::template(workload)) {
        let message = "the stable template is back, but stock Kruise does not roll back while paused";
        found.push(Problem::new(ProblemId::StockRollbackBlocked, scene.rollout_name(), message, "resume it"));
    }
}

fn weights(scene: &CheckContext, target: &RouteTarget, found: &mut Vec<Problem>) {
    let to_stable = |placed: &&LocatedRule| placed.rule.destinations.iter().any(|to| placed.leads_to(&to.host, target));
    let rules = scene.own.iter().filter(to_stable).filter(|placed| !placed.rule.match_copy);
    let (skipped, divided): (Vec<_>, Vec<_>) = rules.partition(|placed| !placed.json["match"].is_null());
    let moves_nothing = divided.is_empty() && scene.has_all(Kind::VirtualService);
    if let Some(first) = scene.snapshot.virtual_services.first().filter(|_| moves_nothing && skipped.is_empty()) {
        let message = format!("no destination is Service {}, so no step moves a request", target.service);
        found.push(Problem::new(
            ProblemId::Unroutable,
            first,
            message,
            "route to the Service, or name another VirtualService",
        ));
    }
    for placed in skipped {
        let (id, all) = if moves_nothing {
            (ProblemId::Unroutable, ", as has every rule")
        } else {
            (ProblemId::StockSkipsMatch, "")
        };
        let message = format!("{} has a match{all}, so stock Kruise gives the canary none of it", placed.position());
        found.push(Problem::new(id, placed.object, message, or_ours("route in a rule without match")));
    }
    for placed in divided.iter().filter(|it| it.used().filter(|to| to.side != Some(Side::Canary)).count() > 1) {
        let message = format!("{} has several destinations, and stock Kruise scales them all down", placed.position());
        found.push(Problem::new(
            ProblemId::StockScalesOthers,
            placed.object,
            message,
            or_ours("give the Service its own rule"),
        ));
    }
}

fn bare_match_rule(placed: &LocatedRule, target: &RouteTarget) -> Option<Problem> {
    let is_ours = placed.is_released() || placed.used().any(|to| placed.leads_to(&to.host, target));
    let lost = ["rewrite", "timeout", "corsPolicy", "headers"].into_iter().find(|key| !placed.json[key].is_null());
    let effect = match lost {
        _ if placed.rule.protocol != "http" || placed.rule.match_copy => return None,
        _ if !is_ours => format!("takes requests that {} sends elsewhere", placed.position()),
        lost => format!("lacks the {} of {}", lost?, placed.position()),
    };
    let message = format!("stock Kruise puts a match step's rule on top, where it {effect}");
    Some(Problem::new(ProblemId::StockBareMatchRule, placed.object, message, or_ours("use weighted steps")))
}
