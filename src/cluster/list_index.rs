//! Joins Rollouts with the objects that route them, into sorted rows. A change costs only the rows that it touches.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::feed::{ReleaseList, WatchHealth};
use super::list_stream::NamespacedName;
use super::watch::WatchUpdate;
use crate::api::{IstioRouting, Kind, Labels, Rollout, V1ALPHA1, nullable};
use crate::release::sources;
use crate::view::{RolloutSummary, Row};

/// All that the list keeps of an object.
pub(super) enum ListEntry {
    /// With the Rollout itself, if an IstioRouting could change its summary.
    Rollout(Box<RolloutSummary>, Option<Box<Rollout>>),
    /// `None` if it will not parse.
    IstioRouting(Option<Box<IstioRouting>>),
    /// A [`TrimmedRoute`] as JSON text, which is much smaller than a tree.
    Route(Box<str>),
}

impl ListEntry {
    pub(super) fn parse(kind: Kind, name: &NamespacedName, json: &str) -> ListEntry {
        if kind == Kind::IstioRouting {
            return ListEntry::IstioRouting(serde_json::from_str(json).ok());
        }
        if kind != Kind::Rollout {
            return ListEntry::Route(trim_route(json).unwrap_or_default().into());
        }
        match parse_rollout(json) {
            Ok(rollout) => {
                let summary = Box::new(RolloutSummary::of(&rollout));
                ListEntry::Rollout(summary, rollout.may_be_joined().then(|| Box::new(rollout)))
            }
            Err(error) => ListEntry::Rollout(
                Box::new(RolloutSummary::unreadable(&name.namespace, &name.name, &error.to_string())),
                None,
            ),
        }
    }
}

/// The part of a VirtualService, an Ingress or an HTTPRoute that tells where it routes.
#[derive(Serialize, Deserialize)]
struct TrimmedRoute<'a> {
    metadata: TrimmedMeta,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct TrimmedMeta {
    name: String,
    namespace: String,
    #[serde(deserialize_with = "nullable")]
    annotations: Labels,
}

fn trim_route(json: &str) -> serde_json::Result<String> {
    const KEPT_ANNOTATIONS: [&str; 3] = ["rollscope.io/", "rollouts.kruise.io/", "/canary"];
    let mut route: TrimmedRoute = serde_json::from_str(json)?;
    route.metadata.annotations.retain(|key, _| KEPT_ANNOTATIONS.iter().any(|part| key.contains(part)));
    serde_json::to_string(&route)
}

type RouteKey = (Kind, NamespacedName);

#[derive(Default)]
pub(super) struct ListIndex {
    context: Arc<str>,
    rollouts: HashMap<NamespacedName, Box<RolloutSummary>>,
    /// The Rollouts that an IstioRouting could route, as they are stored.
    joinable: HashMap<NamespacedName, Box<Rollout>>,
    istio_routings: HashMap<NamespacedName, Box<IstioRouting>>,
    routes: HashMap<RouteKey, Box<str>>,
    /// For each route object, the Rollouts that name it.
    named_by: HashMap<RouteKey, HashSet<NamespacedName>>,
    /// The kinds of route object whose full list has come.
    listed: HashSet<Kind>,
    /// Every kind that has routed a Rollout here, or could.
    pub(super) route_kinds: BTreeSet<Kind>,
}

impl ListIndex {
    pub(super) fn new(context: &str) -> ListIndex {
        ListIndex { context: context.into(), ..ListIndex::default() }
    }

    /// Brings `list` up to date. True if that changed it.
    pub(super) fn apply(&mut self, kind: Kind, update: WatchUpdate<ListEntry>, list: &mut ReleaseList) -> bool {
        let (name, entry) = match update {
            WatchUpdate::Applied(name, entry) => (name, Some(entry)),
            WatchUpdate::Deleted(name, _) => (name, None),
            WatchUpdate::Listed(entries) if kind == Kind::IstioRouting => {
                let mut changed: Vec<_> = self.istio_routings.keys().map(|name| (name.clone(), None)).collect();
                changed.extend(entries.into_iter().map(|(name, entry)| (name, Some(entry))));
                for (name, entry) in changed {
                    self.replace_istio_routing(&name, entry, list);
                }
                return true;
            }
            WatchUpdate::Listed(entries) => {
                self.replace_all(kind, entries);
                self.rebuild_rows(list);
                return true;
            }
            WatchUpdate::Health(health) => {
                let is_denied = health.denial_reason().is_some();
                let was_denied = list.health.0.insert(kind, health).is_some_and(|old| old.denial_reason().is_some());
                if kind != Kind::Rollout && is_denied != was_denied {
                    self.rebuild_rows(list);
                }
                return true;
            }
        };
        match kind {
            Kind::Rollout => self.replace_rollout(&name, entry, list),
            Kind::IstioRouting => self.replace_istio_routing(&name, entry, list),
            _ => self.replace_route((kind, name), entry, list),
        }
    }

    /// A joinable Rollout's entry, made anew from the stored one.
    fn unjoined_entry(&self, name: &NamespacedName) -> Option<ListEntry> {
        let rollout = self.joinable.get(name)?;
        Some(ListEntry::Rollout(Box::new(RolloutSummary::of(rollout)), Some(rollout.clone())))
    }

