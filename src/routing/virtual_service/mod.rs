//! Writing a step into a VirtualService, and taking it out again.
//!
//! A write always starts from the restored object, so it does not matter what was written before.

mod edit_record;
mod route;

use std::collections::BTreeSet;

use serde_json::Value;

use self::edit_record::{Edit, EditRecord, RuleFingerprint};
use self::route::Own;
use super::match_conditions::{self, Wanted};
use super::record::{self, digest, list_mut, put};
use super::target::{Fault, subset_of};
use super::{RouteTarget, Side, Split, SubsetNames, retries, unroutable};
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::params::{Retries, STABLE_SUBSET};
use crate::problem::Field;
use crate::problem::Problem;

pub(crate) const PROTOCOLS: [&str; 3] = ["http", "tcp", "tls"];

/// The end of the name of every rule that a match step adds. It tells them even when the record is lost.
const COPY: &str = "rollscope-canary";

/// What the API server allows for all the annotations of an object.
const ANNOTATION_BYTES: usize = 256 * 1024;

/// A refusal names at most this many of the hosts that a VirtualService routes to.
pub(super) const HOSTS_LISTED: usize = 10;

/// What the record on a VirtualService says was written.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct WrittenRoutes {
    pub(crate) split: Split,
    pub(crate) names: SubsetNames,
    pub(crate) retries: Retries,
}

/// What others have done to a VirtualService since we wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Drift {
    None,
    /// It was changed, but our edits stand.
    Edited,
    /// Someone took the canary's weight away by hand.
    Zeroed,
    /// Our edits are undone or changed, wholly or in part.
    Reset,
}

pub(super) fn is_copy(rule: &Value) -> bool {
    rule["name"].text().ends_with(COPY)
}

/// Every rule, of every protocol.
pub(crate) fn all_rules(vs: &Value) -> impl Iterator<Item = &Value> {
    PROTOCOLS.iter().flat_map(|protocol| vs["spec"][protocol].items())
}

fn entries(vs: &Value) -> impl Iterator<Item = &Value> {
    all_rules(vs).flat_map(|rule| rule["route"].items())
}

/// The hosts that a rule routes or mirrors to.
pub(crate) fn hosts_of(rule: &Value) -> impl Iterator<Item = &str> {
    let listed = rule["route"].items().iter().chain(rule["mirrors"].items());
    listed.map(|entry| &entry["destination"]).chain([&rule["mirror"]]).filter_map(|to| to["host"].as_str())
}

pub(super) fn is_released(rule: &Value, target: &RouteTarget) -> bool {
    rule["route"].items().iter().any(|entry| target.side_of(entry).is_some())
}

/// The VirtualService with the release's share of each rule divided as `split` says.
pub(crate) fn write(vs: &Value, target: &RouteTarget, split: &Split) -> Result<Value, Problem> {
    let written = draft(vs, target, split)?;
    fits(&written).map(|()| written)
}

/// Refuses a written VirtualService whose annotations the API server would not take.
pub(crate) fn fits(vs: &Value) -> Result<(), Problem> {
    let annotations = vs["metadata"]["annotations"].as_object().into_iter().flatten();
    let bytes: usize = annotations.map(|(key, value)| key.len() + value.text().len()).sum();
    if bytes <= ANNOTATION_BYTES || vs.annotation(keys::ROUTES).is_none() {
        return Ok(());
    }
    Err(too_many_rules(vs).unwrap_or_else(|| {
        let cause = "its annotations, with the record of the release's edits, would pass 256 KiB";
        unroutable(Kind::VirtualService, vs.name(), cause, "apply it with --server-side, or split it into delegates")
    }))
}

/// The refusal of a written VirtualService whose record alone is too large.
pub(crate) fn too_many_rules(vs: &Value) -> Option<Problem> {
    let cause = "the release has so many rules in it that the record of its edits would pass 256 KiB";
    (vs.annotation(keys::ROUTES)?.len() > ANNOTATION_BYTES)
        .then(|| unroutable(Kind::VirtualService, vs.name(), cause, "split it into delegates"))
}

