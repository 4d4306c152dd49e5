//! A trace as rows of text, which the console and the command both show, and as JSON.

use serde_json::{Value, json};

use super::proxies::default_route;
use super::rules::{RuleAttempt, RuleOutcome, Walk};
use super::{Backend, Trace};
use crate::api::Side;
use crate::release::{percent_text, sidecar_routes};
use crate::routing::Destination;
use crate::routing::gateways::MESH;
use crate::text;

/// Its text is the cluster's: print it through `text::line`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TraceLine {
    pub(crate) tone: TraceLineKind,
    pub(crate) text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TraceLineKind {
    Heading,
    Skipped,
    Depends,
    Taken,
    /// A destination, with its percentage and the side of its pods if they have one.
    Share(f64, Option<Side>),
    /// A percentage that gets an error.
    Lost(f64),
    /// The names of the pods of the destination above, between commas.
    Pods,
    Remark,
}

fn row(tone: TraceLineKind, text: impl Into<String>) -> TraceLine {
    TraceLine { tone, text: text.into() }
}

fn position(attempt: &RuleAttempt) -> String {
    format!("{}[{}]", attempt.rule.protocol, attempt.rule.index)
}

fn rule_row(attempt: &RuleAttempt) -> TraceLine {
    let RuleAttempt { rule, delegate, outcome, .. } = attempt;
    let delegate = delegate.as_ref().map(|name| format!("delegate {name} ")).unwrap_or_default();
    let name = rule.name.as_ref().map(|name| format!(" {name}")).unwrap_or_default();
    let place = format!("{delegate}{}{name}", position(attempt));
    match outcome {
        RuleOutcome::Skipped(why) => row(TraceLineKind::Skipped, format!("{place}: {why}")),
        RuleOutcome::Depends(condition) => row(TraceLineKind::Depends, format!("{place} takes it only if {condition}")),
        RuleOutcome::Taken if rule.matches.is_empty() => {
            row(TraceLineKind::Taken, format!("{place} takes it: no conditions"))
        }
        RuleOutcome::Taken => row(TraceLineKind::Taken, format!("{place} takes it: {}", rule.matches)),
    }
}

fn destination_rows(to: &Destination, backend: &Backend) -> Vec<TraceLine> {
    let subset = to.subset.as_ref().map(|name| format!(" subset {name}")).unwrap_or_default();
    let port = to.port.map(|port| format!(":{port}")).unwrap_or_default();
    let place = format!("{}{port}{subset}", to.host);
    let pods = match backend {
        Backend::Lost(why) => return vec![row(TraceLineKind::Lost(to.share), format!("{place}: 503, {why}"))],
        Backend::Unknown(why) => return vec![row(TraceLineKind::Share(to.share, None), format!("{place}: {why}"))],
        Backend::Pods(pods) => pods,
    };
    let sides = [(Some(Side::Stable), "stable pod"), (Some(Side::Canary), "canary pod"), (None, "other pod")];
    let sides = sides.map(|(side, noun)| (side, noun, pods.iter().filter(|pod| pod.1 == side).count()));
    let counts: Vec<_> = sides.iter().filter(|(.., n)| *n > 0).map(|(_, noun, n)| text::count(*n, noun)).collect();
    let side = sides.iter().find(|(.., n)| *n == pods.len()).and_then(|(side, ..)| *side);
    let each =
        if pods.len() > 1 { format!(", {} each", percent_text(to.share / pods.len() as f64)) } else { String::new() };
    let mut names: Vec<_> = pods.iter().map(|(name, _)| (*name).to_owned()).filter(|name| !name.is_empty()).collect();
    let nameless = pods.len() - names.len();
    if nameless > 0 && !names.is_empty() {
        names.push(format!("and {nameless} more"));
    }
    let headline = format!("{place}: {}{each}", counts.join(" and "));
    let names = (!names.is_empty()).then(|| row(TraceLineKind::Pods, names.join(", ")));
    [row(TraceLineKind::Share(to.share, side), headline)].into_iter().chain(names).collect()
}

