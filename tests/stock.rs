//! The commands against the real stock Kruise Rollouts controller, v0.6. See docs/installing/stock-kruise.md for what the cluster needs.
//!
//! `ROLLSCOPE_STOCK_KUBECONFIG=FILE cargo test --test stock -- --ignored`

#![cfg(test)]

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// One release, called `web`, in a namespace of its own.
struct Release {
    kubeconfig: String,
    namespace: String,
    kind: &'static str,
}

fn text(output: &Output) -> String {
    [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat()
}

fn istio() -> Value {
    let reference = json!({"apiVersion": "networking.istio.io/v1beta1", "kind": "VirtualService", "name": "web"});
    json!([{"service": "web", "gracePeriodSeconds": 1, "customNetworkRefs": [reference]}])
}

fn steps() -> Value {
    json!([{"replicas": 1, "traffic": "10%"}, {"replicas": 2, "traffic": "40%"}, {"replicas": 3, "traffic": "70%"}])
}

fn objects(kind: &str, strategy: &Value) -> Value {
    let object = |api_version, kind, spec| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "web"}, "spec": spec});
    let pod =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}});
    let mut workload = json!({"replicas": 4, "selector": {"matchLabels": {"app": "web"}}, "template": pod});
    if kind == "StatefulSet" {
        workload["serviceName"] = json!("web");
    }
    let route = json!({"route": [{"destination": {"host": "web"}}]});
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
    let reference = json!({"apiVersion": "apps/v1", "kind": kind, "name": "web"});
    json!({"apiVersion": "v1", "kind": "List", "items": [
        object("apps/v1", kind, workload),
        object("v1", "Service", json!({"selector": {"app": "web"}, "ports": [{"name": "http", "port": 80}]})),
        object("networking.istio.io/v1beta1", "VirtualService", json!({"hosts": ["web"], "http": [route]})),
        object("networking.k8s.io/v1", "Ingress", json!({"rules": [{"host": "web.example.com", "http": {"paths": paths}}]})),
        object("rollouts.kruise.io/v1beta1", "Rollout", json!({"workloadRef": reference, "strategy": strategy})),
    ]})
}

impl Release {
    /// At rest on `web:1`.
    fn idle(kind: &'static str, strategy: Value) -> Release {
        let kubeconfig = std::env::var("ROLLSCOPE_STOCK_KUBECONFIG").expect(
            "ROLLSCOPE_STOCK_KUBECONFIG must name the kubeconfig of a throwaway cluster that runs stock Kruise",
        );
        let release = Release { kubeconfig, namespace: format!("stock-{:08x}", fastrand::u32(..)), kind };
        release.kubectl(&["create", "namespace", &release.namespace]);
        let mut apply = release.command("kubectl", &["apply", "-f", "-"]);
        let mut apply = apply.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        apply.stdin.take().unwrap().write_all(objects(kind, &strategy).to_string().as_bytes()).unwrap();
        assert!(apply.wait().unwrap().success());
        release.until("it to be at rest", |it| it["phase"] == "Healthy" && it["stable"]["readyPods"] == 4);
        release
    }

    /// Releasing `web:2`, and waiting for approval at step 1.
    fn begun(kind: &'static str, strategy: Value) -> Release {
        let release = Release::idle(kind, strategy);
        release.kubectl(&["set", "image", kind, "web", "web=web:2"]);
        release.waits_at(1);
        release
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(["--kubeconfig", &self.kubeconfig, "-n", &self.namespace]).args(args);
        command
    }

