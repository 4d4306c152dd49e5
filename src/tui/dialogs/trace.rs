//! A request, typed as HTTP writes it, and where it goes now and after the next step.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use tui_textarea::TextArea;

use super::dialog::{Dialog, DialogContext, DialogOutcome};
use super::popup;
use crate::actions::Refusal;
use crate::release::{Snapshot, percent_text};
use crate::trace::{self, Trace, TraceLine, TraceLineKind, TraceRequest};
use crate::tui::glyph;
use crate::tui::keys::{Focus, KeyCommand, TextInput};
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, cells, gap, gauge, hanging, labels, note, text_area, wrap};

/// From this width on, now and next stand side by side.
const WIDE: u16 = 140;
/// More pods than this share one line, or they would push the next destination out of sight.
const MAX_POD_LINES: usize = 16;

pub(super) struct TraceDialog {
    text: TextArea<'static>,
    /// Why the text is not a request.
    error: Option<String>,
    /// The last valid request. Its trace stays on screen while the text has an error.
    request: TraceRequest,
    /// Now, and after the next step.
    sections: Vec<TraceSection>,
}

struct TraceSection {
    title: String,
    /// The trace, or the sentence to show in its place.
    rows: Result<Vec<TraceLine>, String>,
}

fn parse_request(lines: &[String]) -> Result<TraceRequest, String> {
    let first = lines.first().map_or("", |line| line.trim());
    let first = first.rsplit_once(" HTTP/").map_or(first, |(request, _)| request);
    let (method, path) = match first.split_once(' ') {
        Some(parts) if !first.starts_with('/') => parts,
        _ => ("GET", first),
    };
    TraceRequest::parse(method, path.trim(), lines.get(1..).unwrap_or_default())
}

impl TraceDialog {
    pub(super) fn open(context: &DialogContext) -> Result<TraceDialog, Refusal> {
        let text = text_area::new(context.theme, vec!["GET /".into()]);
        let request = parse_request(text.lines()).map_err(Refusal)?;
        Trace::of(context.release.last_seen()?, &request).map_err(Refusal)?;
        let mut dialog = TraceDialog { text, error: None, request, sections: Vec::new() };
        dialog.refresh(context);
        Ok(dialog)
    }

    fn draw_request(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext) {
        let theme = context.theme;
        let from = self.request.gateway.as_ref().map(|gateway| format!(" from {gateway}")).unwrap_or_default();
        let title = format!("Trace a request to {}{from}", context.release.view.name);
        let inside = popup::draw_frame(canvas, area, context, Role::Accent, &title);
        canvas.draw(inside, &self.text);
        let advice = match &self.error {
            Some(why) => theme.span(Role::Warning, format!("{} {why}", glyph::WARNING)),
            None => theme.span(Role::Muted, "type GET /path?query, then one header on each line, as name: value"),
        };
        canvas.bottom_right(area, advice);
    }
}

impl TraceSection {
    /// If `is_tall`, each pod gets a line. Otherwise a destination's pods share one.
    fn lines(&self, theme: &Theme, width: u16, is_tall: bool) -> Vec<Line<'static>> {
        let rows = match &self.rows {
            Ok(rows) => rows,
            Err(why) => return wrap(theme, Role::Muted, why, width),
        };
        let gauge_width = if is_tall { 16 } else { 8 };
        let indent = gauge_width + 7;
        let share = |percent, gauge_role, text_role, text: &str| {
            let mut lines = hanging(theme, gap(indent), text_role, text, width);
            if let Some(first) = lines.first_mut() {
                first.spans[0] = theme.span(Role::Strong, format!("{:>6} ", percent_text(percent)));
                first.spans.splice(1..1, gauge(theme, gauge_role, percent, gauge_width));
            }
            lines
        };
        let pod_line = |text: &str| Line::from(vec![gap(indent + 1), theme.span(Role::Muted, text)]);
        let mut lines = Vec::new();
        for TraceLine { tone, text } in rows {
            if is_tall && *tone != TraceLineKind::Pods && !lines.is_empty() {
                lines.push(Line::default());
            }
            lines.extend(match *tone {
                TraceLineKind::Heading => wrap(theme, Role::Strong, text, width),
                TraceLineKind::Skipped => note(theme, Role::Muted, text, width),
                TraceLineKind::Depends => note(theme, Role::Warning, text, width),
                TraceLineKind::Taken => note(theme, Role::Good, text, width),
                TraceLineKind::Share(percent, side) => share(percent, labels::side_role(side), Role::Text, text),
                TraceLineKind::Lost(percent) => share(percent, Role::Bad, Role::Bad, text),
                TraceLineKind::Pods if is_tall && text.split(", ").count() <= MAX_POD_LINES => {
                    text.split(", ").map(pod_line).collect()
                }
                TraceLineKind::Pods => vec![pod_line(text)],
                TraceLineKind::Remark => hanging(theme, gap(1), Role::Text, text, width),
            });
        }
        lines
    }
}

