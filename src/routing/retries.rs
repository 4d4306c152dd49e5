//! The `retries` of the release's rules while it runs.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::api::{Object, Retries, params};

/// What istiod takes in `retryOn`, besides status codes.
const RETRY_CONDITIONS: &str = "5xx,gateway-error,reset,reset-before-request,connect-failure,retriable-4xx,\
    refused-stream,retriable-status-codes,retriable-headers,envoy-ratelimited,http3-post-connect-failure,cancelled,\
    deadline-exceeded,internal,resource-exhausted,unavailable";

/// What a rule's `retries` becomes; `null` is absent.
pub(super) fn during_release(retries: &Value, policy: Retries) -> Value {
    match policy {
        Retries::Drop => Value::Null,
        Retries::Keep if retries.is_null() || is_valid_policy(retries) => retries.clone(),
        // The whole object is replaced: istiod refuses `attempts: 0` beside a timeout or a condition.
        Retries::Keep | Retries::Disable => json!({"attempts": 0}),
    }
}

/// Whether the policy retries at all, and istiod would accept it.
fn is_valid_policy(retries: &Value) -> bool {
    let whole_millis = |time: &Value| {
        time.is_null() || params::duration(time.text()).is_ok_and(|time| time.subsec_nanos() % 1_000_000 == 0)
    };
    let known = |on: &str| {
        RETRY_CONDITIONS.split(',').contains(&on) || on.parse().is_ok_and(|code: u16| (100..600).contains(&code))
    };
    let retry_on = retries["retryOn"].text();
    retries["attempts"].as_i64().is_some_and(|attempts| attempts > 0)
        && whole_millis(&retries["perTryTimeout"])
        && whole_millis(&retries["backoff"])
        && (retry_on.is_empty() || retry_on.split(',').all(known))
}
