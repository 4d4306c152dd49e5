//! Every kind of workload in either mode, to completion and through rollback, beside Kubernetes' own controllers.

use serde_json::json;

use crate::app::Mode::{GeneratedService, Subsets};
use crate::app::Style::{ExtraDeployment, Partition, StatefulSet};
use crate::app::{App, for_each};
use crate::harness::image;

#[test]
#[ignore = "needs a control plane"]
fn every_workload_and_mode_rolls_back_to_stable_and_then_completes() {
    let shapes = [Partition, ExtraDeployment, StatefulSet].map(|style| [(style, Subsets), (style, GeneratedService)]);
    for_each(shapes.as_flattened(), |namespace, shape| {
        let app = App::deploy(namespace, shape);
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);
        for pod in namespace.list("Pod") {
            let is_extra = shape.0 == ExtraDeployment && image(&pod) == "web:2";
            assert_eq!(pod["metadata"]["labels"]["lane"] == "canary", is_extra, "{pod}");
            assert_eq!(pod["metadata"]["annotations"]["note"] == "trial", is_extra, "{pod}");
        }

        namespace.set_image("web:3");
        app.expect(1, "web:3", 1, 20);
        namespace.approve();
        app.expect(2, "web:3", 2, 50);
        namespace.set_paused(true);
        app.roll_back();

        namespace.set_paused(false);
        namespace.set_image("web:4");
        app.expect(1, "web:4", 1, 20);
        app.complete(1, "web:4");
    });
}

#[test]
#[ignore = "needs a control plane"]
fn crash_looping_pods_get_no_traffic_and_are_rolled_back() {
    for_each(&[Partition, ExtraDeployment, StatefulSet], |namespace, style| {
        let app = App::deploy(namespace, (style, Subsets));
        namespace.set_image("web:2-crash");
        app.expect_stuck("is not Ready: CrashLoopBackOff");
        assert_eq!(namespace.weights(), json!({"stable": 100}));
        app.roll_back();

        // Pods that die later, two at once: an ordered StatefulSet by itself replaces neither.
        namespace.set_image("web:3");
        app.expect(1, "web:3", 1, 20);
        namespace.approve();
        app.expect(2, "web:3", 2, 50);
        namespace.set_ready("web:3", false);
        app.expect_share(0);
        app.expect_warning("CanaryDown");
        app.roll_back();
    });
}

#[test]
#[ignore = "needs a control plane"]
fn a_deployments_surge_and_unavailability_are_honoured() {
    for_each(&[(0, 1), (1, 0)], |namespace, (surge, unavailable)| {
        let app = App::deploy_edited(namespace, (Partition, Subsets), |manifests| {
            let spec = &mut manifests.get_mut("Deployment").unwrap()["spec"];
            spec["strategy"] = json!({"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}});
            spec["template"]["metadata"]["annotations"] = json!({"room-for": (4 + surge).to_string()});
        });
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);
        namespace.approve();
        app.expect(2, "web:2", 2, 50);
        app.roll_back();
        namespace.set_image("web:3");
        app.complete(1, "web:3");
        // With no surge, a side's first pod has to exist before the other side shrinks; it waits for room.
        assert_eq!(app.judge.fewest_ready_and_most_pods(), (4 - unavailable, 5));
    });
}

#[test]
#[ignore = "needs a control plane"]
fn kubectl_rollout_undo_works_where_kubectl_allows_it() {
    for_each(&[Partition, StatefulSet], |namespace, style| {
        let app = App::deploy(namespace, (style, Subsets));
        let undo = || namespace.cluster.kubectl(&["-n", &namespace.name, "rollout", "undo", app.kind, "web"], "");
        namespace.set_image("web:2");
        app.expect(1, "web:2", 1, 20);
        if style == StatefulSet {
            undo().ok();
            namespace.wait_for_end(false);
        } else {
            assert!(undo().refused().contains("paused"));
            // After the end, the way back is a release like any other.
            app.complete(1, "web:2");
            undo().ok();
            namespace.wait_for_step(1, "StepPaused");
            namespace.wait_for_pods(&[("web:2", 3), ("web:1", 1)]);
            app.complete(1, "web:1");
        }
        app.expect_given_back("web:1");
    });
}
