//! The PromQL. It only selects raw samples: `rate` extrapolates, and misses a new series' first requests.

use jiff::SignedDuration;

use crate::telemetry::measured_release::{MAX_PODS, MeasuredRelease};
use crate::telemetry::totals::{CONNECTIONS, LATENCY, REQUESTS};

/// The furthest that a query looks back.
pub(super) const MAX_RANGE: SignedDuration = SignedDuration::from_hours(1);
/// The label with the pod's name, in today's scrape configurations and in older ones.
pub(super) const POD_LABELS: [&str; 2] = ["pod", "kubernetes_pod_name"];

/// JSON's escapes are all PromQL's too.
fn quoted(text: &str) -> serde_json::Value {
    text.into()
}

fn any_of<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| regex::escape(name)).collect::<Vec<_>>().join("|")
}

fn inbound(release: &MeasuredRelease) -> String {
    let namespace = quoted(&release.namespace);
    let workloads = quoted(&any_of(&release.workloads));
    format!(r#"reporter="destination",destination_workload_namespace={namespace},destination_workload=~{workloads}"#)
}

pub(super) fn counters(release: &MeasuredRelease, range: SignedDuration) -> String {
    format!(r#"{{__name__=~"{REQUESTS}|{CONNECTIONS}",{}}}[{}s]"#, inbound(release), range.as_secs())
}

/// Buckets are twenty times the data, so in a large workload they come from a sample of each revision's pods.
pub(super) fn buckets(release: &MeasuredRelease, range: SignedDuration) -> String {
    let mut selector = inbound(release);
    if release.pods.len() > MAX_PODS {
        let names = any_of(release.sample_pods(|_| false).into_iter().map(|pod| &pod.name));
        // The empty choice matches where the label has the other spelling.
        let pods = quoted(&format!("{names}|"));
        selector.extend(POD_LABELS.map(|label| format!(",{label}=~{pods}")));
    }
    format!("{LATENCY}{{{selector}}}[{}s]", range.as_secs())
}

/// Requests that callers could not deliver: no healthy upstream (UH), no such subset (NC) or no route (NR).
///
/// For the last two, `destination_service` holds the request's Host header.
pub(super) fn unanswered(release: &MeasuredRelease, range: SignedDuration) -> String {
    let services = any_of(&release.services);
    let namespace = regex::escape(&release.namespace);
    let host = quoted(&format!("({services})([.]{namespace}([.].*)?)?(:[0-9]+)?"));
    let flags = r#""(.*,)?(UH|NC|NR)(,.*)?""#;
    format!(
        r#"{REQUESTS}{{reporter="source",destination_service=~{host},response_flags=~{flags}}}[{}s]"#,
        range.as_secs()
    )
}
