//! Which version of a kind the cluster serves.
//!
//! Paths are made for the usual version, so most clusters cost no request here. Only if that is not served are the
//! others tried, on the same path. That needs no right beyond the one for the request itself.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::Method;
use kube::client::Body;
use serde_json::Value;

use super::error::ClusterError;
use super::request::Cluster;
use crate::api::convert::V1ALPHA1;
use crate::api::kind::Kind;
use crate::api::rollout::Rollout;
use crate::release::sources;

/// The version in which each kind last answered. Clones share it.
#[derive(Clone, Default)]
pub(super) struct Served(Arc<Mutex<BTreeMap<Kind, &'static str>>>);

impl Served {
    fn lock(&self) -> MutexGuard<'_, BTreeMap<Kind, &'static str>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a cluster may serve in place of the usual version, the best first.
const fn other_versions(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Rollout | Kind::BatchRelease | Kind::AdvancedStatefulSet => &["v1alpha1"],
        Kind::CloneSet | Kind::AdvancedDaemonSet => &["v1beta1"],
        Kind::VirtualService | Kind::DestinationRule => &["v1", "v1alpha3"],
        Kind::HttpRoute => &["v1beta1", "v1alpha2"],
        _ => &[],
    }
}

/// For a kind with several versions: the kind that `uri` asks for, and what follows its version.
fn split(uri: &str) -> Option<(Kind, &str)> {
    let (group, rest) = uri.strip_prefix("/apis/")?.split_once('/')?;
    let (version, rest) = rest.split_once('/')?;
    let plural = rest.split(['/', '?']).nth(if rest.starts_with("namespaces/") { 2 } else { 0 })?;
    let is_meant = |kind: &Kind| {
        let names = kind.names();
        (names.group, names.version, names.plural) == (group, version, plural) && !other_versions(*kind).is_empty()
    };
    Some((Kind::ALL.into_iter().find(is_meant)?, rest))
}

/// The 404 for a missing object names the object. That for a missing API is one of two stock phrases, or has no body.
fn is_missing_api(error: &ClusterError) -> bool {
    let phrases = ["the server could not find the requested resource", "the API server answered 404"];
    matches!(error, ClusterError::NotFound(why) if phrases.iter().any(|phrase| why.starts_with(phrase)))
}

impl Cluster {
    /// Sends a request in the version that is served. Returns the body of a successful reply, still to be read.
    pub(super) async fn open(&self, method: Method, uri: &str, body: Option<&Value>) -> Result<Body, ClusterError> {
        let Some((kind, rest)) = split(uri) else { return self.open_exactly(method, uri, body).await };
        let names = kind.names();
        // A read always begins with the usual version, so that an upgrade is noticed. A write goes to the one that
        // was read, since it may mean something else in another.
        let (first, others) = match method {
            Method::GET => (names.version, other_versions(kind)),
            _ => (self.served.lock().get(&kind).copied().unwrap_or(names.version), &[][..]),
        };
        for version in std::iter::once(first).chain(others.iter().copied()) {
            match self.open_exactly(method.clone(), &format!("/apis/{}/{version}/{rest}", names.group), body).await {
                Err(error) if is_missing_api(&error) => {}
                reply @ (Ok(_) | Err(ClusterError::NotFound(_))) => {
                    self.served.lock().insert(kind, version);
                    return reply;
                }
                failure => return failure,
            }
        }
        Err(ClusterError::not_served(kind))
    }
}

/// A Rollout from text. A long list is read much sooner without a tree for each Rollout, and only v1alpha1 needs one.
pub(super) fn rollout_of_text(json: &str) -> serde_json::Result<Rollout> {
    if json.contains(V1ALPHA1) {
        return sources::rollout(&serde_json::from_str(json)?);
    }
    serde_json::from_str(json).map(Rollout::in_effect)
}
