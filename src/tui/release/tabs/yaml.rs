//! The YAML tab: each object of the release.

use ratatui::text::Line;
use serde_json::Value;

use super::feed::TabFeed;
use super::tab::TextTab;
use super::text_page::TextPage;
use crate::api::{Object, keys};
use crate::release::Snapshot;
use crate::routing::yaml;
use crate::tui::release::context::ReleaseContext;
use crate::tui::theme::{Role, Theme};

#[derive(Default)]
pub(super) struct YamlTab {
    /// How often the user has asked for the next object.
    switches: usize,
}

impl TextTab for YamlTab {
    fn page(&self, context: &ReleaseContext, _: &TabFeed) -> TextPage {
        let (theme, objects) = (context.theme, objects(context.snapshot));
        let index = self.switches % objects.len();
        let mut object = objects[index].clone();
        // These would fill the first screen. The History tab shows the actions.
        object.unset(&["metadata", "managedFields"]);
        object.annotate(keys::ACTIONS, None);
        let mut heading = theme.line(Role::Strong, format!("{} {}", object["kind"].text(), object.name()));
        heading.push_span(theme.span(Role::Muted, format!("  object {} of {}", index + 1, objects.len())));
        let entries = yaml(&object).lines().map(|line| entry(theme, line)).collect();
        TextPage { heading, entries, indent: 4, switch_hint: Some("next object"), ..TextPage::default() }
    }

    fn switch(&mut self) {
        self.switches += 1;
    }
}

fn objects(snapshot: &Snapshot) -> Vec<&Value> {
    let mut objects = vec![&snapshot.stored];
    objects.extend(snapshot.istio_routing.iter().chain(snapshot.workloads()));
    objects.extend(snapshot.virtual_services.iter().chain(&snapshot.destination_rules));
    objects.extend(snapshot.service.iter().chain(&snapshot.canary_service));
    objects.extend(snapshot.batch_release.iter().chain(&snapshot.history));
    objects
}

/// Colours the line's key, if it has one.
fn entry(theme: &Theme, line: &str) -> Line<'static> {
    let key = match line.split_once(": ") {
        Some((key, _)) => Some(key),
        None => line.strip_suffix(':'),
    };
    match key {
        Some(key) if !key.trim_start_matches([' ', '-']).contains([' ', '"']) => {
            let (key, value) = line.split_at(key.len() + 1);
            vec![theme.span(Role::Accent, key), theme.span(Role::Text, value)].into()
        }
        _ => theme.line(Role::Text, line),
    }
}
