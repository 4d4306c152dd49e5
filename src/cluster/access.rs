//! What the user may do, so that a key can say so before it is pressed. The API server still has the last word.

use http::Method;
use k8s_openapi::api::authorization::v1::{ResourceRule, SelfSubjectRulesReview};
use serde_json::json;

use super::error::ClusterError;
use super::request::{Cluster, decode};
use crate::api::kind::Kind;
use crate::api::object::Object;

/// The user's rules in one namespace. Where they are not all known, nothing is held to be forbidden.
#[derive(Clone, Debug, Default)]
pub(crate) struct Rights(Option<Vec<ResourceRule>>);

impl Rights {
    /// The permission that is missing to patch an object or its `/status`, in the words of a Role.
    pub(crate) fn lack_to_patch(&self, kind: Kind, status: bool, name: &str) -> Option<String> {
        let names = kind.names();
        let resource = format!("{}{}", names.plural, if status { "/status" } else { "" });
        let has =
            |list: Option<&[String]>, word: &str| list.unwrap_or_default().iter().any(|it| it == word || it == "*");
        let allows = |rule: &ResourceRule| {
            let (resources, objects) = (rule.resources.as_deref(), rule.resource_names.as_deref().unwrap_or_default());
            has(Some(&rule.verbs), "patch")
                && has(rule.api_groups.as_deref(), names.group)
                && (has(resources, &resource) || status && has(resources, "*/status"))
                && (objects.is_empty() || objects.iter().any(|object| object == name))
        };
        (!self.0.as_ref()?.iter().any(allows)).then(|| format!("patch {resource}"))
    }
}

impl Cluster {
    /// Every user may ask this, and it stores nothing.
    pub(crate) async fn rights(&self, namespace: &str) -> Result<Rights, ClusterError> {
        const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
        let question = json!({"spec": {"namespace": namespace}});
        let review: SelfSubjectRulesReview = decode(&self.request(Method::POST, REVIEWS, Some(&question)).await?)?;
        Ok(Rights(review.status.filter(|status| !status.incomplete).map(|status| status.resource_rules)))
    }

    pub(crate) async fn namespaces(&self) -> Result<Vec<String>, ClusterError> {
        let list = self.find("/api/v1/namespaces").await?.unwrap_or_default();
        Ok(list["items"].items().iter().map(|namespace| namespace.name().to_owned()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_allows_only_what_it_names() {
        let allows = |resource: &str, names: &[&str], status| {
            let rule = json!({"verbs": ["patch"], "apiGroups": ["*"], "resources": [resource], "resourceNames": names});
            let rights = Rights(Some(vec![serde_json::from_value(rule).unwrap()]));
            rights.lack_to_patch(Kind::Rollout, status, "web").is_none()
        };
        assert!(allows("rollouts", &[], false) && !allows("rollouts", &[], true));
        assert!(allows("*/status", &[], true) && !allows("*/status", &[], false));
        assert!(allows("*", &["web"], true) && !allows("*", &["api"], true));
        assert_eq!(Rights::default().lack_to_patch(Kind::Rollout, true, "web"), None);
    }
}
