//! The rules of a release's VirtualServices.

use serde_json::Value;

use crate::api::{Object, Side};
use crate::release::{Routes, Snapshot};
use crate::routing::{Destination, Rule, read};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RuleView {
    pub(crate) virtual_service: String,
    /// Where it is in the VirtualService: `http[0]`.
    pub(crate) position: String,
    pub(crate) name: Option<String>,
    /// Which requests it takes, in words.
    pub(crate) when: String,
    /// The release added it for a match step.
    pub(crate) added: bool,
    /// Empty for a rule that redirects, delegates or answers by itself.
    pub(crate) destinations: Vec<DestinationView>,
    /// What such a rule does, in words.
    pub(crate) action: Option<String>,
    /// In words; `None` leaves it to the mesh.
    pub(crate) retries: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DestinationView {
    pub(crate) host: String,
    pub(crate) subset: Option<String>,
    /// Of this rule's requests, 0 to 100.
    pub(crate) percent: f64,
    /// `None` if it is not the release's.
    pub(crate) side: Option<Side>,
}

pub(super) fn all(snapshot: &Snapshot, routes: &Routes) -> Vec<RuleView> {
    let Ok(target) = routes.target(&snapshot.virtual_services) else { return Vec::new() };
    let mut rules = Vec::new();
    for object in &snapshot.virtual_services {
        rules.extend(read::rules(object, &target).into_iter().map(|rule| rule_view(object, rule)));
    }
    rules
}

fn rule_view(object: &Value, rule: Rule) -> RuleView {
    let mut when = match (rule.protocol, rule.index) {
        _ if !rule.matches.is_empty() => rule.matches,
        ("http", 0) => "every request".into(),
        ("http", _) => "every other request".into(),
        (_, 0) => "every connection".into(),
        _ => "every other connection".into(),
    };
    if rule.unreachable {
        when += " (never reached: an earlier rule takes all)";
    }
    RuleView {
        virtual_service: object.name().to_owned(),
        position: format!("{}[{}]", rule.protocol, rule.index),
        name: rule.name,
        when,
        added: rule.match_copy,
        destinations: rule.destinations.into_iter().map(destination_view).collect(),
        action: rule.action,
        retries: rule.retries,
    }
}

fn destination_view(to: Destination) -> DestinationView {
    let host = match to.port {
        Some(port) => format!("{}:{port}", to.host),
        None => to.host,
    };
    DestinationView { host, subset: to.subset, percent: to.share, side: to.side }
}
