//! Where a VirtualService sends requests, from its spec: as we, stock Kruise or a person wrote it.

use std::collections::HashSet;

use serde_json::Value;

use super::match_conditions::Test;
use super::target::subset_of;
use super::virtual_service::{PROTOCOLS, all_rules, is_copy};
use super::{RouteTarget, Side, weights};
use crate::api::keys;
use crate::api::object::{Object, selector_text};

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
    pub(crate) fn rules_disagree(&self) -> bool {
        self.percent - self.lowest > 0.05
    }
}

fn side(vs: &Value, entry: &Value, target: &RouteTarget) -> Option<Side> {
    // Stock Kruise takes the canary's share from every subset of the Service.
    let by_kruise = || vs.annotation(keys::ORIGINAL_SPEC).and(target.service_of(entry["destination"]["host"].text()));
    target.side_of(entry).or_else(by_kruise)
}

/// The weight of each side in a rule; `None` for a side that it does not name.
fn sides(vs: &Value, rule: &Value, target: &RouteTarget) -> [Option<u64>; 2] {
    let (route, mut sums) = (rule["route"].items(), [None; 2]);
    for (entry, weight) in route.iter().zip(weights::effective(route)) {
        if let Some(side) = side(vs, entry, target) {
            *sums[side as usize].get_or_insert(0) += weight;
        }
    }
    sums
}

fn is_match_copy(rule: &Value, sides: [Option<u64>; 2]) -> bool {
    matches!(sides, [None, Some(1..)]) && (is_copy(rule) || !takes_all(rule))
}

fn takes_all(rule: &Value) -> bool {
    let open = |entry: &Value| {
        entry.as_object().into_iter().flatten().all(|(field, test)| match field.as_str() {
            "name" | "ignoreUriCase" | "statPrefix" => true,
            "uri" => Test::read(test).takes_all("uri"),
            _ => false,
        })
    };
    rule["match"].items().is_empty() || rule["match"].items().iter().any(open)
}

/// The rules of a protocol up to the first that takes everything.
pub(super) fn reachable<'a>(vs: &'a Value, protocol: &str) -> &'a [Value] {
    let rules = vs["spec"][protocol].items();
    rules.iter().position(takes_all).map_or(rules, |last| &rules[..=last])
}

/// The share that these VirtualServices route to the canary; `None` if no rule gives the release any traffic.
pub(crate) fn routed<'a>(services: impl IntoIterator<Item = &'a Value>, target: &RouteTarget) -> Option<Routed> {
    let (mut range, mut matches) = (None, Vec::new());
    for vs in services {
        for rule in PROTOCOLS.iter().flat_map(|protocol| reachable(vs, protocol)) {
            let sides = sides(vs, rule, target);
            let [stable, canary] = sides.map(|weight| weight.unwrap_or(0));
            if is_match_copy(rule, sides) {
                matches.push(match_words(rule));
            } else if stable + canary > 0 {
                let percent = 100.0 * canary as f64 / (stable + canary) as f64;
                let (lowest, highest) = range.unwrap_or((percent, percent));
                range = Some((percent.min(lowest), percent.max(highest)));
            }
        }
    }
    matches.dedup();
    // With no weighted rule in reach, whatever the release gets goes to the canary.
    let (lowest, percent) = range.or((!matches.is_empty()).then_some((100.0, 100.0)))?;
    Some(Routed { percent, lowest, matches })
}

/// Each Service and subset, once, that has weight and belongs to the release's Service or its generated one.
pub(crate) fn destinations(vs: &Value, target: &RouteTarget) -> Vec<(String, Option<String>)> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for route in all_rules(vs).map(|rule| rule["route"].items()) {
        for (entry, _) in route.iter().zip(weights::effective(route)).filter(|(_, weight)| *weight > 0) {
            let service = match target.service_of(entry["destination"]["host"].text()) {
                Some(Side::Stable) => target.service.clone(),
                Some(Side::Canary) => target.canary_service(),
                None => continue,
            };
            let destination = (service, filled(subset_of(entry)));
            if seen.insert(destination.clone()) {
                found.push(destination);
            }
        }
    }
    found
}

