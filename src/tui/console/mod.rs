//! The console's state, and how each event changes it. No clock, terminal or network: effects go out as data.

mod keyboard;
mod mouse;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::mem;

use crossterm::event::{Event as TerminalEvent, KeyEventKind};
use jiff::{SignedDuration, Timestamp};
use ratatui::buffer::Buffer;
use ratatui::layout::{Rect, Size};

use super::aside::{Aside, Bell};
use super::dialogs::{Confirm, Dialog, Editor, Outcome, Place, StepPicker, Tracer, Typed};
use super::keys::{Command, Focus};
use super::list::List;
use super::panes::{Heard, Pane};
use super::setting::Setting;
use super::subject::{Key, Subject};
use super::tabs::TABS;
use super::theme::{Role, Theme};
use super::view::{self, Census};
use super::widgets::{Spot, Viewport};
use crate::actions::action::Proposal;
use crate::actions::pending_write::PendingWrite;
use crate::analysis::traffic::Traffic;
use crate::cluster::Rights;
use crate::cluster::feed::{ReleaseList, ReleaseLookup, WatchedRelease};

/// How long good news stays.
const GOOD_NEWS: SignedDuration = SignedDuration::from_secs(6);

pub(super) enum Event {
    Terminal(TerminalEvent),
    Tick,
    Open(Key),
    Listed(ReleaseList),
    Watched(Key, WatchedRelease),
    Measured(Key, Box<Traffic>),
    Heard(Heard),
    /// The API server's answer to [`Effect::Send`].
    Written(Key, Result<Box<PendingWrite>, String>),
    /// The answer to [`Effect::NewRelease`].
    Told(Result<String, String>),
    /// The user's rights in a namespace.
    Reviewed(String, Rights),
    Namespaces(Result<Vec<String>, String>),
}

#[derive(Debug, PartialEq)]
pub(super) enum Effect {
    Watch(Key),
    Unwatch(Key),
    Send(Box<Proposal>),
    NewRelease(Key),
    /// Ask again what the user may do in a namespace.
    Review(String),
    ListNamespaces,
    Go(Place),
    Suspend,
}

pub(super) struct Message {
    pub(super) role: Role,
    pub(super) text: String,
    at: Timestamp,
}

/// A dialog, and how far it is scrolled.
pub(super) struct Layer {
    pub(super) dialog: Box<dyn Dialog>,
    pub(super) viewport: Viewport,
}

pub(super) struct Console {
    pub(super) setting: Setting,
    pub(super) theme: Theme,
    pub(super) size: Size,
    pub(super) now: Timestamp,
    pub(super) list: List,
    /// Taken when it is first drawn after the list has changed.
    census: OnceCell<Census>,
    pub(super) subjects: BTreeMap<Key, Subject>,
    /// The release on screen; without one, the list is.
    pub(super) open: Option<Key>,
    pub(super) tab: usize,
    pub(super) tab_viewport: Viewport,
    pub(super) pane: Pane,
    /// Present if it is switched on.
    pub(super) bell: Option<Bell>,
    /// Goes out with the next frame.
    pub(super) aside: Aside,
    /// The last one has the keyboard.
    pub(super) layers: Vec<Layer>,
    pub(super) message: Option<Message>,
    /// What can be clicked in the last frame.
    spots: Vec<(Rect, Spot)>,
    /// A key that was pressed before its release had been read.
    deferred: Option<Command>,
    effects: Vec<Effect>,
    changed: bool,
    quit: bool,
}

impl Console {
    pub(super) fn new(setting: Setting, theme: Theme, size: Size, now: Timestamp) -> Console {
        Console {
            setting,
            theme,
            size,
            now,
            list: List::default(),
            census: OnceCell::new(),
            subjects: BTreeMap::new(),
            open: None,
            tab: 0,
            tab_viewport: Viewport::default(),
            pane: Pane::default(),
            bell: None,
            aside: Aside::default(),
            layers: Vec::new(),
            message: None,
            spots: Vec::new(),
            deferred: None,
            effects: Vec::new(),
            changed: true,
            quit: false,
        }
    }

    pub(super) fn has_quit(&self) -> bool {
        self.quit
    }

    /// Whether the last frame is out of date.
    pub(super) fn has_changed(&self) -> bool {
        self.changed
    }

