//! Questions about the rules of a VirtualService.

use serde_json::Value;

use crate::api::Object;
use crate::problem::Field;
use crate::routing::target::RouteTarget;

pub(crate) const PROTOCOLS: [&str; 3] = ["http", "tcp", "tls"];
/// The end of the name of every rule that a match step adds. It identifies them even when the record is lost.
pub(crate) const COPY_SUFFIX: &str = "rollscope-canary";

/// Whether a match step added the rule, going by its name.
pub(crate) fn is_copy(rule: &Value) -> bool {
    rule["name"].text().ends_with(COPY_SUFFIX)
}

/// Whether any of the rule's destinations is a side of the release.
pub(crate) fn is_released(rule: &Value, target: &RouteTarget) -> bool {
    rule["route"].items().iter().any(|entry| target.side_of(entry).is_some())
}

/// Every rule, of every protocol.
pub(crate) fn all_rules(vs: &Value) -> impl Iterator<Item = &Value> {
    PROTOCOLS.iter().flat_map(|protocol| vs["spec"][protocol].items())
}

/// Every entry of every rule's `route`.
pub(super) fn route_entries(vs: &Value) -> impl Iterator<Item = &Value> {
    all_rules(vs).flat_map(|rule| rule["route"].items())
}

/// The hosts that a rule routes or mirrors to.
pub(crate) fn hosts_of(rule: &Value) -> impl Iterator<Item = &str> {
    let listed = rule["route"].items().iter().chain(rule["mirrors"].items());
    listed.map(|entry| &entry["destination"]).chain([&rule["mirror"]]).filter_map(|to| to["host"].as_str())
}

pub(crate) fn rule_field(protocol: &str, index: usize, rule: &Value) -> Field {
    Field::Rule { protocol: protocol.to_owned(), index, name: rule["name"].as_str().map(str::to_owned) }
}
