use std::sync::Arc;

use insta::assert_snapshot;

use super::harness::{CONTEXT, TestConsole, health, rows};
use crate::cluster::{ReleaseList, WatchHealth};
use crate::tui::app::bell::Bell;
use crate::tui::app::event::{ConsoleEvent, Effect};
use crate::tui::release::ReleaseKey;
use crate::view::Row;

fn listed(context: &str, count: usize, state: WatchHealth) -> ConsoleEvent {
    let rows = rows().into_iter().take(count).map(|row| Arc::new(Row { context: context.into(), ..row })).collect();
    ConsoleEvent::Listed(context.into(), ReleaseList { rows, health: health(state) })
}

#[test]
fn a_context_that_is_slow_down_or_forbidden_is_named_beside_the_rows_of_the_others() {
    let mut ui = TestConsole::of_contexts(&[CONTEXT, "prod-us", "edge", "staging"], 80, 24);
    ui.shows("▌prod-eu").hides("no whole list").wait(3).shows("edge: no whole list after 3s");
    let stale = WatchHealth::Stale { since: ui.console.now, reason: "connection refused".into() };
    ui.event(listed("prod-us", 1, stale)).event(listed("staging", 0, WatchHealth::Forbidden("you need list".into())));
    assert_snapshot!("contexts", ui.wait(9).screen());
}

#[test]
fn a_key_acts_in_the_context_of_its_row_with_that_contexts_setting() {
    let mut ui = TestConsole::of_contexts(&[CONTEXT, "prod-us"], 80, 24);
    ui.console.clusters[1].read_only = true;
    ui.event(listed("prod-us", 1, WatchHealth::Live)).press("/web<Enter>").shows("a approve").hides("read-only");
    ui.press("j").hides("a approve").shows("read-only");
    assert_eq!(ui.press("<Enter>").effects, [Effect::Watch(ReleaseKey::new("prod-us", "shop", "web"))]);
    ui.press("<Esc>ka")
        .watched(WatchHealth::Live)
        .shows("context  prod-eu")
        .press("y")
        .shows("web in prod-eu: sending");
}

#[test]
fn the_first_list_of_a_late_context_rings_no_bell() {
    let mut ui = TestConsole::of_contexts(&[CONTEXT, "prod-us"], 80, 24);
    ui.console.bell = Some(Bell::default());
    assert!(!ui.listed(rows()).event(listed("prod-us", 1, WatchHealth::Live)).console.extra_output.ring);
    assert!(ui.event(listed("prod-us", 2, WatchHealth::Live)).console.extra_output.ring);
}
