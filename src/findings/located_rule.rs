//! A rule of a VirtualService, with the object that it is in.

use std::collections::HashMap;

use serde_json::Value;

use super::dedup::DedupKey;
use crate::api::Object;
use crate::problem::{Field, Problem, ProblemId};
use crate::release::is_service;
use crate::routing::{Destination, ListPosition, ListPositions, RouteTarget, Rule, read};

pub(crate) struct LocatedRule<'a> {
    pub(crate) object: &'a Value,
    pub(crate) json: &'a Value,
    pub(crate) parsed: Rule,
}

impl<'a> LocatedRule<'a> {
    /// The rules of a VirtualService, numbered as in the whole if it is an excerpt.
    pub(super) fn all(object: &'a Value, target: &RouteTarget, omitted: Option<&OmittedRules>) -> Vec<LocatedRule<'a>> {
        let locate = |mut parsed: Rule| {
            let json = &object["spec"][parsed.protocol][parsed.index];
            if let Some(index) = omitted.and_then(|omitted| omitted.positions.in_whole(parsed.protocol, parsed.index)) {
                parsed.index = index;
            }
            LocatedRule { object, json, parsed }
        };
        read::rules(object, target).into_iter().map(locate).collect()
    }

    pub(super) fn position(&self) -> ListPosition {
        (self.parsed.protocol, self.parsed.index)
    }

    pub(crate) fn field(&self) -> Field {
        let Rule { protocol, index, name, .. } = &self.parsed;
        Field::Rule { protocol: (*protocol).to_owned(), index: *index, name: name.clone() }
    }

    pub(crate) fn problem(&self, id: ProblemId, cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
        Problem::new(id, self.object, cause, remedy).at(self.field())
    }

    /// The destinations that get requests.
    pub(crate) fn used_destinations(&self) -> impl Iterator<Item = &Destination> {
        self.parsed.destinations.iter().filter(|to| to.share > 0.0 && !self.parsed.unreachable)
    }

    /// Whether a host, written in this rule, is the release's Service.
    pub(crate) fn is_service(&self, host: &str, target: &RouteTarget) -> bool {
        is_service(self.object, host, target)
    }

    /// Whether the release divides its requests.
    pub(crate) fn is_released(&self) -> bool {
        self.parsed.destinations.iter().any(|to| to.side.is_some())
    }

    /// Whether it mirrors requests to the release's pods.
    pub(super) fn mirrors_to(&self, target: &RouteTarget) -> bool {
        let single = (&self.json["mirror"], &self.json["mirrorPercentage"]);
        let listed = self.json["mirrors"].items().iter().map(|mirror| (&mirror["destination"], &mirror["percentage"]));
        listed.chain([single]).any(|(to, percentage)| {
            let host = to["host"].text();
            let is_on = percentage.is_null() || percentage["value"].as_f64().is_some_and(|value| value > 0.0);
            is_on && (self.is_service(host, target) || host == target.canary_service())
        })
    }
}

/// What the checks must know of the rules that an excerpt of a VirtualService leaves out.
pub(super) struct OmittedRules {
    /// Where the excerpt's rules are in the whole.
    pub(super) positions: ListPositions,
    /// For a rule of the excerpt that is never reached, the one that takes its requests. Both as the whole counts them.
    pub(super) shadowed_by: HashMap<ListPosition, usize>,
    /// How many of the omitted rules have each finding.
    pub(super) findings: Vec<(DedupKey, usize)>,
}

/// By the namespace and name of each VirtualService that is an excerpt.
pub(super) type OmittedRulesByObject<'a> = HashMap<(&'a str, &'a str), OmittedRules>;
