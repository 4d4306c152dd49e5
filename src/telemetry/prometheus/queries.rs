//! The PromQL. It only selects raw samples: `rate` extrapolates, and misses a new series' first requests.

use jiff::SignedDuration;

use crate::telemetry::meter::{MAX_PODS, Meter};
use crate::telemetry::reading::{CONNECTIONS, LATENCY, REQUESTS};
use crate::telemetry::scope::Scope;

/// In today's scrape configurations, and in older ones.
pub(super) const POD_LABELS: [&str; 2] = ["pod", "kubernetes_pod_name"];

/// JSON's escapes are all PromQL's too.
fn quoted(text: &str) -> serde_json::Value {
    text.into()
}

fn any_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| regex::escape(name)).collect::<Vec<_>>().join("|")
}

fn inbound(scope: &Scope) -> String {
    let (namespace, workloads) = (quoted(&scope.namespace), quoted(&any_of(&scope.workloads)));
    format!(r#"reporter="destination",destination_workload_namespace={namespace},destination_workload=~{workloads}"#)
}

pub(super) fn counters(scope: &Scope, span: SignedDuration) -> String {
    format!(r#"{{__name__=~"{REQUESTS}|{CONNECTIONS}",{}}}[{}s]"#, inbound(scope), span.as_secs())
}

/// Buckets are twenty times the data, so in a large workload they come from a sample of each revision's pods.
pub(super) fn buckets(scope: &Scope, span: SignedDuration) -> String {
    let mut selector = inbound(scope);
    if scope.targets.len() > MAX_PODS {
        // The empty choice matches where the label has the other spelling.
        let pods = quoted(&(any_of(Meter::default().choose(scope).into_iter().map(|pod| &pod.name)) + "|"));
        selector.extend(POD_LABELS.map(|label| format!(",{label}=~{pods}")));
    }
    format!("{LATENCY}{{{selector}}}[{}s]", span.as_secs())
}

/// No healthy upstream, no such subset, no route. For the last two the Service goes by the request's Host header.
pub(super) fn unanswered(scope: &Scope, span: SignedDuration) -> String {
    let (services, namespace) = (any_of(&scope.services), regex::escape(&scope.namespace));
    let host = quoted(&format!("({services})([.]{namespace}([.].*)?)?(:[0-9]+)?"));
    let flags = r#""(.*,)?(UH|NC|NR)(,.*)?""#;
    format!(
        r#"{REQUESTS}{{reporter="source",destination_service=~{host},response_flags=~{flags}}}[{}s]"#,
        span.as_secs()
    )
}
