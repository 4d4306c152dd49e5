//! What can happen to the console, and what it can ask the driver to do.

use crate::actions::action::Proposal;
use crate::actions::pending_write::PendingWrite;
use crate::analysis::traffic::Traffic;
use crate::cluster::feed::{ReleaseList, WatchedRelease};
use crate::cluster::{ClusterError, Rights};
use crate::tui::dialogs::dialog::SwitchTarget;
use crate::tui::release::key::ReleaseKey;
use crate::tui::release::tabs::feed::FeedData;
use crate::tui::theme::Role;

pub(crate) enum ConsoleEvent {
    Terminal(crossterm::event::Event),
    /// A second has passed.
    Tick,
    Open(ReleaseKey),
    Listed(ReleaseList),
    Watched(ReleaseKey, WatchedRelease),
    Measured(ReleaseKey, Box<Traffic>),
    /// From the feed of the open tab.
    TabData(FeedData),
    /// The answer to [`Effect::Send`].
    Written(ReleaseKey, Result<Box<PendingWrite>, ClusterError>),
    /// The answer to [`Effect::ReviewRights`].
    RightsReviewed {
        namespace: String,
        rights: Rights,
    },
    /// The answer to [`Effect::ListNamespaces`].
    NamespacesListed(Result<Vec<String>, ClusterError>),
    /// Something to tell the user.
    Notice(Role, String),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    Watch(ReleaseKey),
    Unwatch(ReleaseKey),
    Send(Box<Proposal>),
    /// Only the demo can.
    StartRelease(ReleaseKey),
    /// Ask again what the user may do in this namespace.
    ReviewRights(String),
    ListNamespaces,
    Switch(SwitchTarget),
}