    fn replace_istio_routing(
        &mut self,
        name: &NamespacedName,
        entry: Option<ListEntry>,
        list: &mut ReleaseList,
    ) -> bool {
        match entry {
            Some(ListEntry::IstioRouting(Some(routing))) => self.istio_routings.insert(name.clone(), routing),
            _ => self.istio_routings.remove(name),
        };
        self.unjoined_entry(name).is_some_and(|entry| self.replace_rollout(name, Some(entry), list))
    }

    fn replace_all(&mut self, kind: Kind, entries: Vec<(NamespacedName, ListEntry)>) {
        if kind == Kind::Rollout {
            self.rollouts.clear();
            self.joinable.clear();
            self.named_by.clear();
        } else {
            self.routes.retain(|(route_kind, _), _| *route_kind != kind);
            self.listed.insert(kind);
        }
        for (name, entry) in entries {
            self.insert(kind, name, entry);
        }
    }

    fn insert(&mut self, kind: Kind, name: NamespacedName, entry: ListEntry) {
        match entry {
            ListEntry::Route(json) => drop(self.routes.insert((kind, name), json)),
            ListEntry::IstioRouting(_) => {}
            ListEntry::Rollout(mut summary, joinable) => {
                if let Some(rollout) = joinable {
                    self.route_kinds.insert(Kind::IstioRouting);
                    if let Some(routing) = self.istio_routings.get(&name) {
                        *summary = RolloutSummary::of(&Rollout::clone(&rollout).join(IstioRouting::clone(routing)));
                    }
                    self.joinable.insert(name.clone(), rollout);
                }
                for route in routes_of(&name, &summary) {
                    self.route_kinds.insert(route.0);
                    self.named_by.entry(route).or_default().insert(name.clone());
                }
                self.rollouts.insert(name, summary);
            }
        }
    }

    /// A Rollout's row is taken out and put in again, since its state decides its place.
    fn replace_rollout(&mut self, name: &NamespacedName, entry: Option<ListEntry>, list: &mut ReleaseList) -> bool {
        let mut old_row = None;
        self.joinable.remove(name);
        if let Some(old) = self.rollouts.remove(name) {
            for route in routes_of(name, &old) {
                let Some(rollouts) = self.named_by.get_mut(&route) else { continue };
                rollouts.remove(name);
                if rollouts.is_empty() {
                    self.named_by.remove(&route);
                }
            }
            old_row = position(&list.rows, old.unrouted()).ok().map(|at| list.rows.remove(at));
        }
        let Some(entry) = entry else { return old_row.is_some() };
        self.insert(Kind::Rollout, name.clone(), entry);
        let Some(row) = self.row(name, list) else { return old_row.is_some() };
        let (Ok(at) | Err(at)) = position(&list.rows, &row);
        list.rows.insert(at, row.clone());
        old_row != Some(row)
    }

    fn replace_route(&mut self, route: RouteKey, entry: Option<ListEntry>, list: &mut ReleaseList) -> bool {
        match entry {
            Some(ListEntry::Route(json)) => self.routes.insert(route.clone(), json),
            _ => self.routes.remove(&route),
        };
        let mut changed = false;
        for rollout in self.named_by.get(&route).into_iter().flatten() {
            if let Some(row) = self.row(rollout, list)
                && let Ok(at) = position(&list.rows, &row)
            {
                changed |= list.rows[at] != row;
                list.rows[at] = row;
            }
        }
        changed
    }

    fn rebuild_rows(&self, list: &mut ReleaseList) {
        list.rows = self.rollouts.keys().filter_map(|name| self.row(name, list)).collect();
        list.rows.sort_unstable_by(|a, b| a.order().cmp(&b.order()));
    }

    fn row(&self, name: &NamespacedName, list: &ReleaseList) -> Option<Arc<Row>> {
        let summary = self.rollouts.get(name)?;
        let (kind, _) = summary.route_objects();
        let row = if let Some(reason) = list.health.0.get(&kind).and_then(WatchHealth::denial_reason) {
            summary.row(Err(reason))
        } else if !self.listed.contains(&kind) {
            summary.row(Err("still loading"))
        } else {
            let parse = |route| serde_json::from_str(self.routes.get(&route)?).ok();
            let routes: Vec<Value> = routes_of(name, summary).filter_map(parse).collect();
            summary.row(Ok(&routes))
        };
        Some(Arc::new(Row { context: self.context.clone(), ..row }))
    }
}

/// The route objects that a Rollout names.
fn routes_of(rollout: &NamespacedName, summary: &RolloutSummary) -> impl Iterator<Item = RouteKey> {
    let (kind, names) = summary.route_objects();
    names.iter().map(move |name| (kind, NamespacedName { namespace: rollout.namespace.clone(), name: name.clone() }))
}

fn position(rows: &[Arc<Row>], row: &Row) -> Result<usize, usize> {
    rows.binary_search_by(|other| other.order().cmp(&row.order()))
}

/// A Rollout of either version, as [`Rollout::in_effect`] gives it.
///
/// A long list is read much sooner without a JSON tree for each Rollout, and only v1alpha1 needs one.
pub(super) fn parse_rollout(json: &str) -> serde_json::Result<Rollout> {
    if json.contains(V1ALPHA1) {
        return sources::rollout(&serde_json::from_str(json)?);
    }
    serde_json::from_str(json).map(Rollout::in_effect)
}
