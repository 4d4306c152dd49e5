//! Whether each destination leads to pods, and to the right ones.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::context::{CheckContext, LocatedRule, is_service};
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object, selector_text, selects};
use crate::api::workload;
use crate::problem::{Problem, ProblemId};
use crate::release::share::percent_text;
use crate::routing::read::{self, Destination};
use crate::routing::{RouteTarget, Side, subsets, virtual_service};

/// The Service's DestinationRules, oldest first, as Istio merges them. A wildcard counts only where there is no other.
fn rules_for<'a>(scene: &CheckContext<'a>, target: &RouteTarget) -> Vec<&'a Value> {
    let all = scene.snapshot.destination_rules.iter().chain(scene.neighbours(Kind::DestinationRule));
    let (mut exact, other): (Vec<_>, Vec<_>) = all.partition(|dr| is_service(dr, dr["spec"]["host"].text(), target));
    if exact.is_empty() {
        exact.extend(other.into_iter().filter(|dr| dr["spec"]["host"].text().starts_with('*')));
    }
    exact.sort_by_key(|dr| (dr.namespace() != target.namespace, dr["metadata"]["creationTimestamp"].text()));
    exact
}

fn subsets_of(rule: &Value) -> &[Value] {
    rule["spec"]["subsets"].items()
}

pub(super) fn check(scene: &CheckContext, target: &RouteTarget, found: &mut Vec<Problem>) {
    let rules = rules_for(scene, target);
    let mut defined: HashMap<&str, Labels> = HashMap::new();
    for subset in rules.iter().flat_map(|rule| subsets_of(rule)) {
        defined.entry(subset["name"].text()).or_insert_with(|| subset["labels"].to_labels());
    }
    let knows_subsets = scene.knows_subsets(!rules.is_empty());
    let mut judged = HashSet::new();
    for placed in scene.own.iter().chain(&scene.foreign) {
        for to in placed.used().filter(|to| judged.insert((placed.object.name(), &to.host, &to.subset))) {
            let is_generated = !target.subsets && to.side == Some(Side::Canary) && to.subset.is_none();
            if !is_generated && !placed.leads_to(&to.host, target) {
                continue;
            }
            match to.subset.as_deref().map(|name| (name, defined.get(name))) {
                Some((name, None)) if knows_subsets => found.push(Problem::new(
                    ProblemId::UndefinedSubset,
                    placed.object,
                    format!("{} subset {name}, which no DestinationRule defines: they get 503", sends(placed, to)),
                    format!("define {name} in the DestinationRule of {}, or route to another subset", target.service),
                )),
                Some((_, None)) => {}
                subset => {
                    let labels = subset.and_then(|(_, labels)| labels);
                    found.extend(empty(scene, placed, to, labels, is_generated));
                    found.extend(labels.and_then(|labels| leaking(scene, target, placed, to, labels)));
                }
            }
        }
    }
    found.extend(excluding(scene, target));
    for rule in &scene.snapshot.destination_rules {
        policies(scene, rule, found);
    }
    if target.subsets {
        rivals(scene, target, &rules, found);
    }
}

fn sends(placed: &LocatedRule, to: &Destination) -> String {
    format!("{} sends {} of its requests to", placed.position(), percent_text(to.share))
}

fn empty(
    scene: &CheckContext,
    placed: &LocatedRule,
    to: &Destination,
    subset: Option<&Labels>,
    generated: bool,
) -> Option<Problem> {
    let snapshot = scene.snapshot;
    let workload = snapshot.workload.as_ref().filter(|_| scene.knows(Kind::Pod) && scene.knows(Kind::Service))?;
    let service = if generated { snapshot.canary_service.as_ref() } else { Some(snapshot.service.as_ref()?) };
    let own = service.map(|service| service["spec"]["selector"].to_labels());
    let selectors = || own.iter().chain(subset);
    // Only this workload's pods are known, and another's may stand behind any other destination.
    let revision = selectors().find_map(|labels| labels.get(scene.rollout.revision_label()));
    let is_ours = match to.side {
        Some(_) => generated || subset.is_some() || revision.is_some(),
        None => snapshot.history.iter().any(|entry| revision.is_some_and(|it| it == workload::revision(entry))),
    };
    let mut ready = snapshot.pods.iter().filter(|pod| pod.is_ready() && service.is_some());
    if !is_ours
        || workload::replicas(workload) == 0
        || ready.any(|pod| selectors().all(|labels| selects(labels, &pod.metadata.labels)))
    {
        return None;
    }
    let place = to.subset.as_ref().map_or_else(|| format!("Service {}", to.host), |name| format!("subset {name}"));
    let wanted = subset.or(own.as_ref()).map_or("it does not exist".into(), selector_text);
    let message = format!("{} {place}, which has no Ready pod ({wanted}): they get 503", sends(placed, to));
    let fix = "take its weight away, or give it Ready pods with those labels";
    Some(Problem::new(ProblemId::EmptySubset, placed.object, message, fix))
}