impl Trace<'_> {
    pub(crate) fn rows(&self) -> Vec<TraceLine> {
        let mut rows = Vec::new();
        for walk in &self.walks {
            let from = if walk.gateway == MESH { "the mesh".into() } else { format!("gateway {}", walk.gateway) };
            rows.push(row(TraceLineKind::Heading, format!("VirtualService {}, from {from}", walk.virtual_service)));
            rows.extend(walk.bypassed.iter().map(|why| row(TraceLineKind::Skipped, format!("not used: {why}"))));
            for attempt in &walk.attempts {
                rows.push(rule_row(attempt));
                rows.extend(self.destinations(attempt).flat_map(|(to, backend)| destination_rows(to, &backend)));
                if !matches!(attempt.outcome, RuleOutcome::Skipped(_)) {
                    rows.extend(attempt.rule.action.iter().map(|action| row(TraceLineKind::Remark, action)));
                    let copies = |(to, percent): &(String, f64)| format!("{} mirrored to {to}", percent_text(*percent));
                    rows.extend(attempt.mirrors.iter().map(|mirror| row(TraceLineKind::Remark, copies(mirror))));
                }
            }
            if walk.may_use_default {
                rows.push(row(TraceLineKind::Depends, "a caller that no rule applies to gets Istio's default route"));
                let to = default_route(&self.target);
                rows.extend(destination_rows(&to, &self.backend(&to)));
            }
            if walk.may_fail {
                let which = if is_undecided(walk) { "otherwise no" } else { "no" };
                rows.push(row(TraceLineKind::Lost(100.0), format!("{which} rule takes it: 404 (NR)")));
            }
        }
        rows.extend(self.caveat().map(|caveat| row(TraceLineKind::Depends, format!("Note: {caveat}"))));
        if self.walks.iter().all(|walk| walk.bypassed.is_some() && walk.gateway == MESH) {
            rows.push(row(
                TraceLineKind::Depends,
                "Unrouted, a request to the Service reaches every pod that it selects",
            ));
        }
        rows
    }

    /// Why requests from sidecars are not all divided as the rules say, unless the walks show that themselves.
    fn caveat(&self) -> Option<String> {
        let from_mesh = |walk: &Walk| walk.gateway == MESH && walk.bypassed.is_none() && !walk.may_use_default;
        let problem = sidecar_routes::undivided(self.snapshot, &self.target)?;
        self.walks.iter().any(from_mesh).then_some(problem.cause)
    }

    pub(crate) fn json(&self) -> Value {
        let walk = |walk: &Walk| {
            let to = default_route(&self.target);
            json!({
                "name": walk.virtual_service, "gateway": walk.gateway, "bypassed": walk.bypassed,
                "status": (walk.may_fail && !is_undecided(walk)).then_some(404),
                "defaultRoute": walk.may_use_default.then(|| destination_json(&to, &self.backend(&to))),
                "rules": walk.attempts.iter().map(|attempt| self.rule_json(attempt)).collect::<Value>(),
            })
        };
        json!({"virtualServices": self.walks.iter().map(walk).collect::<Value>(), "note": self.caveat()})
    }

    fn rule_json(&self, attempt: &RuleAttempt) -> Value {
        let (outcome, reason) = match &attempt.outcome {
            RuleOutcome::Taken => ("taken", None),
            RuleOutcome::Skipped(why) => ("skipped", Some(why)),
            RuleOutcome::Depends(condition) => ("depends", Some(condition)),
        };
        let mirror = |(to, percent): &(String, f64)| json!({"to": to, "percent": percent});
        json!({
            "position": position(attempt), "name": attempt.rule.name, "delegate": attempt.delegate,
            "outcome": outcome, "reason": reason, "action": attempt.rule.action,
            "destinations": self.destinations(attempt).map(|(to, backend)| destination_json(to, &backend)).collect::<Value>(),
            "mirrors": attempt.mirrors.iter().map(mirror).collect::<Value>(),
        })
    }
}

fn is_undecided(walk: &Walk) -> bool {
    walk.may_use_default || walk.attempts.iter().any(|attempt| matches!(attempt.outcome, RuleOutcome::Depends(_)))
}

fn destination_json(to: &Destination, backend: &Backend) -> Value {
    let (pods, status, reason) = match backend {
        Backend::Pods(pods) => {
            let percent = to.share / pods.len() as f64;
            let pod = |(name, side): &(&str, _)| json!({"name": (!name.is_empty()).then_some(name), "side": side, "percent": percent});
            (pods.iter().map(pod).collect(), None, None)
        }
        Backend::Lost(why) => (json!([]), Some(503), Some(*why)),
        Backend::Unknown(why) => (Value::Null, None, Some(*why)),
    };
    json!({
        "host": to.host, "port": to.port, "subset": to.subset, "percent": to.share,
        "pods": pods, "status": status, "reason": reason,
    })
}
