//! A match step changes nothing about a request but its destination and the step's own headers.

use super::*;
use crate::api::Object;
use crate::routing::virtual_service::{self, Drift, drift, is_copy, restore};
use crate::routing::{delegate, read};

fn named(name: &str, spec: Value) -> Value {
    json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

/// A rule that leads to the release, with these fields.
fn to_web(fields: Value) -> Value {
    with_field(&fields, &["route"], json!([{"destination": {"host": "web"}}]))
}

fn path(kind: &str, value: &str) -> Split {
    matching(json!({"path": {"type": kind, "value": value}}))
}

fn modifying(modifier: Value) -> Split {
    let Split::Matches { matches, .. } = tester() else { unreachable!() };
    Split::Matches { matches, modifier: serde_json::from_value(modifier).unwrap() }
}

fn setting(name: &str, value: &str) -> Split {
    modifying(json!({"set": [{"name": name, "value": value}]}))
}

/// The rules that the step adds, or the cause of its refusal.
fn copies(vs: &Value, known: &[&Value], split: &Split) -> Result<Vec<Value>, String> {
    let written = virtual_service::write(vs, known, &target(), split).map_err(|problem| problem.cause)?;
    assert_eq!((drift(&written), &restore(&written)), (Drift::None, vs));
    Ok(written["spec"]["http"].items().iter().filter(|rule| is_copy(rule)).cloned().collect())
}

fn copy_of(rule: Value, split: &Split) -> Result<Value, String> {
    Ok(copies(&with_host(json!({"http": [to_web(rule)]})), &[], split)?.remove(0))
}

/// The copy that istiod keeps of a delegate's plain rule, with the `match` that it has under the parent.
fn copy_under(parent_rule: Value, is_parent_known: bool, split: &Split) -> Result<Value, String> {
    let rule = with_field(&parent_rule, &["delegate", "name"], "web");
    let parent = named("edge", json!({"hosts": ["web"], "http": [rule]}));
    let known = Vec::from_iter(is_parent_known.then_some(&parent));
    let copies = copies(&named("web", json!({"http": [to_web(json!({}))]})), &known, split)?;
    let mut merged = copies.iter().map(|copy| with_field(copy, &["match"], delegate::merged_match(&rule, copy)));
    Ok(merged.find(|copy| copy["match"] != json!([])).unwrap())
}

#[test]
fn a_rewritten_prefix_stays_the_one_that_is_matched() {
    let rule = json!({"match": [{"uri": {"prefix": "/api/"}}], "rewrite": {"uri": "/"}});
    for (split, on_header) in [
        (path("PathPrefix", "/api/cart/"), json!({":path": {"prefix": "/api/cart/"}})),
        (path("Exact", "/api/cart"), json!({":path": {"regex": r"(?:/api/cart)(?:\?.*)?"}})),
        (path("RegularExpression", ".*/7"), json!({":path": {"regex": r"(?:[^?]*/7)(?:\?.*)?"}})),
        (path("PathPrefix", "/a"), Value::Null),
    ] {
        let copy = copy_of(rule.clone(), &split).unwrap();
        let entry = &copy["match"][0];
        assert_eq!((&entry["uri"], &copy["rewrite"]), (&rule["match"][0]["uri"], &rule["rewrite"]));
        assert_eq!(entry["headers"], on_header);
    }
    let without_match = copy_of(json!({"rewrite": {"uri": "/v2/"}}), &path("PathPrefix", "/cart")).unwrap();
    assert_eq!(without_match["match"], json!([{"headers": {":path": {"prefix": "/cart"}}}]));
    let too_long = copy_of(rule, &path("RegularExpression", &".".repeat(300)));
    assert!(too_long.unwrap_err().contains("1024 bytes"));
}

#[test]
fn a_delegate_keeps_its_parents_headers_and_path_without_seeing_them() {
    let copy = copy_under(json!({}), false, &setting("x-lane", "canary")).unwrap();
    assert_eq!(copy["headers"], Value::Null);
    assert_eq!(copy["route"][0]["headers"], json!({"request": {"set": {"x-lane": "canary"}}}));

    for entry in [json!({"uri": {"prefix": "/api"}}), json!({"uri": {"prefix": "/api"}, "ignoreUriCase": true})] {
        let copy = copy_under(json!({"match": [entry]}), false, &path("RegularExpression", "/api/c.")).unwrap();
        let on_header = json!({"regex": r"(?:/api/c[^?])(?:\?.*)?"});
        assert_eq!(copy["match"], json!([with_field(&entry, &["headers", ":path"], on_header)]));
    }
}

#[test]
fn the_two_copies_in_a_delegate_read_as_one() {
    let written = write(&named("web", json!({"http": [to_web(json!({}))]})), &target(), &tester()).unwrap();
    assert_eq!(read::routed([&written], &target()).unwrap().matches, ["x-tester=anna"]);
}

#[test]
fn what_a_known_parent_would_undo_is_refused() {
    let sets = json!({"headers": {"request": {"set": {"X-Tenant": "shop"}}}});
    for (parent_rule, split, named) in [
        (json!({"match": [{"sourceNamespace": "qa"}]}), tester(), "sourceNamespace"),
        (json!({"match": [{"headers": {"x-tester": {"regex": "a.*"}}}]}), tester(), "headers"),
        (json!({"rewrite": {"authority": "web.internal"}}), setting("Host", "canary"), "sets host"),
        (sets.clone(), modifying(json!({"remove": ["x-tenant"]})), "sets x-tenant"),
    ] {
        let cause = copy_under(parent_rule, true, &split).unwrap_err();
        assert!(cause.contains(named) && cause.contains("shop/edge"), "{cause}");
    }
    assert!(copy_under(sets, true, &setting("x-tenant", "canary")).is_ok());
}

#[test]
fn a_percent_sign_arrives_as_written_unless_envoy_gives_it_a_meaning() {
    let sent = |value| copy_of(json!({}), &setting("x", value)).unwrap()["headers"]["request"]["set"]["x"].clone();
    for (value, written) in [
        ("new%20cart%20page", "new%%20cart%%20page"),
        ("caf%C3%A9", "caf%%C3%%A9"),
        ("5%", "5%%"),
        ("%SALE% %REQ% %HOSTNAME(a)%", "%%SALE%% %%REQ%% %%HOSTNAME(a)%%"),
        ("5% of %HOSTNAME%", "5%% of %HOSTNAME%"),
    ] {
        assert_eq!(sent(value), written);
    }
    for value in ["5%%", "%DOWNSTREAM_REMOTE_ADDRESS%%PROTOCOL%", "%REQ(x-a?x-b):8%", "t=%START_TIME(%s.%3f)%"] {
        assert_eq!(sent(value), value);
    }
}

#[test]
fn the_steps_headers_outrank_those_of_the_rule_and_its_destination() {
    let own = json!({"request": {"set": {"X-A": "1", ":authority": "a", "x-kept": "1"}, "add": {"x-b": "1"}}});
    let rule = json!({"headers": own, "route": [{"destination": {"host": "web"}, "headers": own}]});
    let set = json!([{"name": "x-b", "value": "2"}, {"name": "host", "value": "b"}]);
    let split = modifying(json!({"set": set, "remove": ["x-a"]}));
    let copy = copies(&with_host(json!({"http": [rule]})), &[], &split).unwrap().remove(0);
    let expected = json!({"set": {"x-kept": "1", "x-b": "2", "host": "b"}, "add": {}, "remove": ["x-a"]});
    assert_eq!(copy["headers"]["request"], expected);
    assert_eq!(copy["route"][0]["headers"]["request"], json!({"set": {"x-kept": "1"}, "add": {}}));
}

#[test]
fn setting_the_host_beside_a_rewritten_authority_is_refused() {
    let cause = copy_of(json!({"rewrite": {"authority": "web.internal"}}), &setting("host", "canary")).unwrap_err();
    assert!(cause.contains("rewrite.authority"), "{cause}");
}

fn on_edge(name: &str, created: &str, rules: Value) -> Value {
    let vs = named(name, json!({"hosts": ["shop.example"], "gateways": ["edge"], "http": rules}));
    with_field(&vs, &["metadata", "creationTimestamp"], created)
}

/// The entries of the first copy, less the tester's header.
fn entries_beside(vs: &Value, known: &[&Value], split: &Split) -> Result<Value, String> {
    let mut entries = copies(vs, known, split)?.first().map_or(Vec::new(), |copy| copy["match"].items().to_vec());
    entries.iter_mut().for_each(|entry| drop(entry.unset(&["headers"])));
    Ok(entries.into())
}

#[test]
fn a_copy_leaves_out_what_a_gateway_gives_to_another_virtual_service() {
    let web = on_edge("web", "2025", json!([to_web(json!({}))]));
    let beside = |created, entries: Value, split| {
        entries_beside(&web, &[&web, &on_edge("api", created, json!([{"match": entries}]))], &split)
    };
    let (api, not_api) = (json!({"uri": {"prefix": "/api"}}), json!({"withoutHeaders": {":path": {"prefix": "/api"}}}));
    assert_eq!(beside("2026", json!([api]), tester()), Ok(json!([not_api])));
    assert_eq!(beside("2024", json!([api]), tester()), Ok(json!([{}])));
    assert_eq!(beside("2026", json!([api]), path("Exact", "/cart")), Ok(json!([{"uri": {"exact": "/cart"}}])));
    // Of two rules that take everything, the older is used.
    assert_eq!(beside("2026", json!([]), tester()), Ok(json!([{}])));
    assert_eq!(beside("2024", json!([]), tester()), Ok(json!([])));

    let post = json!({"uri": {"exact": "/a"}, "method": {"exact": "POST"}});
    let expected = json!([
        {"withoutHeaders": {":path": {"regex": r"(?:(?:/a)(?:\?.*)?)|(?:/api).*"}}},
        {"withoutHeaders": {":path": {"prefix": "/api"}, ":method": {"exact": "POST"}}},
    ]);
    assert_eq!(beside("2026", json!([api, post]), tester()), Ok(expected));
    assert!(beside("2026", json!([{"queryParams": {"v": {}}}]), tester()).unwrap_err().contains("shop/api"));
    assert!(beside("2024", json!([{"port": 80}]), tester()).unwrap_err().contains("shop/api"));
}

#[test]
fn only_the_shared_gateway_and_host_lose_those_requests() {
    let api = on_edge("api", "2026", json!([{"match": [{"uri": {"prefix": "/api"}}]}]));
    let spec = |rule| json!({"hosts": ["shop.example", "web"], "gateways": ["edge", "mesh"], "http": [rule]});
    let other_host = json!({":authority": {"regex": r"(?i:shop\.example)(?::[0-9]+)?"}});
    let expected = json!([
        {"gateways": ["mesh"]},
        {"gateways": ["shop/edge"], "withoutHeaders": {":path": {"prefix": "/api"}}},
        {"gateways": ["shop/edge"], "withoutHeaders": other_host},
    ]);
    let as_oldest = |vs: Value| with_field(&vs, &["metadata", "creationTimestamp"], "2025");
    let web = as_oldest(named("web", spec(to_web(json!({})))));
    assert_eq!(entries_beside(&web, &[&api], &tester()), Ok(expected.clone()));

    let parent = as_oldest(named("edge", spec(json!({"delegate": {"name": "web"}}))));
    let child = named("web", json!({"http": [to_web(json!({}))]}));
    assert_eq!(entries_beside(&child, &[&parent, &api], &tester()), Ok(expected));
}
