use insta::assert_snapshot;
use ratatui::layout::Size;
use serde_json::json;

use super::harness::{CONTEXT, TestConsole, health, key, row, rows, web};
use crate::analysis::{NoData, Traffic};
use crate::cluster::{ReleaseList, WatchHealth};
use crate::release::ReleaseState;
use crate::tui::app::event::{ConsoleEvent, Effect};
use crate::tui::app::update;

/// From an open release to each screen.
const SCREENS: [(&str, &str); 20] = [
    ("list", "<Esc>"),
    ("traffic", ""),
    ("routes", "2"),
    ("pods", "3"),
    ("help", "?"),
    ("approve", "a"),
    ("cut", "x"),
    ("rollback", "u"),
    ("steps", "Jj"),
    ("jump", "J4<Enter>"),
    ("trace", "tcart<Enter>x-tester: anna"),
    ("editor", "e"),
    ("preview", "e-2"),
    ("save", "e-2<Ctrl-S>"),
    ("reason", "urerrors in checkout"),
    ("images", "n"),
    ("start", "n<Backspace>3<Enter>"),
    ("steps_editor", "E"),
    ("save_steps", "E<Down><End><Left><Left><Backspace>5<Ctrl-S>"),
    ("history", "9"),
];

#[test]
fn every_screen_at_80_by_24() {
    for (name, script) in SCREENS {
        assert_snapshot!(name, TestConsole::release(80, 24).press(script).screen());
    }
}

#[test]
fn a_large_terminal_gets_charts() {
    assert_snapshot!("large", TestConsole::release(200, 60).screen());
}

#[test]
fn a_large_list_has_the_selected_release_and_a_count_by_state() {
    let mut ui = TestConsole::list(200, 60);
    assert_snapshot!("large_list", ui.screen());
    assert_eq!(ui.press("j").shows("✗ pod search-7d-x: ImagePullBackOff").effects, []);
    let state = |n| ReleaseState::TimedPause(jiff::Timestamp::from_second(n).ok());
    ui.listed((0..5000).map(|n| row(&format!("app-{n}"), state(n), None, None)).collect());
    ui.shows("● timed pause           5000").hides("stuck");
}

#[test]
fn every_question_keeps_the_three_shares_in_sight() {
    for script in ["a", "x", "u", "p", "J", "J4<Enter>", "e-2<Ctrl-S>"] {
        for (width, height) in [(50, 14), (80, 24), (100, 30), (200, 60)] {
            let screen = TestConsole::release(width, height).press(script).screen();
            let words = Vec::from_iter(screen.split_whitespace()).join(" ");
            for share in ["planned 20%", "routed 20%", "measured 19%"] {
                assert!(words.contains(share), "{share} is not in\n{screen}");
            }
        }
    }
}

#[test]
fn shares_squeezed_into_one_row_still_say_that_they_are_old() {
    TestConsole::release(80, 24).wait(45).press("u").hides("Canary share").shows("measured 19% stale: 45");
}

#[test]
fn a_count_of_findings_leaves_the_tabs_their_titles_and_spacing() {
    let mut ui = TestConsole::release(80, 24);
    ui.changed("/status/rollscope", json!({"stuck": true})).shows("3 Pods 4✗Findings 5 Events").shows("9 History");
    ui.console.size.width = 100;
    ui.shows("3 Pods  4 Findings ✗1  5 Events");
}

#[test]
fn more_pods_than_the_step_wants_are_no_fraction() {
    TestConsole::release(80, 24).changed("/status/canaryStatus/currentStepIndex", json!(3)).shows("8 → 5").shows("2/5");
}

#[test]
fn every_screen_says_when_it_is_simulated() {
    for (_, script) in SCREENS {
        let mut ui = TestConsole::release(80, 24);
        ui.console.clusters[0].simulated = true;
        ui.press(script).shows("simulated").hides("live");
    }
}

#[test]
fn no_size_loses_the_keys_or_panics() {
    for (_, script) in SCREENS {
        let mut ui = TestConsole::release(80, 24);
        ui.press(script);
        for width in [0, 1, 50, 100, 150] {
            for height in [0, 14, 38] {
                ui.console.size = Size::new(width, height);
                let screen = ui.screen();
                let footer = screen.lines().last().unwrap_or_default();
                assert!(
                    width < 50 || height < 14 || ["quit", "close", "n no", "clear"].iter().any(|k| footer.contains(k))
                );
            }
        }
    }
}

