//! Taking a step out of a VirtualService.

use serde_json::Value;

use super::edit_record::EditRecord;
use super::route::{self, UserSides};
use super::rules::{PROTOCOLS, is_copy, is_released};
use crate::api::{Object, keys};
use crate::routing::record::{list_mut, put};
use crate::routing::target::RouteTarget;

/// The VirtualService without our edits, and with everyone else's.
pub(crate) fn restore(vs: &Value) -> Value {
    let mut vs = vs.clone();
    if let Some(record) = EditRecord::load(&vs) {
        undo_edits(&mut vs, &record.target(), Some(&record));
    } else if let Some(rules) = list_mut(&mut vs, "http") {
        rules.retain(|rule| !is_copy(rule));
    }
    vs.annotate(keys::ROUTES, None);
    vs
}

/// Without a record, it only removes the destinations that the release made.
pub(super) fn undo_edits(vs: &mut Value, target: &RouteTarget, record: Option<&EditRecord>) {
    let user_sides = record.map_or(UserSides::UNKNOWN, |record| record.user_sides);
    for protocol in PROTOCOLS {
        let Some(rules) = list_mut(vs, protocol) else { continue };
        let mut edits = vec![None; rules.len()];
        if let Some(record) = record {
            rules.retain(|rule| !record.is_added_rule(rule, target));
            edits = record.edits_of(protocol, rules, target);
        }
        for (rule, edit) in rules.iter_mut().zip(edits) {
            if !is_released(rule, target) {
                continue;
            }
            let route = route::restore(rule["route"].items(), target, user_sides, edit.map(|edit| &edit.route));
            rule.set(&["route"], route);
            if let Some([original, written]) = edit.and_then(|edit| edit.retries.as_ref())
                && rule["retries"] == *written
            {
                put(rule, &["retries"], original.clone());
            }
        }
    }
}
