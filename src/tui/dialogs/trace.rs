//! A request, typed as HTTP writes it, and where it goes now and after the next step.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use tui_textarea::TextArea;

use super::{Dialog, Outcome, Typed, frame, text_area};
use crate::release::share::percent_text;
use crate::release::snapshot::Snapshot;
use crate::trace::rules::TraceRequest;
use crate::trace::{self, Trace, TraceLine, TraceLineKind};
use crate::tui::console::Console;
use crate::tui::keys::{Command, Focus};
use crate::tui::setting::Setting;
use crate::tui::subject::Subject;
use crate::tui::tabs::side_role;
use crate::tui::theme::{Role, Theme};
use crate::tui::widgets::{Canvas, Viewport, cells, gap, hanging, mark, meter, note, wrap};

/// From this width on, the two moments stand side by side.
const WIDE: u16 = 140;
/// More pods than this would push the next destination out of sight.
const MOST_LISTED: usize = 16;

pub(in crate::tui) struct Tracer {
    text: TextArea<'static>,
    gateway: Option<String>,
    /// Why the text is no request. The last one that was stays on screen meanwhile.
    mistake: Option<String>,
    request: Option<TraceRequest>,
    /// Now and next: a title, and the rows or why there are none.
    moments: Vec<(String, Result<Vec<TraceLine>, String>)>,
}

fn read(lines: &[String]) -> Result<TraceRequest, String> {
    let (first, headers) = lines.split_first().map_or(("", lines), |(first, rest)| (first.trim(), rest));
    let first = first.rsplit_once(" HTTP/").map_or(first, |(request, _)| request);
    let (method, path) = first.split_once(' ').filter(|_| !first.starts_with('/')).unwrap_or(("GET", first));
    TraceRequest::parse(method, path.trim(), headers)
}

impl Tracer {
    pub(in crate::tui) fn open(subject: &Subject, theme: &Theme) -> Result<Tracer, String> {
        let text = text_area::new(theme, vec!["GET /".into()]);
        Trace::of(subject.last_seen()?, &read(text.lines())?)?;
        let mut tracer = Tracer { text, gateway: None, mistake: None, request: None, moments: Vec::new() };
        tracer.follow(subject);
        Ok(tracer)
    }

    fn draw_request(&self, canvas: &mut Canvas, area: Rect, console: &Console, name: &str) {
        let theme = canvas.theme;
        let through = self.gateway.as_ref().map(|gateway| format!(" from {gateway}")).unwrap_or_default();
        let inside = frame(canvas, area, console, Role::Accent, &format!("Trace a request to {name}{through}"));
        canvas.draw(inside, &self.text);
        let remark = match &self.mistake {
            Some(why) => theme.span(Role::Warning, format!("{} {why}", mark(Role::Warning))),
            None => theme.span(Role::Muted, "METHOD /path?query, then a line for each header: value"),
        };
        canvas.footnote(area, remark);
    }
}

/// `roomy` gives each pod a line; otherwise a destination's pods share one.
fn lines(theme: &Theme, rows: &Result<Vec<TraceLine>, String>, width: u16, roomy: bool) -> Vec<Line<'static>> {
    let rows = match rows {
        Ok(rows) => rows,
        Err(why) => return wrap(theme, Role::Muted, why, width),
    };
    let bar = if roomy { 16 } else { 8 };
    let indent = || gap(bar + 7);
    let share = |percent, role, text_role, text: &str| {
        let mut lines = hanging(theme, indent(), text_role, text, width);
        if let Some(first) = lines.first_mut() {
            let number = theme.span(Role::Strong, format!("{:>6} ", percent_text(percent)));
            first.spans.splice(..1, [number].into_iter().chain(meter(theme, role, percent, bar)));
        }
        lines
    };
    let pod_line = |text: &str| Line::from(vec![indent(), gap(1), theme.span(Role::Muted, text)]);
    let mut lines = Vec::new();
    for TraceLine { tone, text } in rows {
        lines.extend((roomy && *tone != TraceLineKind::Pods && !lines.is_empty()).then(Line::default));
        lines.extend(match *tone {
            TraceLineKind::Heading => wrap(theme, Role::Strong, text, width),
            TraceLineKind::Skipped => note(theme, Role::Muted, text, width),
            TraceLineKind::Depends => note(theme, Role::Warning, text, width),
            TraceLineKind::Taken => note(theme, Role::Good, text, width),
            TraceLineKind::Share(percent, side) => {
                share(percent, side.map_or(Role::Muted, side_role), Role::Text, text)
            }
            TraceLineKind::Lost(percent) => share(percent, Role::Bad, Role::Bad, text),
            TraceLineKind::Pods if roomy && text.split(", ").count() <= MOST_LISTED => {
                text.split(", ").map(pod_line).collect()
            }
            TraceLineKind::Pods => vec![pod_line(text)],
            TraceLineKind::Remark => hanging(theme, gap(1), Role::Text, text, width),
        });
    }
    lines
}