/// Like [`write`], whether or not it [`fits`].
pub(super) fn draft(vs: &Value, target: &RouteTarget, split: &Split) -> Result<Value, Problem> {
    let mut vs = restore(vs);
    let name = vs.name().to_owned();
    let refuse = |(cause, remedy): Fault| unroutable(Kind::VirtualService, &name, cause, remedy);
    if target.subsets
        && (target.names.stable == target.original_names.canary || target.names.canary == target.original_names.stable)
    {
        let cause = "one side cannot take the subset name that the other began the release with";
        return Err(refuse((cause.into(), "choose a name that is not in use")));
    }
    // Edits of ours may have outlived their record.
    undo(&mut vs, target, None);
    if !all_rules(&vs).any(|rule| is_released(rule, target) || rule["delegate"].is_object()) {
        return Err(no_destination(&vs, target));
    }
    let step = match split {
        Split::Weight(_) => None,
        Split::Matches { matches, modifier } => Some((Wanted::new(matches).map_err(refuse)?, modifier)),
    };
    let mut ledger = EditRecord::new(target, split, Own::seen(entries(&vs), target));
    for protocol in PROTOCOLS {
        let Some(rules) = list_mut(&mut vs, protocol) else { continue };
        for (index, mut rule) in std::mem::take(rules).into_iter().enumerate() {
            if is_released(&rule, target) {
                let refuse = |fault| refuse(fault).at(rule_field(protocol, index, &rule));
                let own = rule["route"].items();
                let (divided, undo) = route::divide(own, target, split.percent()).map_err(refuse)?;
                let mut copy = None;
                if let Some((wanted, modifier)) = step.as_ref().filter(|_| protocol == "http") {
                    copy = copy_of(&rule, target, wanted).map_err(refuse)?;
                    copy.iter_mut()
                        .zip(*modifier)
                        .for_each(|(copy, with)| match_conditions::modify_headers(copy, with));
                }
                let kept = retries::filter(&rule["retries"], target.retries);
                let changed = protocol == "http" && kept != rule["retries"];
                let edit = Edit { route: undo, retries: changed.then(|| [rule["retries"].clone(), kept.clone()]) };
                rule.set(&["route"], divided);
                if protocol == "http" {
                    copy.iter_mut().chain([&mut rule]).for_each(|rule| put(rule, &["retries"], kept.clone()));
                }
                ledger.note(protocol, &rule, edit);
                ledger.copies.extend(copy.iter().map(|copy| RuleFingerprint::of(copy).conditions));
                rules.extend(copy);
            }
            rules.push(rule);
        }
    }
    ledger.spec = digest(&vs["spec"]);
    record::store(&mut vs, keys::ROUTES, &ledger);
    Ok(vs)
}

pub(crate) fn rule_field(protocol: &str, index: usize, rule: &Value) -> Field {
    Field::Rule { protocol: protocol.to_owned(), index, name: rule["name"].as_str().map(str::to_owned) }
}

/// The rule that goes right above `rule` in a match step, unless it would take no request to the canary.
fn copy_of(rule: &Value, target: &RouteTarget, wanted: &Wanted) -> Result<Option<Value>, Fault> {
    let (mut route, _) = route::divide(rule["route"].items(), target, 100)?;
    route.retain(|entry| target.side_of(entry) != Some(Side::Stable));
    if !route.iter().any(|entry| target.side_of(entry).is_some()) {
        return Ok(None);
    }
    let conditions = wanted.within(rule)?;
    if conditions.is_empty() {
        return Ok(None);
    }
    let name = rule["name"].as_str().map_or(COPY.to_owned(), |name| format!("{name}.{COPY}"));
    let mut copy = serde_json::json!({"name": name, "match": conditions});
    let rest = rule.as_object().into_iter().flatten().filter(|(key, _)| !["name", "match"].contains(&key.as_str()));
    rest.for_each(|(key, value)| copy.set(&[key], value.clone()));
    copy.set(&["route"], route);
    Ok(Some(copy))
}

