//! Who sees the subsets, who loses a policy, and who else is behind the Service.

use super::*;
use crate::findings::gate;

const GENERATED: &str = "CANARY/disableGenerateCanaryService = false";
const WEB: &str = "host: web.shop.svc.cluster.local";
const FOR_CART: &str = "host: web, workloadSelector: {matchLabels: {app: cart}}";

fn rule(namespace: &str, spec: &str) -> String {
    format!("kind: DestinationRule\nmetadata: {{name: other, namespace: {namespace}}}\nspec: {{{spec}}}")
}

fn naming(rules: [&str; 2]) -> String {
    let reference = |kind, name| json!({"apiVersion": "networking.istio.io/v1", "kind": kind, "name": name});
    let [first, second] = rules.map(|name| reference("DestinationRule", name));
    format!(
        "CANARY/trafficRoutings/0/customNetworkRefs = {}",
        json!([reference("VirtualService", "web"), first, second])
    )
}

/// The finding that would stop the release, as `id: object`.
fn stopped_by(objects: Vec<Value>) -> String {
    let files = Files::new(objects, "shop");
    let findings = files.check(files.rollouts().next().unwrap(), Rollscope).findings;
    gate::first_stopping(findings).map(|it| format!("{}: {}", it.id.name(), it.object)).unwrap_or_default()
}

#[test]
fn a_rule_that_callers_find_first_hides_the_subsets() {
    let for_edge = "VirtualService/spec/gateways = [edge/public]";
    let cases: &[&[&str]] = &[
        &[&rule("shop", FOR_CART)],
        &[&rule("shop", "host: web, exportTo: [front]")],
        &[&rule("front", WEB)],
        &[&rule("front", "host: '*.local'")],
        &[&rule("front", "host: '*.shop.svc.corp.example'")],
        &[&rule("front", &format!("{WEB}, workloadSelector: {{matchLabels: {{app: cart}}}}"))],
        &[&rule("front", &format!("{WEB}, subsets: [{{name: stable}}, {{name: canary}}]"))],
        &[&rule("istio-system", &format!("{WEB}, exportTo: ['.']"))],
        &[&rule("istio-system", "host: '*', exportTo: [istio-system]"), for_edge],
        &[&rule("edge", WEB), for_edge],
        &[&rule("shop", FOR_CART), "VirtualService/spec/exportTo = ['.']", "DestinationRule/spec/exportTo = ['.']"],
    ];
    for edits in cases {
        let mut objects = example(edits);
        // Of two rules that are not merged, Istio takes the younger.
        let other = objects.iter_mut().find(|object| object.name() == "other").unwrap();
        other.set(&["metadata", "creationTimestamp"], "2026-01-01T00:00:00Z");
        assert_eq!(stopped_by(objects), "hidden-subsets: DestinationRule other", "{edits:?}");
    }
}

#[test]
fn a_rule_that_no_caller_finds_first_hides_nothing() {
    let wildcard = rule("front", "host: '*.local'");
    let cases: &[&[&str]] = &[
        &[&rule("shop", "host: web, trafficPolicy: {tls: {mode: DISABLE}}")],
        &[&rule("shop", "host: '*.local'")],
        &[&rule("shop", "host: '*.local', workloadSelector: {matchLabels: {app: cart}}")],
        &[&rule("istio-system", WEB)],
        &[&rule("istio-system", "host: '*.local'")],
        &[&rule("front", "host: web")],
        &[&rule("front", "host: '*.front.svc.cluster.local'")],
        &[&rule("front", "host: '*.example.com', subsets: [{name: tls}]")],
        &[&rule("front", &format!("{WEB}, exportTo: [back]"))],
        &[&wildcard, "VirtualService/spec/exportTo = ['.', back]"],
        &[&wildcard, "VirtualService/spec/gateways = [edge/public]"],
        &[&wildcard, "Service/metadata/annotations = {networking.istio.io/exportTo: '., back'}"],
        &[&wildcard, GENERATED],
        &["DestinationRule/spec/exportTo = ['.']", "Service/metadata/annotations = {networking.istio.io/exportTo: .}"],
        &[&rule("shop", FOR_CART), &naming(["web", "other"])],
        &[&rule("shop", &format!("{FOR_CART}, subsets: [{{name: stable}}]")), &naming(["other", "web"])],
    ];
    for edits in cases {
        assert_eq!(stopped_by(example(edits)), "", "{edits:?}");
    }
}

#[test]
fn a_policy_that_is_not_copied_for_the_generated_service_is_reported() {
    let (tls, pool) = ("tls: {mode: SIMPLE}", "connectionPool: {tcp: {maxConnections: 5}}");
    let with = |namespace, policy: &str| rule(namespace, &format!("{WEB}, trafficPolicy: {{{policy}}}"));
    let found = |edits: &[&str], controller| on_files(example(&[FOR_STOCK, edits].concat()), controller);
    assert_eq!(found(&[&with("shop", tls)], Rollscope), []);
    assert_eq!(found(&[&with("shop", tls)], Stock), [ProblemId::CanaryLacksTls]);
    assert_eq!(found(&[&with("front", pool)], Rollscope), [ProblemId::CanaryLacksPolicy]);
    assert_eq!(found(&[&with("front", "tls: {mode: ISTIO_MUTUAL}")], Rollscope), [ProblemId::CanaryLacksPolicy]);
    // The Service's own namespace has a rule, so nobody gets this one.
    assert_eq!(found(&[&with("istio-system", tls)], Rollscope), []);
    let by_port = with("front", &format!("portLevelSettings: [{{port: {{number: 80}}, {tls}}}]"));
    assert_eq!(stopped_by(example(&[GENERATED, &by_port])), "canary-lacks-tls: DestinationRule other");
    let copy = by_port.replace("other", "copy").replace("web.", "web-canary.");
    assert_eq!(found(&[&by_port, &copy], Rollscope), []);
}

#[test]
fn another_workload_stops_the_release_only_if_it_would_lose_requests() {
    let beside = |labels: Value, replicas: u32, edits: &[&str]| {
        let mut objects = example(edits);
        let spec = json!({"replicas": replicas, "template": {"metadata": {"labels": labels}}});
        objects
            .push(json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "spot"}, "spec": spec}));
        stopped_by(objects)
    };
    let (spot, stopped) = (|| json!({"app": "web", "pool": "spot"}), "shared-service: Service web");
    assert_eq!([beside(spot(), 2, &[]), beside(spot(), 2, &[GENERATED])], [stopped, stopped]);
    assert_eq!([beside(spot(), 0, &[]), beside(json!({"app": "cart"}), 2, &[])], ["", ""]);

    let labelled = "Deployment/spec/template/metadata/labels/pool = main";
    let apart =
        "DestinationRule/spec/subsets = [{name: stable, labels: {pool: main}}, {name: spot, labels: {pool: spot}}]";
    assert_eq!(beside(spot(), 2, &[labelled, apart]), "");
    assert_eq!(beside(spot(), 2, &[labelled, apart, "RULE/route/0/destination = {host: web}"]), stopped);
    assert_eq!(beside(spot(), 2, &[labelled, apart, GENERATED]), stopped);
}
