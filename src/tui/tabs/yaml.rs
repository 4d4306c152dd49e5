//! Each object of the release as YAML. The watch has dropped `managedFields`.

use ratatui::text::Line;
use serde_json::Value;

use super::page::Page;
use crate::api::object::Object;
use crate::release::snapshot::Snapshot;
use crate::routing::diff::yaml;
use crate::tui::console::Console;
use crate::tui::theme::{Role, Theme};
use crate::view::release::ReleaseView;

fn objects(snapshot: &Snapshot) -> Vec<&Value> {
    let istio = snapshot.virtual_services.iter().chain(&snapshot.destination_rules);
    let services = snapshot.service.iter().chain(&snapshot.canary_service);
    [&snapshot.stored]
        .into_iter()
        .chain(snapshot.workloads())
        .chain(istio)
        .chain(services)
        .chain(&snapshot.batch_release)
        .chain(&snapshot.history)
        .collect()
}

fn entry(theme: &Theme, line: &str) -> Line<'static> {
    let is_key = |end: &usize| !line[..*end].trim_start_matches([' ', '-']).contains([' ', '"']);
    let end = line.find(": ").or(line.strip_suffix(':').map(str::len)).filter(is_key);
    let (key, value) = line.split_at(end.map_or(0, |end| end + 1));
    vec![theme.span(Role::Accent, key), theme.span(Role::Text, value)].into()
}

pub(super) fn page(console: &Console, snapshot: &Snapshot, _: &ReleaseView) -> Page {
    let (theme, objects) = (&console.theme, objects(snapshot));
    let index = console.pane.turns % objects.len();
    let object = objects[index];
    let heading = vec![
        theme.span(Role::Strong, format!("{} {}", object["kind"].text(), object.name())),
        theme.span(Role::Muted, format!("  object {} of {}", index + 1, objects.len())),
    ];
    let entries = yaml(object).lines().map(|line| entry(theme, line)).collect();
    Page { heading: heading.into(), entries, indent: 4, other: Some("next object"), ..Page::default() }
}