    pub(super) fn subject(&self) -> Option<&Subject> {
        self.subjects.get(self.open.as_ref()?)
    }

    pub(super) fn census(&self) -> &Census {
        self.census.get_or_init(|| Census::of(self.list.listing.rows.iter().map(|row| row.state)))
    }

    /// The release that a key would act on.
    pub(super) fn target(&self) -> Option<Key> {
        self.open.clone().or_else(|| self.list.selected_key())
    }

    pub(super) fn focus(&self) -> Focus {
        match self.layers.last() {
            Some(layer) => layer.dialog.focus(),
            None if self.open.is_some() && self.pane.typing => Focus::Filter,
            None if self.open.is_some() => Focus::Release,
            None if self.list.typing => Focus::Filter,
            None => Focus::List,
        }
    }

    /// Draws the screen, and remembers what was in sight so that the next scroll starts from there.
    pub(super) fn frame(&mut self) -> Buffer {
        let (frame, sight) = view::draw(self);
        *(if self.open.is_some() { &mut self.tab_viewport } else { &mut self.list.viewport }) = sight.screen;
        if let Some(layer) = self.layers.last_mut() {
            layer.viewport = sight.dialog;
        }
        (self.spots, self.changed) = (sight.spots, false);
        frame
    }

    pub(super) fn update(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        self.now = now;
        self.changed |= !matches!(event, Event::Tick) || view::shows_seconds(self) || now.as_second() % 10 == 0;
        match event {
            Event::Terminal(TerminalEvent::Key(key)) if key.kind == KeyEventKind::Press => self.press(key),
            Event::Terminal(TerminalEvent::Mouse(mouse)) => self.point(mouse),
            Event::Terminal(TerminalEvent::Paste(text)) => self.type_in(Typed::Paste(&text)),
            Event::Terminal(TerminalEvent::Resize(width, height)) => self.size = Size::new(width, height),
            Event::Terminal(_) => {}
            Event::Tick => drop(self.message.take_if(|m| m.role == Role::Good && now.duration_since(m.at) > GOOD_NEWS)),
            Event::Open(key) => self.open(key),
            Event::Listed(listing) => {
                self.aside.ring |= self.bell.as_mut().is_some_and(|bell| bell.rings_for(&listing));
                self.list.follow(listing);
                self.census.take();
            }
            Event::Heard(heard) => self.pane.latest = heard,
            Event::Watched(key, watched) => self.follow(&key, watched),
            Event::Measured(key, traffic) => {
                if let Some(subject) = self.subjects.get_mut(&key) {
                    subject.measure(*traffic);
                }
            }
            Event::Written(key, result) => self.written(&key, result),
            Event::Reviewed(namespace, rights) => drop(self.setting.rights.insert(namespace, rights)),
            Event::Namespaces(listed) => self.setting.namespaces = Some(listed),
            Event::Told(Ok(text)) => self.say(Role::Good, text),
            Event::Told(Err(text)) => self.say(Role::Bad, text),
        }
        self.settle();
        mem::take(&mut self.effects)
    }

    pub(super) fn say(&mut self, role: Role, text: String) {
        self.message = Some(Message { role, text, at: self.now });
        self.changed = true;
    }

    fn show_tab(&mut self, tab: usize) {
        (self.tab, self.tab_viewport) = (tab % TABS.len(), Viewport::default());
        self.pane.start_over();
    }

    fn open(&mut self, key: Key) {
        if self.open.as_ref() != Some(&key) {
            self.show_tab(0);
        }
        self.subjects.entry(key.clone()).or_insert_with(|| {
            self.effects.push(Effect::Watch(key.clone()));
            Subject::default()
        });
        self.open = Some(key);
    }

