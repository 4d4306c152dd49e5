//! The console with no terminal, no network and no clock, for taking its picture.

use std::sync::Arc;

use jiff::Timestamp;
use ratatui::layout::Size;

use super::{keys, svg, text};
use crate::actions::action::Proposal;
use crate::actions::pending_write::PendingWrite;
use crate::analysis::traffic::Traffic;
use crate::api::kind::Kind;
use crate::cluster::feed::{FeedHealth, ReleaseList, ReleaseLookup, WatchHealth, WatchedRelease};
use crate::release::snapshot::Snapshot;
use crate::tui::Theme;
use crate::tui::console::{Console, Effect, Event};
use crate::tui::setting::Setting;
use crate::tui::subject::Key;
use crate::view::row::Row;

pub(crate) struct Session(Console);

fn live() -> FeedHealth {
    FeedHealth([(Kind::Rollout, WatchHealth::Live)].into())
}

impl Session {
    /// On the list of a simulated cluster.
    pub(crate) fn start(namespace: &str, rows: Vec<Row>, now: Timestamp) -> Session {
        let namespace = Some(namespace.to_owned());
        let setting = Setting { context: "demo".into(), namespace, simulated: true, ..Setting::default() };
        let mut console = Console::new(setting, Theme::load(None).unwrap(), Size::new(80, 24), now);
        console
            .update(Event::Listed(ReleaseList { rows: rows.into_iter().map(Arc::new).collect(), health: live() }), now);
        Session(console)
    }

    /// Presses the keys of a script, and gives the write that they send, if any.
    pub(crate) fn press(&mut self, script: &str) -> Option<Proposal> {
        let effects: Vec<_> = keys(script).into_iter().flat_map(|key| self.0.update(key, self.0.now)).collect();
        effects.into_iter().find_map(|effect| if let Effect::Send(proposal) = effect { Some(*proposal) } else { None })
    }

    fn open(&self) -> Key {
        self.0.open.clone().unwrap()
    }

    pub(crate) fn stored(&mut self, sent: PendingWrite) {
        self.0.update(Event::Written(self.open(), Ok(Box::new(sent))), self.0.now);
    }

    /// The open release as it is at `now`.
    pub(crate) fn watched(&mut self, snapshot: Snapshot, now: Timestamp) {
        let release = ReleaseLookup::Found(Arc::new(snapshot));
        self.0.update(Event::Watched(self.open(), WatchedRelease { release, health: live() }), now);
        self.0.update(Event::Tick, now);
    }

    pub(crate) fn measured(&mut self, traffic: Traffic) {
        self.0.update(Event::Measured(self.open(), Box::new(traffic)), self.0.now);
    }

    /// Fails unless the screen holds `subject`, so that no picture is of the wrong thing.
    #[track_caller]
    pub(crate) fn picture(&mut self, width: u16, height: u16, subject: &str) -> String {
        self.0.size = Size::new(width, height);
        let frame = self.0.frame();
        assert!(text(&frame).contains(subject), "{subject:?} is not in\n{}", text(&frame));
        svg::svg(&frame)
    }
}
