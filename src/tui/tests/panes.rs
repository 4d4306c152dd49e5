//! The tabs of text, copying and the bell.

use std::mem;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::bench::{Bench, row, rows};
use crate::cluster::events::Timeline;
use crate::cluster::feed::WatchHealth;
use crate::cluster::logs::Logs;
use crate::release::state::ReleaseState;
use crate::tui::console::Event;
use crate::tui::panes::Heard;
use crate::view::events;
use crate::view::logs::LogLine;

fn logs(texts: impl Iterator<Item = String>) -> Event {
    let line = |text| Arc::new(LogLine { at: Timestamp::UNIX_EPOCH, pod: "web-x".into(), text, cut: false });
    Event::Heard(Heard::Logs(Logs { lines: texts.map(line).collect(), ..Logs::default() }))
}

fn numbered(numbers: std::ops::Range<u32>) -> Event {
    logs(numbers.map(|n| format!("request {n}.")))
}

#[test]
fn scrolling_back_holds_the_lines_still() {
    let mut bench = Bench::release(80, 24);
    bench.press("6").event(numbered(0..50)).shows("request 49.").shows("following");
    bench.press("k").hides("request 49.").event(numbered(100..150)).shows("request 48.").shows("held");
    bench.press("G").shows("request 149.").shows("following");
}

#[test]
fn a_search_narrows_the_lines_and_its_letters_are_no_commands() {
    let mut bench = Bench::release(80, 24);
    bench.press("6").event(numbered(0..50)).press("/REQUEST 7<Enter>").shows("request 7.").hides("request 49.");
    bench.press("c").shows("Sent 1 line");
    assert_eq!(bench.console.aside.clipboard.as_deref(), Some("00:00:00 x     request 7.\n"));
    bench.press("/ax").shows("No line holds that").press("<Esc>").shows("request 49.");
    assert!(bench.console.layers.is_empty() && !bench.console.has_quit());
}

#[test]
fn control_characters_are_shown_and_copied_as_text() {
    let (odd, spelt) = ("a\x1b[2J\x07\r\u{202e}b", r"a\u{1b}[2J\u{7}\r\u{202e}b");
    let event = json!({"involvedObject": {"kind": "Pod", "name": odd}, "reason": odd, "message": odd});
    let timeline = Timeline { events: vec![Arc::new(events::TimelineEvent::of(&event))], health: WatchHealth::Live };
    let mut bench = Bench::release(200, 60);
    for (tab, heard, times) in
        [("5", Event::Heard(Heard::Events(timeline)), 3), ("6", logs([odd.into()].into_iter()), 1)]
    {
        assert_eq!(bench.press(tab).event(heard).screen().matches(spelt).count(), times);
        assert_eq!(bench.press("c").console.aside.clipboard.take().unwrap().matches(spelt).count(), times);
    }
    let copied =
        bench.changed("/spec/workloadRef/name", json!(odd)).press("8c").console.aside.clipboard.take().unwrap();
    assert!(copied.contains("[2J") && copied.chars().all(|c| c == '\n' || !crate::text::is_hidden(c)), "{copied}");
}

#[test]
fn a_long_line_is_wrapped_and_nothing_of_it_is_lost() {
    let mut bench = Bench::release(80, 24);
    let screen = bench.press("6").event(logs(["Z".repeat(300)].into_iter())).screen();
    assert_eq!(screen.matches('Z').count(), 300);
}

#[test]
fn a_key_steps_through_the_objects_and_the_diff_has_both_images() {
    let mut bench = Bench::release(80, 24);
    bench.press("8").shows("8 YAML").shows("1 Traffic").shows("kind: Rollout").press("s").shows("replicas: 10");
    let diff = bench.press("7z").screen();
    let signed = |sign: &str, image: &str| diff.lines().any(|line| line.starts_with(sign) && line.contains(image));
    assert!(signed("│ -", "web:1") && signed("│ +", "web:2"), "{diff}");
}

#[test]
fn the_bell_rings_once_for_a_new_need_and_never_for_the_first_list() {
    let mut bench = Bench::list(80, 24);
    let rings = |bench: &mut Bench, rows| mem::take(&mut bench.listed(rows).console.aside.ring);
    let web = |state, step| vec![row("web", state, Some(step), None)];
    assert!(!rings(&mut bench, web(ReleaseState::Cut, 1)), "it is off");
    bench.console.bell = Some(Default::default());
    assert!(!rings(&mut bench, rows()));
    assert!(!rings(&mut bench, web(ReleaseState::UpdatingPods, 3)));
    assert!(rings(&mut bench, web(ReleaseState::WaitingForApproval, 3)));
    assert!(!rings(&mut bench, web(ReleaseState::WaitingForApproval, 3)));
    assert!(rings(&mut bench, web(ReleaseState::Cut, 3)));
}