/// Our controller narrows the stable subset, and no other. Stock Kruise narrows none.
fn leaking(
    scene: &CheckContext,
    target: &RouteTarget,
    placed: &LocatedRule,
    to: &Destination,
    labels: &Labels,
) -> Option<Problem> {
    let is_narrowed = to.side == Some(Side::Canary) || to.side.is_some() && !scene.controller.kruise_writes_routes();
    let leaks = target.subsets && !is_narrowed && selects(labels, &scene.canary_labels()?);
    // Where no destination is the release's, that is the finding.
    let name = to.subset.as_ref().filter(|_| leaks && scene.released().next().is_some())?;
    let message = format!("{} subset {name}, which selects new pods too, whatever the step", sends(placed, to));
    Some(Problem::new(
        ProblemId::LeakingSubset,
        placed.object,
        message,
        format!("give {name} a label that the canary lacks"),
    ))
}

/// At the end the user's own routes and subsets are back, and must lead to the new pods.
fn excluding(scene: &CheckContext, target: &RouteTarget) -> Option<Problem> {
    let (snapshot, name) = (scene.snapshot, &target.original_names.stable);
    let mut used =
        snapshot.virtual_services.iter().flat_map(|vs| read::destinations(&virtual_service::restore(vs), target));
    used.find(|(_, subset)| subset.as_ref() == Some(name))?;
    let labels = scene.new_labels()?;
    snapshot.destination_rules.iter().find_map(|rule| {
        let own = subsets::labels(&[subsets::restore(rule, &[])], target, name)?;
        let message = format!("subset {name} {}", scene.unmet(&own, &labels)?);
        let fix = "give the subset only labels that every revision has";
        Some(Problem::new(ProblemId::SubsetExcludesPods, rule, message, fix))
    })
}

fn policies(scene: &CheckContext, rule: &Value, found: &mut Vec<Problem>) {
    let policies = || subsets_of(rule).iter().chain([&rule["spec"]]).map(|holder| &holder["trafficPolicy"]);
    if policies().any(|policy| *policy == json!({}) || policy["connectionPool"] == json!({})) {
        let message = "it has an empty trafficPolicy or connectionPool";
        found.push(Problem::new(ProblemId::RefusedByIstio, rule, message, "remove the empty object"));
    }
    let mut labels = subsets_of(rule).iter().filter_map(|subset| subset["labels"].as_object()).flatten();
    if let Some((key, value)) = labels.find(|(_, value)| !value.is_string()) {
        let message = format!("the subset label {key}: {value} is not a string");
        found.push(Problem::new(ProblemId::RefusedByIstio, rule, message, "put the value in quotes"));
    }
    if scene.has_weighted_step() && policies().any(|policy| !policy["loadBalancer"]["consistentHash"].is_null()) {
        let message = "consistentHash is sticky only within a side: each request of a user draws its revision anew";
        found.push(Problem::new(
            ProblemId::StickySessions,
            rule,
            message,
            "use steps with matches, if a user must stay put",
        ));
    }
}

/// The namespaces that see an Istio object; `None` is all.
pub(super) fn audience(object: &Value) -> Option<HashSet<&str>> {
    let listed = object["spec"]["exportTo"].items().iter().map(Value::text);
    let names: HashSet<_> = listed.map(|name| if name == "." { object.namespace() } else { name }).collect();
    (!names.is_empty() && !names.contains(&"*")).then_some(names)
}

/// Other DestinationRules, and settings, that keep the release's subsets from some callers.
fn rivals(scene: &CheckContext, target: &RouteTarget, rules: &[&Value], found: &mut Vec<Problem>) {
    let named = &scene.snapshot.destination_rules;
    let Some(holder) = subsets::pick(named, target).ok().and_then(|at| named.get(at)) else { return };
    let services = || scene.snapshot.virtual_services.iter();
    let is_routed = |namespace: &str| services().any(|vs| audience(vs).is_none_or(|all| all.contains(&namespace)));
    let hidden = |rule: &Value, message: String, fix| {
        Problem::new(ProblemId::HiddenSubsets, rule, format!("{message}: they get 503"), fix)
    };
    if let Some(seen) = audience(holder)
        && let Some(vs) = services().find(|vs| audience(vs).is_none_or(|all| all.iter().any(|it| !seen.contains(it))))
    {
        let message = format!("its exportTo leaves out callers that see VirtualService {}", vs.name());
        found.push(hidden(holder, message, "give both the same exportTo"));
    }
    if !holder["spec"]["workloadSelector"].is_null() {
        let message = "its workloadSelector keeps the subsets from all other callers".to_owned();
        found.push(hidden(holder, message, "keep the subsets in a DestinationRule without a workloadSelector"));
    }
    for other in rules.iter().filter(|other| !named.as_ptr_range().contains(&std::ptr::from_ref(**other))) {
        let mut names = subsets_of(other).iter().map(|subset| subset["name"].text());
        if other.namespace() != target.namespace {
            // The root namespace comes after the Service's own.
            if other.namespace() != "istio-system" && is_routed(other.namespace()) {
                let message =
                    format!("callers in namespace {} use it in place of {}", other.namespace(), holder.name());
                found.push(hidden(*other, message, "move its settings into the release's DestinationRule"));
            }
        } else if let Some(name) = names.find(|name| target.names.side(name).is_some()) {
            let message =
                format!("it defines subset {name}, as {} does in a release; Istio takes the older", holder.name());
            found.push(Problem::new(
                ProblemId::DuplicateSubset,
                *other,
                message,
                format!("keep {name} in {} alone", holder.name()),
            ));
        }
    }
}
