//! Ownership of the objects that the controller creates.

use serde_json::{Value, json};

use crate::api::Object;

/// Makes `owner` the controller of `object`, so that Kubernetes deletes the two together.
pub(super) fn set_owner(object: &mut Value, owner: &Value) {
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": owner.name(), "uid": owner.uid(),
        "controller": true,
    });
    object.set(&["metadata", "ownerReferences"], vec![reference]);
}
