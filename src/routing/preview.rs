//! All of a release's Istio objects as a step would leave them.

use serde_json::Value;

use super::subsets::{self, ManagedSubset};
use super::target::{Revisions, RouteTarget, Split, unroutable};
use super::virtual_service::{self, all_rules, is_released};
use crate::api::{Kind, Side};
use crate::problem::{ObjectName, Problem};

/// The same changes, unless the API server has no room for a record of ours.
pub(crate) fn fitting(changes: Vec<ObjectChange>) -> Result<Vec<ObjectChange>, Problem> {
    changes.iter().try_for_each(|change| virtual_service::fits(&change.after))?;
    Ok(changes)
}

/// One object before and after. The two are equal if the step leaves it alone.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ObjectChange {
    pub(crate) before: Value,
    pub(crate) after: Value,
}

/// The DestinationRules and then the VirtualServices, which is the order in which they are written.
///
/// `known` is every VirtualService that was read, as [`virtual_service::write`] takes them.
pub(crate) fn step(
    virtual_services: &[Value],
    destination_rules: &[Value],
    known: &[&Value],
    target: &RouteTarget,
    split: &Split,
    revisions: Revisions,
) -> Result<Vec<ObjectChange>, Problem> {
    let mut changes: Vec<_> =
        destination_rules.iter().map(|dr| ObjectChange { before: dr.clone(), after: dr.clone() }).collect();
    if target.subsets {
        let mut managed = Vec::new();
        for side in Side::BOTH {
            managed.extend(
                target.subsets_of(side).iter().map(|name| ManagedSubset::new(name, side, Some(revisions[side]))),
            );
        }
        for index in subsets::holders(destination_rules, target)? {
            changes[index].after = subsets::write(&destination_rules[index], target, &managed, None)?;
        }
    }
    for vs in virtual_services {
        changes.push(ObjectChange { before: vs.clone(), after: virtual_service::draft(vs, known, target, split)? });
    }
    // Each may be a parent that only delegates, but not all of them.
    if changes.iter().flat_map(|change| all_rules(&change.after)).any(|rule| is_released(rule, target)) {
        return Ok(changes);
    }
    Err(match virtual_services.first() {
        Some(vs) => virtual_service::no_destination(vs, target),
        None => unroutable(
            ObjectName::new(Kind::Service, &target.service),
            "it has no VirtualService",
            "name one in customNetworkRefs",
        ),
    })
}