impl Dialog for TraceDialog {
    fn focus(&self) -> Focus {
        Focus::Trace
    }

    fn command(&mut self, command: KeyCommand, context: &DialogContext) -> DialogOutcome {
        if command != KeyCommand::NextGateway {
            return DialogOutcome::Close;
        }
        // The gateways are sorted. After the last comes `None`, which is the mesh.
        let gateways = context.release.snapshot().map(trace::gateways).unwrap_or_default();
        self.request.gateway = gateways.into_iter().find(|gateway| Some(gateway) > self.request.gateway.as_ref());
        self.refresh(context)
    }

    fn input(&mut self, input: TextInput, context: &DialogContext) -> DialogOutcome {
        match text_area::input(&mut self.text, input) {
            Ok(()) => self.refresh(context),
            Err(error) => DialogOutcome::Warn(error.to_string()),
        }
    }

    fn refresh(&mut self, context: &DialogContext) -> DialogOutcome {
        self.error = None;
        match parse_request(self.text.lines()) {
            Ok(request) => self.request = TraceRequest { gateway: self.request.gateway.take(), ..request },
            Err(why) => self.error = Some(why),
        }
        let rows = |snapshot: &Snapshot| Ok(Trace::of(snapshot, &self.request)?.rows());
        self.sections = match context.release.last_seen() {
            Ok(snapshot) => {
                let (title, after) = trace::next(snapshot);
                let next = TraceSection { title, rows: after.and_then(|after| rows(&after)) };
                vec![TraceSection { title: "Now".into(), rows: rows(snapshot) }, next]
            }
            Err(why) => vec![TraceSection { title: "Now".into(), rows: Err(why.to_string()) }],
        };
        DialogOutcome::Stay
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, context: &DialogContext, top: usize) -> Viewport {
        let theme = context.theme;
        canvas.clear(area);
        let is_tall = area.height >= 36;
        let height = if is_tall { 7 } else { cells(self.text.lines().len() + 2).min(7) };
        let [request, below] = area.layout(&Layout::vertical([Length(height), Fill(1)]));
        self.draw_request(canvas, request, context);

        let (panel_count, sections_per_panel) = if area.width >= WIDE { (2, 1) } else { (1, 2) };
        let panels = below.layout_vec(&Layout::horizontal(vec![Fill(1); panel_count]));
        let mut longest = Viewport::default();
        for (sections, panel) in self.sections.chunks(sections_per_panel).zip(panels) {
            let inside = canvas.panel(panel, Role::Border, theme.span(Role::Accent, &sections[0].title));
            let mut lines = sections[0].lines(theme, inside.width, is_tall);
            if let Some(next) = sections.get(1) {
                lines.extend([Line::default(), theme.line(Role::Accent, &next.title)]);
                lines.extend(next.lines(theme, inside.width, is_tall));
            }
            let viewport = canvas.scrolled_lines(inside, lines, top);
            canvas.scroll_position(panel, viewport);
            if viewport.total >= longest.total {
                longest = viewport;
            }
        }
        longest
    }
}
