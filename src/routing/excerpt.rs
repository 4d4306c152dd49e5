//! The part of a VirtualService that concerns one Service, so that the many releases of a shared one do not each read
//! all of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::Value;

use super::gateways;
use super::match_conditions::match_entries;
use super::read::reachable;
use super::target::{host_of, service_named};
use super::virtual_service::{HOSTS_LISTED, PROTOCOLS, hosts_of, is_copy};
use crate::api::{CANARY_SUFFIX, Object, list_mut};

/// A list of the spec, which is a protocol or `hosts`, and an index into it.
pub(crate) type ListPosition = (&'static str, usize);

const HOSTS: &str = "hosts";

/// A VirtualService, with its rules and hosts indexed by the Services that they may mean.
pub(crate) struct HostIndex {
    whole: Arc<Value>,
    /// The object with those lists emptied.
    without_lists: Value,
    /// By namespace and name.
    mentions: HashMap<(String, String), Vec<ListPosition>>,
    /// What bears on every Service: a rule that takes everything, a delegate, a wildcard host.
    common: Vec<ListPosition>,
    /// The rules with the hosts that the problem lists when none is the release's.
    listed: Vec<ListPosition>,
}

/// For each list, the indexes that an excerpt's items have in the whole.
#[derive(Default)]
pub(crate) struct ListPositions(BTreeMap<&'static str, Vec<usize>>);

fn items<'a>(vs: &'a Value, list: &'static str) -> impl Iterator<Item = (ListPosition, &'a Value)> {
    vs["spec"][list].items().iter().enumerate().map(move |(index, item)| ((list, index), item))
}

fn destinations(rule: &Value) -> impl Iterator<Item = &str> {
    rule["route"].items().iter().map(host_of)
}

impl HostIndex {
    pub(crate) fn new(whole: Arc<Value>) -> HostIndex {
        let vs = &*whole;
        let rules = || PROTOCOLS.into_iter().flat_map(|protocol| items(vs, protocol));
        let hosts = || items(vs, HOSTS).map(|(position, host)| (position, host.text()));

        let mut mentions = HashMap::<_, Vec<_>>::new();
        let destination_hosts = rules().flat_map(|(position, rule)| hosts_of(rule).map(move |host| (position, host)));
        for (position, host) in destination_hosts.chain(hosts()) {
            // Wider than Istio's reading, since `web.shop` is a finding.
            let mut labels = host.split('.');
            let name = labels.next().unwrap_or_default();
            let namespace = labels.next().unwrap_or(vs.namespace());
            mentions.entry((namespace.to_owned(), name.to_owned())).or_default().push(position);
        }

        let mut common = Vec::new();
        for protocol in PROTOCOLS {
            common.extend(reachable(vs, protocol).len().checked_sub(1).map(|last| (protocol, last)));
        }
        common.extend(rules().find(|(_, rule)| rule["delegate"].is_object()).map(|(position, _)| position));
        // One rule for each way of choosing proxies tells which callers get no route at all.
        let entries =
            rules().flat_map(|(position, rule)| match_entries(rule).iter().map(move |entry| (position, entry)));
        let proxies = |((list, _), entry): &(ListPosition, &'_ Value)| {
            (*list, entry["port"].as_u64(), gateways::listed(entry, ""), gateways::tests_caller(entry))
        };
        common.extend(entries.unique_by(proxies).map(|(position, _)| position));
        common.extend(hosts().find(|(_, host)| host.starts_with('*')).map(|(position, _)| position));

        let by_host: BTreeMap<_, _> =
            rules().flat_map(|(position, rule)| destinations(rule).map(move |host| (host, position))).collect();
        let listed = by_host.into_values().take(HOSTS_LISTED + 1).collect();

        let mut without_lists = vs.clone();
        for list in PROTOCOLS.into_iter().chain([HOSTS]) {
            if let Some(items) = list_mut(&mut without_lists, list) {
                *items = Vec::new();
            }
        }
        HostIndex { whole, without_lists, mentions, common, listed }
    }

    /// Whatever mentions the Service or its generated one, whatever bears on every Service, and the first `http` rule
    /// that is another's. Of each of `samples`, the first that is another's is kept too.
    pub(crate) fn excerpt<'a>(
        &self,
        namespace: &str,
        service: &str,
        samples: impl IntoIterator<Item = &'a [ListPosition]>,
    ) -> (Value, ListPositions) {
        let vs = &*self.whole;
        let mut kept = BTreeSet::new();
        for namespace in [namespace, vs.namespace()] {
            for name in [service.to_owned(), format!("{service}{CANARY_SUFFIX}")] {
                kept.extend(self.mentions.get(&(namespace.to_owned(), name)).into_iter().flatten().copied());
            }
        }
        let item = |(list, index): ListPosition| &vs["spec"][list][index];
        let mut hosts = kept.iter().flat_map(|position| destinations(item(*position)));
        let is_routed = hosts.any(|host| service_named(host, namespace) == Some((namespace, service)));

        let is_foreign = |position: &ListPosition| !kept.contains(position);
        let first = |list| items(vs, list).map(|(position, _)| position).find(is_foreign);
        let sampled = samples.into_iter().filter_map(|places| places.iter().copied().find(is_foreign));
        let others: Vec<_> = sampled.chain(first("http")).chain(first(HOSTS)).collect();
        kept.extend(others);
        kept.extend(&self.common);
        if !is_routed {
            kept.extend(&self.listed);
        }

        let mut object = self.without_lists.clone();
        let mut places = ListPositions::default();
        for (list, index) in kept {
            if let Some(items) = list_mut(&mut object, list) {
                items.push(item((list, index)).clone());
            }
            places.0.entry(list).or_default().push(index);
        }
        (object, places)
    }
}

impl ListPositions {
    pub(crate) fn all(&self) -> impl Iterator<Item = ListPosition> {
        self.0.iter().flat_map(|(list, indexes)| indexes.iter().map(move |index| (*list, *index)))
    }

    pub(crate) fn in_whole(&self, list: &str, index: usize) -> Option<usize> {
        self.0.get(list)?.get(index).copied()
    }

    /// The index in the whole of a rule that a step cannot be written into.
    pub(crate) fn user_rule_in_whole(&self, excerpt: &Value, protocol: &str, index: usize) -> Option<usize> {
        // A step is written over the restored rules, which have no copies.
        let rules = excerpt["spec"][protocol].items().iter().zip(self.0.get(protocol)?);
        let (_, index_in_whole) = rules.filter(|(rule, _)| !is_copy(rule)).nth(index)?;
        Some(*index_in_whole)
    }
}
