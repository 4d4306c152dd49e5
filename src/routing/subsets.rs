//! The two sides as subsets of a DestinationRule.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::record::{self, digest, list_mut, put};
use super::{RouteTarget, Side, unroutable};
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::{Labels, Object};
use crate::api::params::{CANARY_SUBSET, STABLE_SUBSET};
use crate::problem::Problem;

/// A subset that the release needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ManagedSubset {
    pub(crate) name: String,
    pub(crate) side: Side,
    /// Without one the subset exists, but has only the user's own labels.
    pub(crate) revision: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    label: String,
    /// Whether the spec had a `subsets` list.
    listed: bool,
    subsets: Vec<Edit>,
}

#[derive(Serialize, Deserialize)]
struct Edit {
    #[serde(flatten)]
    held: ManagedSubset,
    /// The subset's labels before it was pinned.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    labels: Value,
    /// If we made the subset, its digest as [`unpinned`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    created: Option<u32>,
    /// If we gave the user's subset a `trafficPolicy`, its digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    policy: Option<u32>,
}

fn find<'a>(dr: &'a Value, name: &str) -> Option<&'a Value> {
    dr["spec"]["subsets"].items().iter().find(|subset| subset["name"] == name)
}

fn is_for(dr: &Value, target: &RouteTarget) -> bool {
    target.service_of(dr["spec"]["host"].text()) == Some(Side::Stable)
}

/// The digest of a subset, whichever revision it selects.
fn unpinned(subset: &Value, label: &str) -> u32 {
    let mut labels = subset["labels"].to_labels();
    labels.remove(label);
    let mut subset = subset.clone();
    subset.set(&["labels"], json!(labels));
    digest(&subset)
}

/// Which of the named DestinationRules holds the release's subsets.
pub(crate) fn pick(rules: &[Value], target: &RouteTarget) -> Result<usize, Problem> {
    let names =
        [&target.original_names.stable, &target.original_names.canary, &target.names.stable, &target.names.canary];
    let defined = |dr: &Value| names.into_iter().find(|name| find(dr, name).is_some());
    let candidates = || rules.iter().enumerate().filter(|(_, dr)| is_for(dr, target));
    let rank = |dr: &Value| {
        (dr.annotation(keys::SUBSETS).is_none(), !dr["spec"]["workloadSelector"].is_null(), defined(dr).is_none())
    };
    let Some((picked, dr)) = candidates().min_by_key(|(_, dr)| rank(dr)) else {
        let RouteTarget { service, namespace, .. } = target;
        let remedy = format!("name one whose host is {service} or {service}.{namespace}.svc.cluster.local");
        return Err(match rules.first() {
            Some(dr) => {
                let cause = format!("its host {:?} is not Service {service}", dr["spec"]["host"].text());
                unroutable(Kind::DestinationRule, dr.name(), cause, remedy)
            }
            None => unroutable(Kind::Service, service, "it has no DestinationRule", remedy),
        });
    };
    // Istio would take either definition, and only one of them would be pinned.
    match candidates().filter(|(at, _)| *at != picked).find_map(|(_, other)| Some((other, defined(other)?))) {
        Some((other, name)) => Err(unroutable(
            Kind::DestinationRule,
            other.name(),
            format!("it defines subset {name}, but the release's subsets are in {}", dr.name()),
            "keep the stable and the canary subset in one DestinationRule",
        )),
        None => Ok(picked),
    }
}

