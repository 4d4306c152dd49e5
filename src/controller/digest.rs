//! A short name for a pod template or a step, which changes when that does.

use serde_json::Value;

use crate::api::{NAME_LETTERS, hash};

/// FNV-1a of a value, in the letters that Kubernetes uses for generated names. Stored, so it must never change.
pub(super) fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    let hash = hash(&value.to_string());
    (0..10).map(|place| char::from(NAME_LETTERS[(hash / 27_u64.pow(place) % 27) as usize])).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_digest_is_what_clusters_have_stored() {
        assert_eq!(digest(json!({"b": [1, 2.5, "é", true, null], "a": {}, "c": null})), "hw4zgw6zhq");
    }
}
