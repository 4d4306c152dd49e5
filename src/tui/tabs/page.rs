//! What the tabs of text have in common: wrapping, following, searching and copying.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthChar;

use crate::tui::console::Console;
use crate::tui::keys::{self, Command, Focus};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, cells, gap, note};

#[derive(Default)]
pub(super) struct Page {
    pub(super) heading: Line<'static>,
    /// Something that is wrong with what is shown.
    pub(super) problem: Option<String>,
    /// Each takes as many rows as it needs.
    pub(super) entries: Vec<Line<'static>>,
    /// Of an entry's later rows, beyond its own.
    pub(super) indent: usize,
    /// It grows at the end, which is kept in sight.
    pub(super) stream: bool,
    /// What the key that switches would show.
    pub(super) other: Option<&'static str>,
    /// For when there are no entries: the role, the headline and the advice.
    pub(super) empty: Option<(Role, String, String)>,
}

/// Marks where an entry holds `wanted`, whatever the case of its ASCII letters. `None` if it does not.
fn found(theme: &Theme, entry: Line<'static>, wanted: &str) -> Option<Line<'static>> {
    let whole = entry.to_string().to_ascii_lowercase();
    let hits: Vec<_> = whole.match_indices(wanted).map(|(at, hit)| at..at + hit.len()).collect();
    hits.first()?;
    let mut at = 0;
    let marked = characters(&entry).map(|(c, style)| {
        let is_hit = hits.get(hits.partition_point(|hit| hit.end <= at)).is_some_and(|hit| hit.contains(&at));
        at += c.len_utf8();
        (c, if is_hit { theme.style(Role::Badge) } else { style })
    });
    Some(join(&marked.collect::<Vec<_>>()).collect())
}

fn characters<'a>(line: &'a Line) -> impl Iterator<Item = (char, Style)> + 'a {
    line.spans.iter().flat_map(|span| span.content.chars().map(|c| (c, span.style)))
}

fn join(characters: &[(char, Style)]) -> impl Iterator<Item = Span<'static>> {
    let runs = characters.chunk_by(|a, b| a.1 == b.1);
    runs.filter_map(|run| Some(Span::styled(String::from_iter(run.iter().map(|(c, _)| c)), run.first()?.1)))
}

/// Breaks an entry after a space where it can, and keeps its styles.
fn rows(entry: &Line, width: usize, indent: usize) -> Vec<Line<'static>> {
    let all: Vec<_> = characters(entry).collect();
    let indent = (indent + all.iter().take_while(|(c, _)| *c == ' ').count()).min(width / 2);
    let (mut rest, mut rows) = (all.as_slice(), Vec::new());
    while !rest.is_empty() || rows.is_empty() {
        let lead = if rows.is_empty() { 0 } else { indent };
        let mut used = lead;
        let fits = |(c, _): &&(char, Style)| {
            used += c.width().unwrap_or(0);
            used <= width
        };
        let mut end = rest.iter().take_while(fits).count().max(1).min(rest.len());
        if end < rest.len() {
            end = rest[..end].iter().rposition(|(c, _)| *c == ' ').filter(|at| *at > end / 2).map_or(end, |at| at + 1);
        }
        rows.push([gap(lead)].into_iter().chain(join(&rest[..end])).collect());
        rest = &rest[end..];
    }
    rows
}

impl Page {
    pub(super) fn or_else(self, role: Role, headline: impl Into<String>, advice: impl Into<String>) -> Page {
        Page { empty: Some((role, headline.into(), advice.into())), ..self }
    }

    /// Keeps the entries that hold the search.
    pub(super) fn searched(mut self, console: &Console) -> Page {
        let wanted = console.pane.search.to_ascii_lowercase();
        if wanted.is_empty() || self.entries.is_empty() {
            return self;
        }
        self.entries = self.entries.into_iter().filter_map(|entry| found(&console.theme, entry, &wanted)).collect();
        self.or_else(Role::Text, "No line holds that", "Esc clears the search.")
    }

    /// The keys that act on it.
    pub(super) fn hints(&self, theme: &Theme) -> Line<'static> {
        let words = [
            (Command::Switch, self.other),
            (Command::Filter, Some("search")),
            (Command::Copy, Some("copy")),
            (Command::Zoom, Some("zoom")),
        ];
        let hint = |(command, word): (Command, Option<&str>)| {
            let key = keys::bindings(Focus::Release).find(|binding| binding.command == command)?.keys.first()?;
            Some([gap(2), theme.span(Role::Accent, key), gap(1), theme.span(Role::Text, word?)])
        };
        words.into_iter().filter_map(hint).flatten().skip(1).collect()
    }

    fn status(&self, console: &Console) -> Line<'static> {
        let (theme, pane) = (&console.theme, &console.pane);
        let mut status = Line::default();
        if pane.typing || !pane.search.is_empty() {
            status.extend([theme.span(Role::Accent, "/"), theme.span(Role::Strong, &pane.search)]);
            status.extend(pane.typing.then(|| theme.span(Role::Cursor, " ")));
        }
        if self.stream && !pane.is_following() {
            status.extend([gap(2), theme.span(Role::Warning, "held; G follows")]);
        } else if self.stream && self.problem.is_none() && !self.entries.is_empty() {
            status.extend([gap(2), theme.span(Role::Muted, "following")]);
        }
        status
    }

    /// The viewport counts entries, not rows.
    pub(super) fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console) -> Viewport {
        let below = |area: Rect, rows: u16| Rect { y: area.y + rows, height: area.height.saturating_sub(rows), ..area };
        canvas.ends(Rect { height: area.height.min(1), ..area }, self.heading.clone(), self.status(console));
        let mut area = below(area, 1);
        if let Some(problem) = &self.problem {
            let lines = note(canvas.theme, Role::Warning, problem, area.width);
            let height = cells(lines.len()).min(2).min(area.height);
            canvas.lines(Rect { height, ..area }, lines);
            area = below(area, height);
        }
        if let Some((role, headline, advice)) = self.empty.as_ref().filter(|_| self.entries.is_empty()) {
            canvas.empty(area, *role, headline, advice);
        }
        let wrapped = |entry: &Line| rows(entry, area.width.into(), self.indent);
        let fitting = |entries: &mut dyn Iterator<Item = &Line<'static>>| {
            let heights = entries.scan(0, |sum, entry| {
                *sum += wrapped(entry).len();
                Some(*sum)
            });
            heights.take_while(|height| *height <= area.height.into()).count().max(1)
        };
        let total = self.entries.len();
        let last_top = total.saturating_sub(fitting(&mut self.entries.iter().rev()));
        let follows = self.stream && console.pane.is_following();
        let top = if follows { last_top } else { console.tab_viewport.top.min(last_top) };
        canvas.lines(area, self.entries.iter().skip(top).flat_map(wrapped));
        Viewport { top, page: fitting(&mut self.entries.iter().skip(top)), total }
    }
}
