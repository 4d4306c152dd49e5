//! First steps for a workload of a given size. Each but the last waits for approval.

use serde_json::{Value, json};

/// Stock Kruise lets a step that routes replace at most half of the pods, and never grows a count that follows a
/// percentage. These steps keep to both, so they suit every controller.
pub(super) fn for_replicas(replicas: u32, is_routed: bool) -> Vec<Value> {
    let plan: &[(Value, &str)] = match replicas {
        ..=9 => &[(json!(1), "10%"), (json!("50%"), "50%")],
        10..=39 => &[(json!(1), "5%"), (json!("25%"), "25%"), (json!("50%"), "50%")],
        _ => &[(json!("5%"), "5%"), (json!("25%"), "25%"), (json!("50%"), "50%")],
    };
    let step = |(pods, traffic): &(Value, &str)| {
        if is_routed { json!({"replicas": pods, "traffic": traffic}) } else { json!({"replicas": pods}) }
    };
    // Of one or two pods, half is one too, so only the traffic can grow.
    let wanted = if replicas <= 2 && !is_routed { 1 } else { plan.len() };
    plan.iter().take(wanted).map(step).chain([all_pods()]).collect()
}

pub(super) fn all_pods() -> Value {
    json!({"replicas": "100%"})
}
