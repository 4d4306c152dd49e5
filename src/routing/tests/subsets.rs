//! Extra subsets, several DestinationRules, and those of the generated Service.

use super::*;
use crate::api::Object;
use crate::routing::{Revisions, canary_rules, preview, service, subsets, virtual_service};

fn yaml(spec: &str) -> Value {
    object(serde_saphyr::from_str(spec).unwrap())
}

fn routes_to(subsets: &[&str]) -> Value {
    let rule = |subset| json!({"match": [{"uri": {"prefix": format!("/{subset}")}}], "route": [{"destination": {"host": "web", "subset": subset}}]});
    object(json!({"http": subsets.iter().map(rule).collect::<Value>()}))
}

/// The DestinationRules and then the VirtualService at a step.
fn step(routes: &Value, rules: &[Value], split: &Split) -> Vec<Value> {
    let routes = [routes.clone()];
    let target = target().with_extra_subsets(&routes, rules, None);
    let changes = preview::step(&routes, rules, &[], &target, split, Revisions { stable: "old", canary: "new" });
    changes.unwrap().into_iter().map(|change| change.after).collect()
}

fn destinations(routes: &Value) -> Vec<String> {
    let entries = routes["spec"]["http"].items().iter().flat_map(|rule| rule["route"].items());
    entries.map(|entry| format!("{} {}", entry["destination"]["subset"].text(), entry["weight"])).collect()
}

#[test]
fn a_subset_of_the_same_pods_is_split_with_its_own_policy_and_restored() {
    let routes = routes_to(&["admin", "plain", "legacy", "base"]);
    let rule = yaml(
        "{host: web, subsets: [{name: base, trafficPolicy: {a: 1}}, {name: admin, trafficPolicy: {b: 2}}, {name: plain}, \
         {name: legacy, labels: {v: '0'}}]}",
    );
    let weighted = step(&routes, std::slice::from_ref(&rule), &Split::Weight(20));
    assert_eq!(
        destinations(&weighted[1]),
        ["admin-canary 20", "admin 80", "plain-canary 20", "plain 80", "legacy null", "gray 20", "base 80"]
    );
    let expected = yaml(
        "[{name: base, trafficPolicy: {a: 1}, labels: {hash: old}}, {name: admin, trafficPolicy: {b: 2}, labels: {hash: old}}, \
         {name: plain, labels: {hash: old}}, {name: legacy, labels: {v: '0'}}, \
         {name: gray, labels: {hash: new}, trafficPolicy: {a: 1}}, \
         {name: admin-canary, labels: {hash: new}, trafficPolicy: {b: 2}}, {name: plain-canary, labels: {hash: new}}]",
    );
    assert_eq!(weighted[0]["spec"]["subsets"], expected["spec"]);

    let matched = step(&weighted[1], &weighted[..1], &tester());
    assert_eq!(matched, step(&routes, std::slice::from_ref(&rule), &tester()));
    assert_eq!(destinations(&matched[1])[..2], ["admin-canary 100", "admin null"]);
    for written in [weighted, matched] {
        assert_eq!((&subsets::restore(&written[0], &[]), &virtual_service::restore(&written[1])), (&rule, &routes));
    }
}

#[test]
fn a_rule_that_the_user_turns_from_an_extra_subset_to_stable_stays_so() {
    let rule = yaml("{host: web, subsets: [{name: base}, {name: admin}]}");
    let mut routes = routes_to(&["admin", "base"]);
    routes["spec"]["http"][1]["route"][0]["destination"].unset(&["subset"]);
    let mut routes = step(&routes, &[rule], &Split::Weight(0)).remove(1);
    routes["spec"]["http"][0]["route"][0]["destination"]["subset"] = json!("base");
    assert_eq!(destinations(&virtual_service::restore(&routes)), ["base null", " null"]);
}

#[test]
fn a_users_canary_entry_is_not_paired_with_an_extra_subset() {
    let routes = yaml(
        "http: [{route: [{destination: {host: web, subset: admin}, weight: 50}, \
         {destination: {host: web, subset: base}, weight: 40}, {destination: {host: web, subset: gray}, weight: 10}]}]",
    );
    let written =
        step(&routes, &[yaml("{host: web, subsets: [{name: base}, {name: admin}, {name: gray}]}")], &Split::Weight(20));
    assert_eq!(destinations(&written[1]), ["admin-canary 10", "admin 40", "gray 10", "base 40"]);
    assert_eq!(virtual_service::restore(&written[1]), routes);
}

