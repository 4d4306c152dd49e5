//! Takes the reply to a list apart while it arrives.
//!
//! The API server needs longer to write thousands of objects than we do to read them. So the reading is done when the
//! last one comes, and the reply is never held whole.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::error::ClusterError;
use super::request::decode;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Head {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) resource_version: String,
}

#[derive(Deserialize)]
pub(super) struct Headed {
    pub(super) metadata: Head,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Fields,
    Items,
    End,
}

#[derive(Default)]
pub(super) struct Items {
    place: Place,
    version: Option<String>,
    has_items: bool,
}

/// The value at the start of `bytes`, and what follows it. `None` while it has not come whole.
fn value<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let mut values = Deserializer::from_slice(bytes).into_iter();
    let value = values.next()?.ok()?;
    // Only what follows shows that a number has ended.
    Some((value, bytes.get(values.byte_offset()..).filter(|rest| !rest.is_empty())?))
}

impl Items {
    /// Gives each whole object in `buffer` to `take` with its JSON, and leaves there what is still unfinished.
    pub(super) fn read(&mut self, buffer: &mut Vec<u8>, mut take: impl FnMut(Head, &str)) {
        let mut rest = buffer.as_slice();
        while let Some(after) = self.step(rest.trim_ascii_start(), &mut take) {
            rest = after;
        }
        buffer.drain(..buffer.len() - rest.len());
    }

    fn step<'a>(&mut self, bytes: &'a [u8], take: &mut impl FnMut(Head, &str)) -> Option<&'a [u8]> {
        let (first, rest) = bytes.split_first()?;
        self.place = match (self.place, first) {
            (Place::Start, b'{') | (Place::Items, b']') => Place::Fields,
            (Place::Fields, b'}') => Place::End,
            (Place::Fields | Place::Items, b',') => self.place,
            (Place::Fields, _) => return self.field(bytes),
            (Place::Items, _) => {
                let (Headed { metadata }, rest) = value(bytes)?;
                take(metadata, str::from_utf8(&bytes[..bytes.len() - rest.len()]).ok()?);
                return Some(rest);
            }
            (Place::Start | Place::End, _) => return None,
        };
        Some(rest)
    }

    fn field<'a>(&mut self, bytes: &'a [u8]) -> Option<&'a [u8]> {
        let (name, rest): (&str, _) = value(bytes)?;
        let rest = rest.trim_ascii_start().strip_prefix(b":")?.trim_ascii_start();
        self.has_items |= name == "items";
        match (name, rest) {
            ("items", [b'[', rest @ ..]) => {
                self.place = Place::Items;
                Some(rest)
            }
            ("items", _) => value(rest).map(|((), rest)| rest),
            ("metadata", _) => {
                let (head, rest): (Head, _) = value(rest)?;
                self.version = Some(head.resource_version);
                Some(rest)
            }
            _ => value(rest).map(|(IgnoredAny, rest)| rest),
        }
    }

    /// The list's `resourceVersion`, if all of it was read. Part of a list must never pass for the whole.
    pub(super) fn finish(self, unread: &[u8]) -> Result<String, ClusterError> {
        if self.place == Place::Items && !unread.is_empty() {
            decode::<Headed>(unread)?;
        }
        let version = self.version.filter(|_| self.place == Place::End && self.has_items);
        version.ok_or_else(|| ClusterError::Unreadable("the API server's reply is not a whole list".into()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(reply: &[u8], part: usize) -> Result<(String, Vec<Value>), ClusterError> {
        let (mut items, mut buffer, mut objects) = (Items::default(), Vec::new(), Vec::new());
        for part in reply.chunks(part) {
            buffer.extend_from_slice(part);
            items.read(&mut buffer, |head, json| {
                objects.push(serde_json::from_str::<Value>(json).unwrap());
                assert_eq!(objects.last().unwrap()["metadata"]["name"], head.name);
            });
        }
        Ok((items.finish(&buffer)?, objects))
    }

    #[test]
    fn a_list_reads_the_same_however_it_is_cut_and_never_when_cut_short() {
        let objects = vec![
            json!({"metadata": {"name": "a"}, "spec": {"text": "é \"]},\\", "items": [-1.5e-7, true, null]}}),
            json!({"metadata": {"name": "b"}}),
        ];
        let version = json!({"resourceVersion": "7"});
        // Built-in kinds have their metadata first, and custom ones last.
        let lists = [
            json!({"kind": "PodList", "metadata": version, "items": objects}),
            json!({"items": objects, "count": 120, "metadata": version}),
        ];
        for reply in lists.iter().flat_map(|list| [format!("{list}"), format!("{list:#}")]) {
            for length in 1..reply.len() {
                assert_eq!(read(format!("{reply}\n").as_bytes(), length), Ok(("7".into(), objects.clone())));
                assert!(read(&reply.as_bytes()[..length], 9).is_err(), "{length} bytes of {reply}");
            }
        }
    }

    #[test]
    fn only_a_list_can_be_an_empty_list() {
        for items in ["[]", "null"] {
            let reply = format!(r#"{{"metadata": {{"resourceVersion": "7"}}, "items": {items}}}"#);
            assert_eq!(read(reply.as_bytes(), 3), Ok(("7".into(), Vec::new())));
        }
        for reply in ["", "<html>", "{}", r#"{"metadata": {}}"#, r#"{"metadata": {}, "items": 3}"#] {
            assert!(read(reply.as_bytes(), 3).is_err(), "{reply}");
        }
        let odd = read(br#"{"metadata": {}, "items": [{"spec": {}}]}"#, 3).unwrap_err();
        assert!(odd.to_string().contains("missing field `metadata`"), "{odd}");
    }
}