/// The user's DestinationRule with exactly these subsets held.
///
/// `promoted` is an old and a new revision: the user's subsets that name the old one get the new one for good.
pub(crate) fn write(
    dr: &Value,
    target: &RouteTarget,
    held: &[ManagedSubset],
    promoted: Option<(&str, &str)>,
) -> Result<Value, Problem> {
    let before: Record = record::load(dr, keys::SUBSETS).unwrap_or_default();
    let mut own = restore(dr, &[]);
    if let Some((old, new)) = promoted {
        let subsets = list_mut(&mut own, "subsets").into_iter().flatten();
        subsets.filter(|s| s["labels"][target.label] == old).for_each(|s| s.set(&["labels", target.label], new));
    }
    if held.is_empty() {
        return Ok(own);
    }
    let mut record =
        Record { label: target.label.into(), listed: own["spec"]["subsets"].is_array(), subsets: Vec::new() };
    let mut subsets = own["spec"]["subsets"].items().to_vec();
    for held in held {
        let ManagedSubset { name, side, revision } = held;
        let earlier = record.subsets.iter().find(|edit| edit.held.name == *name);
        if earlier.is_some_and(|edit| edit.held.side == *side) {
            continue;
        }
        let existing = subsets.iter().position(|subset| subset["name"] == **name);
        // A subset of ours that the user has edited outlasts the restoring above, and is still the release's.
        let ours = before.subsets.iter().any(|edit| edit.held.name == *name && edit.held.side == *side);
        let taken = target.original_names.side(name).map_or(existing.is_some() && !ours, |home| home != *side);
        if taken || earlier.is_some() {
            let key = if *side == Side::Stable { STABLE_SUBSET } else { CANARY_SUBSET };
            let remedy = format!("set {key} to a name that is not in use");
            return Err(unroutable(
                Kind::DestinationRule,
                dr.name(),
                format!("subset {name} is already there"),
                remedy,
            ));
        }
        let home = |side| find(&own, target.original_names.of(side)).unwrap_or(&Value::Null);
        let at = existing.unwrap_or_else(|| {
            let mut subset = json!({"name": name});
            if *side == Side::Stable {
                put(&mut subset, &["labels"], home(Side::Stable)["labels"].clone());
            }
            subsets.push(subset);
            subsets.len() - 1
        });
        let subset = &mut subsets[at];
        let mut edit = Edit { held: held.clone(), labels: subset["labels"].clone(), created: None, policy: None };
        if let Some(revision) = revision {
            if *side == Side::Canary {
                subset.set(&["labels"], json!({}));
            }
            subset.set(&["labels", target.label], revision.as_str());
        }
        let inherited =
            [*side, Side::Stable].map(|side| &home(side)["trafficPolicy"]).into_iter().find(|p| !p.is_null());
        if let Some(policy) = inherited.filter(|_| subset["trafficPolicy"].is_null()) {
            subset.set(&["trafficPolicy"], policy.clone());
            edit.policy = existing.map(|_| digest(policy));
        }
        edit.created = existing.is_none().then(|| unpinned(subset, target.label));
        record.subsets.push(edit);
    }
    own.set(&["spec", "subsets"], subsets);
    record::store(&mut own, keys::SUBSETS, &record);
    Ok(own)
}

/// The subsets of the record that still select what we made them select.
pub(crate) fn written(dr: &Value) -> Vec<ManagedSubset> {
    let record: Record = record::load(dr, keys::SUBSETS).unwrap_or_default();
    let stands = |held: &ManagedSubset| {
        let pinned = |labels: &Value| held.revision.as_ref().is_none_or(|revision| labels[&record.label] == **revision);
        find(dr, &held.name).is_some_and(|subset| pinned(&subset["labels"]))
    };
    record.subsets.iter().map(|edit| edit.held.clone()).filter(stands).collect()
}

/// The DestinationRule without our edits. A subset that we made stays, unpinned, if `keep` names it or the user has
/// edited it.
pub(crate) fn restore(dr: &Value, keep: &[&str]) -> Value {
    let record: Option<Record> = record::load(dr, keys::SUBSETS);
    let mut dr = dr.clone();
    dr.annotate(keys::SUBSETS, None);
    let (Some(record), Some(subsets)) = (record, list_mut(&mut dr, "subsets")) else { return dr };
    subsets.retain_mut(|subset| {
        let Some(edit) = record.subsets.iter().find(|edit| subset["name"] == edit.held.name) else { return true };
        if edit.created == Some(unpinned(subset, &record.label)) && !keep.contains(&edit.held.name.as_str()) {
            return false;
        }
        if edit.policy == Some(digest(&subset["trafficPolicy"])) {
            subset.unset(&["trafficPolicy"]);
        }
        unpin(subset, edit, &record.label);
        true
    });
    if subsets.is_empty() && !record.listed {
        dr.unset(&["spec", "subsets"]);
    }
    dr
}

fn unpin(subset: &mut Value, edit: &Edit, label: &str) {
    if edit.held.revision.as_ref().is_none_or(|revision| subset["labels"][label] != **revision) {
        return;
    }
    // A subset of ours that stays must not be tied to a revision that it only copied.
    let own = if edit.created.is_some() { Value::Null } else { edit.labels[label].clone() };
    put(subset, &["labels", label], own);
    if edit.held.side == Side::Canary {
        for (key, value) in edit.labels.as_object().into_iter().flatten() {
            if subset["labels"][key].is_null() {
                subset.set(&["labels", key], value.clone());
            }
        }
    }
    if edit.labels.is_null() && subset["labels"] == json!({}) {
        subset.unset(&["labels"]);
    }
}

/// What a subset of the release's Service selects now; `None` if no rule defines it.
pub(crate) fn labels(rules: &[Value], target: &RouteTarget, name: &str) -> Option<Labels> {
    let defining = rules.iter().filter(|dr| is_for(dr, target)).filter_map(|dr| Some((dr, find(dr, name)?)));
    // Of a name that is defined twice, Istio takes the older rule's.
    let oldest = defining.min_by_key(|(dr, _)| dr["metadata"]["creationTimestamp"].text());
    oldest.map(|(_, subset)| subset["labels"].to_labels())
}
