//! Keeping the record of our edits on the object that was edited.

use fnv::FnvHasher;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use std::hash::Hasher;

use crate::api::Object;

/// Fields may be added within a version. A record of another version reads as none.
const VERSION: u64 = 1;

pub(crate) fn load<T: DeserializeOwned>(object: &Value, key: &str) -> Option<T> {
    let record: Value = serde_json::from_str(object.annotation(key)?).ok()?;
    if record["v"] != VERSION {
        return None;
    }
    serde_json::from_value(record).ok()
}

pub(crate) fn store(object: &mut Value, key: &str, record: &impl Serialize) {
    let mut record = json!(record);
    record.set(&["v"], VERSION);
    object.annotate(key, Some(&record.to_string()));
}

/// A digest that survives the API server, which sorts keys, drops nulls and respells numbers.
///
/// Records store it, so it may never change. It is FNV-1a, folded to 32 bits.
pub(crate) fn digest(value: &Value) -> u32 {
    let mut state = FnvHasher::default();
    hash_value(value, &mut state);
    (state.finish() ^ (state.finish() >> 32)) as u32
}

fn hash_value(value: &Value, state: &mut FnvHasher) {
    fn hash_tagged(state: &mut FnvHasher, tag: u8, bytes: &[u8]) {
        state.write(&[tag]);
        state.write(bytes);
    }
    match value {
        Value::Null => hash_tagged(state, 0, &[]),
        Value::Bool(flag) => hash_tagged(state, 1, &[u8::from(*flag)]),
        Value::Number(number) => hash_tagged(state, 2, &number.as_f64().unwrap_or_default().to_le_bytes()),
        Value::String(text) => hash_tagged(state, 3, text.as_bytes()),
        Value::Array(items) => {
            hash_tagged(state, 4, &(items.len() as u64).to_le_bytes());
            for item in items {
                hash_value(item, state);
            }
        }
        Value::Object(map) => {
            let mut fields: Vec<_> = map.iter().filter(|(_, value)| !value.is_null()).collect();
            fields.sort_unstable_by_key(|(key, _)| *key);
            hash_tagged(state, 5, &(fields.len() as u64).to_le_bytes());
            for (key, value) in fields {
                hash_tagged(state, 6, key.as_bytes());
                hash_value(value, state);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_what_clusters_have_stored() {
        assert_eq!(digest(&json!({"b": [1, 2.5, "é", true, null], "a": {}, "c": null})), 3_708_287_756);
    }
}
