//! Other controllers of the same Rollouts. Two would undo each other's holds and routes.

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, ensure};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::api::object::Object;
use crate::cluster::{Cluster, ClusterError};
use crate::controller::webhook::{MUTATING, VALIDATING};

pub(crate) const STOCK_MUTATING: &str = "kruise-rollout-mutating-webhook-configuration";
pub(crate) const STOCK_VALIDATING: &str = "kruise-rollout-validating-webhook-configuration";
pub(crate) const STOCK_LEASE: &str = "71ddec2c.kruise.io";
const STOCK_DEPLOYMENT: &str = "kruise-rollout-controller-manager";
/// A Lease outlives its holder, so only one that was renewed this recently counts.
const FRESH: SignedDuration = SignedDuration::from_secs(60);

/// Fails if stock Kruise Rollouts is installed or running, or if our other mode has registered `other_mode`.
pub(crate) async fn refuse(cluster: &Cluster, other_mode: &str) -> Result<()> {
    let found = stock(cluster).await.wrap_err("cannot tell whether the stock Kruise controller is installed")?;
    ensure!(
        found.is_empty(),
        "the stock Kruise Rollouts controller is in this cluster, and two controllers would fight over each release.\n\
         Let its releases finish, then remove what was found, but keep its CRDs:\n  {}",
        found.join("\n  ")
    );
    ensure!(
        cluster.find(&format!("{MUTATING}/{other_mode}")).await?.is_none(),
        "another rollscope controller has registered the webhooks {other_mode:?}; stop it, and if they stay, run \
         `kubectl delete mutatingwebhookconfiguration,validatingwebhookconfiguration {other_mode}`"
    );
    Ok(())
}

/// Each sign of the stock controller, with its remedy.
async fn stock(cluster: &Cluster) -> Result<Vec<String>, ClusterError> {
    let mut found = Vec::new();
    for (collection, name) in [(MUTATING, STOCK_MUTATING), (VALIDATING, STOCK_VALIDATING)] {
        if let Some(configuration) = cluster.find(&format!("{collection}/{name}")).await? {
            found.push(format!("kubectl delete {} {name}", configuration["kind"].text().to_lowercase()));
        }
    }
    let deployments = everywhere(cluster, "apps/v1/deployments", STOCK_DEPLOYMENT).await?;
    for deployment in deployments["items"].items().iter().filter(|deployment| deployment["spec"]["replicas"] != 0) {
        found.push(format!("kubectl -n {} scale deployment {STOCK_DEPLOYMENT} --replicas=0", deployment.namespace()));
    }
    for lease in everywhere(cluster, "coordination.k8s.io/v1/leases", STOCK_LEASE).await?["items"].items() {
        let renewed = lease["spec"]["renewTime"].text().parse::<Timestamp>();
        if renewed.is_ok_and(|renewed| Timestamp::now().duration_since(renewed) < FRESH) {
            let (namespace, holder) = (lease.namespace(), lease["spec"]["holderIdentity"].text());
            found.push(format!("stop {holder}, which renewed Lease {namespace}/{STOCK_LEASE} in the last minute"));
        }
    }
    Ok(found)
}

async fn everywhere(cluster: &Cluster, resource: &str, name: &str) -> Result<Value, ClusterError> {
    Ok(cluster.find(&format!("/apis/{resource}?fieldSelector=metadata.name%3D{name}")).await?.unwrap_or_default())
}
