//! The console with no terminal, no network and no clock, for taking its picture.

use std::sync::Arc;

use jiff::Timestamp;
use ratatui::layout::Size;

use super::{script, svg};
use crate::actions::{PendingWrite, Proposal};
use crate::analysis::{ListTraffic, Traffic};
use crate::api::Kind;
use crate::cluster::feed::FeedHealth;
use crate::cluster::{ReleaseList, ReleaseLookup, WatchHealth, WatchedRelease};
use crate::release::Snapshot;
use crate::tui::app::event::{ConsoleEvent, Effect};
use crate::tui::app::state::Console;
use crate::tui::app::{draw, update};
use crate::tui::cluster_info::ClusterInfo;
use crate::tui::release::ReleaseKey;
use crate::tui::theme::Theme;
use crate::view::Row;

pub(crate) struct ScreenshotConsole(Console);

fn live() -> FeedHealth {
    FeedHealth([(Kind::Rollout, WatchHealth::Live)].into())
}

impl ScreenshotConsole {
    /// On the list of a simulated cluster.
    pub(crate) fn start(namespace: &str, rows: Vec<Row>, now: Timestamp) -> ScreenshotConsole {
        let namespace = Some(namespace.to_owned());
        let cluster = ClusterInfo {
            context: "demo".into(),
            is_connected: true,
            namespace,
            simulated: true,
            ..ClusterInfo::default()
        };
        let mut console = Console::new(vec![cluster], Theme::load(None).unwrap(), Size::new(80, 24), now);
        let list = ReleaseList { rows: rows.into_iter().map(Arc::new).collect(), health: live() };
        update::update(&mut console, ConsoleEvent::Listed("demo".into(), list), now);
        ScreenshotConsole(console)
    }

    fn event(&mut self, event: ConsoleEvent) -> Vec<Effect> {
        let now = self.0.now;
        update::update(&mut self.0, event, now)
    }

    /// Presses the keys of a script, and gives the write that they send, if any.
    pub(crate) fn press(&mut self, script: &str) -> Option<Proposal> {
        let effects: Vec<_> = script::keys(script).into_iter().flat_map(|key| self.event(key)).collect();
        effects
            .into_iter()
            .find_map(|effect| if let Effect::Send(_, proposal) = effect { Some(*proposal) } else { None })
    }

    fn open(&self) -> ReleaseKey {
        self.0.open.clone().unwrap()
    }

    pub(crate) fn stored(&mut self, sent: PendingWrite) {
        self.event(ConsoleEvent::Written(self.open(), Ok(Box::new(sent))));
    }

    /// The open release as it is at `now`.
    pub(crate) fn watched(&mut self, snapshot: Snapshot, now: Timestamp) {
        self.0.now = now;
        let release = ReleaseLookup::Found(Arc::new(snapshot));
        self.event(ConsoleEvent::Watched(self.open(), WatchedRelease { release, health: live() }));
        self.event(ConsoleEvent::Tick);
    }

    pub(crate) fn list_measured(&mut self, traffic: ListTraffic, now: Timestamp) {
        self.0.now = now;
        self.event(ConsoleEvent::ListMeasured("demo".into(), traffic));
    }

    pub(crate) fn measured(&mut self, traffic: Traffic) {
        self.event(ConsoleEvent::Measured(self.open(), Box::new(traffic)));
    }

    /// Fails unless the screen shows `wanted`, so that no picture is of the wrong thing.
    #[track_caller]
    pub(crate) fn picture(&mut self, width: u16, height: u16, wanted: &str) -> String {
        self.0.size = Size::new(width, height);
        let frame = draw::frame(&mut self.0);
        assert!(script::text(&frame).contains(wanted), "{wanted:?} is not in\n{}", script::text(&frame));
        svg::svg(&frame)
    }
}