fn filled(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// Every rule, in the order in which Istio tries those of a protocol.
pub(crate) fn rules(vs: &Value, target: &RouteTarget) -> Vec<Rule> {
    let of_protocol = |protocol: &'static str| {
        let reach = reachable(vs, protocol).len();
        vs["spec"][protocol].items().iter().enumerate().map(move |(index, rule)| {
            let route = rule["route"].items();
            let weights = weights::effective(route);
            let total = weights.iter().sum::<u64>().max(1);
            let destination = |(entry, weight): (&Value, u64)| Destination {
                host: entry["destination"]["host"].text().to_owned(),
                subset: filled(subset_of(entry)),
                port: entry["destination"]["port"]["number"].as_u64(),
                share: 100.0 * weight as f64 / total as f64,
                side: side(vs, entry, target),
            };
            Rule {
                protocol,
                index,
                name: filled(rule["name"].text()),
                matches: match_words(rule),
                destinations: route.iter().zip(weights).map(destination).collect(),
                action: action_words(rule),
                retries: retries_words(&rule["retries"]),
                match_copy: is_match_copy(rule, sides(vs, rule, target)),
                unreachable: index >= reach,
            }
        })
    };
    PROTOCOLS.into_iter().flat_map(of_protocol).collect()
}

pub(crate) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(","),
        Value::Object(_) => selector_text(&value.to_labels()),
        other => other.to_string(),
    }
}

pub(crate) fn test_words(subject: &str, test: &Value) -> String {
    match Test::read(test) {
        Test::Present => subject.to_owned(),
        Test::Exact(value) => format!("{subject}={value}"),
        Test::Prefix(value) => format!("{subject}={value}*"),
        Test::Regex(value) => format!("{subject}~{value}"),
    }
}

fn match_words(rule: &Value) -> String {
    let condition = |(field, value): (&String, &Value)| {
        let each = |lead: &str| {
            let tests = value.as_object().into_iter().flatten();
            tests.map(|(name, test)| test_words(&format!("{lead}{name}"), test)).collect()
        };
        match field.as_str() {
            "name" | "statPrefix" => Vec::new(),
            "ignoreUriCase" => (*value == true).then(|| "any case".to_owned()).into_iter().collect(),
            "uri" => vec![test_words("path", value)],
            "method" | "scheme" | "authority" => vec![test_words(field, value)],
            "headers" => each(""),
            "withoutHeaders" => each("not "),
            "queryParams" => each("?"),
            _ => vec![format!("{field} {}", plain(value))],
        }
    };
    let entry =
        |entry: &Value| entry.as_object().into_iter().flatten().flat_map(condition).collect::<Vec<_>>().join(" and ");
    let entries: Vec<String> = rule["match"].items().iter().map(entry).collect();
    if entries.iter().any(String::is_empty) { String::new() } else { entries.join(" or ") }
}

fn action_words(rule: &Value) -> Option<String> {
    if let Some(to) = rule.get("redirect") {
        let scheme = to["scheme"].as_str().map(|scheme| format!("{scheme}://")).unwrap_or_default();
        Some(format!("redirect to {scheme}{}{}", to["authority"].text(), to["uri"].text()))
    } else if let Some(to) = rule.get("delegate") {
        let namespace = to["namespace"].as_str().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        Some(format!("delegate to {namespace}{}", to["name"].text()))
    } else {
        rule.get("directResponse").map(|response| format!("respond {}", response["status"]))
    }
}

fn retries_words(retries: &Value) -> Option<String> {
    let attempts = retries.as_object()?.get("attempts").and_then(Value::as_u64).filter(|attempts| *attempts > 0);
    let Some(attempts) = attempts else { return Some("off".into()) };
    let each = retries["perTryTimeout"].as_str().map(|time| format!(", {time} each")).unwrap_or_default();
    let on = retries["retryOn"].as_str().map(|on| format!(", on {on}")).unwrap_or_default();
    Some(format!("up to {attempts}{each}{on}"))
}
