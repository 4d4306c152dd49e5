//! A release that the console watches: the open one, or one whose write has yet to show.

use std::fmt;

use jiff::Timestamp;

use super::marks::Marks;
use super::theme::Role;
use crate::actions::pending_write::{OBSERVE_TIMEOUT, PendingWrite};
use crate::analysis::VerdictScope;
use crate::analysis::traffic::Traffic;
use crate::cluster::feed::{ReleaseLookup, WatchHealth, WatchedRelease};
use crate::release::snapshot::Snapshot;
use crate::release::unresponsive::ResponseTimer;
use crate::view::release::ReleaseView;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Key {
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Key {
    pub(super) fn new(namespace: &str, name: &str) -> Key {
        Key { namespace: namespace.to_owned(), name: name.to_owned() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

#[derive(Default)]
pub(super) struct Subject {
    pub(super) watched: WatchedRelease,
    /// Meaningful while there is a [`Subject::snapshot`].
    pub(super) view: ReleaseView,
    /// Writes that the API server has not answered.
    pub(super) sending: usize,
    /// Writes that it has stored, and when.
    pub(super) stored: Vec<(PendingWrite, Timestamp)>,
    pub(super) silence: ResponseTimer,
    pub(super) marks: Marks,
}

impl Subject {
    pub(super) fn snapshot(&self) -> Option<&Snapshot> {
        match &self.watched.release {
            ReleaseLookup::Found(snapshot) => Some(snapshot),
            _ => None,
        }
    }

    /// The release as it is now. Nothing is proposed or sent on an old picture.
    pub(super) fn live(&self) -> Result<&Snapshot, String> {
        match (&self.watched.release, self.watched.health.overall()) {
            (_, WatchHealth::Absent(why) | WatchHealth::Forbidden(why)) | (ReleaseLookup::Unavailable(why), _) => {
                Err(why.clone())
            }
            (_, WatchHealth::Stale { reason, .. }) => Err(format!("what is shown may be out of date ({reason})")),
            (ReleaseLookup::Found(snapshot), WatchHealth::Live) => Ok(snapshot),
            _ => Err("the release is still being read".into()),
        }
    }

    /// The release however old, which will do for reading; or why there is none.
    pub(super) fn last_seen(&self) -> Result<&Snapshot, String> {
        self.snapshot().map_or_else(|| self.live(), Ok)
    }

    pub(super) fn follow(&mut self, watched: WatchedRelease) {
        let before = self.verdict_scope();
        self.watched = watched;
        let mut traffic = std::mem::take(&mut self.view.traffic);
        traffic.verdict.take_if(|_| self.verdict_scope() != before);
        self.view =
            self.snapshot().map(|snapshot| ReleaseView { traffic, ..ReleaseView::of(snapshot) }).unwrap_or_default();
    }

    fn verdict_scope(&self) -> Option<VerdictScope> {
        VerdictScope::of(&self.snapshot()?.rollout)
    }

    pub(super) fn measure(&mut self, traffic: Traffic) {
        self.view.traffic = traffic;
    }

    pub(super) fn is_writing(&self) -> bool {
        self.sending > 0 || !self.stored.is_empty()
    }

    /// Notes whether the controller keeps up, and when the release moves. Only a live watch can tell.
    pub(super) fn listen(&mut self, now: Timestamp) {
        let (mut silence, mut marks) = (std::mem::take(&mut self.silence), std::mem::take(&mut self.marks));
        let rollout = self.live().ok().map(|snapshot| &snapshot.rollout);
        silence.follow(rollout, !self.stored.is_empty(), now);
        marks.follow(rollout, now);
        (self.silence, self.marks) = (silence, marks);
    }

    /// Takes out a write whose effect the watch shows or that is overdue, and says which.
    pub(super) fn settle(&mut self, now: Timestamp) -> Option<(Role, String)> {
        let rollout = self.snapshot().map(|snapshot| &snapshot.rollout);
        let outcome = |(sent, at): &(PendingWrite, Timestamp)| match rollout.and_then(|rollout| sent.outcome(rollout)) {
            Some(Ok(done)) => Some((Role::Good, done)),
            Some(Err(why)) => Some((Role::Bad, why)),
            None => (now.duration_since(*at).unsigned_abs() >= OBSERVE_TIMEOUT)
                .then(|| (Role::Warning, sent.overdue(rollout))),
        };
        let (index, outcome) = self.stored.iter().enumerate().find_map(|(i, write)| Some((i, outcome(write)?)))?;
        self.stored.remove(index);
        Some(outcome)
    }
}
