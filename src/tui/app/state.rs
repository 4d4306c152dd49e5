//! Everything that the console knows.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use jiff::Timestamp;
use ratatui::layout::{Rect, Size};

use super::bell::Bell;
use super::event::Effect;
use crate::cluster::WatchHealth;
use crate::tui::cluster_info::ClusterInfo;
use crate::tui::dialogs::{Dialog, DialogContext, DialogOutcome};
use crate::tui::keys::{Focus, KeyCommand};
use crate::tui::list::{ContextList, ListScreen};
use crate::tui::release::{OpenRelease, ReleaseContext, ReleaseKey, TabPanel};
use crate::tui::terminal::ExtraOutput;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{ClickTarget, Viewport};

/// What a dialog over the list gets in place of a release.
static NO_RELEASE: LazyLock<OpenRelease> = LazyLock::new(OpenRelease::default);
static NO_CLUSTER: LazyLock<ClusterInfo> = LazyLock::new(ClusterInfo::default);

/// The message above the footer.
pub(crate) struct Notice {
    pub(super) role: Role,
    pub(super) text: String,
    pub(super) since: Timestamp,
}

pub(crate) struct OpenDialog {
    pub(super) dialog: Box<dyn Dialog>,
    pub(super) viewport: Viewport,
}

#[derive(Default)]
pub(crate) struct Console {
    /// One for each context of the list.
    pub(crate) clusters: Vec<ClusterInfo>,
    pub(super) opened_at: Timestamp,
    pub(crate) theme: Theme,
    pub(crate) size: Size,
    pub(crate) now: Timestamp,
    pub(super) list: ListScreen,
    /// The release on screen, and those with a write under way.
    pub(super) releases: BTreeMap<ReleaseKey, OpenRelease>,
    /// The release on screen. Without one, the list is.
    pub(crate) open: Option<ReleaseKey>,
    pub(crate) tabs: TabPanel,
    /// The last one has the keyboard.
    pub(crate) dialogs: Vec<OpenDialog>,
    pub(super) notice: Option<Notice>,
    /// Present if it is switched on.
    pub(crate) bell: Option<Bell>,
    /// Goes out with the next frame.
    pub(crate) extra_output: ExtraOutput,
    /// What can be clicked in the last frame.
    pub(super) click_targets: Vec<(Rect, ClickTarget)>,
    /// A key that was pressed before its release had been read.
    pub(super) deferred_command: Option<KeyCommand>,
    pub(super) effects: Vec<Effect>,
    pub(crate) needs_redraw: bool,
    pub(super) wants_suspend: bool,
    pub(crate) wants_quit: bool,
}

impl Console {
    pub(crate) fn new(clusters: Vec<ClusterInfo>, theme: Theme, size: Size, now: Timestamp) -> Console {
        let mut console =
            Console { clusters, opened_at: now, theme, size, now, needs_redraw: true, ..Console::default() };
        let list = |cluster: &ClusterInfo| ContextList { context: cluster.context.clone(), ..ContextList::default() };
        console.list.contexts = console.clusters.iter().map(list).collect();
        console
    }

    /// That of the release that a key would act on, or else the first.
    pub(super) fn cluster(&self) -> &ClusterInfo {
        let context = self.open.as_ref().map(|key| &*key.context).or(self.list.selected_row().map(|row| &*row.context));
        let found = self.clusters.iter().find(|cluster| Some(&*cluster.context) == context);
        found.or(self.clusters.first()).unwrap_or(&NO_CLUSTER)
    }

    pub(super) fn cluster_named(&mut self, context: &str) -> Option<&mut ClusterInfo> {
        self.clusters.iter_mut().find(|cluster| cluster.context == context)
    }

    /// `None` unless the list is of one namespace, in every context.
    pub(super) fn listed_namespace(&self) -> Option<&str> {
        self.clusters.iter().filter(|it| it.is_connected).map(|it| it.namespace.as_deref()).all_equal_value().ok()?
    }

    /// A release's name in a message. With several contexts, that alone may be any of theirs.
    pub(super) fn name_of(&self, key: &ReleaseKey) -> String {
        if self.clusters.len() > 1 { format!("{} in {}", key.name, key.context) } else { key.name.clone() }
    }

    /// The release on screen.
    pub(crate) fn release(&self) -> Option<&OpenRelease> {
        self.releases.get(self.open.as_ref()?)
    }

