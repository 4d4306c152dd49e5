//! The console's state, and how each event changes it. No clock, terminal or network: effects go out as data.

use std::collections::BTreeMap;
use std::mem;

use crossterm::event::{Event as TerminalEvent, KeyEvent, KeyEventKind};
use jiff::{SignedDuration, Timestamp};
use ratatui::buffer::Buffer;
use ratatui::layout::Size;

use super::aside::{Aside, Bell};
use super::dialogs::{Confirm, Dialog, Editor, Help, Outcome, Place, PlacePicker, StepPicker, Tracer, Typed};
use super::keys::{self, Command, Focus};
use super::list::List;
use super::panes::{self, Heard, Pane};
use super::subject::{Key, Subject};
use super::tabs::TABS;
use super::theme::{Role, Theme};
use super::view;
use super::widgets::Viewport;
use crate::api::kind::Kind;
use crate::cluster::Rights;
use crate::cluster::feed::{Listing, Release, Watched};
use crate::release::action::{Action, Proposal};
use crate::release::sent::Sent;
use crate::release::snapshot::Snapshot;
use crate::release::traffic::Traffic;

/// How long good news stays. Bad news stays until a key is pressed, but not less than `GLANCE`.
const GOOD_NEWS: SignedDuration = SignedDuration::from_secs(6);
const GLANCE: SignedDuration = SignedDuration::from_secs(2);

pub(super) enum Event {
    Terminal(TerminalEvent),
    Tick,
    Open(Key),
    Listed(Listing),
    Watched(Key, Watched),
    Measured(Key, Box<Traffic>),
    Heard(Heard),
    /// The API server's answer to [`Effect::Send`].
    Written(Key, Result<Box<Sent>, String>),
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

/// What the console is connected to.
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
    /// A key that was pressed before its release had been read.
    deferred: Option<Command>,
    effects: Vec<Effect>,
    changed: bool,
    quit: bool,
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

impl Console {
    pub(super) fn new(setting: Setting, theme: Theme, size: Size, now: Timestamp) -> Console {
        Console {
            setting,
            theme,
            size,
            now,
            list: List::default(),
            subjects: BTreeMap::new(),
            open: None,
            tab: 0,
            tab_viewport: Viewport::default(),
            pane: Pane::default(),
            bell: None,
            aside: Aside::default(),
            layers: Vec::new(),
            message: None,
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
        self.changed = false;
        frame
    }

    pub(super) fn update(&mut self, event: Event, now: Timestamp) -> Vec<Effect> {
        self.now = now;
        self.changed |= !matches!(event, Event::Tick) || view::shows_seconds(self) || now.as_second() % 10 == 0;
        match event {
            Event::Terminal(TerminalEvent::Key(key)) if key.kind == KeyEventKind::Press => self.press(key),
            Event::Terminal(TerminalEvent::Paste(text)) => self.type_in(Typed::Paste(&text)),
            Event::Terminal(TerminalEvent::Resize(width, height)) => self.size = Size::new(width, height),
            Event::Terminal(_) => {}
            Event::Tick => drop(self.message.take_if(|m| m.role == Role::Good && now.duration_since(m.at) > GOOD_NEWS)),
            Event::Open(key) => self.open(key),
            Event::Listed(listing) => {
                self.aside.ring |= self.bell.as_mut().is_some_and(|bell| bell.rings_for(&listing));
                self.list.follow(listing);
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

    fn press(&mut self, key: KeyEvent) {
        self.message.take_if(|message| self.now.duration_since(message.at) >= GLANCE);
        self.deferred = None;
        match keys::command(self.focus(), key).filter(|command| self.setting.offers(*command)) {
            Some(Command::Quit) => self.quit = true,
            Some(Command::Suspend) => self.effects.push(Effect::Suspend),
            // No question is answered unseen.
            _ if !view::fits(self.size) => {}
            Some(Command::Move(motion)) if !matches!(self.focus(), Focus::Steps | Focus::Places) => {
                match (self.layers.last_mut(), &self.open) {
                    (Some(layer), _) => layer.viewport.scroll(motion),
                    (None, Some(_)) => self.pane.scroll(&mut self.tab_viewport, motion),
                    (None, None) => self.list.select(motion),
                }
            }
            Some(command) if !self.layers.is_empty() => self.consult(|d, setting, s| d.command(command, setting, s)),
            Some(Command::NumberedTab) => {
                let number = key.code.as_char().and_then(|c| c.to_digit(10)).unwrap_or(1);
                self.show_tab((number as usize).saturating_sub(1));
            }
            Some(command) => self.command(command),
            None => self.type_in(Typed::Key(key)),
        }
    }

    fn type_in(&mut self, typed: Typed) {
        match typed {
            _ if !self.layers.is_empty() => self.consult(|dialog, _, subject| dialog.typed(typed, subject)),
            _ if self.focus() != Focus::Filter => {}
            _ if self.open.is_some() => panes::edit(&mut self.pane.search, typed),
            _ => self.list.edit_filter(|filter| panes::edit(filter, typed)),
        }
    }

    fn command(&mut self, command: Command) {
        if self.open.is_some() && self.tab_command(command) {
            return;
        }
        match (command, self.target()) {
            (Command::Context, _) => self.pick(Place::Context(self.setting.context.clone())),
            (Command::Namespace, _) => {
                self.effects.push(Effect::ListNamespaces);
                self.pick(Place::Namespace(self.setting.namespace.clone()));
            }
            (Command::Help, _) => self.carry_on(Outcome::Open(Box::new(Help))),
            (Command::Filter, _) => self.list.typing = true,
            (Command::Accept, _) => self.list.typing = false,
            (Command::Back, _) if self.open.is_some() => self.open = None,
            (Command::Back, _) => {
                self.list.typing = false;
                self.list.edit_filter(String::clear);
            }
            (Command::NextTab, _) => self.show_tab(self.tab + 1),
            (Command::PreviousTab, _) => self.show_tab(self.tab + TABS.len() - 1),
            (Command::Open, Some(key)) => self.open(key),
            (Command::NewRelease, Some(key)) => self.effects.push(Effect::NewRelease(key)),
            // From the list too, a release is driven from its own screen, with its traffic in sight.
            (_, Some(key)) if command.is_write() || matches!(command, Command::EditParams | Command::Trace) => {
                self.open(key);
                self.deferred = Some(command);
                self.drive();
            }
            _ => {}
        }
    }

    fn pick(&mut self, here: Place) {
        self.carry_on(Outcome::Open(Box::new(PlacePicker::new(here))));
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
        let is_read = self.subject().is_some_and(|subject| !matches!(subject.watched.release, Release::Loading));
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

    fn follow(&mut self, key: &Key, watched: Watched) {
        let Some(subject) = self.subjects.get_mut(key) else { return };
        subject.follow(watched);
        if self.open.as_ref() == Some(key) {
            self.consult(|dialog, _, subject| dialog.follow(subject));
            self.drive();
        }
    }

    fn written(&mut self, key: &Key, result: Result<Box<Sent>, String>) {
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
