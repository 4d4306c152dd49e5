//! The watches that say which Rollout to look at again. They keep little but names.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt::Debug;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PartialObjectMeta};
use kube::core::NamespaceResourceScope;
use kube::runtime::Controller;
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::warn;

use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::Rollout;
use crate::cluster::ClusterError;
use crate::text;

/// A change to a pod shows in the status of its ReplicaSet or StatefulSet, so pods need no watch of their own.
const KINDS: [Kind; 6] =
    [Kind::Deployment, Kind::ReplicaSet, Kind::StatefulSet, Kind::Service, Kind::VirtualService, Kind::DestinationRule];
const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(5);

/// An object's kind, namespace and name.
type Key = (Kind, String, String);

/// What is kept of a Rollout. Any JSON makes one, so a Rollout that will not parse spoils only its own reconcile.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub(crate) struct Watched {
    metadata: ObjectMeta,
    /// The objects that it names.
    names: Vec<Key>,
    pub(crate) is_releasing: bool,
}

impl From<Value> for Watched {
    fn from(stored: Value) -> Self {
        let rollout = Rollout::deserialize(&stored).unwrap_or_default().in_effect();
        let (workload, routing) = (&rollout.spec.workload_ref, rollout.traffic_routing());
        let references = routing.iter().flat_map(|routing| &routing.custom_network_refs).chain([workload]);
        let references = references.filter_map(|object| Some((object.known_kind()?, object.name.clone())));
        let services = routing.iter().flat_map(|routing| [routing.service.clone(), routing.canary_service()]);
        let names = references.chain(services.map(|name| (Kind::Service, name)));
        let field = |name: &str| stored["metadata"][name].as_str().map(str::to_owned);
        Watched {
            names: names.map(|(kind, name)| (kind, stored.namespace().to_owned(), name)).collect(),
            is_releasing: rollout.is_releasing(),
            metadata: ObjectMeta {
                name: field("name"),
                namespace: field("namespace"),
                uid: field("uid"),
                resource_version: field("resourceVersion"),
                ..ObjectMeta::default()
            },
        }
    }
}

impl Resource for Watched {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        Kind::Rollout.names().kind.into()
    }

    fn group((): &()) -> Cow<'_, str> {
        Kind::Rollout.names().group.into()
    }

    fn version((): &()) -> Cow<'_, str> {
        Kind::Rollout.names().version.into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        Kind::Rollout.names().plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// From an object to the Rollouts that name it.
#[derive(Default)]
struct Index(HashMap<Key, HashSet<ObjectRef<Watched>>>);

impl Index {
    fn add(&mut self, rollout: &Watched) {
        for key in &rollout.names {
            self.0.entry(key.clone()).or_default().insert(ObjectRef::from_obj(rollout));
        }
    }

    fn remove(&mut self, rollout: &Watched) {
        for key in &rollout.names {
            let Some(rollouts) = self.0.get_mut(key) else { continue };
            rollouts.remove(&ObjectRef::from_obj(rollout));
            if rollouts.is_empty() {
                self.0.remove(key);
            }
        }
    }

    /// Takes an event into the store and the index, and gives the Rollouts to reconcile.
    fn follow(&mut self, event: &Event<Watched>, writer: &mut reflector::store::Writer<Watched>) -> Vec<Watched> {
        let store: Store<Watched> = writer.as_reader();
        if let Event::Apply(rollout) | Event::Delete(rollout) = event
            && let Some(before) = store.get(&ObjectRef::from_obj(rollout))
        {
            self.remove(&before);
        }
        writer.apply_watcher_event(event);
        let changed = match event {
            Event::Apply(rollout) => vec![rollout.clone()],
            Event::InitDone => {
                self.0.clear();
                store.state().into_iter().map(Arc::unwrap_or_clone).collect()
            }
            _ => Vec::new(),
        };
        changed.iter().for_each(|rollout| self.add(rollout));
        changed
    }

    fn concerned<K: Resource>(&self, kind: Kind, event: &Event<K>) -> Vec<ObjectRef<Watched>> {
        let named_as = if kind == Kind::ReplicaSet { Kind::Deployment } else { kind };
        match event {
            Event::Apply(object) | Event::Delete(object) => {
                let meta = object.meta();
                let extra_of = meta.labels.as_ref().and_then(|labels| labels.get(keys::CANARY_DEPLOYMENT));
                let owners = meta.owner_references.iter().flatten().map(|owner| &owner.name);
                let names: Vec<_> = match kind {
                    Kind::ReplicaSet => owners.collect(),
                    _ => meta.name.iter().chain(extra_of).collect(),
                };
                let key = |name: &String| (named_as, meta.namespace.clone().unwrap_or_default(), name.clone());
                names.into_iter().filter_map(|name| self.0.get(&key(name))).flatten().cloned().collect()
            }
            // A new list does not tell what was deleted while the watch was down.
            Event::InitDone => {
                self.0.iter().filter(|(key, _)| key.0 == named_as).flat_map(|(_, rollouts)| rollouts).cloned().collect()
            }
            Event::Init | Event::InitApply(_) => Vec::new(),
        }
    }
}