#[test]
fn the_selection_stays_on_its_rollout_when_rows_move() {
    let mut ui = TestConsole::list(80, 24);
    ui.press("jj").listed(rows().into_iter().rev().collect()).press("<Enter>");
    assert_eq!(ui.effects, [Effect::Watch(key("cart"))]);
}

#[test]
fn a_filter_takes_letters_that_are_keys_and_clearing_it_keeps_the_find() {
    let mut ui = TestConsole::list(80, 24);
    ui.press("/q").shows("No Rollout matches").press("<Backspace>MAIL").shows("1 of 6").hides("web");
    ui.press("<Enter><Esc>").shows("web").shows("▌mail");
    assert!(!ui.console.wants_quit);
}

#[test]
fn a_long_list_scrolls_only_as_far_as_it_must() {
    let mut ui = TestConsole::list(80, 24);
    ui.listed((0..5000).map(|n| row(&format!("app-{n}"), ReleaseState::Idle, None, None)).collect());
    ui.shows("Rollouts 5000").press("G").shows("▌app-4999").press("kk").shows("4982-5000 of 5000");
}

#[test]
fn an_idle_list_is_not_drawn_again() {
    let mut ui = TestConsole::list(80, 24);
    ui.listed(vec![row("web", ReleaseState::Idle, None, None)]).wait(1);
    let now = ui.console.now;
    update::update(&mut ui.console, ConsoleEvent::Tick, now);
    assert!(!ui.console.needs_redraw);
}

#[test]
fn a_list_that_may_not_be_read_is_not_called_empty() {
    let listing =
        ReleaseList { rows: Vec::new(), health: health(WatchHealth::Forbidden("you need list on rollouts".into())) };
    TestConsole::list(80, 24)
        .event(ConsoleEvent::Listed(CONTEXT.into(), listing))
        .shows("you need list on rollouts")
        .hides("Rollouts 0");
}

#[test]
fn control_characters_are_shown_as_text() {
    let mut ui = TestConsole::release(120, 24);
    ui.changed("/spec/strategy/canary/steps/0/matches/0/headers/0/value", json!("\x1b[2J")).shows(r"=\u{1b}[2J");
    ui.press("e").paste("\x07").shows(r"gray\u{7}");
}

#[test]
fn missing_traffic_says_why_and_old_traffic_how_old() {
    let mut ui = TestConsole::release(80, 24);
    ui.wait(45).shows("stale: 45s old");
    let traffic = Traffic { no_data: Some(NoData::NoSidecar), ..Traffic::default() };
    ui.event(ConsoleEvent::Measured(web(), Box::new(traffic))).shows("measured     –  no sidecar").shows("istio-proxy");
}

#[test]
fn many_steps_keep_the_current_one_in_sight() {
    let steps: Vec<_> = (1..=40).map(|n| json!({"replicas": n, "traffic": format!("{n}%")})).collect();
    let mut ui = TestConsole::release(80, 24);
    ui.changed("/spec/strategy/canary/steps", json!(steps));
    ui.changed("/status/canaryStatus/currentStepIndex", json!(30)).shows("● 30 30%").shows("…+");
}

#[test]
fn the_footer_offers_only_keys_that_can_act() {
    let mut ui = TestConsole::release(80, 24);
    ui.shows("a approve  x cut  u rollback  J jump  p pause  e params  ? help  q quit");
    ui.changed("/status/phase", json!("Healthy")).shows("\n p pause  e params  n new  E steps  t trace  Esc back");
    ui.press("<Esc>").shows("a approve").hides("n new").press("G").hides("a approve").shows("n new").hides("U undo");
    ui.press("k").shows("U undo");
}

#[test]
fn a_sparkline_is_never_clipped() {
    for width in (80..200).step_by(5) {
        TestConsole::release(width, 24).shows("last 5m").hides("…");
    }
}

#[test]
fn a_promotion_by_disabling_is_pointed_out_and_counts_stable_down() {
    let mut ui = TestConsole::release(80, 24);
    ui.changed("/status/phase", json!("Disabling")).shows("disabling the Rollout promotes").shows("8 left");
}

#[test]
fn the_summary_gives_the_reason_of_a_stuck_release_once() {
    let stuck = json!({"message": "a quota is used up", "rollscope": {"stuck": true}});
    let mut ui = TestConsole::release(80, 24);
    assert_eq!(ui.merged(json!({"status": stuck})).screen().matches("a quota is used up").count(), 1);
}

#[test]
fn an_empty_list_points_to_init() {
    TestConsole::list(80, 24).listed(Vec::new()).shows("rollscope init deployment/NAME");
}