    /// The release that a key would act on.
    pub(super) fn target(&self) -> Option<ReleaseKey> {
        if self.open.is_some() {
            return self.open.clone();
        }
        self.list.selected_row().map(ReleaseKey::of)
    }

    /// The health of the watch behind what is on screen.
    pub(super) fn health(&self) -> &WatchHealth {
        self.release().map_or(&self.list.all.health, |release| &release.watched.health).overall()
    }

    pub(super) fn focus(&self) -> Focus {
        if let Some(top) = self.dialogs.last() {
            return top.dialog.focus();
        }
        let (search, screen) = match self.open {
            Some(_) => (&self.tabs.search, Focus::Release),
            None => (&self.list.filter, Focus::List),
        };
        if search.is_typing { Focus::Filter } else { screen }
    }

    /// `None` until the release on screen has been read.
    pub(super) fn release_context(&self) -> Option<ReleaseContext<'_>> {
        let release = self.release()?;
        Some(ReleaseContext {
            theme: &self.theme,
            snapshot: release.snapshot()?,
            view: &release.view,
            chart_marks: &release.chart_marks.all,
            now: self.now,
            terminal_width: self.size.width,
        })
    }

    pub(super) fn dialog_context(&self) -> DialogContext<'_> {
        let release = self.release().unwrap_or(&NO_RELEASE);
        DialogContext { theme: &self.theme, cluster: self.cluster(), release, now: self.now }
    }

    pub(super) fn notify(&mut self, role: Role, text: String) {
        self.notice = Some(Notice { role, text, since: self.now });
        self.needs_redraw = true;
    }

    pub(super) fn open_release(&mut self, key: ReleaseKey) {
        if !self.releases.contains_key(&key) {
            self.releases.insert(key.clone(), OpenRelease::default());
            self.effects.push(Effect::Watch(key.clone()));
        }
        self.open = Some(key);
    }

    pub(super) fn close_release(&mut self) {
        self.open = None;
        self.tabs = TabPanel::default();
    }

    pub(super) fn open_dialog(&mut self, dialog: Box<dyn Dialog>) {
        self.notice = None;
        self.dialogs.push(OpenDialog { dialog, viewport: Viewport::default() });
    }

    fn close_dialog(&mut self) {
        self.dialogs.pop();
        self.call_dialog(|dialog, context| dialog.refresh(context));
    }

    /// Calls the dialog on top, if there is one, and does what it asks for.
    pub(super) fn call_dialog(&mut self, call: impl FnOnce(&mut dyn Dialog, &DialogContext) -> DialogOutcome) {
        // It is taken off the stack for the call, since the context borrows the console.
        let Some(mut top) = self.dialogs.pop() else { return };
        let outcome = call(top.dialog.as_mut(), &self.dialog_context());
        self.dialogs.push(top);
        self.apply_outcome(outcome);
    }

    fn apply_outcome(&mut self, outcome: DialogOutcome) {
        match outcome {
            DialogOutcome::Stay => {}
            DialogOutcome::Warn(why) => self.notify(Role::Warning, why),
            DialogOutcome::Open(dialog) => self.open_dialog(dialog),
            DialogOutcome::Replace(dialog) => {
                self.dialogs.pop();
                self.open_dialog(dialog);
            }
            DialogOutcome::Close => self.close_dialog(),
            DialogOutcome::CloseAll => self.dialogs.clear(),
            DialogOutcome::Withdraw(why) => {
                self.notify(Role::Warning, format!("Nothing was sent: {why}"));
                self.close_dialog();
            }
            DialogOutcome::Send(proposal) => {
                let Some(key) = self.open.clone() else { return };
                self.releases.entry(key.clone()).or_default().unanswered_writes += 1;
                self.effects.push(Effect::Send(key, proposal));
                self.close_dialog();
            }
            DialogOutcome::ShowLogs(pod) => {
                self.tabs.open_logs(pod);
                self.close_dialog();
            }
            DialogOutcome::TryChecks(snapshot) => self.effects.push(Effect::TryChecks(snapshot)),
            DialogOutcome::Switch(_) if self.releases.values().any(|release| release.unanswered_writes > 0) => {
                self.notify(Role::Warning, "Cannot switch yet: your last change is still being sent".into());
            }
            DialogOutcome::Switch(target) => self.effects.push(Effect::Switch(target)),
        }
    }
}
