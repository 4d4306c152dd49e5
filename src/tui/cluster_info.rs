//! A cluster that the console is connected to, and what the user may do there.

use std::collections::BTreeMap;

use super::keys::KeyCommand;
use super::release::{OpenRelease, ReleaseKey};
use crate::actions::{Action, Refusal, refuse};
use crate::api::Kind;
use crate::cluster::{ClusterError, Rights};
use crate::release::Snapshot;

#[derive(Default)]
pub(crate) struct ClusterInfo {
    pub(crate) context: String,
    /// Until it is, its namespace and whether it is read-only are not known.
    pub(crate) is_connected: bool,
    /// The name that a cut or a pause records.
    pub(crate) operator: String,
    /// `None` is every namespace.
    pub(crate) namespace: Option<String>,
    pub(crate) read_only: bool,
    pub(crate) simulated: bool,
    /// The builds that the demo has for each Rollout, the oldest first.
    pub(crate) demo_images: BTreeMap<String, Vec<String>>,
    /// The contexts to switch to. The demo has none.
    pub(crate) contexts: Vec<String>,
    /// Listed only on request, since that is a cluster-wide call.
    pub(crate) namespaces: Option<Result<Vec<String>, ClusterError>>,
    /// By namespace.
    pub(crate) rights: BTreeMap<String, Rights>,
}

impl ClusterInfo {
    /// Whether a key exists here at all.
    pub(crate) fn offers(&self, command: KeyCommand) -> bool {
        match command {
            KeyCommand::SwitchContext | KeyCommand::SwitchNamespace => !self.contexts.is_empty(),
            _ => true,
        }
    }

    /// The permission that a key needs, if the user is known to lack it.
    pub(crate) fn missing_permission(
        &self,
        command: KeyCommand,
        key: &ReleaseKey,
        snapshot: Option<&Snapshot>,
    ) -> Option<String> {
        let rights = self.rights.get(&key.namespace)?;
        match command {
            KeyCommand::Approve | KeyCommand::Jump => rights.missing_to_patch(Kind::Rollout, true, &key.name),
            KeyCommand::EditSteps => rights.missing_to_patch(Kind::Rollout, false, &key.name),
            KeyCommand::Rollback | KeyCommand::NewRelease | KeyCommand::Undo => {
                let workload = &snapshot?.rollout.spec.workload_ref;
                rights.missing_to_patch(workload.known_kind()?, false, &workload.name)
            }
            KeyCommand::Cut | KeyCommand::Uncut | KeyCommand::EditParams
                if snapshot.is_some_and(|snapshot| snapshot.rollout.companion.is_some()) =>
            {
                rights.missing_to_patch(Kind::IstioRouting, false, &key.name)
            }
            KeyCommand::Cut | KeyCommand::Uncut | KeyCommand::Pause | KeyCommand::Resume | KeyCommand::EditParams => {
                rights.missing_to_patch(Kind::Rollout, false, &key.name)
            }
            _ => None,
        }
    }

    pub(crate) fn check_permission(&self, command: KeyCommand, release: &OpenRelease) -> Result<(), Refusal> {
        let key = ReleaseKey::new(&self.context, &release.view.namespace, &release.view.name);
        match self.missing_permission(command, &key, release.snapshot()) {
            Some(permission) => refuse(format!("you may not {permission} in namespace {}", key.namespace)),
            None => Ok(()),
        }
    }

    /// The write that a key asks for, if it needs no more input than the key.
    pub(crate) fn action(&self, command: KeyCommand) -> Option<Action> {
        match command {
            KeyCommand::Approve => Some(Action::Approve),
            KeyCommand::Uncut => Some(Action::Uncut),
            KeyCommand::Cut => Some(Action::Cut { by: self.operator.clone() }),
            KeyCommand::Rollback => Some(Action::Rollback),
            KeyCommand::Undo => Some(Action::Undo { to: None }),
            KeyCommand::Resume => Some(Action::Resume),
            KeyCommand::Pause => Some(Action::Pause { by: self.operator.clone() }),
            _ => None,
        }
    }

    /// The snapshot to propose a write on, or why no write can be made.
    pub(crate) fn writable<'a>(&self, release: &'a OpenRelease) -> Result<&'a Snapshot, Refusal> {
        if self.read_only { refuse("the console is read-only") } else { release.live() }
    }
}
