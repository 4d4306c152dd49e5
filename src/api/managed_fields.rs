//! Leaves the fields that we edit in their owners' hands, so that `kubectl apply --server-side` meets no conflict with us.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys;
use super::object::Object;

pub(crate) const FIELD_MANAGER: &str = "rollscope";
const PATH: [&str; 2] = ["metadata", "managedFields"];

/// A field of the spec, and one of its owners. Clusters store these, so the serialized names must not change.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct FieldOwner {
    /// As `managedFields` names it, such as `f:http`.
    field: String,
    manager: String,
    operation: String,
    api_version: String,
}

fn entries(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"].items()
}

fn is_ours(entry: &Value) -> bool {
    entry["manager"] == FIELD_MANAGER
}

fn others(object: &Value) -> Vec<Value> {
    entries(object).iter().filter(|entry| !is_ours(entry)).cloned().collect()
}

fn set_entries(object: &mut Value, entries: Vec<Value>) {
    // The API server reads an empty list as "no change".
    object.set(&PATH, if entries.is_empty() { vec![json!({})] } else { entries });
}

fn recorded_owners(object: &Value) -> Vec<FieldOwner> {
    object.annotation(keys::FIELD_MANAGERS).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// Call it before each edit. Every field that we edit is a list or a selector, which has its owners as a whole.
pub(crate) fn record_owners(object: &mut Value) {
    let mut owners = Vec::new();
    for entry in others(object) {
        let text = |key: &str| entry[key].text().to_owned();
        for (field, _) in entry["fieldsV1"]["f:spec"].fields().filter(|(_, parts)| **parts == json!({})) {
            let (manager, operation, api_version) = (text("manager"), text("operation"), text("apiVersion"));
            owners.push(FieldOwner { field: field.clone(), manager, operation, api_version });
        }
    }
    let mut earlier = recorded_owners(object);
    earlier.retain(|earlier| owners.iter().all(|owner| owner.field != earlier.field));
    owners.extend(earlier);
    if !owners.is_empty() {
        object.annotate(keys::FIELD_MANAGERS, Some(&json!(owners).to_string()));
    }
}

/// Gives each field that we own to its recorded owners. One that has none is left without an owner.
pub(crate) fn return_to_owners(object: &mut Value) {
    let mut owners = recorded_owners(object);
    object.annotate(keys::FIELD_MANAGERS, None);
    let ours: Vec<_> = entries(object).iter().filter(|entry| is_ours(entry)).collect();
    if ours.is_empty() {
        return;
    }
    owners.retain(|owner| ours.iter().any(|entry| entry["fieldsV1"]["f:spec"].get(&owner.field).is_some()));
    let mut entries = others(object);
    for FieldOwner { field, manager, operation, api_version } in owners {
        let is_owner = |entry: &Value| {
            entry["manager"] == manager && entry["operation"] == operation && entry["subresource"].is_null()
        };
        if !entries.iter().any(is_owner) {
            entries.push(json!({
                "manager": manager, "operation": operation, "apiVersion": api_version, "fieldsType": "FieldsV1",
            }));
        }
        if let Some(entry) = entries.iter_mut().find(|entry| is_owner(entry)) {
            entry.set(&["fieldsV1", "f:spec", &field], json!({}));
        }
    }
    set_entries(object, entries);
}

/// For the mutating webhook, which sees `managedFields` as the write has left them: a write of ours takes nothing.
pub(crate) fn keep_owners(old: &Value, new: &mut Value) {
    let our_entry = |object: &Value| entries(object).iter().find(|entry| is_ours(entry)).cloned();
    let Some(ours) = our_entry(new) else { return };
    // The first version did take fields, so its entry can be there in someone else's write.
    let is_our_write = our_entry(old).is_none_or(|earlier| earlier["time"] != ours["time"]);
    let kept = others(if is_our_write { old } else { new });
    set_entries(new, kept);
}
