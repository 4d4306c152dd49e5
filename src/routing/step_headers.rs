//! A step's `requestHeaderModifier`, as header operations of a rule.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::match_conditions::header_key;
use super::target::RuleError;
use crate::api::{HeaderModifier, Object};

/// Any `%`, with the variable or the second `%` that it begins. Envoy rejects all routes for one unknown variable.
const PERCENT: &str = r"(?x) % (?<meant> % | (
      (DOWNSTREAM(_DIRECT)?|UPSTREAM)_(LOCAL|REMOTE)_(ADDRESS(_WITHOUT_PORT)?|PORT)
    | (DOWN|UP)STREAM_( (LOCAL|PEER)_(URI|DNS|IP)_SAN | PEER_(SUBJECT|ISSUER|CERT) | TLS_(CIPHER|GROUP|SESSION_ID|VERSION)
        | (WIRE|HEADER|DECOMPRESSED_HEADER)_BYTES_(SENT|RECEIVED) | TRANSPORT_FAILURE_REASON )
    | DOWNSTREAM_( (LOCAL|PEER)_(EMAIL|OTHERNAME)_SAN | LOCAL_SUBJECT | HANDSHAKE_DURATION
        | PEER_(FINGERPRINT_(1|256)|SERIAL|CHAIN_(FINGERPRINTS_(1|256)|SERIALS)|ISSUER_(FINGERPRINT_256|SERIAL)) )
    | UPSTREAM_( HOST(_NAME(_WITHOUT_PORT)?)? | CLUSTER(_RAW)? | PROTOCOL | REQUEST_ATTEMPT_COUNT | SERVER_NAME
        | CONNECTION_(ID|POOL_READY_DURATION) )
    | (REQUEST|RESPONSE)_(DURATION|TX_DURATION|HEADERS_BYTES) | RESPONSE_(CODE(_DETAILS)?|FLAGS(_LONG)?)
    | (CONNECTION|STREAM|TRACE|UNIQUE)_ID | (ROUTE|VIRTUAL_CLUSTER|FILTER_CHAIN|REQUESTED_SERVER)_NAME
    | BYTES_(SENT|RECEIVED) | TLS_JA[34]_FINGERPRINT | PROTOCOL | HOSTNAME | DURATION | CUSTOM_FLAGS
    | ( (START|EMIT)_TIME(_LOCAL)? | (DOWN|UP)STREAM_PEER_CERT_V_(START|END) | GRPC_STATUS ) (\([^)]*\))?
    | ( PATH | QUERY_PARAMS ) (\([^)]*\)(:[0-9]+)?)?
    | ( REQ | RESP | TRAILER | (REQUEST|RESPONSE)_(HEADER|TRAILER) | REQ_WITHOUT_QUERY | QUERY_PARAM | ENVIRONMENT | CEL
        | ((DYNAMIC|CLUSTER|UPSTREAM)_)?METADATA | (UPSTREAM_)?FILTER_STATE | PER_REQUEST_STATE | COMMON_DURATION
      ) \([^)]+\)(:[0-9]+)?
    ) % )?";

/// The modifier with every `%` doubled that Envoy would otherwise misread.
pub(super) fn escaped(modifier: &HeaderModifier) -> HeaderModifier {
    static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(PERCENT).ok());
    let mut modifier = modifier.clone();
    for header in modifier.set.iter_mut().chain(&mut modifier.add).filter(|header| header.value.contains('%')) {
        let Some(regex) = &*REGEX else { continue };
        let escape = |found: &Captures| format!("%{}", found.name("meant").map_or("%", |meant| meant.as_str()));
        header.value = regex.replace_all(&header.value, escape).into_owned();
    }
    modifier
}

/// Gives a rule's copy the step's headers. Where the rule sets one too, the step wins.
pub(super) fn apply(copy: &mut Value, modifier: &HeaderModifier, is_in_delegate: bool) -> Result<(), RuleError> {
    if sets_host(modifier) && !copy["rewrite"]["authority"].text().is_empty() {
        let cause = "it has rewrite.authority, so Istio does not let the step set the host header".into();
        return Err(RuleError { cause, remedy: "remove host from the step's requestHeaderModifier" });
    }
    // A delegate's rule has its parent's header operations only while it has none of its own.
    let is_on_destinations = is_in_delegate && copy["headers"].is_null();
    for destination in copy.get_mut("route").and_then(Value::as_array_mut).into_iter().flatten() {
        drop_overridden(destination, modifier);
        if is_on_destinations {
            modify_headers(destination, modifier);
        }
    }
    if !is_on_destinations {
        drop_overridden(copy, modifier);
        modify_headers(copy, modifier);
    }
    Ok(())
}

/// The header of the step's that `parent`, a delegating rule, would have the last word on in `copy`.
pub(super) fn overruled<'a>(copy: &Value, parent: &Value, modifier: &'a HeaderModifier) -> Option<&'a str> {
    let inherited = |field: &str| if copy[field].is_null() { &parent[field] } else { &Value::Null };
    let request = &inherited("headers")["request"];
    let parent_writes =
        |name: &&str| request["set"].fields().chain(request["add"].fields()).any(|(key, _)| is_header(key, name));
    if sets_host(modifier) && (!inherited("rewrite")["authority"].is_null() || parent_writes(&"host")) {
        return Some("host");
    }
    // Envoy removes headers before it writes any, and takes the rule's operations last if it has several destinations.
    let set = modifier.set.iter().map(|header| header.name.as_str()).filter(|_| copy["route"].items().len() > 1);
    modifier.remove.iter().map(String::as_str).chain(set).find(parent_writes)
}

fn sets_host(modifier: &HeaderModifier) -> bool {
    modifier.set.iter().any(|header| is_header(&header.name, "host"))
}

fn is_header(key: &str, name: &str) -> bool {
    key.eq_ignore_ascii_case(name) || (key.eq_ignore_ascii_case(":authority") && name.eq_ignore_ascii_case("host"))
}

/// Takes from a rule or a destination the operations that would undo the step's.
fn drop_overridden(holder: &mut Value, modifier: &HeaderModifier) {
    for verb in ["set", "add"] {
        let Some(Value::Object(headers)) = holder.pointer_mut(&format!("/headers/request/{verb}")) else { continue };
        for name in modifier.set.iter().map(|header| &header.name).chain(&modifier.remove) {
            headers.retain(|key, _| !is_header(key, name));
        }
    }
}

/// Adds the modifier to the header operations of a rule or a destination.
pub(crate) fn modify_headers(holder: &mut Value, modifier: &HeaderModifier) {
    for (verb, headers) in [("set", &modifier.set), ("add", &modifier.add)] {
        for header in headers {
            let existing = &holder["headers"]["request"][verb];
            let key = header_key(existing, &header.name);
            let value = match existing[&key].as_str() {
                Some(earlier) if verb == "add" => format!("{earlier},{}", header.value),
                _ => header.value.clone(),
            };
            holder.set(&["headers", "request", verb, &key], value);
        }
    }
    for name in &modifier.remove {
        let mut removed = holder["headers"]["request"]["remove"].items().to_vec();
        if !removed.iter().any(|existing| existing.text().eq_ignore_ascii_case(name)) {
            removed.push(name.as_str().into());
            holder.set(&["headers", "request", "remove"], removed);
        }
    }
}