    /// Opens the dialog of the deferred key, once the release has been read.
    fn drive(&mut self) {
        let is_read = self.subject().is_some_and(|subject| !matches!(subject.watched.release, ReleaseLookup::Loading));
        let (Some(command), Some(subject)) = (self.deferred.take_if(|_| is_read), self.subject()) else { return };
        if let Some(why) = self.setting.permit(command, subject).err().filter(|_| command.is_write()) {
            // Rights are often granted in the middle of an incident.
            self.effects.extend(self.target().map(|key| Effect::Review(key.namespace)));
            return self.say(Role::Warning, format!("Not possible: {why}"));
        }
        let dialog = || -> Result<Box<dyn Dialog>, String> {
            Ok(match subject.snapshot().and_then(|snapshot| self.setting.action(command, snapshot)) {
                Some(action) => {
                    Box::new(Confirm(action.propose(self.setting.writable(subject)?).map_err(|refusal| refusal.0)?))
                }
                None if command == Command::Jump => Box::new(StepPicker::open(&self.setting, subject)?),
                None if command == Command::Trace => Box::new(Tracer::open(subject, &self.theme)?),
                None => Box::new(Editor::open(subject, &self.theme)?),
            })
        };
        match dialog() {
            Ok(dialog) => self.carry_on(Outcome::Open(dialog)),
            Err(why) => self.say(Role::Warning, format!("Not possible: {why}")),
        }
    }

    fn follow(&mut self, key: &Key, watched: WatchedRelease) {
        let Some(subject) = self.subjects.get_mut(key) else { return };
        subject.follow(watched);
        if self.open.as_ref() == Some(key) {
            self.consult(|dialog, _, subject| dialog.follow(subject));
            self.drive();
        }
    }

    fn written(&mut self, key: &Key, result: Result<Box<PendingWrite>, String>) {
        let Some(subject) = self.subjects.get_mut(key) else { return };
        subject.sending = subject.sending.saturating_sub(1);
        let stored = result.as_ref().ok().map(|sent| sent.proposal.action.clone());
        match result {
            Ok(sent) => subject.stored.push((*sent, self.now)),
            Err(why) => self.say(Role::Bad, format!("{}: {why}", key.name)),
        }
        if self.open.as_ref() == Some(key) {
            self.consult(|dialog, _, _| stored.map_or(Outcome::Stay, |action| dialog.stored(&action)));
        }
    }

    /// Reports the writes that have shown, and stops watching what is no longer needed.
    fn settle(&mut self) {
        let mut news = None;
        self.subjects.retain(|key, subject| {
            while let Some((role, text)) = subject.settle(self.now) {
                news = Some((role, format!("{}: {text}", key.name)));
            }
            subject.listen(self.now);
            let needed = subject.is_writing() || self.open.as_ref() == Some(key);
            self.effects.extend((!needed).then(|| Effect::Unwatch(key.clone())));
            needed
        });
        if let Some((role, text)) = news {
            self.say(role, text);
        }
    }

    /// Puts something to the dialog on top, and does as it says.
    fn consult(&mut self, ask: impl FnOnce(&mut dyn Dialog, &Setting, &Subject) -> Outcome) {
        let none = Subject::default();
        let subject = self.open.as_ref().and_then(|key| self.subjects.get(key)).unwrap_or(&none);
        if let Some(outcome) = self.layers.last_mut().map(|layer| ask(&mut *layer.dialog, &self.setting, subject)) {
            self.carry_on(outcome);
        }
    }

    fn carry_on(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Stay => {}
            Outcome::Refuse(why) => self.say(Role::Warning, why),
            Outcome::Open(dialog) => {
                self.message = None;
                self.layers.push(Layer { dialog, viewport: Viewport::default() });
            }
            Outcome::Replace(dialog) => {
                self.layers.pop();
                self.carry_on(Outcome::Open(dialog));
            }
            Outcome::Close => {
                self.layers.pop();
                self.consult(|dialog, _, subject| dialog.follow(subject));
            }
            Outcome::CloseAll => self.layers.clear(),
            Outcome::Withdraw(why) => {
                self.say(Role::Warning, format!("Nothing was sent: {why}"));
                self.carry_on(Outcome::Close);
            }
            Outcome::Go(_) if self.subjects.values().any(|subject| subject.sending > 0) => {
                self.say(Role::Warning, "Not yet: a write is still being sent".into());
            }
            Outcome::Go(place) => self.effects.push(Effect::Go(place)),
            Outcome::Send(proposal) => {
                self.subjects.entry(Key::new(&proposal.namespace, &proposal.name)).or_default().sending += 1;
                self.effects.push(Effect::Send(proposal));
                self.carry_on(Outcome::Close);
            }
        }
    }
}
