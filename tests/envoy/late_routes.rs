//! With routes 5 to 10 seconds late and default settings, no promotion, cut, rollback or undo loses a request.

use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use serde_json::json;

use crate::app::{App, Mode, Style, manifests};
use crate::harness::Namespace;
use crate::mesh::{self, Metrics, Reply, Routes, with_mesh};

fn deploy<'a>(namespace: &'a Namespace<'a>, mode: Mode) -> App<'a> {
    App::deploy_edited(namespace, (Style::Partition, mode), |manifests| {
        let routing = &mut manifests.get_mut("Rollout").unwrap()["spec"]["strategy"]["canary"]["trafficRoutings"][0];
        routing.as_object_mut().unwrap().remove("gracePeriodSeconds");
        manifests.get_mut("Deployment").unwrap()["spec"]["template"]["spec"]["initContainers"] =
            json!([{"name": "istio-proxy", "image": "proxy:1", "restartPolicy": "Always"}]);
    })
}

fn release_twice(namespace: &Namespace, app: &App, replies: &Mutex<Vec<Reply>>) {
    let reach_step_one = |image| {
        namespace.set_image(image);
        namespace.wait_for_step(1, "StepPaused");
        // Longer than any route is late.
        thread::sleep(Duration::from_secs(11));
        mesh::reach(image, "/", &[]);
    };
    reach_step_one("web:2");
    let printed = namespace.rollscope(&["cut", "web", "--yes"]).ok();
    assert!(printed.ends_with("web: requests have left the canary pods\n"), "{printed}");
    let before = replies.lock().unwrap().len();
    thread::sleep(Duration::from_secs(11));
    assert!(replies.lock().unwrap()[before..].iter().all(|reply| reply.body["image"] != "web:2"));
    namespace.rollscope(&["uncut", "web", "--yes"]).ok();
    namespace.wait_for_step(1, "StepPaused");
    namespace.approve();
    namespace.wait_for_step(2, "StepPaused");
    namespace.approve();
    namespace.rollscope(&["wait", "web", "--for", "done"]).ok();
    app.expect_given_back("web:2");

    reach_step_one("web:3");
    namespace.rollscope(&["rollback", "web", "--yes"]).ok();
    assert_eq!(namespace.rollscope(&["wait", "web", "--for", "done"]).code, Some(3));
    thread::sleep(Duration::from_secs(11));
}

fn lose_no_request(mode: Mode, metrics: Metrics) {
    with_mesh(Routes::Late, metrics, |namespace| {
        let app = deploy(namespace, mode);
        mesh::reach("web:1", "/", &[]);
        thread::sleep(Duration::from_secs(11));
        mesh::losing_no_request(|replies| release_twice(namespace, &app, replies));
    });
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn subsets_with_a_controller_that_measures() {
    lose_no_request(Mode::Subsets, Metrics::Sidecars);
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn subsets_with_a_controller_that_cannot_measure() {
    lose_no_request(Mode::Subsets, Metrics::Forbidden);
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn two_services_with_a_controller_that_measures() {
    lose_no_request(Mode::GeneratedService, Metrics::Sidecars);
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn two_services_with_a_controller_that_cannot_measure() {
    lose_no_request(Mode::GeneratedService, Metrics::Forbidden);
}

#[test]
#[ignore = "needs a control plane, pilot-discovery and envoy"]
fn from_init_to_a_fast_undo() {
    with_mesh(Routes::Late, Metrics::Forbidden, |namespace| {
        let mut manifests = manifests((Style::Partition, Mode::Subsets));
        // With a second port, the VirtualService needs a rule for each.
        manifests.get_mut("Service").unwrap()["spec"]["ports"] =
            json!([{"name": "http-admin", "port": 9090}, {"name": "http", "port": 8080}]);
        for kind in ["Service", "Deployment"] {
            namespace.create(&manifests[kind]);
        }
        mesh::reach("web:1", "/", &[]);
        let run = |line: &str| namespace.rollscope(&line.split(' ').collect::<Vec<_>>()).ok();
        mesh::losing_no_request(|replies| {
            let canary_percent = || {
                thread::sleep(Duration::from_secs(11));
                let before = replies.lock().unwrap().len();
                thread::sleep(Duration::from_secs(20));
                let since = &replies.lock().unwrap()[before..];
                100 * since.iter().filter(|reply| reply.body["image"] == "web:2").count() / since.len()
            };
            namespace.cluster.kubectl(&["apply", "-f", "-"], &run("init deployment/web")).ok();
            run("wait web --for done");
            run("set-image web app=web:2 --yes");
            run("wait web --for paused");
            assert!((6..=14).contains(&canary_percent()));
            run("jump web 3 --yes");
            run("wait web --for done");
            assert_eq!(canary_percent(), 100);
            run("undo web --fast --yes");
            run("wait web --for done");
            assert_eq!(canary_percent(), 0);
        });
    });
}