    fn kubectl(&self, args: &[&str]) -> String {
        let output = self.command("kubectl", args).output().expect("kubectl must be on PATH");
        assert!(output.status.success(), "{args:?}: {}", text(&output));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    #[track_caller]
    fn run(&self, line: &str, code: i32, says: &str) -> String {
        let args: Vec<_> = line.split(' ').collect();
        let output = self.command(env!("CARGO_BIN_EXE_rollscope"), &args).output().unwrap();
        let said = text(&output);
        assert!(output.status.code() == Some(code) && said.contains(says), "{line}: {}\n{said}", output.status);
        said
    }

    #[track_caller]
    fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let report = serde_json::from_str(&self.run("get web -o json", 0, "")).unwrap();
            if holds(&report) {
                return report;
            }
            assert!(Instant::now() < deadline, "waited in vain for {what}: {report:#}");
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// Gives the routed share.
    #[track_caller]
    fn waits_at(&self, step: u32) -> Value {
        let report = self.until("an approval", |it| it["step"] == step && it["waitingForApproval"] == true);
        assert_eq!((&report["controller"], &report["controllerResponding"]), (&json!("stock"), &json!(true)));
        report["canaryPercent"]["routed"].clone()
    }

    /// Gives the routed share at the next step.
    #[track_caller]
    fn approve(&self, step: u32) -> Value {
        self.run("approve web -y", 0, &format!("approved step {step}"));
        self.waits_at(step + 1)
    }

    #[track_caller]
    fn rolls_back(&self, says: &str) {
        self.run("rollback web -y", 0, says);
        self.ends("rolled back", "web:1");
    }

    #[track_caller]
    fn ends(&self, state: &str, image: &str) {
        self.until("the end", |it| it["phase"] == "Healthy");
        self.run("get web", 0, state);
        let path = "jsonpath={.spec.template.spec.containers[0].image}";
        assert_eq!(self.kubectl(&["get", self.kind, "web", "-o", path]), image);
        self.run("approve web -y", 1, "no release is under way");
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        drop(self.command("kubectl", &["delete", "namespace", &self.namespace, "--wait=false"]).output());
    }
}

#[test]
#[ignore = "needs stock Kruise"]
fn a_partition_release_is_steered_and_rolled_back_while_paused() {
    let release = Release::begun("Deployment", json!({"canary": {"steps": steps(), "trafficRoutings": istio()}}));
    release.run("get web", 0, "stock Kruise");
    release.run("check web", 0, "");
    release.run("cut web -y", 1, "cannot cut");
    release.run("set-param web analysis.window=1m -y", 1, "needs rollscope's CRD and controller");
    release.run("jump web 4 -y", 1, "there is no step 4");
    release.run("jump web 3 -y", 0, "jumped to step 3");
    assert_eq!(release.waits_at(3), 70);
    release.run("jump web 1 -y", 0, "keeps the new pods");
    assert_eq!(release.waits_at(1), 10);
    release.run("jump web 1 -y", 0, "jumped to step 1");
    release.waits_at(1);
    release.run("pause web -y", 0, ": paused");
    release.run("approve web -y", 1, "resume it first");
    release.run("resume web -y", 0, ": resumed");
    assert_eq!(release.approve(1), 40);
    release.run("pause web -y", 0, ": paused");
    release.rolls_back("the rollback has begun");
    let me = release.kubectl(&["auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"]);
    let events = release.kubectl(&["get", "events", "--field-selector", "involvedObject.kind=Rollout"]);
    assert!(events.contains(&format!("{me} approved the release at step 1")), "{events}");
}

#[test]
#[ignore = "needs stock Kruise"]
fn a_canary_deployment_is_approved_to_its_end() {
    let canary = json!({"enableExtraWorkloadForCanary": true, "steps": steps(), "trafficRoutings": istio()});
    let release = Release::begun("Deployment", json!({"canary": canary}));
    release.run("jump web 2 -y", 0, "jumped to step 2");
    assert_eq!(release.waits_at(2), 40);
    release.approve(2);
    release.run("approve web -y", 0, "approved step 3");
    release.ends("released", "web:2");
}

#[test]
#[ignore = "needs stock Kruise"]
fn a_stateful_set_is_rolled_back() {
    let release = Release::begun("StatefulSet", json!({"canary": {"steps": steps(), "trafficRoutings": istio()}}));
    assert_eq!(release.approve(1), 40);
    release.rolls_back("the rollback has begun");
}

#[test]
#[ignore = "needs stock Kruise"]
fn a_blue_green_release_is_steered_and_rolled_back() {
    let steps = ["0%", "50%", "100%"].map(|traffic| json!({"replicas": "100%", "traffic": traffic}));
    let release = Release::begun("Deployment", json!({"blueGreen": {"steps": steps, "trafficRoutings": istio()}}));
    assert_eq!(release.approve(1), 50);
    release.run("jump web 1 -y", 0, "jumped to step 1");
    release.waits_at(1);
    release.rolls_back("the rollback has begun");
}

#[test]
#[ignore = "needs stock Kruise"]
fn an_ingress_release_with_a_rollout_id_is_rolled_back() {
    let routings = json!([{"service": "web", "gracePeriodSeconds": 1, "ingress": {"name": "web"}}]);
    let release = Release::idle("Deployment", json!({"canary": {"steps": steps(), "trafficRoutings": routings}}));
    let patch = json!({
        "metadata": {"annotations": {"rollouts.kruise.io/rollout-id": "2"}},
        "spec": {"template": {"spec": {"containers": [{"name": "web", "image": "web:2"}]}}},
    });
    release.kubectl(&["patch", "deployment", "web", "-p", &patch.to_string()]);
    release.waits_at(1);
    release.approve(1);
    release.rolls_back("rollout-id becomes 2-rollback");
}

#[test]
#[ignore = "needs stock Kruise"]
fn with_no_stable_pod_left_a_rollback_is_a_new_release() {
    let steps = json!([{"replicas": 1, "traffic": "10%"}, {"replicas": 4}]);
    let release = Release::begun("Deployment", json!({"canary": {"steps": steps, "trafficRoutings": istio()}}));
    release.approve(1);
    release.until("the last stable pod to go", |it| it["stable"]["readyPods"] == 0);
    release.run("jump web 1 -y", 1, "no stable pod is left");
    let said = release.run("rollback web -y", 0, "releasing it from step 1");
    assert!(said.contains("takes this for a new release"), "{said}");
    release.waits_at(1);
}
