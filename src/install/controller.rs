//! The objects that run the controller in a cluster.

use serde_json::{Value, json};

use crate::api::crd;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::controller::runtime::leader::LEASE;
use crate::controller::runtime::preflight::{STOCK_LEASE, STOCK_MUTATING, STOCK_VALIDATING};
use crate::controller::webhook::{Endpoint, HEALTH_PATH, LOCAL_CONFIGURATION, SECRET};
use crate::telemetry::PrometheusAddress;

/// Of every object but the CRD, the Secret and the Lease.
pub(crate) const NAME: &str = "rollscope";
pub(crate) const PORT: u16 = 9443;
const PROMETHEUS_ROLE: &str = "rollscope-prometheus";
const RBAC: &str = "rbac.authorization.k8s.io";

/// Where the controller is to measure. Either proxy reaches into workloads, so neither is granted unasked.
pub(crate) struct MetricsFlags {
    pub(crate) arguments: Vec<String>,
    pub(crate) sidecars: bool,
    pub(crate) prometheus: Option<PrometheusAddress>,
}

/// In an order in which they can be applied. The webhook configurations come after what serves them.
pub(crate) fn all(namespace: &str, image: &str, measuring: &MetricsFlags) -> Vec<Value> {
    let endpoint = Endpoint::Service { namespace, name: NAME };
    let mut definition = crd::definition();
    definition.set(&["spec", "conversion"], endpoint.conversion());
    let rbac = format!("{RBAC}/v1");
    let binding = |role: &str| {
        json!({
            "roleRef": {"apiGroup": RBAC, "kind": role, "name": NAME},
            "subjects": [{"kind": "ServiceAccount", "name": NAME, "namespace": namespace}],
        })
    };
    let service = json!({"selector": labels(), "ports": [{"name": "https", "port": 443, "targetPort": "https"}]});
    let budget = json!({"maxUnavailable": 1, "selector": {"matchLabels": labels()}});
    let here = Some(namespace);
    let labelled = [
        object("v1", "ServiceAccount", here, json!({})),
        object(&rbac, "ClusterRole", None, json!({"rules": cluster_rules(measuring)})),
        object(&rbac, "ClusterRoleBinding", None, binding("ClusterRole")),
        object(&rbac, "Role", here, json!({"rules": namespace_rules()})),
        object(&rbac, "RoleBinding", here, binding("Role")),
        // Empty, for the controller to fill. A right to create Secrets cannot be limited to one name.
        object("v1", "Secret", here, json!({"metadata": {"name": SECRET}})),
        object("v1", "Service", here, json!({"spec": service})),
        object("apps/v1", "Deployment", here, json!({"spec": deployment(image, &measuring.arguments)})),
        object("policy/v1", "PodDisruptionBudget", here, json!({"spec": budget})),
        endpoint.validating(NAME),
        endpoint.mutating(NAME),
    ];
    let mut labelled = Vec::from(labelled);
    if let Some(PrometheusAddress::Service { namespace: there, name, port }) = &measuring.prometheus {
        let named = json!({"name": PROMETHEUS_ROLE});
        let rules = [rule("", "services/proxy", &["get"], &[&format!("{name}:{port}")])];
        let mut bound = binding("Role");
        json_patch::merge(&mut bound, &json!({"metadata": named, "roleRef": named}));
        labelled.push(object(&rbac, "Role", Some(there), json!({"metadata": named, "rules": rules})));
        labelled.push(object(&rbac, "RoleBinding", Some(there), bound));
    }
    let labelled = labelled.into_iter().map(|mut object| {
        object.set(&["metadata", "labels"], labels());
        object
    });
    // Uninstalling goes by the label, and these two may hold what is the user's.
    let unlabelled = [definition, object("v1", "Namespace", None, json!({"metadata": {"name": namespace}}))];
    unlabelled.into_iter().chain(labelled).collect()
}

fn labels() -> Value {
    json!({"app.kubernetes.io/name": NAME})
}

fn object(api_version: &str, kind: &str, namespace: Option<&str>, rest: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": NAME}});
    json_patch::merge(&mut object, &json!({"metadata": {"namespace": namespace}}));
    json_patch::merge(&mut object, &rest);
    object
}

