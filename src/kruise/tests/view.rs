//! What is shown of a release that stock Kruise runs.

use serde_json::{Value, json};

use crate::api::{Object, params};
use crate::release::tests::fixture::{at, progressing, snapshot, virtual_service};
use crate::release::{ReleaseState, Share, Snapshot};
use crate::view::{ReleaseView, RolloutSummary};

fn merged(mut patch: Value, more: &Value) -> Value {
    json_patch::merge(&mut patch, more);
    patch
}

fn routed_by(routing: Value, objects: Vec<Value>) -> Share {
    let routing = merged(routing, &json!({"service": "web"}));
    let canary = json!({"disableGenerateCanaryService": false, "trafficRoutings": [routing]});
    let mut release = snapshot(json!({"spec": {"strategy": {"canary": canary}}}));
    release.service.iter_mut().for_each(|service| service.set(&["spec", "selector", "pod-template-hash"], "old"));
    ReleaseView::of(&Snapshot { ingress_routes: objects, ..release }).row.routed
}

#[test]
fn an_ingress_routes_what_its_canary_copy_says() {
    let own = json!({"metadata": {"name": "web"}});
    let share = |class: &str, fields: Value| {
        let fields = merged(fields, &json!({"canary": "true"})).to_labels().into_iter();
        let annotations: Value =
            fields.map(|(key, value)| (format!("nginx.ingress.kubernetes.io/{key}"), value)).collect();
        let copy = json!({"metadata": {"name": "web-canary", "annotations": annotations}});
        routed_by(json!({"ingress": {"name": "web", "classType": class}}), vec![own.clone(), copy])
    };
    assert_eq!(share("", json!({"canary-weight": "20"})), Share::of(20.0));
    assert_eq!(share("nginx", json!({"canary-weight": "20", "canary-weight-total": "1000"})), Share::of(2.0));
    assert_eq!(
        share("", json!({"canary-by-header": "x-tester", "canary-by-header-value": "anna"})),
        Share::of(0.0).noting("plus requests with x-tester=anna")
    );
    assert_eq!(share("", json!({"canary-weight": "much"})).percent, None);
    assert_eq!(share("traefik", json!({"canary-weight": "20"})).percent, None);
    assert_eq!(routed_by(json!({"ingress": {"name": "web"}}), vec![own]), Share::of(0.0));
    assert_eq!(
        routed_by(json!({"ingress": {"name": "web"}}), Vec::new()),
        Share::unknown("Ingress web does not exist")
    );
}

#[test]
fn an_http_route_routes_by_its_backends_weights() {
    let share = |rules: Value| {
        let route = json!({"metadata": {"name": "web", "namespace": "shop"}, "spec": {"rules": rules}});
        routed_by(json!({"gateway": {"httpRouteName": "web"}}), vec![route])
    };
    let weighted = json!({"backendRefs": [{"name": "web", "weight": 3}, {"name": "web-canary"}, {"name": "other"}]});
    assert_eq!(share(json!([weighted])), Share::of(25.0));
    let plain = json!({"backendRefs": [{"name": "web"}]});
    assert_eq!(share(json!([weighted, plain])), Share::of(25.0).noting("some rules give 0%"));
    let matches =
        json!([{"path": {"type": "PathPrefix", "value": "/"}, "headers": [{"name": "x-tester", "value": "anna"}]}]);
    let matched = json!({"matches": matches, "backendRefs": [{"name": "web-canary"}]});
    assert_eq!(share(json!([plain, matched])), Share::of(0.0).noting("plus requests with x-tester=anna"));
    assert_eq!(share(json!([{"backendRefs": [{"name": "web", "namespace": "elsewhere"}]}])).percent, None);
}

#[test]
fn a_shared_traffic_routing_is_unknown_by_name() {
    let canary = json!({"trafficRoutings": null, "trafficRoutingRef": "mesh"});
    let view = ReleaseView::of(&snapshot(json!({"spec": {"strategy": {"canary": canary}}})));
    for share in [view.row.planned, view.row.routed] {
        assert!(share.percent.is_none() && share.note.unwrap().starts_with("TrafficRouting mesh"));
    }
}

