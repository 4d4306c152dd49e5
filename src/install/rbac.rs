//! The RBAC rules that people and the controller need.

use serde_json::{Value, json};

use crate::api::{Object, crd};
use crate::controller::{LEASE, LOCAL_CONFIGURATION, SECRET, STOCK_LEASE, STOCK_MUTATING, STOCK_VALIDATING};

const READ: [&str; 3] = ["get", "list", "watch"];

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// Limits a rule to the objects of these names.
fn only(names: &[&str], mut rule: Value) -> Value {
    rule.set(&["resourceNames"], names);
    rule
}

/// The Roles `rollscope-viewer` and `rollscope-operator`.
///
/// `pods/proxy` opens every port of a pod to GETs, so it is granted only with `sidecars`.
pub(crate) fn user_roles(namespace: &str, sidecars: bool) -> Vec<Value> {
    let mut viewer = vec![
        rule("rollouts.kruise.io", &["rollouts", "batchreleases"], &READ),
        rule("apps", &["deployments", "replicasets", "statefulsets", "daemonsets", "controllerrevisions"], &READ),
        rule("apps.kruise.io", &["clonesets", "statefulsets", "daemonsets"], &READ),
        rule("", &["pods", "services", "events"], &READ),
        rule("", &["pods/log"], &["get"]),
        rule("networking.istio.io", &["virtualservices", "destinationrules"], &READ),
        rule("networking.k8s.io", &["ingresses"], &READ),
        rule("gateway.networking.k8s.io", &["httproutes"], &READ),
    ];
    if sidecars {
        viewer.push(rule("", &["pods/proxy"], &["get"]));
    }
    let mut operator = viewer.clone();
    operator.extend([
        rule("rollouts.kruise.io", &["rollouts", "rollouts/status"], &["patch"]),
        // A rollback puts the stable template back into the workload.
        rule("apps", &["deployments", "statefulsets", "daemonsets"], &["patch"]),
        rule("apps.kruise.io", &["clonesets", "statefulsets", "daemonsets"], &["patch"]),
        rule("", &["events"], &["create"]),
    ]);
    let role = |name: &str, rules: Vec<Value>| {
        let metadata = json!({"name": name, "namespace": namespace});
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": metadata, "rules": rules})
    };
    vec![role("rollscope-viewer", viewer), role("rollscope-operator", operator)]
}

/// The controller's rules in every namespace. `webhooks` is the name of its webhook configurations.
pub(super) fn cluster_rules(webhooks: &str, sidecars: bool) -> Vec<Value> {
    const ADMISSION: &str = "admissionregistration.k8s.io";
    const EDIT: [&str; 4] = ["get", "list", "watch", "update"];
    const MANAGE: [&str; 6] = ["get", "list", "watch", "create", "update", "delete"];
    let mut rules = vec![
        rule("rollouts.kruise.io", &["rollouts"], &EDIT),
        rule("apps", &["deployments"], &MANAGE),
        rule("apps", &["replicasets"], &["list", "watch", "create", "update", "delete"]),
        rule("apps", &["statefulsets"], &EDIT),
        rule("apps", &["controllerrevisions"], &["list"]),
        rule("", &["pods"], &["list", "delete"]),
        rule("", &["services"], &MANAGE),
        rule("", &["events"], &["create"]),
        rule("networking.istio.io", &["virtualservices"], &EDIT),
        // A generated Service gets DestinationRules of its own.
        rule("networking.istio.io", &["destinationrules"], &MANAGE),
        rule("rollouts.kruise.io", &["rollouts/status"], &["update"]),
        // To write the caBundle.
        only(&[&crd::name()], rule("apiextensions.k8s.io", &["customresourcedefinitions"], &["get", "update"])),
        only(&[webhooks], rule(ADMISSION, &["mutatingwebhookconfigurations"], &["get", "update"])),
        only(&[webhooks], rule(ADMISSION, &["validatingwebhookconfigurations"], &["get", "update"])),
        // To find another controller.
        only(&[STOCK_MUTATING, LOCAL_CONFIGURATION], rule(ADMISSION, &["mutatingwebhookconfigurations"], &["get"])),
        only(&[STOCK_VALIDATING], rule(ADMISSION, &["validatingwebhookconfigurations"], &["get"])),
        only(&[STOCK_LEASE], rule("coordination.k8s.io", &["leases"], &["list"])),
    ];
    if sidecars {
        rules.push(rule("", &["pods/proxy"], &["get"]));
    }
    rules
}

/// The controller's rules in its own namespace.
pub(super) fn namespace_rules() -> Vec<Value> {
    vec![
        only(&[SECRET], rule("", &["secrets"], &["get", "update"])),
        only(&[LEASE], rule("coordination.k8s.io", &["leases"], &["get", "update"])),
        rule("coordination.k8s.io", &["leases"], &["create"]),
    ]
}

/// The controller's rules in the namespace of a Prometheus, given as `SERVICE:PORT`.
pub(super) fn prometheus_rules(service_and_port: &str) -> Vec<Value> {
    vec![only(&[service_and_port], rule("", &["services/proxy"], &["get"]))]
}
