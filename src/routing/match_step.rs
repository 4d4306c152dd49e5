//! The copies of a rule that send a match step's requests to the canary, and change nothing else about them.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};

use super::gateway_merge::{is_catch_all, leave_out_others};
use super::match_conditions::{StepMatches, match_entries};
use super::string_match::{PATH_HEADER, StringMatch};
use super::target::RuleError;
use super::virtual_service::COPY_SUFFIX;
use super::{delegate, gateways, step_headers};
use crate::api::{HeaderModifier, Match, Object, re2};

/// A match step, for the rules of one VirtualService.
pub(super) struct MatchStep<'a> {
    matches: StepMatches<'a>,
    modifier: HeaderModifier,
    vs: &'a Value,
    /// The other VirtualServices, as far as they were read.
    known: &'a [&'a Value],
    /// The rules that delegate to `vs`, each after its VirtualService.
    parents: Vec<(&'a Value, &'a Value)>,
}

impl<'a> MatchStep<'a> {
    pub(super) fn new(
        matches: &'a [Match],
        modifier: Option<&HeaderModifier>,
        vs: &'a Value,
        known: &'a [&'a Value],
    ) -> Result<MatchStep<'a>, RuleError> {
        let modifier = modifier.map(step_headers::escaped).unwrap_or_default();
        Ok(MatchStep {
            matches: StepMatches::new(matches)?,
            modifier,
            vs,
            known,
            parents: delegate::parents(vs, known),
        })
    }

    /// What goes right above `rule`, with `route` for destinations. Empty if no request meets both it and the step.
    pub(super) fn copies(&self, rule: &Value, route: Vec<Value>) -> Result<Vec<Value>, RuleError> {
        let is_in_delegate = delegate::is_delegate(self.vs);
        // `rewrite.uri` replaces the part that `uri` matched. A delegate may inherit both, and istiod drops most of
        // the ways in which it could narrow its parent's `uri`.
        let keeps_uri = is_in_delegate || !rule["rewrite"]["uri"].text().is_empty();
        let mut entries = Vec::new();
        for entry in match_entries(rule) {
            let joined = self.matches.and_entries(std::slice::from_ref(entry), keeps_uri)?;
            entries.extend(if is_catch_all(entry) { self.without_others(entry, joined)? } else { joined });
        }
        let entries = entries.into_iter().unique().collect_vec();
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        entries.iter().try_for_each(fits)?;

        let prefix = rule["name"].as_str().map(|name| format!("{name}.")).unwrap_or_default();
        let mut copy = json!({"name": format!("{prefix}{COPY_SUFFIX}"), "match": entries});
        for (key, value) in rule.fields().filter(|(key, _)| *key != "name" && *key != "match") {
            copy.set(&[key], value.clone());
        }
        copy.set(&["route"], route);
        step_headers::apply(&mut copy, &self.modifier, is_in_delegate)?;

        let mut copies = vec![copy.clone()];
        // A rule without `match` fits any parent, but its copy must repeat the parent's `ignoreUriCase`. The parent
        // may be out of sight, so there is a copy for each value, and istiod drops the one that does not fit.
        if is_in_delegate && rule["match"].items().is_empty() {
            let mut entries = entries;
            entries.iter_mut().for_each(|entry| entry.set(&["ignoreUriCase"], true));
            copy.set(&["name"], format!("{prefix}any-case.{COPY_SUFFIX}"));
            copy.set(&["match"], entries);
            copies.push(copy);
        }
        for (parent, parent_rule) in &self.parents {
            self.check_under(parent, parent_rule, rule, &copies)?;
        }
        Ok(copies)
    }

    /// `joined`, which was made from the catch-all `entry`, without what a gateway gives to other VirtualServices.
    fn without_others(&self, entry: &Value, joined: Vec<Value>) -> Result<Vec<Value>, RuleError> {
        let mut bound = BTreeMap::<_, Vec<_>>::new();
        if !delegate::is_delegate(self.vs) {
            bound.extend(gateways::of_entry(self.vs, entry).into_iter().map(|gateway| (gateway, vec![self.vs])));
        }
        let own = gateways::listed(entry, self.vs.namespace());
        for (parent, parent_rule) in &self.parents {
            for parent_entry in match_entries(parent_rule) {
                for gateway in if own.is_empty() { gateways::of_entry(parent, parent_entry) } else { own.clone() } {
                    bound.entry(gateway).or_default().extend(is_catch_all(parent_entry).then_some(*parent));
                }
            }
        }
        leave_out_others(joined, &bound, self.known)
    }

    /// Refuses copies that would not do what the step says once istiod has joined them with a delegating rule.
    fn check_under(
        &self,
        parent: &Value,
        parent_rule: &Value,
        rule: &Value,
        copies: &[Value],
    ) -> Result<(), RuleError> {
        let parent = format!("VirtualService {}/{}", parent.namespace(), parent.name());
        for parent_entry in match_entries(parent_rule) {
            let merged = |rule| delegate::merged_under(parent_entry, parent_rule, rule);
            let wanted = self.matches.and_entries(&merged(rule), true)?;
            if wanted.is_empty() {
                continue;
            }
            let Some(copy) = copies.iter().find(|copy| !merged(copy).is_empty()) else {
                let entries = copies.iter().flat_map(match_entries);
                let field =
                    entries.filter_map(|entry| delegate::conflict(parent_entry, entry)).next().unwrap_or("match");
                return Err(RuleError {
                    cause: format!(
                        "istiod would drop the step's copy of it, for the {field} of its parent in {parent}"
                    ),
                    remedy: match field {
                        "sourceNamespace" => "repeat the parent's sourceNamespace in this rule's match",
                        _ => "let the step match on something that the parent does not test",
                    },
                });
            };
            if let Some(header) = step_headers::overruled(copy, parent_rule, &self.modifier) {
                return Err(RuleError {
                    cause: format!(
                        "its parent in {parent} sets {header}, which undoes the step's change to that header"
                    ),
                    remedy: "remove the header from the step's requestHeaderModifier",
                });
            }
        }
        Ok(())
    }
}

/// Refuses an entry for which the step's path became a longer expression than istiod takes.
fn fits(entry: &Value) -> Result<(), RuleError> {
    let tests = [&entry["uri"], &entry["headers"][PATH_HEADER], &entry["withoutHeaders"][PATH_HEADER]];
    if tests.map(StringMatch::read).iter().any(|test| matches!(test, StringMatch::Regex(it) if it.len() > re2::LONGEST))
    {
        let cause = format!("the step's copy of it needs a regular expression of more than {} bytes", re2::LONGEST);
        return Err(RuleError { cause, remedy: "let the step match on a shorter path" });
    }
    Ok(())
}
