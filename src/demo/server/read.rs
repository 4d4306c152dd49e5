//! Lists and watches.

use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Response, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use serde_json::{Value, json};

use super::selector::Selector;
use super::{Call, Failure, Reply};
use crate::api::{Kind, Object};
use crate::demo::Demo;
use crate::sim::{Change, World};

/// Which objects a caller wants, and in what form.
pub(super) struct Reader {
    kind: Kind,
    namespace: Option<String>,
    labels: Selector,
    fields: Selector,
    wants_metadata: bool,
}

fn event(r#type: &str, object: Value) -> String {
    format!("{}\n", json!({"type": r#type, "object": object}))
}

impl Reader {
    pub(super) fn new(kind: Kind, namespace: Option<&str>, call: &Call) -> Result<Reader, Failure> {
        Ok(Reader {
            kind,
            namespace: namespace.map(str::to_owned),
            labels: Selector::parse(call.option("labelSelector"))?,
            fields: Selector::parse(call.option("fieldSelector"))?,
            wants_metadata: call.wants_metadata,
        })
    }

    fn wants(&self, object: &Value) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| namespace == object.namespace())
            && self.labels.matches(|key| object.label(key))
            && self.fields.matches(|path| path.split('.').fold(object, |at, key| &at[key]).as_str())
    }

    pub(super) fn show(&self, object: &Value) -> Value {
        if !self.wants_metadata {
            return object.clone();
        }
        json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": object["metadata"]})
    }

    fn all<'a>(&self, world: &'a World) -> impl Iterator<Item = &'a Value> {
        world.list(self.kind, None).filter(|object| self.wants(object))
    }

    /// Later pages show the world as it is then, but carry the first page's version, so a watch misses nothing.
    pub(super) fn list(&self, world: &World, call: &Call) -> Value {
        let token = serde_json::from_str::<(u64, String, String)>(call.option("continue"));
        let (version, namespace, name) = token.unwrap_or((world.version(), String::new(), String::new()));
        let mut rest = self.all(world).filter(|object| (object.namespace(), object.name()) > (&*namespace, &*name));
        let limit = call.option("limit").parse().ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        let items: Vec<_> = rest.by_ref().take(limit).map(|object| self.show(object)).collect();
        let mut metadata = json!({"resourceVersion": version.to_string()});
        if let Some(last) = rest.next().and(items.last()) {
            metadata.set(&["continue"], json!([version, last.namespace(), last.name()]).to_string());
        }
        let kind = format!("{}List", self.kind);
        json!({"apiVersion": self.kind.api_version(), "kind": kind, "metadata": metadata, "items": items})
    }

    /// An object that enters or leaves the selection is added or deleted, as far as the watcher can tell.
    fn event_of(&self, change: &Change) -> Option<String> {
        let [old, new] = [&change.old, &change.new].map(|object| object.as_deref().filter(|object| self.wants(object)));
        let r#type = match (old, new) {
            (None, _) => "ADDED",
            (_, None) => "DELETED",
            _ => "MODIFIED",
        };
        let mut object = self.show(new.or(old)?);
        object.set(&["metadata", "resourceVersion"], change.version.to_string());
        Some(event(r#type, object))
    }

    /// From version 0, a watch starts with what there is. `None` if the version is too old.
    fn events_since(&self, world: &World, version: u64) -> Option<String> {
        if version == 0 {
            return Some(self.all(world).map(|object| event("ADDED", self.show(object))).collect());
        }
        Some(world.changes_since(version)?.filter(|c| c.kind == self.kind).filter_map(|c| self.event_of(c)).collect())
    }

    pub(super) fn watch(self, demo: &Demo, call: &Call) -> Reply {
        let timeout = call.option("timeoutSeconds").parse().map_or(Duration::MAX, Duration::from_secs);
        let from = call.option("resourceVersion").parse().unwrap_or(0);
        let batches = stream::unfold(Some((self, demo.clone(), from)), |state| async move {
            let (reader, demo, seen) = state?;
            demo.version.subscribe().wait_for(|latest| *latest > seen).await.ok()?;
            let (events, latest) = {
                let world = &demo.lock().world;
                (reader.events_since(world, seen), world.version())
            };
            // Like a real server, it says so inside the stream.
            let expired = || {
                let message = format!("too old resource version: {seen}");
                (
                    event(
                        "ERROR",
                        Failure { code: StatusCode::GONE, reason: "Expired", message, missing: None }.status(),
                    ),
                    None,
                )
            };
            Some(events.map_or_else(expired, |events| (events, Some((reader, demo, latest)))))
        });
        let frames = batches
            .filter(|batch| std::future::ready(!batch.is_empty()))
            .map(|batch| Ok(Frame::data(Bytes::from(batch))))
            .take_until(tokio::time::sleep(timeout));
        Response::new(StreamBody::new(frames).boxed_unsync())
    }
}
