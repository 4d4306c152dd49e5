//! The VirtualServices that Istio joins with those of a release: by delegation, or on a gateway.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use crate::api::{Kind, Object, Rollout};
use crate::routing::gateway_merge::is_catch_all;
use crate::routing::gateways::{self, MESH};
use crate::routing::{delegate, match_entries};

#[derive(PartialEq, Eq, Hash)]
enum Key {
    /// By namespace and name.
    Named(String, String),
    /// By the namespace and name of a delegate.
    Parents(String, String),
    /// By a gateway and a host. Every wildcard is `*`.
    Host(String, String),
    Gateway(String),
}

#[derive(Default)]
pub(super) struct MergedRoutes(HashMap<Key, Vec<Arc<Value>>>);

fn delegates(vs: &Value) -> impl Iterator<Item = (String, String)> {
    let named = vs["spec"]["http"].items().iter().filter_map(|rule| delegate::named_by(vs, rule));
    named.unique().map(|(namespace, name)| (namespace.to_owned(), name.to_owned()))
}

fn gateways_and_hosts(vs: &Value) -> impl Iterator<Item = (String, String)> {
    let hosts = gateways::hosts(vs).into_iter().map(|host| if host.starts_with('*') { "*".to_owned() } else { host });
    gateways::of(vs).into_iter().filter(|gateway| gateway != MESH).cartesian_product(hosts.unique().collect_vec())
}

/// Whether Istio may join a VirtualService with others.
pub(crate) fn may_be_merged(object: &Value) -> bool {
    object.kind() == Some(Kind::VirtualService)
        && (delegate::is_delegate(object) || delegates(object).chain(gateways_and_hosts(object)).next().is_some())
}

impl MergedRoutes {
    pub(super) fn add(&mut self, vs: &Arc<Value>) {
        if !may_be_merged(vs) {
            return;
        }
        let mut keys = vec![Key::Named(vs.namespace().to_owned(), vs.name().to_owned())];
        keys.extend(delegates(vs).map(|(namespace, name)| Key::Parents(namespace, name)));
        keys.extend(gateways_and_hosts(vs).map(|(gateway, host)| Key::Host(gateway, host)));
        keys.extend(gateways::of(vs).into_iter().map(Key::Gateway));
        for key in keys {
            self.0.entry(key).or_default().push(vs.clone());
        }
    }

    fn filed(&self, key: &Key) -> &[Arc<Value>] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    /// The parents of the Rollout's delegates, and whatever shares a gateway and a host with a rule that takes everything.
    pub(super) fn of(&self, rollout: &Rollout) -> Vec<&Arc<Value>> {
        let namespace = &rollout.metadata.namespace;
        let (mut own, mut found) = (Vec::new(), Vec::new());
        for name in rollout.traffic_routing().iter().flat_map(|routing| routing.names(Kind::VirtualService)) {
            own.extend(self.filed(&Key::Named(namespace.clone(), name.to_owned())));
            found.extend(self.filed(&Key::Parents(namespace.clone(), name.to_owned())));
        }
        let beside = own.iter().chain(&found).flat_map(|root| self.beside_catch_all(root)).collect_vec();
        let their_delegates = beside.iter().flat_map(|vs| delegates(vs));
        found.extend(their_delegates.flat_map(|(namespace, name)| self.filed(&Key::Named(namespace, name))));
        found.extend(beside);
        found
    }

    fn beside_catch_all(&self, root: &Arc<Value>) -> Vec<&Arc<Value>> {
        let mut found = Vec::new();
        if !root["spec"]["http"].items().iter().flat_map(match_entries).any(is_catch_all) {
            return found;
        }
        for (gateway, host) in gateways_and_hosts(root) {
            if host == "*" {
                found.extend(self.filed(&Key::Gateway(gateway)));
            } else {
                found.extend(self.filed(&Key::Host(gateway.clone(), host)));
                found.extend(self.filed(&Key::Host(gateway, "*".to_owned())));
            }
        }
        found.retain(|other| !Arc::ptr_eq(root, other) && gateways::share_a_host(root, other));
        found
    }
}
