//! Rollouts joined with the objects that route them into sorted rows. A change costs only the rows that it touches.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::discovery;
use super::feed::{ReleaseList, WatchHealth};
use super::watch::{Change, Key};
use crate::api::kind::Kind;
use crate::api::object::{Labels, nullable};
use crate::view::row::{RolloutSummary, Row};

/// All that the list keeps of an object.
pub(super) enum Slim {
    Rollout(Box<RolloutSummary>),
    /// A route object's [`Routing`] as text, which is much smaller than a tree.
    Spec(Box<str>),
}

/// The part of a VirtualService, an Ingress or an HTTPRoute that tells where it routes.
#[derive(Serialize, Deserialize)]
struct Routing<'a> {
    metadata: RoutingMeta,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct RoutingMeta {
    name: String,
    namespace: String,
    #[serde(deserialize_with = "nullable")]
    annotations: Labels,
}

fn routing_text(json: &str) -> serde_json::Result<String> {
    let mut routing: Routing = serde_json::from_str(json)?;
    routing
        .metadata
        .annotations
        .retain(|key, _| ["rollscope.io/", "rollouts.kruise.io/", "/canary"].iter().any(|part| key.contains(part)));
    serde_json::to_string(&routing)
}

pub(super) fn keep(kind: Kind, key: &Key, json: &str) -> Slim {
    if kind != Kind::Rollout {
        return Slim::Spec(routing_text(json).unwrap_or_default().into());
    }
    Slim::Rollout(Box::new(match discovery::rollout_of_text(json) {
        Ok(rollout) => RolloutSummary::of(&rollout),
        Err(error) => RolloutSummary::unreadable(&key.namespace, &key.name, &error.to_string()),
    }))
}

#[derive(Default)]
pub(super) struct Index {
    summaries: HashMap<Key, Box<RolloutSummary>>,
    specs: HashMap<(Kind, Key), Box<str>>,
    listed: HashSet<Kind>,
    /// For each route object, the Rollouts that name it.
    users: HashMap<(Kind, Key), HashSet<Key>>,
    /// Every kind that has routed a Rollout here.
    route_kinds: BTreeSet<Kind>,
}

fn route_objects<'a>(key: &'a Key, summary: &'a RolloutSummary) -> impl Iterator<Item = (Kind, Key)> + 'a {
    let (kind, names) = summary.route_objects();
    names.iter().map(move |name| (kind, Key { namespace: key.namespace.clone(), name: name.clone() }))
}

fn position(rows: &[Arc<Row>], row: &Row) -> Result<usize, usize> {
    rows.binary_search_by(|other| other.order().cmp(&row.order()))
}

impl Index {
    pub(super) fn route_kinds(&self) -> impl Iterator<Item = Kind> {
        self.route_kinds.iter().copied()
    }

    /// Brings `listing` up to date. True if that changed it.
    pub(super) fn apply(&mut self, kind: Kind, change: Change<Slim>, listing: &mut ReleaseList) -> bool {
        match change {
            Change::All(objects) => {
                if kind == Kind::Rollout {
                    self.summaries.clear();
                    self.users.clear();
                } else {
                    self.specs.retain(|(of, _), _| *of != kind);
                    self.listed.insert(kind);
                }
                objects.into_iter().for_each(|(key, object)| self.insert(kind, key, object));
                self.rebuild(listing);
                true
            }
            Change::Put(key, object) => self.replace(kind, key, Some(object), listing),
            Change::Gone(key) => self.replace(kind, key, None, listing),
            Change::Health(health) => {
                let denied =
                    |health: &WatchHealth| matches!(health, WatchHealth::Forbidden(_) | WatchHealth::Absent(_));
                let is_denied = denied(&health);
                let was_denied = listing.health.0.insert(kind, health).as_ref().is_some_and(denied);
                if kind != Kind::Rollout && is_denied != was_denied {
                    self.rebuild(listing);
                }
                true
            }
        }
    }

    fn insert(&mut self, kind: Kind, key: Key, object: Slim) {
        match object {
            Slim::Spec(spec) => drop(self.specs.insert((kind, key), spec)),
            Slim::Rollout(summary) => {
                for used in route_objects(&key, &summary) {
                    self.route_kinds.insert(used.0);
                    self.users.entry(used).or_default().insert(key.clone());
                }
                self.summaries.insert(key, summary);
            }
        }
    }

    fn forget(&mut self, key: &Key, summary: &RolloutSummary) {
        for used in route_objects(key, summary) {
            if self.users.get_mut(&used).is_some_and(|users| users.remove(key) && users.is_empty()) {
                self.users.remove(&used);
            }
        }
    }

    fn replace(&mut self, kind: Kind, key: Key, object: Option<Slim>, listing: &mut ReleaseList) -> bool {
        let (mut touched, mut old_position) = (vec![key.clone()], None);
        if kind != Kind::Rollout {
            let used = (kind, key.clone());
            self.specs.remove(&used);
            touched = self.users.get(&used).into_iter().flatten().cloned().collect();
        } else if let Some(old) = self.summaries.remove(&key) {
            self.forget(&key, &old);
            old_position = position(&listing.rows, old.unrouted()).ok();
        }
        if let Some(object) = object {
            self.insert(kind, key, object);
        }

        let mut removed = old_position.map(|at| listing.rows.remove(at));
        let mut changed = false;
        for (key, summary) in touched.iter().filter_map(|key| self.summaries.get_key_value(key)) {
            let row = Arc::new(self.row(key, summary, listing));
            let before = match position(&listing.rows, &row) {
                Ok(at) => listing.rows.get_mut(at).map(|slot| std::mem::replace(slot, row.clone())),
                Err(at) => {
                    listing.rows.insert(at, row.clone());
                    removed.take()
                }
            };
            changed |= before != Some(row);
        }
        changed || removed.is_some()
    }

    fn rebuild(&self, listing: &mut ReleaseList) {
        listing.rows = self.summaries.iter().map(|(key, summary)| Arc::new(self.row(key, summary, listing))).collect();
        listing.rows.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
    }

    fn row(&self, key: &Key, summary: &RolloutSummary, listing: &ReleaseList) -> Row {
        let read = |used: (Kind, Key)| serde_json::from_str::<Value>(self.specs.get(&used)?).ok();
        let (kind, _) = summary.route_objects();
        match listing.health.0.get(&kind) {
            Some(WatchHealth::Forbidden(reason) | WatchHealth::Absent(reason)) => summary.row(Err(reason)),
            _ if !self.listed.contains(&kind) => summary.row(Err("still loading")),
            _ => summary.row(Ok(&route_objects(key, summary).filter_map(read).collect::<Vec<_>>())),
        }
    }
}
