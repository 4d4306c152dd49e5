//! The part of a VirtualService that concerns one Service, so that the many releases of a shared one do not each read
//! all of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde_json::Value;

use super::read::reachable;
use super::record::list_mut;
use super::service_named;
use super::virtual_service::{HOSTS_LISTED, PROTOCOLS, hosts_of, is_copy};
use crate::api::object::Object;
use crate::api::rollout::CANARY_SUFFIX;

/// A list of the spec, which is a protocol or `hosts`, and an index into it.
pub(crate) type ListPosition = (&'static str, usize);

const HOSTS: &str = "hosts";

/// A VirtualService, with its rules and hosts filed by the Services that they may mean.
pub(crate) struct HostIndex {
    whole: Arc<Value>,
    /// The object with those lists emptied.
    frame: Value,
    /// By namespace and name.
    mentions: HashMap<(String, String), Vec<ListPosition>>,
    /// What bears on every Service: a rule that takes everything, a delegate, a wildcard host.
    common: Vec<ListPosition>,
    /// The rules with the hosts that a refusal lists when none is the release's.
    listed: Vec<ListPosition>,
}

pub(crate) struct Excerpt {
    pub(crate) object: Value,
    pub(crate) places: ListPositions,
}

/// For each list, the indexes that an excerpt's items have in the whole.
#[derive(Default)]
pub(crate) struct ListPositions(BTreeMap<&'static str, Vec<usize>>);

fn items<'a>(vs: &'a Value, list: &'static str) -> impl Iterator<Item = (ListPosition, &'a Value)> {
    vs["spec"][list].items().iter().enumerate().map(move |(index, item)| ((list, index), item))
}

fn destinations(rule: &Value) -> impl Iterator<Item = &str> {
    rule["route"].items().iter().map(|entry| entry["destination"]["host"].text())
}

impl HostIndex {
    pub(crate) fn new(whole: Arc<Value>) -> HostIndex {
        let vs = &*whole;
        let rules = || PROTOCOLS.into_iter().flat_map(|protocol| items(vs, protocol));
        let hosts = || items(vs, HOSTS).map(|(place, host)| (place, host.text()));

        let mut mentions = HashMap::<_, Vec<_>>::new();
        for (place, host) in rules().flat_map(|(at, rule)| hosts_of(rule).map(move |host| (at, host))).chain(hosts()) {
            // Wider than Istio's reading, since `web.shop` is a finding.
            let mut labels = host.split('.');
            let (name, namespace) = (labels.next().unwrap_or_default(), labels.next().unwrap_or(vs.namespace()));
            mentions.entry((namespace.to_owned(), name.to_owned())).or_default().push(place);
        }

        let last = |protocol| Some((protocol, reachable(vs, protocol).len().checked_sub(1)?));
        let mut common: Vec<_> = PROTOCOLS.into_iter().filter_map(last).collect();
        common.extend(rules().find(|(_, rule)| rule["delegate"].is_object()).map(|(place, _)| place));
        common.extend(hosts().find(|(_, host)| host.starts_with('*')).map(|(place, _)| place));

        let by_host: BTreeMap<_, _> =
            rules().flat_map(|(place, rule)| destinations(rule).map(move |host| (host, place))).collect();
        let listed = by_host.into_values().take(HOSTS_LISTED + 1).collect();

        let mut frame = vs.clone();
        for list in PROTOCOLS.into_iter().chain([HOSTS]) {
            list_mut(&mut frame, list).map(std::mem::take);
        }
        HostIndex { whole, frame, mentions, common, listed }
    }

    /// Whatever mentions the Service or its generated one, whatever bears on every Service, and the first `http` rule
    /// that is another's. Of each of `samples`, the first that is another's is kept too.
    pub(crate) fn excerpt<'a>(
        &self,
        namespace: &str,
        service: &str,
        samples: impl IntoIterator<Item = &'a [ListPosition]>,
    ) -> Excerpt {
        let (vs, mut kept) = (&*self.whole, BTreeSet::new());
        for namespace in [namespace, vs.namespace()] {
            for name in [service.to_owned(), format!("{service}{CANARY_SUFFIX}")] {
                kept.extend(self.mentions.get(&(namespace.to_owned(), name)).into_iter().flatten().copied());
            }
        }
        let item = |(list, index): ListPosition| &vs["spec"][list][index];
        let mut hosts = kept.iter().flat_map(|place| destinations(item(*place)));
        let is_routed = hosts.any(|host| service_named(host, namespace) == Some((namespace, service)));

        let is_foreign = |place: &ListPosition| !kept.contains(place);
        let first = |list| items(vs, list).map(|(place, _)| place).find(is_foreign);
        let sampled = samples.into_iter().filter_map(|places| places.iter().copied().find(is_foreign));
        let others: Vec<_> = sampled.chain(first("http")).chain(first(HOSTS)).collect();
        kept.extend(others.iter().chain(&self.common).chain(self.listed.iter().filter(|_| !is_routed)));

        let (mut object, mut places) = (self.frame.clone(), ListPositions::default());
        for place @ (list, index) in kept {
            list_mut(&mut object, list).into_iter().for_each(|items| items.push(item(place).clone()));
            places.0.entry(list).or_default().push(index);
        }
        Excerpt { object, places }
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
        let mut own = excerpt["spec"][protocol].items().iter().zip(self.0.get(protocol)?).filter(|it| !is_copy(it.0));
        Some(*own.nth(index)?.1)
    }
}