pub(super) fn no_destination(vs: &Value, target: &RouteTarget) -> Problem {
    let host = |entry: &'_ Value| entry["destination"]["host"].text().to_owned();
    let list = |names: BTreeSet<String>| {
        let more = (names.len() > HOSTS_LISTED).then(|| "and more".to_owned());
        names.into_iter().take(HOSTS_LISTED).chain(more).collect::<Vec<_>>().join(", ")
    };
    let own = entries(vs).filter(|entry| target.service_of(&host(entry)).is_some());
    let subsets = list(own.map(|entry| subset_of(entry).to_owned()).collect());
    let RouteTarget { service, namespace, original_names: home, .. } = target;
    let (cause, remedy) = if subsets.is_empty() {
        let hosts = Some(list(entries(vs).map(host).collect())).filter(|hosts| !hosts.is_empty());
        (
            format!("no destination is Service {service} (its hosts: {})", hosts.as_deref().unwrap_or("none")),
            format!(
                "route to {service} or {service}.{namespace}.svc.cluster.local, with no subset or the one in \
                 {STABLE_SUBSET}, or name another VirtualService (for a delegate, the one that holds the routes)"
            ),
        )
    } else {
        (
            format!("no destination is the release's: its routes to {service} use {subsets}, not {}", home.stable),
            format!("set {STABLE_SUBSET} to the subset that serves stable traffic"),
        )
    };
    unroutable(Kind::VirtualService, vs.name(), cause, remedy)
}

/// The VirtualService without our edits, and with everyone else's.
pub(crate) fn restore(vs: &Value) -> Value {
    let mut vs = vs.clone();
    match record::load::<EditRecord>(&vs, keys::ROUTES) {
        Some(ledger) => undo(&mut vs, &ledger.target(), Some(&ledger)),
        None => list_mut(&mut vs, "http").into_iter().for_each(|rules| rules.retain(|rule| !is_copy(rule))),
    }
    vs.annotate(keys::ROUTES, None);
    vs
}

fn undo(vs: &mut Value, target: &RouteTarget, ledger: Option<&EditRecord>) {
    let own = ledger.map_or(Own::UNKNOWN, |ledger| ledger.own);
    for protocol in PROTOCOLS {
        let Some(rules) = list_mut(vs, protocol) else { continue };
        rules.retain(|rule| !ledger.is_some_and(|ledger| ledger.added(rule, target)));
        let edits = ledger.map(|ledger| ledger.edits_of(protocol, rules, target)).unwrap_or_default();
        for (index, rule) in rules.iter_mut().enumerate().filter(|(_, rule)| is_released(rule, target)) {
            let edit = edits.get(index).copied().flatten();
            let route = route::restore(rule["route"].items(), target, own, edit.map(|edit| &edit.route));
            rule.set(&["route"], route);
            if let Some([was, wrote]) = edit.and_then(|edit| edit.retries.as_ref())
                && rule["retries"] == *wrote
            {
                put(rule, &["retries"], was.clone());
            }
        }
    }
}

pub(crate) fn written(vs: &Value) -> Option<WrittenRoutes> {
    let ledger: EditRecord = record::load(vs, keys::ROUTES)?;
    let RouteTarget { names, retries, .. } = ledger.target();
    Some(WrittenRoutes { split: ledger.split, names, retries })
}

/// `None` also when there is no record.
pub(crate) fn drift(vs: &Value) -> Drift {
    let Some(ledger) = record::load::<EditRecord>(vs, keys::ROUTES).filter(|ledger| ledger.spec != digest(&vs["spec"]))
    else {
        return Drift::None;
    };
    let target = ledger.target();
    let (mut found, mut copies, mut reset) = (0, 0, false);
    for protocol in PROTOCOLS {
        let rules = vs["spec"][protocol].items();
        for (rule, edit) in rules.iter().zip(ledger.edits_of(protocol, rules, &target)) {
            let route = rule["route"].items();
            let [stable, canary] = route::shares(route, &target);
            if ledger.added(rule, &target) {
                let named = route.iter().any(|entry| target.side_of(entry) == Some(Side::Canary));
                if named && canary == 0 {
                    return Drift::Zeroed;
                }
                copies += 1;
                reset |= stable > 0 || canary == 0 || !ledger.has_copy_like(rule);
            } else if let Some(edit) = edit {
                if edit.route.is_zeroed(route, &target) {
                    return Drift::Zeroed;
                }
                found += 1;
                let aimed = |entry| target.side_of(entry).is_none_or(|side| subset_of(entry) == target.names.of(side));
                reset |= canary * 100 != (stable + canary) * ledger.split.percent()
                    || (target.subsets && !route.iter().all(aimed))
                    || edit.retries.as_ref().is_some_and(|[was, _]| rule["retries"] == *was);
            }
        }
    }
    // A copy may go with the rule that it was made from, but not alone.
    let gone = ledger.rule_count().saturating_sub(found);
    if reset || (found == 0 && gone > 0) || copies + gone < ledger.copies.len() { Drift::Reset } else { Drift::Edited }
}
