//! What can happen to the console, and what it can ask the driver to do.

use crate::actions::{PendingWrite, Proposal};
use crate::analysis::{ListTraffic, Traffic};
use crate::api::{CheckValue, Labels};
use crate::cluster::{ClusterError, ReleaseList, Rights, WatchedRelease};
use crate::release::Snapshot;
use crate::tui::cluster_info::ClusterInfo;
use crate::tui::dialogs::SwitchTarget;
use crate::tui::release::{FeedData, ReleaseKey};
use crate::tui::theme::Role;

pub(crate) enum ConsoleEvent {
    Terminal(crossterm::event::Event),
    /// A second has passed.
    Tick,
    Open(ReleaseKey),
    Connected(Box<ClusterInfo>),
    /// Both have the name of their context.
    Listed(String, ReleaseList),
    ListMeasured(String, ListTraffic),
    Watched(ReleaseKey, WatchedRelease),
    Measured(ReleaseKey, Box<Traffic>),
    /// From the feed of the open tab.
    TabData(FeedData),
    /// The answer to [`Effect::Send`].
    Written(ReleaseKey, Result<Box<PendingWrite>, ClusterError>),
    /// The answer to [`Effect::ReviewRights`].
    RightsReviewed(ReleaseKey, Rights),
    /// The answer to [`Effect::ListNamespaces`].
    NamespacesListed(String, Result<Vec<String>, ClusterError>),
    /// The answer to [`Effect::TryChecks`], with the parameters that were tried.
    ChecksTried(Labels, Vec<CheckValue>),
    /// Something to tell the user.
    Notice(Role, String),
}

#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    Watch(ReleaseKey),
    Unwatch(ReleaseKey),
    Send(ReleaseKey, Box<Proposal>),
    /// Ask again what the user may do in the namespace of this release.
    ReviewRights(ReleaseKey),
    /// Those of this context.
    ListNamespaces(String),
    TryChecks(Box<Snapshot>),
    Switch(SwitchTarget),
}
