//! The rights that a person needs for the console, as Roles in one namespace.

use serde_json::{Value, json};

const READ: [&str; 3] = ["get", "list", "watch"];

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({"apiGroups": [group], "resources": resources, "verbs": verbs})
}

/// `rollscope-viewer` and `rollscope-operator`. `pods/proxy` opens every port of a pod to GETs, so it is asked for.
pub(crate) fn roles(namespace: &str, sidecars: bool) -> Vec<Value> {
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
    viewer.extend(sidecars.then(|| rule("", &["pods/proxy"], &["get"])));
    let writes = [
        rule("rollouts.kruise.io", &["rollouts", "rollouts/status"], &["patch"]),
        // A rollback puts the stable template back into the workload.
        rule("apps", &["deployments", "statefulsets", "daemonsets"], &["patch"]),
        rule("apps.kruise.io", &["clonesets", "statefulsets", "daemonsets"], &["patch"]),
        rule("", &["events"], &["create"]),
    ];
    let operator = viewer.iter().cloned().chain(writes).collect();
    let role = |(name, rules): (&str, Vec<Value>)| {
        let metadata = json!({"name": name, "namespace": namespace});
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": metadata, "rules": rules})
    };
    [("rollscope-viewer", viewer), ("rollscope-operator", operator)].map(role).into()
}
