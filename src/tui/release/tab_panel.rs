//! The panel of tabs: which one is open, and its search, scrolling and zoom.

use ratatui::layout::{Margin, Rect};
use ratatui::text::Line;

use super::context::ReleaseContext;
use super::tabs::{self, TABS, TabContent, TabFeed, TextPage};
use crate::cluster::Cluster;
use crate::release::Snapshot;
use crate::tui::keys::{KeyCommand, Motion};
use crate::tui::theme::Role;
use crate::tui::widgets::{Canvas, ClickTarget, SearchBox, Viewport, cells, gap, icon};

/// How the titles show. From the widest to the narrowest.
#[derive(Clone, Copy, PartialEq)]
enum TitleStyle {
    Spaced,
    /// One space apart, and with only the icon of a badge. Nine fit into 80 columns.
    Close,
    Number,
}

pub(crate) struct TabPanel {
    /// Into [`TABS`].
    pub(crate) index: usize,
    content: TabContent,
    pub(crate) feed: TabFeed,
    pub(crate) viewport: Viewport,
    pub(crate) search: SearchBox,
    /// The tab has the whole screen.
    pub(crate) is_zoomed: bool,
}

impl Default for TabPanel {
    fn default() -> TabPanel {
        let (feed, viewport, search) = Default::default();
        TabPanel { index: 0, content: (TABS[0].open)(), feed, viewport, search, is_zoomed: false }
    }
}

impl TabPanel {
    /// Opens a tab afresh, and stops the feed of the one before.
    pub(crate) fn open(&mut self, index: usize) {
        if let Some(tab) = TABS.get(index) {
            *self = TabPanel { index, content: (tab.open)(), is_zoomed: self.is_zoomed, ..TabPanel::default() };
        }
    }

    pub(crate) fn open_logs(&mut self, pod: String) {
        let (index, content) = tabs::logs_of(pod);
        self.open(index);
        self.content = content;
    }

    pub(crate) fn sync_feed(&mut self, cluster: &Cluster, snapshot: &Snapshot) {
        if let TabContent::Text(tab) = &mut self.content {
            tab.sync_feed(&mut self.feed, cluster, snapshot);
        }
    }

    /// The open tab's text as the search leaves it, if it is a tab of text.
    pub(crate) fn page(&self, context: &ReleaseContext) -> Option<TextPage> {
        let TabContent::Text(tab) = &self.content else { return None };
        Some(tab.page(context, &self.feed).search(context.theme, &self.search.text))
    }

    /// Returns false if the command is not for the tabs.
    pub(crate) fn command(&mut self, command: KeyCommand) -> bool {
        match command {
            KeyCommand::NextTab => self.open((self.index + 1) % TABS.len()),
            KeyCommand::PreviousTab => self.open((self.index + TABS.len() - 1) % TABS.len()),
            KeyCommand::Zoom => self.is_zoomed = !self.is_zoomed,
            KeyCommand::Switch => {
                let TabContent::Text(tab) = &mut self.content else { return false };
                tab.switch();
                self.viewport = Viewport::default();
            }
            KeyCommand::Filter => self.search.is_typing = matches!(self.content, TabContent::Text(_)),
            KeyCommand::Accept => self.search.is_typing = false,
            KeyCommand::Back if self.search.is_active() => self.search = SearchBox::default(),
            KeyCommand::Back if self.is_zoomed => self.is_zoomed = false,
            _ => return false,
        }
        true
    }

    pub(crate) fn scroll(&mut self, motion: Motion) {
        self.viewport.scroll(motion);
        if self.viewport.top + self.viewport.page >= self.viewport.total {
            self.feed.frozen = None;
        } else if self.feed.frozen.is_none() {
            self.feed.frozen = self.feed.latest.clone();
        }
    }

    pub(super) fn draw(&self, canvas: &mut Canvas, area: Rect, context: &ReleaseContext) -> Viewport {
        let inside = canvas.panel(area, Role::Border, Line::default());
        self.draw_titles(canvas, area, context);
        let viewport = match &self.content {
            TabContent::Drawn(draw) => draw(canvas, inside, context, self.viewport.top),
            TabContent::Text(tab) => {
                let page = tab.page(context, &self.feed).search(context.theme, &self.search.text);
                canvas.bottom_left(area, page.hints(context.theme));
                page.draw(canvas, inside, &self.search, self.feed.frozen.is_some(), self.viewport.top)
            }
        };
        canvas.scroll_position(area, viewport);
        viewport
    }

    /// On the panel's top border. Where the titles do not fit, they move closer, and then show only their number.
    fn draw_titles(&self, canvas: &mut Canvas, panel: Rect, context: &ReleaseContext) {
        let border = Rect { height: panel.height.min(1), ..panel }.inner(Margin::new(1, 0));
        let width = |titles: &[Line]| cells(titles.iter().map(Line::width).sum());
        let [spaced, close, numbers] =
            [TitleStyle::Spaced, TitleStyle::Close, TitleStyle::Number].map(|style| self.titles(context, style));
        let titles = [spaced, close].into_iter().find(|titles| width(titles) <= border.width).unwrap_or(numbers);
        let mut x = border.x + u16::from(width(&titles) < border.width);
        for (index, title) in titles.into_iter().enumerate() {
            let area = Rect { x, width: cells(title.width()), ..border }.intersection(border);
            canvas.clear(area);
            canvas.draw(area, title);
            canvas.click_targets.push((area, ClickTarget::Tab(index)));
            x = area.right();
        }
    }

    fn titles(&self, context: &ReleaseContext, style: TitleStyle) -> Vec<Line<'static>> {
        let theme = context.theme;
        let mut titles = Vec::new();
        for (index, tab) in TABS.iter().enumerate() {
            let is_open = index == self.index;
            let role = |closed| if is_open { Role::Brand } else { closed };
            let (number, badge) = (theme.span(role(Role::Accent), (index + 1).to_string()), (tab.badge)(context));
            let name = theme.span(role(Role::Text), tab.title);
            let space = theme.span(role(Role::Text), " ");
            let mut title = match (style, badge) {
                (TitleStyle::Close, Some((badge_role, _))) => {
                    vec![gap(1), number, theme.span(role(badge_role), icon(badge_role)), name]
                }
                (TitleStyle::Close, None) => vec![gap(1), number, space, name],
                (TitleStyle::Number, _) if !is_open => vec![space.clone(), number, space],
                _ => vec![space.clone(), number, space.clone(), name, space],
            };
            match badge {
                _ if style == TitleStyle::Close => title.extend((index + 1 == TABS.len()).then(|| gap(1))),
                Some((it, count)) => title.push(theme.span(role(it), format!("{}{count:<2}", icon(it)))),
                None => {}
            }
            titles.push(title.into());
        }
        titles
    }
}