#[test]
fn only_a_routed_subset_that_selects_what_stable_does_is_extra() {
    let extra = |routed: &[&str], subsets: &str, service: Option<&Value>| {
        let rule = yaml(&format!("{{host: web, subsets: [{subsets}]}}"));
        Vec::from_iter(target().with_extra_subsets(&[routes_to(routed)], &[rule], service).extra_subsets).join(" ")
    };
    let (both, service) = (["admin", "base"], yaml("selector: {app: web}"));
    let by_app = "{name: base}, {name: admin, labels: {app: web}}";
    assert_eq!([extra(&both, by_app, Some(&service)), extra(&both, by_app, None)], ["admin", ""]);
    assert_eq!(extra(&["admin", ""], "{name: admin}", None), "admin");
    assert_eq!(extra(&["base"], "{name: base}, {name: admin}", None), "");
    assert_eq!(extra(&["admin"], "{name: base}, {name: admin}", None), "");
    assert_eq!(extra(&both, "{name: base}, {name: admin}, {name: admin-canary}", None), "");
}

#[test]
fn each_named_rule_for_other_callers_gets_the_subsets() {
    let rules =
        [yaml("{host: web, workloadSelector: {matchLabels: {app: cart}}}"), yaml("host: web"), yaml("host: web")];
    assert_eq!(subsets::holders(&rules, &target()).unwrap(), [1, 0]);
    let written = step(&routes_to(&[""]), &rules, &Split::Weight(20));
    assert_eq!(written[..3].iter().map(|rule| subsets::written(rule).len()).collect::<Vec<_>>(), [2, 2, 0]);
}

#[test]
fn the_generated_service_gets_what_istio_applies_to_the_users() {
    let target = RouteTarget { subsets: false, ..target() };
    let named = |name: &str, spec: &str| crate::api::with_field(&yaml(spec), &["metadata", "name"], name);
    let mut rules = vec![
        named(
            "a",
            "{host: web, exportTo: [x], subsets: [{name: base, trafficPolicy: {tls: 2, portLevelSettings: [{port: 81}]}}]}",
        ),
        named(
            "b",
            "{host: web, exportTo: [x], trafficPolicy: {tls: 1, loadBalancer: 1, portLevelSettings: [{port: 80}, {port: 81, tls: 1}]}}",
        ),
        named("c", "{host: web.shop.svc.cluster.local, workloadSelector: {matchLabels: {app: cart}}}"),
        named("d", "{host: '*.local', trafficPolicy: {tls: 3}}"),
    ];
    let copies = canary_rules::wanted(&rules, &[routes_to(&["base"])], &target);
    let expected = yaml(
        "[{host: web-canary, exportTo: [x], trafficPolicy: {tls: 2, loadBalancer: 1, portLevelSettings: [{port: 81}, {port: 80, tls: 2}]}}, \
         {host: web-canary.shop.svc.cluster.local, workloadSelector: {matchLabels: {app: cart}}}]",
    );
    assert_eq!(copies.iter().map(|copy| copy["spec"].clone()).collect::<Value>(), expected["spec"]);
    assert_eq!(copies.iter().map(Value::name).collect::<Vec<_>>(), ["a-rollscope-canary", "c-rollscope-canary"]);

    rules.extend(copies);
    let without_subset = canary_rules::wanted(&rules, &[routes_to(&[""])], &target);
    assert_eq!(without_subset[0]["spec"]["trafficPolicy"], rules[1]["spec"]["trafficPolicy"]);
    rules.push(named("own", "host: web-canary"));
    assert_eq!(canary_rules::wanted(&rules, &[], &target), [] as [Value; 0]);

    let mut own = yaml("selector: {app: web}");
    own["metadata"]["annotations"] = json!({"networking.istio.io/exportTo": ".", "team": "a"});
    own["metadata"]["labels"] = json!({"istio.io/use-waypoint": "shop", "app.kubernetes.io/instance": "web"});
    let metadata = &service::canary(&own, &target, "new", &Default::default())["metadata"];
    assert_eq!(metadata["annotations"], json!({"networking.istio.io/exportTo": "."}));
    assert_eq!(metadata["labels"], json!({"istio.io/use-waypoint": "shop"}));
}
