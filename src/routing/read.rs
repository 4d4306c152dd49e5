//! Where a VirtualService sends requests, from its spec: as we, stock Kruise or a person wrote it.

use itertools::Itertools;
use serde_json::Value;

use super::string_match::StringMatch;
use super::target::{RouteTarget, host_of, subset_of};
use super::virtual_service::{PROTOCOLS, all_rules, is_copy};
use super::{describe, weights};
use crate::api::{Object, Side, keys};

/// One rule. Its text comes from the cluster as it is.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    /// `http`, `tcp` or `tls`.
    pub(crate) protocol: &'static str,
    /// Its place in that list, from 0.
    pub(crate) index: usize,
    pub(crate) name: Option<String>,
    /// The `match` in words; empty if the rule takes everything.
    pub(crate) matches: String,
    pub(crate) destinations: Vec<Destination>,
    /// What it does in place of routing: a redirect, a direct response or a delegate.
    pub(crate) action: Option<String>,
    /// In words; `None` leaves it to the mesh.
    pub(crate) retries: Option<String>,
    /// It sends the requests that it picks out to the canary alone, as a match step's rules do.
    pub(crate) match_copy: bool,
    /// An earlier rule takes everything.
    pub(crate) unreachable: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Destination {
    pub(crate) host: String,
    pub(crate) subset: Option<String>,
    pub(crate) port: Option<u64>,
    /// Percent of the rule's requests.
    pub(crate) share: f64,
    /// Which side it is, if it is the release's.
    pub(crate) side: Option<Side>,
}

/// The canary's part of the release's traffic.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Routed {
    /// The highest percentage that a weighted rule gives it.
    pub(crate) percent: f64,
    /// The lowest.
    pub(crate) lowest: f64,
    /// In words, the requests that go to the canary whatever the weights say.
    pub(crate) matches: Vec<String>,
}

impl Routed {
    /// From the canary's percentage in each weighted rule. `None` if no rule gives the release any traffic.
    pub(crate) fn of(percents: &[f64], mut matches: Vec<String>) -> Option<Routed> {
        matches.dedup();
        // With no weighted rule in reach, whatever the release gets goes to the canary.
        let percent = percents.iter().copied().reduce(f64::max).or((!matches.is_empty()).then_some(100.0))?;
        Some(Routed { percent, lowest: percents.iter().copied().fold(percent, f64::min), matches })
    }

    pub(crate) fn rules_disagree(&self) -> bool {
        self.percent - self.lowest > 0.05
    }
}

fn side_of(vs: &Value, entry: &Value, target: &RouteTarget) -> Option<Side> {
    match target.side_of(entry) {
        // Stock Kruise takes the canary's share from every subset of the Service.
        None if vs.annotation(keys::ORIGINAL_SPEC).is_some() => target.service_of(host_of(entry)),
        side => side,
    }
}

/// The weights of stable and of the canary in a rule; `None` for a side that it does not name.
fn named_weights(vs: &Value, rule: &Value, target: &RouteTarget) -> [Option<u64>; 2] {
    let route = rule["route"].items();
    let mut sums = [None; 2];
    for (entry, weight) in route.iter().zip(weights::effective(route)) {
        if let Some(side) = side_of(vs, entry, target) {
            *sums[side as usize].get_or_insert(0) += weight;
        }
    }
    sums
}

fn is_match_copy(rule: &Value, weights: [Option<u64>; 2]) -> bool {
    matches!(weights, [None, Some(1..)]) && (is_copy(rule) || !matches_all(rule))
}

pub(super) fn matches_all(rule: &Value) -> bool {
    let is_unconditional = |entry: &Value| {
        entry.fields().all(|(field, value)| match field.as_str() {
            "name" | "ignoreUriCase" | "statPrefix" => true,
            "uri" => StringMatch::read(value).accepts_all("uri"),
            _ => false,
        })
    };
    let entries = rule["match"].items();
    entries.is_empty() || entries.iter().any(is_unconditional)
}

/// The rules of a protocol up to the first that takes everything.
pub(super) fn reachable<'a>(vs: &'a Value, protocol: &str) -> &'a [Value] {
    let rules = vs["spec"][protocol].items();
    rules.iter().position(matches_all).map_or(rules, |last| &rules[..=last])
}

/// The share that these VirtualServices route to the canary; `None` if no rule gives the release any traffic.
pub(crate) fn routed<'a>(services: impl IntoIterator<Item = &'a Value>, target: &RouteTarget) -> Option<Routed> {
    let mut percents = Vec::new();
    let mut matches = Vec::new();
    for vs in services {
        for rule in PROTOCOLS.iter().flat_map(|protocol| reachable(vs, protocol)) {
            let weights = named_weights(vs, rule, target);
            let [stable, canary] = weights.map(|weight| weight.unwrap_or(0));
            if is_match_copy(rule, weights) {
                matches.push(describe::matches(rule));
            } else if stable + canary > 0 {
                percents.push(100.0 * canary as f64 / (stable + canary) as f64);
            }
        }
    }
    Routed::of(&percents, matches)
}

/// Each Service and subset, once, that has weight and belongs to the release's Service or its generated one.
pub(crate) fn destinations(vs: &Value, target: &RouteTarget) -> Vec<(String, Option<String>)> {
    let mut found = Vec::new();
    for route in all_rules(vs).map(|rule| rule["route"].items()) {
        for (entry, _) in route.iter().zip(weights::effective(route)).filter(|(_, weight)| *weight > 0) {
            let service = match target.service_of(host_of(entry)) {
                Some(Side::Stable) => target.service.clone(),
                Some(Side::Canary) => target.canary_service(),
                None => continue,
            };
            found.push((service, non_empty(subset_of(entry))));
        }
    }
    found.into_iter().unique().collect()
}

fn non_empty(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// Every rule, in the order in which Istio tries those of a protocol.
pub(crate) fn rules(vs: &Value, target: &RouteTarget) -> Vec<Rule> {
    let mut rules = Vec::new();
    for protocol in PROTOCOLS {
        let reachable_count = reachable(vs, protocol).len();
        for (index, rule) in vs["spec"][protocol].items().iter().enumerate() {
            rules.push(Rule {
                protocol,
                index,
                name: non_empty(rule["name"].text()),
                matches: describe::matches(rule),
                destinations: destinations_of(vs, rule, target),
                action: describe::action(rule),
                retries: describe::retries(rule),
                match_copy: is_match_copy(rule, named_weights(vs, rule, target)),
                unreachable: index >= reachable_count,
            });
        }
    }
    rules
}

fn destinations_of(vs: &Value, rule: &Value, target: &RouteTarget) -> Vec<Destination> {
    let route = rule["route"].items();
    let weights = weights::effective(route);
    let total = weights.iter().sum::<u64>().max(1);
    let destination = |(entry, weight): (&Value, u64)| Destination {
        host: host_of(entry).to_owned(),
        subset: non_empty(subset_of(entry)),
        port: entry["destination"]["port"]["number"].as_u64(),
        share: 100.0 * weight as f64 / total as f64,
        side: side_of(vs, entry, target),
    };
    route.iter().zip(weights).map(destination).collect()
}
