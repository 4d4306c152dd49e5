//! What the console is connected to, and what the operator may do there.

use std::collections::BTreeMap;

use super::keys::Command;
use super::subject::{Key, Subject};
use crate::actions::action::Action;
use crate::api::kind::Kind;
use crate::cluster::Rights;
use crate::release::snapshot::Snapshot;

#[derive(Clone, Default)]
pub(super) struct Setting {
    pub(super) context: String,
    pub(super) operator: String,
    /// `None` is every namespace.
    pub(super) namespace: Option<String>,
    pub(super) read_only: bool,
    pub(super) simulated: bool,
    /// Empty where there is nowhere else to go.
    pub(super) contexts: Vec<String>,
    /// Listed only on request, since that is a cluster-wide call.
    pub(super) namespaces: Option<Result<Vec<String>, String>>,
    pub(super) rights: BTreeMap<String, Rights>,
}

impl Setting {
    /// Whether a key exists here at all.
    pub(super) fn offers(&self, command: Command) -> bool {
        match command {
            Command::NewRelease => self.simulated,
            Command::Context | Command::Namespace => !self.contexts.is_empty(),
            _ => true,
        }
    }

    /// The permission that a key needs on a Rollout, if the user is known to lack it.
    pub(super) fn lacks(&self, command: Command, key: &Key, snapshot: Option<&Snapshot>) -> Option<String> {
        let rights = self.rights.get(&key.namespace)?;
        match command {
            Command::Approve | Command::Jump => rights.lack_to_patch(Kind::Rollout, true, &key.name),
            Command::Rollback => {
                let workload = &snapshot?.rollout.spec.workload_ref;
                rights.lack_to_patch(workload.known_kind()?, false, &workload.name)
            }
            Command::ToggleCut | Command::TogglePause | Command::EditParams => {
                rights.lack_to_patch(Kind::Rollout, false, &key.name)
            }
            _ => None,
        }
    }

    pub(super) fn permit(&self, command: Command, subject: &Subject) -> Result<(), String> {
        let Some(snapshot) = subject.snapshot() else { return Ok(()) };
        let key = Key::new(&snapshot.rollout.metadata.namespace, &snapshot.rollout.metadata.name);
        let lack = self.lacks(command, &key, Some(snapshot));
        lack.map_or(Ok(()), |lack| Err(format!("you may not {lack} in namespace {}", key.namespace)))
    }

    /// The write that a key asks for, if it needs no more input than the key.
    pub(super) fn action(&self, command: Command, snapshot: &Snapshot) -> Option<Action> {
        match command {
            Command::Approve => Some(Action::Approve),
            Command::ToggleCut if snapshot.rollout.is_cut() => Some(Action::Uncut),
            Command::ToggleCut => Some(Action::Cut { by: self.operator.clone() }),
            Command::Rollback => Some(Action::Rollback),
            Command::TogglePause if snapshot.rollout.spec.strategy.paused => Some(Action::Resume),
            Command::TogglePause => Some(Action::Pause),
            _ => None,
        }
    }

    /// The release to propose a write on, or why none can be made.
    pub(super) fn writable<'a>(&self, subject: &'a Subject) -> Result<&'a Snapshot, String> {
        if self.read_only { Err("the console is read-only".into()) } else { subject.live() }
    }
}
