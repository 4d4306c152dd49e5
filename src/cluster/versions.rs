//! The API versions in which a cluster may serve a kind.

use crate::api::{Kind, Rollout, V1ALPHA1};
use crate::release::sources;

/// The best first. They are tried in turn, since discovery would add a request to every start.
pub(super) fn candidates(kind: Kind) -> impl Iterator<Item = &'static str> {
    let others: &[&str] = match kind {
        Kind::Rollout | Kind::BatchRelease | Kind::AdvancedStatefulSet => &["v1alpha1"],
        Kind::CloneSet | Kind::AdvancedDaemonSet => &["v1beta1"],
        Kind::VirtualService | Kind::DestinationRule => &["v1", "v1alpha3"],
        Kind::HttpRoute => &["v1beta1", "v1alpha2"],
        _ => &[],
    };
    std::iter::once(kind.names().version).chain(others.iter().copied())
}

/// A Rollout of either version, as [`Rollout::in_effect`] gives it.
///
/// A long list is read much sooner without a JSON tree for each Rollout, and only v1alpha1 needs one.
pub(super) fn parse_rollout(json: &str) -> serde_json::Result<Rollout> {
    if json.contains(V1ALPHA1) {
        return sources::rollout(&serde_json::from_str(json)?);
    }
    serde_json::from_str(json).map(Rollout::in_effect)
}
