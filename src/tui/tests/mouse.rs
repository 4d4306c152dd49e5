use crossterm::event::MouseEventKind::{ScrollDown, ScrollUp};
use crossterm::event::{Event as TerminalEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};

use super::harness::{TestConsole, key, row};
use crate::release::ReleaseState;
use crate::tui::app::event::{ConsoleEvent, Effect};
use crate::tui::app::update;

const CLICK: MouseEventKind = MouseEventKind::Down(MouseButton::Left);

#[test]
fn a_click_selects_a_row_and_another_opens_it() {
    for (width, height) in [(80, 24), (200, 60)] {
        let mut ui = TestConsole::list(width, height);
        assert_eq!(ui.mouse(CLICK, "ledger").shows("▌ledger").effects, []);
        assert_eq!(ui.mouse(CLICK, "ledger").effects, [Effect::Watch(key("ledger"))]);
    }
}

#[test]
fn the_wheel_moves_through_a_list_and_a_click_allows_for_the_scroll() {
    let mut ui = TestConsole::list(80, 24);
    ui.mouse(ScrollDown, "web").shows("▌search").mouse(ScrollUp, "web").shows("▌web");
    ui.listed((0..100).map(|n| row(&format!("app-{n}"), ReleaseState::Idle, None, None)).collect());
    ui.press("G").mouse(ScrollUp, "app").shows("▌app-96").mouse(CLICK, "app-85").shows("▌app-85");
}

#[test]
fn a_click_opens_a_tab_and_the_wheel_scrolls_it_or_the_dialog_over_it() {
    let mut ui = TestConsole::release(80, 20);
    ui.mouse(CLICK, "Pods").shows("1-5 of 10").mouse(ScrollDown, "Ready").shows("4-8 of 10");
    ui.press("?").shows(" 1-").mouse(ScrollDown, "Keys").shows(" 4-").press("<Esc>").shows("4-8 of 10");
    ui.press("J").mouse(ScrollDown, "Jump").press("<Enter>").shows("step 3 (50%)");
}

#[test]
fn nothing_that_the_mouse_does_answers_a_question() {
    let buttons = [MouseButton::Left, MouseButton::Middle, MouseButton::Right];
    let presses = buttons.into_iter().flat_map(|button| [MouseEventKind::Down(button), MouseEventKind::Up(button)]);
    let mut ui = TestConsole::release(80, 24);
    let now = ui.press("a").console.now;
    for kind in presses.chain([ScrollUp, ScrollDown]) {
        for (column, row) in (0..80).flat_map(|column| (0..24).map(move |row| (column, row))) {
            let mouse = TerminalEvent::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE });
            assert_eq!(update::update(&mut ui.console, ConsoleEvent::Terminal(mouse), now), []);
        }
    }
    assert_eq!(ui.shows("Approve step 2").console.tabs.index, 0);
}
