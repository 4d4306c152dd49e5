use serde_json::{Value, json};

use super::request::TraceRequest;
use super::rules::*;
use super::{Trace, TraceLineKind};
use crate::api::{Object, with_field};
use crate::release::tests::fixture;
use crate::release::{Routes, Snapshot};
use crate::routing::{RouteTarget, Split, virtual_service};

fn routes(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn get(path: &str, headers: &[&str]) -> TraceRequest {
    TraceRequest::parse("get", path, &headers.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap()
}

fn through(vs: &Value, known: &[&Value], request: &TraceRequest) -> Walk {
    let target =
        RouteTarget { namespace: "shop".into(), service: "web".into(), subsets: true, ..RouteTarget::default() };
    walk(vs, "http", known, &target, request)
}

#[test]
fn conditions_are_read_as_istio_reads_them() {
    let cases = [
        (json!({"uri": {"prefix": "/api"}}), get("/apiary?x=1", &[]), Some(true)),
        (json!({"uri": {"regex": "/a"}}), get("/ab", &[]), Some(false)),
        (json!({"uri": {"exact": "/A"}, "ignoreUriCase": true}), get("/a", &[]), Some(true)),
        (json!({"uri": {"regex": "/A"}, "ignoreUriCase": true}), get("/a", &[]), Some(false)),
        (json!({"queryParams": {"v": {"exact": "1"}, "w": {}}}), get("/?v=1&v=2&w", &[]), Some(true)),
        (json!({"method": {"exact": "POST"}}), get("/", &[]), Some(false)),
        (json!({"headers": {"X-A": {"exact": "1,2"}}}), get("/", &["x-a: 1", "X-a:2"]), Some(true)),
        (json!({"withoutHeaders": {"a": {"regex": "*"}}}), get("/", &["a: 1"]), Some(false)),
        (json!({"withoutHeaders": {"a": {"regex": ".*"}}}), get("/", &[]), Some(false)),
        (json!({"withoutHeaders": {"a": {"exact": "1"}}}), get("/", &[]), Some(true)),
        (json!({"authority": {"prefix": "web"}}), get("/", &["Host: web.shop:80"]), Some(true)),
        (json!({"authority": {"prefix": "web"}}), get("/", &[]), None),
        (json!({"sourceLabels": {"app": "cart"}}), get("/", &[]), None),
        (json!({"port": 80, "uri": {"exact": "/a"}}), get("/", &[]), Some(false)),
        (json!({"sourceNamespace": "qa", "gateways": ["mesh"]}), get("/", &[]), Some(true)),
        (json!({"gateways": ["edge"]}), get("/", &[]), Some(false)),
    ];
    for (entry, request, expected) in cases {
        let vs = routes("web", json!({"hosts": ["web"], "http": [{"match": [entry]}]}));
        let outcome = through(&vs, &[], &request).attempts.remove(0).outcome;
        let decided = (!matches!(outcome, RuleOutcome::Depends(_))).then_some(outcome == RuleOutcome::Taken);
        assert_eq!(decided, expected, "{entry}: {outcome:?}");
    }
}

#[test]
fn a_delegate_takes_its_parents_place() {
    let under = |prefix| json!([{"uri": {"prefix": prefix}}]);
    let delegating = json!({"match": under("/api"), "delegate": {"name": "api"}, "mirror": {"host": "audit"}});
    let parent = routes("edge", json!({"hosts": ["*"], "gateways": ["infra/edge"], "http": [delegating, {}]}));
    let child = routes("api", json!({"http": [{"match": under("/")}, {"match": under("/api/v2")}]}));
    let last = |path| through(&parent, &[&child], &get(path, &[])).attempts.pop().unwrap();
    let taken = last("/api/v2");
    assert_eq!((taken.delegate.as_deref(), taken.rule.index), (Some("api"), 1));
    assert_eq!(taken.mirrors, [("audit".to_owned(), 100.0)]);
    assert_eq!((last("/api/v1").delegate, last("/api/v1").rule.index), (None, 1));
    assert!(matches!(through(&parent, &[], &get("/api", &[])).attempts[0].outcome, RuleOutcome::Depends(_)));

    let by = |gateway: &str| through(&parent, &[], &TraceRequest { gateway: Some(gateway.into()), ..get("/", &[]) });
    assert!(by("edge").is_taken());
    assert_eq!(by("mesh").bypassed.unwrap(), "it applies only to infra/edge");
}

#[test]
fn what_is_no_request_is_refused() {
    for (method, path, header) in [("G T", "/", ""), ("GET", "a", ""), ("GET", "/", "a"), ("GET", "/", "a b: c")] {
        assert!(TraceRequest::parse(method, path, &[header.into()]).is_err());
    }
}

/// The release at 20%, with eight stable pods and one Ready canary pod, and these fields in its Service and its routes.
fn release(service: Value, routes: Value) -> Snapshot {
    let mut snapshot = fixture::snapshot(json!({}));
    json_patch::merge(&mut snapshot.service.as_mut().unwrap()["spec"], &service);
    json_patch::merge(&mut snapshot.virtual_services[0]["spec"], &routes);
    snapshot
}

fn weighted_rule() -> Value {
    fixture::virtual_service(20)["spec"]["http"][0].clone()
}

/// Without the names of the pods.
fn traced(snapshot: &Snapshot, request: &TraceRequest) -> String {
    let rows = Trace::of(snapshot, request).unwrap().rows().into_iter();
    rows.filter(|row| row.tone != TraceLineKind::Pods).map(|row| row.text + "\n").collect()
}

fn routed(snapshot: &Snapshot) -> String {
    let share = Routes::of(&snapshot.rollout).share_in(snapshot);
    format!("{share} {}", share.note.as_deref().unwrap_or_default())
}

const EVERY_POD: &str = "web: 8 stable pods and 1 canary pod, 11% each";

#[test]
fn sidecars_reach_every_pod_of_a_headless_service_and_gateways_follow_the_weights() {
    let headless = || json!({"clusterIP": "None"});
    let snapshot = release(headless(), json!({}));
    let trace = traced(&snapshot, &get("/", &[]));
    assert!(trace.contains(EVERY_POD) && trace.contains("is headless") && !trace.contains("subset"), "{trace}");
    assert!(routed(&snapshot).starts_with("11% by pod count: Service web is headless"));

    let snapshot = release(headless(), json!({"gateways": ["edge"]}));
    assert!(traced(&snapshot, &get("/", &[])).contains("web subset canary: 1 canary pod"));
    assert_eq!(routed(&snapshot), "20% ");
}

#[test]
fn a_tcp_port_follows_tcp_rules_only() {
    let ports = || json!({"ports": [{"name": "tcp-api", "port": 80}]});
    let snapshot = release(ports(), json!({}));
    let trace = traced(&snapshot, &get("/", &[]));
    assert!(trace.contains("it has no tcp rules") && trace.contains("reaches every pod"), "{trace}");
    assert!(routed(&snapshot).starts_with("11% by pod count: port 80 takes tcp rules"));

    let snapshot = release(ports(), json!({"tcp": [weighted_rule()]}));
    assert!(traced(&snapshot, &get("/", &[])).contains("tcp[0] takes it: no conditions\nweb subset stable"));
    assert_eq!(routed(&snapshot), "20% ");
}

#[test]
fn a_caller_that_gets_no_rule_reaches_every_pod() {
    let only_for = |entries| release(json!({}), json!({"http": [with_field(&weighted_rule(), &["match"], entries)]}));
    let cart = json!({"sourceLabels": {"app": "cart"}});
    let snapshot = only_for(json!([cart]));
    let trace = traced(&snapshot, &get("/", &[]));
    assert!(trace.contains(EVERY_POD) && !trace.contains("404"), "{trace}");
    assert_eq!(routed(&snapshot), "20% some callers do not get it");

    // The cart gets 404 for another path, and the other callers still have the default route.
    let snapshot = only_for(json!([with_field(&cart, &["uri", "exact"], "/a")]));
    let walk = Trace::of(&snapshot, &get("/", &[])).unwrap().json()["virtualServices"][0].take();
    assert_eq!((&walk["status"], walk["defaultRoute"]["pods"].items().len()), (&Value::Null, 9));
    assert!(traced(&snapshot, &get("/", &[])).contains("otherwise no rule takes it: 404"));

    let trace = traced(&only_for(json!([cart, {"uri": {"exact": "/a"}}])), &get("/", &[]));
    assert!(!trace.contains(EVERY_POD) && trace.contains("404"), "{trace}");
}

/// The release beside another VirtualService, with a match step written.
fn at_match_step(own: Value, other: Value, entry: Value) -> Snapshot {
    let mut snapshot = release(json!({}), own);
    let other = with_field(&routes("zone", other), &["kind"], "VirtualService");
    let other = with_field(&other, &["apiVersion"], "networking.istio.io/v1");
    let split = Split::Matches { matches: vec![serde_json::from_value(entry).unwrap()], modifier: None };
    let target = RouteTarget::of(&snapshot.rollout).unwrap();
    let own = &mut snapshot.virtual_services[0];
    *own = virtual_service::write(own, &[&other], &target, &split).unwrap();
    Snapshot { neighbours: Some(vec![other.into()]), ..snapshot }
}

#[test]
fn a_match_step_in_a_delegate_is_traced_under_its_parent() {
    let rule = json!({"match": [{"uri": {"prefix": "/api"}, "ignoreUriCase": true}], "delegate": {"name": "web"}});
    let path = json!({"path": {"type": "RegularExpression", "value": r"/API/\w+"}});
    let snapshot = at_match_step(json!({"hosts": null}), json!({"hosts": ["web"], "http": [rule]}), path);
    for (path, subset) in [("/API/cart?a=/", "subset canary"), ("/api/cart", "subset stable")] {
        let trace = traced(&snapshot, &get(path, &[]));
        assert!(trace.contains(subset) && !trace.contains("drops"), "{trace}");
    }
}

#[test]
fn a_gateway_tries_another_virtual_service_before_a_rule_that_takes_everything() {
    let rule = json!({"match": [{"uri": {"prefix": "/api"}}], "route": [{"destination": {"host": "api"}}]});
    let on_edge = json!({"hosts": ["shop.example"], "gateways": ["edge"]});
    let tester = json!({"headers": [{"name": "x-tester", "value": "anna"}]});
    let snapshot = at_match_step(on_edge.clone(), with_field(&on_edge, &["http"], json!([rule])), tester);
    let trace = traced(&snapshot, &get("/api?a", &["x-tester: anna"]));
    assert!(trace.contains("shop/zone takes it first") && !trace.contains("subset"), "{trace}");
    assert!(traced(&snapshot, &get("/", &["x-tester: anna"])).contains("subset canary"));
}