fn lock(index: &Mutex<Index>) -> MutexGuard<'_, Index> {
    index.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A controller that is woken for a Rollout when it, or an object that it names, changes.
pub(crate) fn controller(client: &Client) -> Controller<Watched> {
    let index = Arc::new(Mutex::new(Index::default()));
    let others = KINDS.map(|kind| {
        let (names, index) = (kind.names(), Arc::clone(&index));
        let gvk = GroupVersionKind::gvk(names.group, names.version, names.kind);
        let resource = ApiResource::from_gvk_with_plural(&gvk, names.plural);
        let events = watch(kind, Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), &resource));
        events.flat_map(move |event| stream::iter(lock(&index).concerned(kind, &event))).boxed()
    });
    let (store, mut writer) = reflector::store();
    let rollouts = watch(Kind::Rollout, Api::all(client.clone()));
    let rollouts = rollouts.flat_map(move |event| stream::iter(lock(&index).follow(&event, &mut writer)));
    Controller::for_stream(rollouts.map(Ok), store).reconcile_on(stream::select_all(others))
}

/// Each watch backs off by itself. The controller's own back-off would stall them all while Istio's CRDs are missing.
fn watch<K>(kind: Kind, api: Api<K>) -> impl Stream<Item = Event<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let events = watcher::watcher(api, watcher::Config::default().timeout(60)).boxed();
    stream::unfold((events, FIRST_RETRY), move |(mut events, mut delay)| async move {
        loop {
            match events.next().await? {
                // This one comes before every attempt, so it proves nothing.
                Ok(Event::Init) => return Some((Event::Init, (events, delay))),
                Ok(event) => return Some((event, (events, FIRST_RETRY))),
                Err(error) => {
                    if delay == FIRST_RETRY {
                        warn!("cannot watch {}, and will keep trying: {}", kind.names().plural, reason(&error));
                    }
                    tokio::time::sleep(delay).await;
                    delay = (delay * 2).min(LONGEST_RETRY);
                }
            }
        }
    })
}

/// kube's own text for a refusal is a dump of the whole reply.
fn reason(error: &watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, WatchError, WatchStartFailed};
    let reason = match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchError(status) => {
            if status.code == 404 {
                "the cluster has no such CRD".to_owned()
            } else {
                status.message.clone()
            }
        }
        other => ClusterError::of_transport(other).to_string(),
    };
    text::line(&reason).into_owned()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rollout(name: &str, workload: &str) -> Watched {
        Watched::from(json!({
            "metadata": {"name": name, "namespace": "shop"},
            "spec": {
                "workloadRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": workload},
                "strategy": {"canary": {"trafficRoutings": [{"service": "front"}]}},
            },
        }))
    }

    fn woken(index: &Index, kind: Kind, mut metadata: Value) -> Vec<String> {
        json_patch::merge(&mut metadata, &json!({"namespace": "shop"}));
        let object: DynamicObject = serde_json::from_value(json!({"metadata": metadata})).unwrap();
        let mut names: Vec<_> = index.concerned(kind, &Event::Delete(object)).into_iter().map(|r| r.name).collect();
        names.sort();
        names
    }

    #[test]
    fn an_object_wakes_the_rollouts_that_name_it_now() {
        let (mut index, mut writer) = (Index::default(), reflector::store().1);
        for (name, workload) in [("a", "old"), ("a", "web"), ("b", "api")] {
            index.follow(&Event::Apply(rollout(name, workload)), &mut writer);
        }
        let owner = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1"}]);
        assert_eq!(woken(&index, Kind::ReplicaSet, json!({"name": "web-1", "ownerReferences": owner})), ["a"]);
        assert_eq!(woken(&index, Kind::Deployment, json!({"labels": {keys::CANARY_DEPLOYMENT: "api"}})), ["b"]);
        assert_eq!(woken(&index, Kind::Service, json!({"name": "front-canary"})), ["a", "b"]);
        assert!(woken(&index, Kind::Deployment, json!({"name": "old"})).is_empty());
        assert!(woken(&index, Kind::StatefulSet, json!({"name": "web"})).is_empty());

        index.follow(&Event::Delete(rollout("a", "web")), &mut writer);
        assert_eq!(woken(&index, Kind::Service, json!({"name": "front"})), ["b"]);
        index.follow(&Event::Init, &mut writer);
        index.follow(&Event::InitDone, &mut writer);
        assert!(index.0.is_empty());
    }

    #[test]
    fn a_rollout_that_will_not_parse_spoils_no_list() {
        let list = json!([{"metadata": {"name": "odd"}, "spec": {"strategy": 7}}]);
        let rollouts: Vec<Watched> = serde_json::from_value(list).unwrap();
        assert_eq!(rollouts[0].metadata.name.as_deref(), Some("odd"));
    }
}
