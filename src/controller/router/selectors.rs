//! What tells stable pods from canary pods: two subsets, or two Services.

use serde_json::Value;

use super::Network;
use crate::api::object::{Labels, Object};
use crate::api::params::{CANARY_SUBSET, STABLE_SUBSET};
use crate::api::write::Write;
use crate::controller::workload::owned_by;
use crate::routing::subsets::{self, ManagedSubset};
use crate::routing::{Side, SubsetNames, service};

impl Network<'_> {
    fn held(&self) -> Vec<ManagedSubset> {
        self.rule.map(subsets::written).unwrap_or_default()
    }

    fn canary_service(&self) -> Option<&Value> {
        self.snapshot.canary_service.as_ref().filter(|_| self.rule.is_none())
    }

    pub(crate) fn selectors_settled(&self) -> bool {
        self.have_settled([self.rule.unwrap_or(self.service)].into_iter().chain(self.canary_service()))
    }

    /// Whether routes may send a side's requests to this name.
    pub(super) fn defines(&self, name: &str, side: Side) -> bool {
        match (self.rule, side) {
            (Some(_), _) => self.held().iter().any(|held| held.name == name && held.side == side),
            (None, Side::Stable) => true,
            (None, Side::Canary) => self.canary_service().is_some(),
        }
    }

    pub(crate) fn selects_canary(&self) -> bool {
        self.defines(&self.target.names.canary, Side::Canary)
    }

    /// Whether the stable side's destination selects stable pods only.
    pub(crate) fn is_pinned(&self) -> bool {
        let stable = Some(self.revision(Side::Stable));
        if self.rule.is_none() {
            return service::pinned(self.service).as_deref() == stable;
        }
        let held = self.held();
        let is_pinned = |name: &str| held.iter().any(|held| held.name == name && held.revision.as_deref() == stable);
        held.iter().any(|held| is_pinned(&held.name)) && self.names_in_use(Side::Stable).all(is_pinned)
    }

    /// The object that has lost a subset or selector on which the routes rely.
    pub(crate) fn undone_selector(&self, stable_has_traffic: bool) -> Option<String> {
        let intact = self.names_in_use(Side::Canary).all(|name| self.defines(name, Side::Canary))
            && (self.is_pinned() || !stable_has_traffic);
        let object = self.rule.unwrap_or(self.service);
        (!intact).then(|| format!("{} {}", object["kind"].text(), object.name()))
    }

    /// The labels that a pod needs for a side's requests to reach it, by the object that asks for them.
    pub(crate) fn selectors(&self, side: Side) -> Vec<(String, Labels)> {
        let mut selector = service::restore(self.service)["spec"]["selector"].to_labels();
        if side == Side::Canary && self.rule.is_none() {
            let patched = self.snapshot.rollout.patched_labels();
            selector.retain(|key, _| !patched.contains_key(key));
        }
        let mut selectors = vec![(format!("Service {}", self.target.service), selector)];
        if let Some(rule) = self.rule.filter(|_| side == Side::Stable) {
            let name = &self.target.original_names.stable;
            let mut labels = subsets::labels(std::slice::from_ref(rule), &self.target, name).unwrap_or_default();
            labels.remove(self.target.label);
            selectors.push((format!("subset {name} of DestinationRule {}", rule.name()), labels));
        }
        selectors
    }

    /// Why the subsets cannot take their new names while the routes use `in_use`.
    pub(super) fn rename_refusal(&self, in_use: &SubsetNames) -> Option<String> {
        let (rule, names) = (self.rule?, &self.target.names);
        let held = self.held();
        for (key, name, side, others) in [
            (STABLE_SUBSET, &names.stable, Side::Stable, [&in_use.canary, &self.target.original_names.canary]),
            (CANARY_SUBSET, &names.canary, Side::Canary, [&in_use.stable, &self.target.original_names.stable]),
        ] {
            if others.contains(&name) || held.iter().any(|held| held.name == *name && held.side != side) {
                return Some(format!("{key}: subset {name} belongs to the release's other side; choose a new name"));
            }
        }
        let wanted = [(&names.stable, Side::Stable), (&names.canary, Side::Canary)];
        let wanted = wanted.map(|(name, side)| ManagedSubset {
            name: name.clone(),
            side,
            revision: Some(self.revision(side).into()),
        });
        let renamed = (&names.stable, &names.canary) != (&in_use.stable, &in_use.canary);
        renamed.then(|| subsets::write(rule, &self.target, &wanted, None).err().map(|refusal| refusal.to_string()))?
    }

    /// The next write that makes the selectors so. A name stays for the grace period after the routes have left it.
    ///
    /// `promoted` moves the user's own subsets from the stable revision to the canary's, for good.
    pub(crate) fn select(&self, pin: bool, canary: bool, promoted: bool) -> Result<Option<Write>, String> {
        let lingers = !self.routes_settled() || self.unrouted().is_some();
        let in_use = self.names_in_use(Side::Canary).next().is_some();
        let has_revision = !self.revision(Side::Canary).is_empty();
        // The user's own routes may give weight to a subset of the canary's name, until ours replace them.
        let has_pods = || self.snapshot.pods_of(self.revision(Side::Canary)).any(|pod| pod.is_ready());
        let may_add = !lingers || self.selects_canary() || has_pods();
        let canary = has_revision && (in_use || (canary && may_add));
        let stable = pin.then(|| self.revision(Side::Stable));
        let Some(rule) = self.rule else {
            let pinned = self.replace(self.service, service::pin(self.service, self.target.label, stable));
            return pinned.map_or_else(|| self.generate_service(canary, lingers), |write| Ok(Some(write)));
        };
        let mut wanted: Vec<ManagedSubset> = Vec::new();
        let held = self.held();
        for (side, name) in [(Side::Stable, &self.target.names.stable), (Side::Canary, &self.target.names.canary)] {
            let lingering = held.iter().filter(|held| lingers && held.side == side).map(|held| held.name.as_str());
            let current = (side == Side::Stable || canary).then_some(name.as_str());
            let mut names: Vec<&str> = lingering.chain(self.names_in_use(side)).chain(current).collect();
            names.sort_unstable();
            names.dedup();
            let revision = if side == Side::Stable { stable } else { Some(self.revision(side)) };
            let held =
                |name: &str| ManagedSubset { name: name.to_owned(), side, revision: revision.map(str::to_owned) };
            wanted.extend(names.into_iter().map(held));
        }
        let promoted = promoted.then(|| (self.revision(Side::Stable), self.revision(Side::Canary)));
        let object = subsets::write(rule, &self.target, &wanted, promoted).map_err(|refusal| refusal.to_string())?;
        Ok(self.replace(rule, object))
    }

    fn generate_service(&self, wanted: bool, lingers: bool) -> Result<Option<Write>, String> {
        let owner = &self.snapshot.stored;
        let mut generated = service::canary(
            self.service,
            &self.target,
            self.revision(Side::Canary),
            &self.snapshot.rollout.patched_labels(),
        );
        let Some(stored) = self.canary_service() else {
            generated.set(&["metadata", "ownerReferences"], owned_by(owner));
            return Ok(wanted.then(|| Write::Create(self.stamp(generated))));
        };
        match (stored.is_owned_by(owner.uid()), wanted) {
            (false, true) => Err(format!(
                "Service {} exists and is not this Rollout's; rename it, or set disableGenerateCanaryService",
                stored.name()
            )),
            (true, true) => {
                let mut updated = stored.clone();
                for field in ["selector", "ports"] {
                    updated.set(&["spec", field], generated["spec"][field].clone());
                }
                Ok(self.replace(stored, updated))
            }
            (true, false) if !lingers && !stored.is_deleting() => Ok(Some(Write::Delete(stored.clone()))),
            _ => Ok(None),
        }
    }
}
