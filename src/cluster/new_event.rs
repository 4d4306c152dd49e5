//! The Events that rollscope records.
//!
//! kube's `Recorder` writes to `events.k8s.io`, and installed Roles allow only the core group.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

pub(crate) fn new_event(
    involved: ObjectReference,
    warning: bool,
    reason: &str,
    message: &str,
    now: Timestamp,
) -> Value {
    // Timestamps hold whole seconds, so the name keeps the order, as in client-go. It has room for 253 characters.
    let prefix: String = involved.name.as_deref().unwrap_or_default().chars().take(230).collect();
    let name = format!("{}.{:x}", prefix.trim_end_matches(['-', '.']), now.as_nanosecond());
    json!(Event {
        metadata: ObjectMeta { name: Some(name), namespace: involved.namespace.clone(), ..ObjectMeta::default() },
        involved_object: involved,
        type_: Some(if warning { "Warning" } else { "Normal" }.into()),
        reason: Some(reason.into()),
        message: Some(message.into()),
        source: Some(EventSource { component: Some("rollscope".into()), host: None }),
        count: Some(1),
        first_timestamp: Some(Time(now)),
        last_timestamp: Some(Time(now)),
        ..Event::default()
    })
}
