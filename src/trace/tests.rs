use serde_json::{Value, json};

use super::request::TraceRequest;
use super::rules::*;
use crate::routing::RouteTarget;

fn routes(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn get(path: &str, headers: &[&str]) -> TraceRequest {
    TraceRequest::parse("get", path, &headers.iter().map(ToString::to_string).collect::<Vec<_>>()).unwrap()
}

fn through(vs: &Value, known: &[&Value], request: &TraceRequest) -> Walk {
    let target =
        RouteTarget { namespace: "shop".into(), service: "web".into(), subsets: true, ..RouteTarget::default() };
    walk(vs, known, &target, request)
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
