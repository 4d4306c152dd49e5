//! YAML or JSON text as Kubernetes objects.

use serde_json::Value;

use super::object::Object;

pub(crate) const MAX_BYTES: usize = 16 << 20;
const MAX_DEPTH: usize = 64;
const MAX_ALIASES: usize = 10_000;
/// Keys and values that aliases stand for, in all.
const MAX_ALIASED: usize = 50_000;
/// Keys and values.
const MAX_NODES: usize = 2_000_000;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it is larger than {} MiB; give only the Rollout and its objects", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it is not UTF-8 text; save it as UTF-8")]
    Encoding,
    #[error("{0}; it must be YAML or JSON, at most {MAX_DEPTH} levels deep and with at most {MAX_ALIASES} aliases")]
    Syntax(String),
    #[error("document {0} holds something that is not a Kubernetes object; each needs an apiVersion and a kind")]
    NotAnObject(usize),
}

/// Every object in a manifest, with lists opened. Fields that are `null` are dropped, as the API server drops them.
pub(crate) fn objects(bytes: &[u8]) -> Result<Vec<Value>, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge);
    }
    let text = str::from_utf8(bytes).map_err(|_| Error::Encoding)?;
    let options = serde_saphyr::options! {
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_ALIASED },
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_aliases: MAX_ALIASES,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple_with_options(text, options).map_err(|error| Error::Syntax(error.to_string()))?;
    let mut objects = Vec::new();
    for (index, mut document) in documents.into_iter().enumerate() {
        drop_nulls(&mut document);
        open(document, &mut objects).ok_or(Error::NotAnObject(index + 1))?;
    }
    Ok(objects)
}

fn open(mut document: Value, objects: &mut Vec<Value>) -> Option<()> {
    match document {
        Value::Null => {}
        Value::Array(items) => items.into_iter().try_for_each(|item| open(item, objects))?,
        _ if document["kind"].text().ends_with("List") && document["metadata"]["name"].is_null() => {
            open(document.unset(&["items"]).unwrap_or_default(), objects)?;
        }
        _ if document["kind"].is_string() && document["apiVersion"].is_string() => objects.push(document),
        _ => return None,
    }
    Some(())
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn files_as_people_save_them_read_alike() {
        let pod = json!({"apiVersion": "v1", "kind": "Pod"});
        let list = json!({"apiVersion": "v1", "kind": "List", "items": [pod]}).to_string();
        for text in ["\u{feff}---\r\n# none\r\n---\r\napiVersion: v1\r\nkind: Pod\r\nspec:\r\n---\r\n", &list] {
            assert_eq!(objects(text.as_bytes()).unwrap(), std::slice::from_ref(&pod));
        }
    }

    #[test]
    fn input_past_a_limit_is_refused() {
        let level = |n: u32| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
        let aliases = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
        for text in [aliases, "[".repeat(100) + &"]".repeat(100)] {
            assert!(matches!(objects(text.as_bytes()), Err(Error::Syntax(_))));
        }
        assert!(matches!(objects(&vec![b' '; MAX_BYTES + 1]), Err(Error::TooLarge)));
    }
}
