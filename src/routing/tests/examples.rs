//! Particular objects, and what must become of them.

use super::*;
use crate::api::{Object, Side, Step, keys};
use crate::routing::subsets::ManagedSubset;
use crate::routing::target::Revisions;
use crate::routing::virtual_service::{Drift, drift, restore, written};
use crate::routing::{read, service, subsets};

fn to(subset: &str, weight: u32) -> Value {
    json!({"destination": {"host": "web", "subset": subset}, "weight": weight})
}

fn edited(object: &Value, pointer: &str, value: Value) -> Value {
    let mut object = object.clone();
    *object.pointer_mut(pointer).unwrap() = value;
    object
}

#[test]
fn drift_tells_weights_zeroed_by_hand_from_a_reset() {
    let legacy = json!({"destination": {"host": "legacy"}, "weight": 50});
    let own = with_host(json!({"http": [{"timeout": "1s", "route": [to("base", 50), legacy]}]}));
    let routed = write(&own, &target(), &Split::Weight(20)).unwrap();
    assert_eq!(written(&routed).unwrap().split, Split::Weight(20));
    let other = "/spec/http/0/route/2/weight";
    for (pointer, value, expected, end) in [
        (other, json!(7), Drift::Edited, edited(&own, "/spec/http/0/route/1/weight", json!(7))),
        ("/spec/http/0/route/0/weight", json!(0), Drift::Zeroed, own.clone()),
        ("/spec", own["spec"].clone(), Drift::Reset, own.clone()),
    ] {
        let changed = edited(&routed, pointer, value);
        assert_eq!((drift(&changed), restore(&changed)), (expected, end));
    }
    let copied = write(&own, &target(), &tester()).unwrap();
    assert_eq!(drift(&edited(&copied, "/spec", own["spec"].clone())), Drift::Reset);
    assert_eq!(restore(&edited(&copied, "/spec/http/0/name", json!("mine"))), own);
}

#[test]
fn a_step_path_is_anded_with_the_rule_path() {
    let copy = |entry: Value, kind: &str, path: &str| {
        let vs = with_host(json!({"http": [{"match": [entry], "route": [to("base", 1)]}]}));
        let after = write(&vs, &target(), &matching(json!({"path": {"type": kind, "value": path}})));
        after.map(|vs| vs["spec"]["http"].items().iter().rev().nth(1).map(|copy| copy["match"][0]["uri"].clone()))
    };
    let api = || json!({"uri": {"prefix": "/api"}});
    assert_eq!(copy(api(), "PathPrefix", "/api/v2"), Ok(Some(json!({"prefix": "/api/v2"}))));
    assert_eq!(copy(api(), "RegularExpression", "/api/v[0-9]"), Ok(Some(json!({"regex": "/api/v[0-9]"}))));
    assert_eq!(copy(api(), "Exact", "/docs"), Ok(None));
    let any_case = json!({"uri": {"prefix": "/api"}, "ignoreUriCase": true});
    assert_eq!(copy(any_case, "PathPrefix", "/A"), Ok(Some(json!({"regex": "/A(?i:pi).*"}))));
    assert!(copy(json!({"uri": {"regex": ".*a"}}), "RegularExpression", "/b.*").unwrap_err().cause.contains("uri"));
}

#[test]
fn the_record_of_two_thousand_rules_fits() {
    let rule = |n: u32| json!({"name": format!("r{n}"), "match": [{"port": n}], "retries": {}, "timeout": "1s", "route": [to("base", 1)]});
    let vs = with_host(json!({"http": (0..2000).map(rule).collect::<Vec<_>>()}));
    let after = write(&vs, &target(), &tester()).unwrap();
    assert!(after.annotation(keys::ROUTES).unwrap().len() < 100 * 1024);
    assert_eq!(restore(&after), vs);
}

#[test]
fn stock_kruise_routes_are_read() {
    let copy = json!({"match": [{"headers": {"x-tester": {"exact": "anna"}}}], "route": [to("gray", 0)]});
    let skipped = json!({"match": [{"uri": {"prefix": "/api"}}], "route": [to("base", 0)]});
    let vs = with_host(json!({"http": [copy, skipped, {"route": [to("base", 80), to("gray", 20)]}]}));
    let routed = read::routed([&vs], &target()).unwrap();
    assert!(routed.rules_disagree());
    assert_eq!((routed.lowest, routed.percent, routed.matches), (0.0, 20.0, vec!["x-tester=anna".into()]));
    assert_eq!(read::destinations(&vs, &target()), ["gray", "base"].map(|name| ("web".into(), Some(name.into()))));
}

#[test]
fn a_side_with_pods_is_never_rounded_away() {
    for (stable, canary, percent) in [(999, 1, 1), (1, 999, 99), (1, 2, 67), (0, 3, 100), (3, 0, 0)] {
        assert_eq!(Split::of_step(&Step::default(), stable, canary), Split::Weight(percent));
    }
}

#[test]
fn subsets_are_renamed_promoted_and_restored() {
    let managed =
        |name: &str, side, revision: &str| ManagedSubset { name: name.into(), side, revision: Some(revision.into()) };
    let base = json!({"name": "base", "labels": {"app": "web"}, "trafficPolicy": {"tls": {}}});
    let own = object(json!({"host": "web", "subsets": [base, {"name": "v1", "labels": {"hash": "a"}}]}));
    let all =
        [managed("base", Side::Stable, "a"), managed("blue", Side::Stable, "a"), managed("gray", Side::Canary, "b")];
    let during = subsets::write(&own, &target(), &all, None).unwrap();
    let blue = json!({"name": "blue", "labels": {"app": "web", "hash": "a"}, "trafficPolicy": {"tls": {}}});
    assert_eq!((&during["spec"]["subsets"][2], subsets::written(&during)), (&blue, all.to_vec()));
    assert_eq!(subsets::write(&during, &target(), &all, None).unwrap(), during);
    assert!(subsets::write(&own, &target(), &[managed("v1", Side::Canary, "b")], None).is_err());

    let app = "/spec/subsets/0/labels/app";
    assert_eq!(subsets::restore(&edited(&during, app, json!("shop")), &[]), edited(&own, app, json!("shop")));
    assert_eq!(subsets::labels(&[subsets::restore(&during, &["gray"])], &target(), "gray"), Some(Default::default()));
    let promoted = subsets::write(&during, &target(), &all[..1], Some(Revisions { stable: "a", canary: "b" })).unwrap();
    assert_eq!(subsets::restore(&promoted, &[]), edited(&own, "/spec/subsets/1/labels/hash", json!("b")));
}

#[test]
fn a_service_is_pinned_copied_and_restored() {
    let ports = json!([{"port": 80, "nodePort": 30080}]);
    let own =
        object(json!({"type": "NodePort", "clusterIP": "10.0.0.1", "selector": {"a": "1", "b": "2"}, "ports": ports}));
    let pinned = service::pin(&own, "hash", Some("old"));
    assert_eq!((service::pinned(&pinned), service::restore(&pinned)), (Some("old".into()), own));
    let spec = json!({"type": "ClusterIP", "ports": [{"port": 80}], "selector": {"a": "1", "hash": "new"}});
    assert_eq!(service::canary(&pinned, &target(), "new", &[("b".into(), "2".into())].into())["spec"], spec);
}

#[test]
fn routes_to_another_subset_are_refused_with_both_names() {
    let vs = with_host(json!({"http": [{"route": [to("live", 1)]}]}));
    let problem = write(&vs, &target(), &Split::Weight(20)).unwrap_err();
    assert_eq!(problem.cause, "it routes to subset live of web, but the Rollout expects subset base");
}
