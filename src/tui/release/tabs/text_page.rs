//! What the tabs of text have in common: wrapping, following and searching.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthChar;

use crate::tui::keys::{self, Focus, KeyBinding, KeyCommand};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, SearchBox, Viewport, cells, gap, hints, note};

#[derive(Default)]
pub(crate) struct TextPage {
    /// It grows at the end, which is kept in sight unless the user scrolls back.
    pub(crate) is_stream: bool,
    pub(super) heading: Line<'static>,
    /// Something that is wrong with what is shown.
    pub(super) warning: Option<String>,
    /// Each wraps to as many rows as it needs.
    pub(crate) entries: Vec<Line<'static>>,
    /// How much further an entry's later rows are indented than its first.
    pub(super) indent: usize,
    /// What the switch key would show.
    pub(super) switch_hint: Option<&'static str>,
    /// For when there are no entries: the role, the headline and the advice.
    pub(super) placeholder: Option<(Role, &'static str, String)>,
}

impl TextPage {
    pub(super) fn if_empty(self, role: Role, headline: &'static str, advice: impl ToString) -> TextPage {
        TextPage { placeholder: Some((role, headline, advice.to_string())), ..self }
    }

    /// Keeps the entries that contain `wanted`, whatever the case of its ASCII letters.
    pub(crate) fn search(mut self, theme: &Theme, wanted: &str) -> TextPage {
        if wanted.is_empty() || self.entries.is_empty() {
            return self;
        }
        let wanted = wanted.to_ascii_lowercase();
        self.entries = self.entries.iter().filter_map(|entry| highlight_matches(theme, entry, &wanted)).collect();
        self.if_empty(Role::Text, "No line holds that", "Esc clears the search.")
    }

    pub(crate) fn hints(&self, theme: &Theme) -> Line<'static> {
        let hint = |binding: &KeyBinding| {
            let word = match binding.command {
                KeyCommand::Switch => self.switch_hint?,
                KeyCommand::Filter => "search",
                KeyCommand::Copy => "copy",
                KeyCommand::Zoom => "zoom",
                _ => return None,
            };
            Some(hints::hint(theme, binding, word, true))
        };
        hints::join(keys::bindings(Focus::Release).filter_map(hint).collect(), u16::MAX)
    }

    /// `top` and the viewport count entries, not rows.
    pub(crate) fn draw(
        &self,
        canvas: &mut Canvas,
        area: Rect,
        search: &SearchBox,
        is_scrolled_back: bool,
        top: usize,
    ) -> Viewport {
        let theme = canvas.theme;
        let warning = note(theme, Role::Warning, self.warning.as_deref().unwrap_or_default(), area.width);
        let rows = Layout::vertical([Length(1), Length(cells(warning.len().min(2))), Fill(1)]);
        let [heading_area, warning_area, area] = area.layout(&rows);
        let mut status = search.line(theme);
        if is_scrolled_back {
            status.extend([gap(2), theme.span(Role::Warning, "scrolled back; G follows")]);
        } else if self.is_stream && self.warning.is_none() && !self.entries.is_empty() {
            status.extend([gap(2), theme.span(Role::Muted, "following")]);
        }
        canvas.left_and_right(heading_area, self.heading.clone(), status);
        canvas.lines(warning_area, warning);
        if self.entries.is_empty()
            && let Some((role, headline, advice)) = &self.placeholder
        {
            return canvas.placeholder(area, *role, headline, advice);
        }
        let total = self.entries.len();
        let last_top = total.saturating_sub(self.count_fitting(self.entries.iter().rev(), area));
        let top = if self.is_stream && !is_scrolled_back { last_top } else { top.min(last_top) };
        let shown = &self.entries[top..];
        canvas.lines(area, shown.iter().flat_map(|entry| wrap_entry(entry, area.width.into(), self.indent)));
        Viewport { top, page: self.count_fitting(shown.iter(), area), total }
    }

    /// How many of `entries` fit in `area`, and at least one.
    fn count_fitting<'a>(&self, entries: impl Iterator<Item = &'a Line<'static>>, area: Rect) -> usize {
        let mut height = 0;
        let fitting = entries.take_while(|entry| {
            height += wrap_entry(entry, area.width.into(), self.indent).len();
            height <= area.height.into()
        });
        fitting.count().max(1)
    }
}

fn styled_chars<'a>(line: &'a Line) -> impl Iterator<Item = (char, Style)> + 'a {
    line.spans.iter().flat_map(|span| span.content.chars().map(|c| (c, span.style)))
}

fn to_spans(chars: &[(char, Style)]) -> impl Iterator<Item = Span<'static>> {
    let runs = chars.chunk_by(|a, b| a.1 == b.1);
    runs.map(|run| Span::styled(String::from_iter(run.iter().map(|(c, _)| c)), run[0].1))
}

/// `None` if the entry does not contain `wanted`.
fn highlight_matches(theme: &Theme, entry: &Line, wanted: &str) -> Option<Line<'static>> {
    let text = entry.to_string().to_ascii_lowercase();
    if !text.contains(wanted) {
        return None;
    }
    let mut is_match = vec![false; text.len()];
    for (at, _) in text.match_indices(wanted) {
        is_match[at..at + wanted.len()].fill(true);
    }
    let mut chars = Vec::new();
    for ((at, _), (c, style)) in text.char_indices().zip(styled_chars(entry)) {
        chars.push((c, if is_match[at] { theme.style(Role::Badge) } else { style }));
    }
    Some(to_spans(&chars).collect())
}

/// Breaks an entry after a space where it can. It keeps the styles and every space, which `wrap` does not.
fn wrap_entry(entry: &Line, width: usize, indent: usize) -> Vec<Line<'static>> {
    let chars: Vec<_> = styled_chars(entry).collect();
    let indent = (indent + chars.iter().take_while(|(c, _)| *c == ' ').count()).min(width / 2);
    let mut rest = chars.as_slice();
    let mut rows = Vec::new();
    while !rest.is_empty() || rows.is_empty() {
        let mut row = Line::from(gap(if rows.is_empty() { 0 } else { indent }));
        let mut used = row.width();
        let fitting = rest.iter().take_while(|(c, _)| {
            used += c.width().unwrap_or(0);
            used <= width
        });
        let mut end = fitting.count().max(1).min(rest.len());
        if end < rest.len()
            && let Some(space) = rest[..end].iter().rposition(|(c, _)| *c == ' ')
            && space > end / 2
        {
            end = space + 1;
        }
        row.extend(to_spans(&rest[..end]));
        rows.push(row);
        rest = &rest[end..];
    }
    rows
}
