//! Setting up, starting, editing, remembering and undoing releases that unmodified Kruise runs.

use serde_json::json;

use crate::app::{App, Mode, Style};
use crate::first_release::follow_the_page;
use crate::harness::companion::use_companion;
use crate::harness::{Namespace, eventually, is_in_a_network_namespace};
use crate::kruise;

/// Kruise works out its step anew after an edit, and must stay where it is.
fn edit_the_steps_in_mid_release(namespace: &Namespace, has_companion: bool) {
    let (style, mode) =
        if has_companion { (Style::Partition, Mode::Subsets) } else { (Style::StatefulSet, Mode::GeneratedService) };
    let app = App::deploy_edited(namespace, (style, mode), |all| {
        if has_companion {
            use_companion(all)
        }
    });
    let act = |args: &[&str]| namespace.rollscope(&[&[args[0], "web", "--yes"], &args[1..]].concat());
    let rests_at = |step: u32, pods: usize, percent: u64| {
        namespace.wait_for_pods(&[("web:1", 4 - pods), ("web:2", pods)]);
        app.expect_share(percent);
        eventually("the step to wait", || {
            Some(namespace.report()).filter(|it| it["waitingForApproval"] == true).ok_or(())
        });
        assert_eq!(namespace.report()["step"], json!(step));
    };
    let set_steps = |first: &str, second: &str| act(&["set-steps", first, second, "{replicas: 100%}"]);
    act(&["set-image", "app=web:2"]).ok();
    rests_at(1, 1, 20);
    set_steps("{replicas: 1, traffic: 15%}", "{replicas: 50%, traffic: 40%}").ok();
    rests_at(1, 1, 15);
    set_steps("{replicas: 2, traffic: 30%}", "{replicas: 50%, traffic: 40%}").ok();
    rests_at(1, 2, 30);
    assert!(set_steps("{replicas: 1, traffic: 30%}", "{replicas: 50%}").refused().contains("takes no pod back"));
    act(&["approve"]).ok();
    rests_at(2, 2, 40);
    act(&["set-image", "app=web:3"]).ok();
    app.expect(1, "web:3", 2, 30);
    let history = namespace.rollscope(&["history", "web"]).ok();
    println!("{history}");
    assert!(
        history.contains("superseded   web:1 -> web:2") && history.contains("in progress   web:1 -> web:3"),
        "{history}"
    );
}

#[test]
#[ignore = "needs a control plane and stock Kruise"]
fn with_the_companion() {
    if !is_in_a_network_namespace() {
        return;
    }
    let (cluster, _kruise) = kruise::cluster(false);
    let _companion = cluster.start_companion();
    std::thread::scope(|scope| {
        scope.spawn(|| edit_the_steps_in_mid_release(&cluster.namespace(), true));
        follow_the_page(&cluster.namespace(), "stock Kruise + rollscope");
    });
}

#[test]
#[ignore = "needs a control plane and stock Kruise"]
fn under_stock_kruise_alone() {
    if !is_in_a_network_namespace() {
        return;
    }
    let (cluster, _kruise) = kruise::cluster(false);
    cluster
        .kubectl(&["delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", "rollscope-gate"], "")
        .ok();
    cluster.kubectl(&["delete", "crd", "istioroutings.rollscope.io"], "").ok();
    std::thread::scope(|scope| {
        scope.spawn(|| edit_the_steps_in_mid_release(&cluster.namespace(), false));
        follow_the_page(&cluster.namespace(), "stock Kruise");
    });
}
