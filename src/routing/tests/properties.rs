//! What holds for any VirtualService.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;
use crate::api::{Object, Side, keys};
use crate::routing::virtual_service::{Drift, all_rules, drift, is_copy, restore};
use crate::routing::{read, weights};

fn routes() -> impl Strategy<Value = Vec<Value>> {
    let destination = select(vec![
        json!({"host": "web"}),
        json!({"host": "web", "subset": "base"}),
        json!({"host": "web.shop.svc.cluster.local", "subset": "base", "port": {"number": 8443}}),
        json!({"host": "web", "subset": "old"}),
        json!({"host": "web.shop"}),
        json!({"host": "legacy"}),
    ]);
    let entries = prop::collection::vec((destination, 1..120u32), 1..4);
    (entries, any::<bool>(), prop::option::weighted(0.2, 0..3u32)).prop_map(|(entries, bare, declared)| {
        let mut route: Vec<_> = entries.into_iter().map(|(to, w)| json!({"destination": to, "weight": w})).collect();
        route.extend(declared.map(|w| json!({"destination": {"host": "web", "subset": "gray"}, "weight": w * 10})));
        if bare && route.len() == 1 {
            route[0].unset(&["weight"]);
        }
        route
    })
}

fn services() -> impl Strategy<Value = Value> {
    let extra = select(vec![
        json!({}),
        json!({"retries": {}}),
        json!({"retries": {"attempts": 3}, "timeout": "5s"}),
        json!({"name": "api", "unknown": {}}),
    ]);
    (prop::collection::vec((extra, routes()), 0..5), routes()).prop_map(|(rules, tcp)| {
        let rule = |(at, (mut rule, route)): (usize, (Value, Vec<Value>))| {
            rule["match"] = json!([{"uri": {"prefix": format!("/{at}")}}]);
            rule["route"] = route.into();
            rule
        };
        let mut http: Vec<_> = rules.into_iter().enumerate().map(rule).collect();
        http.push(json!({"route": [{"destination": {"host": "web"}}]}));
        with_host(json!({"http": http, "tcp": [{"route": tcp}]}))
    })
}

fn steps() -> impl Strategy<Value = (RouteTarget, Split)> {
    let split =
        prop_oneof![(0..=100u32).prop_map(Split::Weight), select(vec![Split::Weight(0), Split::Weight(100), tester()])];
    let retries = select(vec![Retries::Keep, Retries::Drop, Retries::Disable]);
    let names = select(vec![names("base", "gray"), names("blue", "green")]);
    (any::<bool>(), names, retries, split)
        .prop_map(|(subsets, names, retries, split)| (RouteTarget { subsets, names, retries, ..target() }, split))
}

/// The share of each destination that `pick` takes, rule by rule.
fn shares(vs: &Value, target: &RouteTarget, pick: impl Fn(Option<Side>) -> bool) -> Vec<Vec<f64>> {
    let rules = read::rules(vs, target).into_iter().filter(|rule| !rule.name.iter().any(|n| n.contains("rollscope")));
    rules.map(|rule| rule.destinations.iter().filter(|to| pick(to.side)).map(|to| to.share).collect()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 200, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn other_hosts_keep_their_share(vs in services(), (target, split) in steps()) {
        let others = |vs| shares(vs, &target, |side| side.is_none()).concat();
        let after = write(&vs, &target, &split)?;
        prop_assert_eq!(others(&vs).len(), others(&after).len());
        prop_assert!(others(&vs).iter().zip(others(&after)).all(|(was, is)| (was - is).abs() < 1e-9));
    }

    #[test]
    fn the_canary_gets_exactly_its_share(vs in services(), (target, split) in steps()) {
        let after = write(&vs, &target, &split)?;
        for route in all_rules(&after).filter(|rule| !is_copy(rule)).map(|rule| rule["route"].items()) {
            let of = |side| -> u64 {
                let weighted = route.iter().zip(weights::effective(route));
                weighted.filter(|(entry, _)| target.side_of(entry) == Some(side)).map(|(_, weight)| weight).sum()
            };
            prop_assert_eq!(100 * of(Side::Canary), u64::from(split.percent()) * (of(Side::Stable) + of(Side::Canary)));
        }
        let routed = read::routed([&after], &target).unwrap();
        prop_assert_eq!((routed.lowest, routed.percent), (split.percent() as f64, split.percent() as f64));
    }

    #[test]
    fn writing_twice_changes_nothing(vs in services(), (target, split) in steps()) {
        let once = write(&vs, &target, &split)?;
        let mut stored = once.clone();
        stored.sort_all_objects();
        prop_assert_eq!(drift(&stored), Drift::None);
        prop_assert_eq!(write(&stored, &target, &split)?, once);
    }

    #[test]
    fn a_then_b_equals_b(vs in services(), a in steps(), b in steps()) {
        prop_assert_eq!(write(&write(&vs, &a.0, &a.1)?, &b.0, &b.1)?, write(&vs, &b.0, &b.1)?);
    }

    #[test]
    fn restore_returns_the_original(vs in services(), (target, split) in steps()) {
        prop_assert_eq!(restore(&write(&vs, &target, &split)?), vs);
    }

    #[test]
    fn edits_in_mid_release_stay(vs in services(), (target, split) in steps(), which: Index, how in 0..5) {
        let count = vs["spec"]["http"].items().len();
        let edit = |vs: &Value| {
            let mut vs = vs.clone();
            let rules = vs["spec"]["http"].as_array_mut().unwrap();
            let at = (0..rules.len()).filter(|at| !is_copy(&rules[*at])).nth(which.index(count)).unwrap();
            match how {
                0 => rules[at]["timeout"] = "9s".into(),
                1 => rules[at]["match"] = json!([{"uri": {"exact": "/moved"}}]),
                2 => rules.insert(at, json!({"match": [{"port": 1}], "route": [{"destination": {"host": "web"}}]})),
                3 => drop(rules.remove(at)),
                _ => rules.reverse(),
            }
            vs
        };
        prop_assert_eq!(restore(&edit(&write(&vs, &target, &split)?)), edit(&vs));
    }

    #[test]
    fn a_spec_that_was_reset_stays_as_it_is(vs in services(), (target, split) in steps()) {
        let mut reset = write(&vs, &target, &split)?;
        reset["spec"] = vs["spec"].clone();
        prop_assert_eq!(restore(&reset), vs);
    }

    #[test]
    fn a_lost_record_leaves_no_canary_behind(vs in services(), (target, split) in steps()) {
        prop_assume!(!vs.to_string().contains("gray"));
        let mut lost = write(&vs, &target, &split)?;
        lost.annotate(keys::ROUTES, None);
        let end = restore(&write(&lost, &target, &tester())?).to_string();
        prop_assert!(["gray", "green", "blue", "canary"].iter().all(|name| !end.contains(name)), "{}", end);
    }
}