#[test]
fn istio_is_read_with_the_users_subset_and_an_unrouted_step_is_not_zero() {
    let mut release = snapshot(json!({}));
    release.virtual_services[0]["spec"]["http"][0]["route"][0]["destination"]["subset"] = json!("v1");
    let view = ReleaseView::of(&release);
    assert_eq!((view.routed.percent, view.stable.subset.as_deref()), (Some(20.0), Some("v1")));
    let unrouted = Snapshot { virtual_services: vec![virtual_service(0)], ..snapshot(at(4, "StepUpgrade")) };
    assert_eq!(ReleaseView::of(&unrouted).routed.percent, None);
}

#[test]
fn leftovers_are_never_a_step_under_way() {
    let ended =
        |status| json!({"status": {"phase": "Healthy", "conditions": [{"type": "Succeeded", "status": status}]}});
    let disabled = |phase| json!({"status": {"phase": phase, "canaryStatus": {"finalisingStep": "END"}}});
    for (patch, state) in [
        (merged(at(4, "Completed"), &json!({"status": {"phase": "Healthy", "conditions": []}})), ReleaseState::Idle),
        (merged(at(4, "Completed"), &ended("True")), ReleaseState::Released),
        (ended("False"), ReleaseState::RolledBack),
        (disabled("Disabled"), ReleaseState::Disabled),
        (disabled("Healthy"), ReleaseState::Idle),
        (disabled("Terminating"), ReleaseState::Deleting),
        (merged(at(4, "Completed"), &progressing("Initializing")), ReleaseState::Starting),
    ] {
        let view = ReleaseView::of(&snapshot(patch));
        assert_eq!((view.state, view.step, view.stable.ready), (state, None, Some(9)));
        assert_eq!(view.planned.percent, (state == ReleaseState::Starting).then_some(0.0));
    }
}

#[test]
fn each_step_has_its_batch_until_the_release_ends() {
    let batches = |patch, status: Value| {
        let plan = json!({"batches": [{"canaryReplicas": 1}, {"canaryReplicas": "20%"}, {"canaryReplicas": "50%"}]});
        let release = json!({"spec": {"releasePlan": plan}, "status": {"canaryStatus": status}});
        let view = ReleaseView::of(&Snapshot { batch_release: Some(release), ..snapshot(patch) });
        view.steps.iter().filter_map(|step| Some(step.batch?.to_string())).collect::<Vec<_>>()
    };
    let verifying = json!({"currentBatch": 1, "batchState": "Verifying", "updatedReadyReplicas": 1});
    assert_eq!(batches(json!({}), verifying.clone()), ["1 pod, done", "1/2 pods, verifying", "5 pods, pending"]);
    assert_eq!(batches(json!({}), json!({"batchState": "Upgrading"}))[0], "0/1 pod, upgrading");
    assert_eq!(batches(json!({}), Value::Null)[0], "1 pod, pending");
    assert_eq!(batches(progressing("Cancelling"), verifying), [""; 0]);
}

#[test]
fn subset_names_in_the_parameters_are_ignored_as_kruise_ignores_them() {
    let mut release = snapshot(json!({}));
    let names = [(params::STABLE_SUBSET, "base"), (params::CANARY_SUBSET, "gray"), (params::RETRIES, "not valid")];
    release.rollout = release.rollout.with_params(&names.map(|(key, name)| (key.into(), name.into())).into());
    let view = ReleaseView::of(&release);
    assert_eq!((view.routed.percent, view.canary.unwrap().subset.as_deref()), (Some(20.0), Some("canary")));
    assert_eq!(RolloutSummary::of(&release.rollout).row(Ok(&release.virtual_services)).routed.percent, Some(20.0));
}
