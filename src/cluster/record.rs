//! Events on a Rollout, and who to name in them.

use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::request::{Cluster, decode, within};
use crate::api::kind::Kind;
use crate::api::object::Object;

/// A write does not wait longer than this for its bookkeeping.
const BRIEFLY: Duration = Duration::from_secs(2);

/// An Event about the object that `involved` refers to.
pub(crate) fn event_object(involved: &Value, warning: bool, reason: &str, message: &str, now: Timestamp) -> Value {
    // Timestamps hold whole seconds, so the name keeps the order, as in client-go. It has room for 253 characters.
    let prefix: String = involved["name"].text().chars().take(230).collect();
    let name = format!("{}.{:x}", prefix.trim_end_matches(['-', '.']), now.as_nanosecond());
    let time = now.strftime("%FT%TZ").to_string();
    json!({
        "apiVersion": Kind::Event.api_version(),
        "kind": Kind::Event.names().kind,
        "metadata": {"name": name, "namespace": involved["namespace"]},
        "involvedObject": involved,
        "type": if warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": message,
        "source": {"component": "rollscope"},
        "count": 1,
        "firstTimestamp": time,
        "lastTimestamp": time,
    })
}

impl Cluster {
    /// The user's name as the API server knows it. Servers before 1.28 do not tell.
    pub(super) async fn username(&self) -> Option<String> {
        let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
        let asked = self.request(Method::POST, "/apis/authentication.k8s.io/v1/selfsubjectreviews", Some(&review));
        let reply: Value = decode(&within(BRIEFLY, asked).await.ok()?).ok()?;
        reply["status"]["userInfo"]["username"].as_str().map(str::to_owned)
    }

    /// The write that this tells of has been made, so a refusal is no failure.
    pub(super) async fn record(&self, rollout: &Value, reason: &str, message: &str) {
        let involved = json!({
            "apiVersion": rollout["apiVersion"],
            "kind": rollout["kind"],
            "namespace": rollout.namespace(),
            "name": rollout.name(),
            "uid": rollout.uid(),
        });
        let event = event_object(&involved, false, reason, message, Timestamp::now());
        drop(within(BRIEFLY, self.create(&event)).await);
    }
}