fn rule(group: &str, resource: &str, verbs: &[&str], names: &[&str]) -> Value {
    let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
    if !names.is_empty() {
        rule.set(&["resourceNames"], names);
    }
    rule
}

fn cluster_rules(measuring: &MetricsFlags) -> Vec<Value> {
    let releasing = Kind::ALL.into_iter().filter_map(|kind| {
        let verbs: &[&str] = match kind {
            Kind::Rollout | Kind::StatefulSet | Kind::VirtualService | Kind::DestinationRule => {
                &["get", "list", "watch", "update"]
            }
            Kind::Deployment | Kind::Service => &["get", "list", "watch", "create", "update", "delete"],
            Kind::ReplicaSet => &["list", "watch", "create", "update", "delete"],
            Kind::ControllerRevision => &["list"],
            Kind::Pod => &["list", "delete"],
            Kind::Event => &["create"],
            _ => return None,
        };
        Some(rule(kind.names().group, kind.names().plural, verbs, &[]))
    });
    let (admission, rollouts) = ("admissionregistration.k8s.io", Kind::Rollout.names().group);
    let others = [
        rule(rollouts, "rollouts/status", &["update"], &[]),
        // To write the caBundle.
        rule("apiextensions.k8s.io", "customresourcedefinitions", &["get", "update"], &[&crd::name()]),
        rule(admission, "mutatingwebhookconfigurations", &["get", "update"], &[NAME]),
        rule(admission, "validatingwebhookconfigurations", &["get", "update"], &[NAME]),
        // To find another controller.
        rule(admission, "mutatingwebhookconfigurations", &["get"], &[STOCK_MUTATING, LOCAL_CONFIGURATION]),
        rule(admission, "validatingwebhookconfigurations", &["get"], &[STOCK_VALIDATING]),
        rule("coordination.k8s.io", "leases", &["list"], &[STOCK_LEASE]),
    ];
    let sidecars = measuring.sidecars.then(|| rule("", "pods/proxy", &["get"], &[]));
    releasing.into_iter().chain(others).chain(sidecars).collect()
}

fn namespace_rules() -> Vec<Value> {
    vec![
        rule("", "secrets", &["get", "update"], &[SECRET]),
        rule("coordination.k8s.io", "leases", &["get", "update"], &[LEASE]),
        rule("coordination.k8s.io", "leases", &["create"], &[]),
    ]
}

fn deployment(image: &str, more: &[String]) -> Value {
    let mut arguments = vec!["controller".to_owned(), "--address=$(POD_IP)".to_owned()];
    // The kubelet would expand $(NAME).
    arguments.extend(more.iter().map(|argument| argument.replace('$', "$$")));
    let probe = |period: u32, failures: u32| {
        json!({
            "httpGet": {"scheme": "HTTPS", "port": "https", "path": HEALTH_PATH},
            "periodSeconds": period, "timeoutSeconds": 5, "failureThreshold": failures,
        })
    };
    let container = json!({
        "name": "controller",
        "image": image,
        "args": arguments,
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "ports": [{"name": "https", "containerPort": PORT}],
        "startupProbe": probe(2, 60),
        "readinessProbe": probe(5, 2),
        "livenessProbe": probe(10, 6),
        // The webhook that holds workloads fails closed, so it answers until the Service has dropped the pod.
        "lifecycle": {"preStop": {"sleep": {"seconds": 5}}},
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
        },
    });
    let mut pod_labels = labels();
    pod_labels.set(&["sidecar.istio.io/inject"], "false");
    json!({
        "replicas": 2,
        "selector": {"matchLabels": labels()},
        "strategy": {"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
        "template": {
            "metadata": {"labels": pod_labels},
            "spec": {
                "serviceAccountName": NAME,
                "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                "topologySpreadConstraints": [{
                    "maxSkew": 1,
                    "topologyKey": "kubernetes.io/hostname",
                    "whenUnsatisfiable": "ScheduleAnyway",
                    "labelSelector": {"matchLabels": labels()},
                }],
                "containers": [container],
            },
        },
    })
}
