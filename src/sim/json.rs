//! The times and numbers of stored objects.

use jiff::Timestamp;
use serde_json::Value;

use crate::api::Object;

pub(super) fn after(time: Timestamp, seconds: i64) -> Timestamp {
    time.checked_add(jiff::SignedDuration::from_secs(seconds)).unwrap_or(Timestamp::MAX)
}

/// A time as the API server stores it, in whole seconds.
pub(super) fn api_time(time: Timestamp) -> String {
    Timestamp::from_second(time.as_second()).unwrap_or(time).to_string()
}

/// A number that is absent when it is zero.
pub(super) fn count(value: &Value) -> i64 {
    value.as_i64().unwrap_or(0)
}

pub(super) fn with(object: &Value, path: &[&str], value: impl Into<Value>) -> Value {
    let mut object = object.clone();
    object.set(path, value);
    object
}
