//! Who the user is and what they may do, so that a key can say so before it is pressed.
//!
//! The API server still has the last word. Every user may ask for these reviews, and they store nothing.

use std::time::Duration;

use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::authorization::v1::{ResourceRule, SelfSubjectRulesReview};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{ListParams, PostParams};
use kube::{Api, ResourceExt};

use super::client::Cluster;
use super::error::ClusterError;
use super::timeout::{with_timeout, within};
use crate::api::Kind;

/// A write does not wait longer than this to learn who makes it.
const USERNAME_TIMEOUT: Duration = Duration::from_secs(2);

/// The user's RBAC rules in one namespace. Where they are not all known, nothing counts as forbidden.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rights(Option<Vec<ResourceRule>>);

impl Rights {
    pub(crate) async fn read(cluster: &Cluster, namespace: &str) -> Result<Rights, ClusterError> {
        let mut review = SelfSubjectRulesReview::default();
        review.spec.namespace = Some(namespace.to_owned());
        let review = with_timeout(Api::all(cluster.client().clone()).create(&PostParams::default(), &review)).await?;
        match review.status {
            Some(status) if !status.incomplete => Ok(Rights(Some(status.resource_rules))),
            _ => Ok(Rights(None)),
        }
    }

    /// The permission that is missing to patch an object or its `/status`, in the words of a Role.
    pub(crate) fn missing_to_patch(&self, kind: Kind, status: bool, name: &str) -> Option<String> {
        let resource = format!("{}{}", kind.names().plural, if status { "/status" } else { "" });
        let covers = |list: &[String], word: &str| list.iter().any(|entry| entry == word || entry == "*");
        for rule in self.0.as_ref()? {
            let resources = rule.resources.as_deref().unwrap_or_default();
            let names = rule.resource_names.as_deref().unwrap_or_default();
            if covers(&rule.verbs, "patch")
                && covers(rule.api_groups.as_deref().unwrap_or_default(), kind.names().group)
                && (covers(resources, &resource) || status && covers(resources, "*/status"))
                && (names.is_empty() || names.iter().any(|allowed| allowed == name))
            {
                return None;
            }
        }
        Some(format!("patch {resource}"))
    }
}

pub(crate) async fn namespaces(cluster: &Cluster) -> Result<Vec<String>, ClusterError> {
    let list = with_timeout(cluster.dynamic_api::<Namespace>().list(&ListParams::default())).await?;
    Ok(list.iter().map(ResourceExt::name_any).collect())
}

/// The user's name as the API server knows it. Servers before 1.28 do not tell.
pub(crate) async fn operator(cluster: &Cluster) -> String {
    let api = Api::all(cluster.client().clone());
    let review = within(USERNAME_TIMEOUT, api.create(&PostParams::default(), &SelfSubjectReview::default())).await;
    review.ok().and_then(|review| review.status?.user_info?.username).unwrap_or_else(local_username)
}

/// Who is at the keyboard, if the API server does not say. It is for colleagues to read, and proves nothing.
pub(crate) fn local_username() -> String {
    match std::env::var("USER") {
        Ok(user) if !user.is_empty() => user,
        _ => "an operator".into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_rule_allows_only_what_it_names() {
        let allows = |resource: &str, names: &[&str], status| {
            let rule = json!({"verbs": ["patch"], "apiGroups": ["*"], "resources": [resource], "resourceNames": names});
            let rights = Rights(Some(vec![serde_json::from_value(rule).unwrap()]));
            rights.missing_to_patch(Kind::Rollout, status, "web").is_none()
        };
        assert!(allows("rollouts", &[], false) && !allows("rollouts", &[], true));
        assert!(allows("*/status", &[], true) && !allows("*/status", &[], false));
        assert!(allows("*", &["web"], true) && !allows("*", &["api"], true));
        assert_eq!(Rights::default().missing_to_patch(Kind::Rollout, true, "web"), None);
    }
}
