//! An admission policy that stops the controller before a chosen write.
//!
//! A rename or a rollback is over in seconds. The policy keeps one namespace as a controller that was killed before
//! that write would leave it, while the releases in other namespaces go on.

use serde_json::json;

use crate::harness::{Cluster, Namespace, eventually};

const REFUSAL: &str = "stopped by the test";

/// The namespace's label `refuse` names a resource. The controller would report the refusal in the Rollout's status,
/// so that write is refused too. So is every dry run, which shows when the policy is in force.
const POLICY: &str = r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: refuse}
spec:
  matchConstraints:
    namespaceSelector: {matchExpressions: [{key: refuse, operator: Exists}]}
    resourceRules:
    - {apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*", rollouts/status], scope: Namespaced}
  matchConditions:
  - {name: controller, expression: "request.dryRun || request.userInfo.username.endsWith(':rollscope')"}
  validations:
  - expression: "!request.dryRun && request.resource.resource != namespaceObject.metadata.labels.refuse"
    message: stopped by the test
  - expression: >-
      request.resource.resource != 'rollouts' || !object.?status.?message.orValue('').contains('stopped by the test')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: refuse}
spec: {policyName: refuse, validationActions: [Deny]}
"#;

pub(crate) fn install(cluster: &Cluster) {
    cluster.kubectl(&["create", "-f", "-"], POLICY).ok();
}

/// Does `action`, and waits until the controller has come to its first write of `resource`.
pub(crate) fn stop_before_write(namespace: &Namespace, resource: &str, action: impl FnOnce()) {
    set_label(namespace, Some(resource));
    action();
    eventually(&format!("a refused write of {resource}"), || {
        let events = namespace.events();
        if events.iter().any(|event| event.contains(REFUSAL)) { Ok(()) } else { Err(events) }
    });
}

pub(crate) fn allow_writes(namespace: &Namespace) {
    set_label(namespace, None);
}

fn set_label(namespace: &Namespace, resource: Option<&str>) {
    let (path, patch) = (format!("/api/v1/namespaces/{}", namespace.name), json!({"labels": {"refuse": resource}}));
    namespace.cluster.request("PATCH", &path, &json!({"metadata": patch})).unwrap();
    eventually("the policy to follow the label", || {
        let reply = namespace.request("PATCH", "Service", "web?dryRun=All", &json!({}));
        let is_refused = reply.as_ref().is_err_and(|error| error.to_string().contains(REFUSAL));
        if is_refused == resource.is_some() { Ok(()) } else { Err(reply) }
    });
}