impl Dialog for Tracer {
    fn focus(&self) -> Focus {
        Focus::Trace
    }

    fn command(&mut self, command: Command, _: &Setting, subject: &Subject) -> Outcome {
        if command != Command::NextGateway {
            return Outcome::Close;
        }
        let all = subject.snapshot().map(trace::gateways).unwrap_or_default();
        self.gateway = all.into_iter().find(|gateway| Some(gateway) > self.gateway.as_ref());
        self.follow(subject)
    }

    fn typed(&mut self, typed: Typed, subject: &Subject) -> Outcome {
        text_area::type_in(&mut self.text, typed).map_or_else(Outcome::Refuse, |()| self.follow(subject))
    }

    fn follow(&mut self, subject: &Subject) -> Outcome {
        match read(self.text.lines()) {
            Ok(request) => (self.request, self.mistake) = (Some(request), None),
            Err(why) => self.mistake = Some(why),
        }
        let Some(request) = self.request.clone() else { return Outcome::Stay };
        let request = TraceRequest { gateway: self.gateway.clone(), ..request };
        let rows = |snapshot: &Snapshot| Trace::of(snapshot, &request).map(|trace| trace.rows());
        self.moments = match subject.last_seen() {
            Ok(snapshot) => {
                let (moment, after) = trace::next(snapshot);
                vec![("Now".into(), rows(snapshot)), (moment, after.and_then(|after| rows(&after)))]
            }
            Err(why) => vec![("Now".into(), Err(why))],
        };
        Outcome::Stay
    }

    fn draw(&self, canvas: &mut Canvas, area: Rect, console: &Console, top: usize) -> Viewport {
        let (theme, name) = (canvas.theme, console.subject().map_or("", |subject| &subject.view.name));
        canvas.clear(area);
        let roomy = area.height >= 36;
        let height = cells(self.text.lines().len() + 2).clamp(if roomy { 7 } else { 3 }, 7);
        let [request, below] = area.layout(&Layout::vertical([Length(height), Fill(1)]));
        self.draw_request(canvas, request, console, name);
        if area.width >= WIDE {
            let panels: [Rect; 2] = below.layout(&Layout::horizontal([Fill(1), Fill(1)]));
            let draw = |((title, rows), panel): (&(String, _), Rect)| {
                let inside = canvas.panel(panel, Role::Border, theme.span(Role::Accent, title));
                canvas.scrolled(panel, inside, lines(theme, rows, inside.width, roomy), top)
            };
            return self.moments.iter().zip(panels).map(draw).max_by_key(|viewport| viewport.total).unwrap_or_default();
        }
        let inside = canvas.panel(below, Role::Border, theme.span(Role::Accent, "Now"));
        let mut all = Vec::new();
        for (title, rows) in &self.moments {
            if !all.is_empty() {
                all.extend([Line::default(), theme.span(Role::Accent, title).into()]);
            }
            all.extend(lines(theme, rows, inside.width, roomy));
        }
        canvas.scrolled(below, inside, all, top)
    }
}
