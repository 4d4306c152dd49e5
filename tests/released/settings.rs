//! A config file and a theme that a user wrote for the first release. The real-cluster tests check `read-only`.

use std::time::{Duration, Instant};

use vt100::Color::{self, Idx, Rgb};
use vt100::{Cell, MouseProtocolMode};

use crate::list::entries;
use crate::pty::Session;
use crate::run::{demo, has_cell};

fn demo_with_config() -> Session {
    demo(&[], &[("ROLLSCOPE_CONFIG", "config.toml"), ("COLORTERM", "truecolor")])
}

#[test]
fn the_config_file_turns_ascii_on_and_the_mouse_off() {
    let (plain, configured) = (demo(&[], &[]), demo_with_config());
    assert!(!plain.screen().contents().is_ascii());
    assert!(configured.screen().contents().is_ascii(), "{}", configured.screen().contents());
    assert_ne!(plain.screen().mouse_protocol_mode(), MouseProtocolMode::None);
    assert_eq!(configured.screen().mouse_protocol_mode(), MouseProtocolMode::None);
}

#[test]
fn the_config_file_turns_the_bell_on() {
    let mut session = demo_with_config();
    // A release that is cut needs a person.
    session.types("x").sees("y yes").types("y");
    let deadline = Instant::now() + Duration::from_mins(1);
    while !session.read(deadline).expect("the bell did not ring").1.contains(&0x07) {}
}

fn attributes(cell: &Cell) -> String {
    let all = [
        ("bold", cell.bold()),
        ("dim", cell.dim()),
        ("italic", cell.italic()),
        ("underline", cell.underline()),
        ("reverse", cell.inverse()),
    ];
    all.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name).collect::<Vec<_>>().join(" ")
}

/// Waits for a cell in a role's style. No two roles of the theme have the same colour.
#[track_caller]
fn sees_role(session: &mut Session, role: &str, foreground: Color, background: Color, wanted: &str) {
    let has_style =
        |cell: &Cell| (cell.fgcolor(), cell.bgcolor()) == (foreground, background) && attributes(cell) == wanted;
    session.until(&format!("the role {role}"), |screen| has_cell(screen, has_style));
}

#[test]
fn the_config_files_theme_styles_every_role() {
    let (text, background) = (Rgb(0xc0, 0xc1, 0xc2), Rgb(0x10, 0x11, 0x12));
    let session = &mut demo_with_config();
    sees_role(session, "text", text, background, "");
    sees_role(session, "strong", Idx(15), background, "bold");
    sees_role(session, "muted", Idx(245), background, "dim");
    sees_role(session, "border", Idx(8), background, "");
    sees_role(session, "brand", Rgb(0x20, 0x21, 0x22), Idx(208), "");
    sees_role(session, "badge", Idx(11), background, "reverse");
    sees_role(session, "selected", text, Rgb(0x30, 0x31, 0x42), "");
    sees_role(session, "busy", Idx(4), background, "");
    sees_role(session, "warning", Rgb(0xff, 0xaa, 0x00), background, "");
    sees_role(session, "bad", Idx(9), background, "");

    // The first release of the list has live traffic and a healthy canary.
    session.types("\r");
    sees_role(session, "accent", Idx(14), background, "underline");
    sees_role(session, "good", Idx(2), background, "italic");
    sees_role(session, "stable", Idx(33), background, "");
    sees_role(session, "canary", Idx(5), background, "bold italic underline");

    // In the editor, this renames a subset and so shows a diff.
    session.types("e");
    sees_role(session, "cursor", Idx(0), Idx(10), "");
    session.types("\x1b[200~-2\x1b[201~");
    sees_role(session, "added", Rgb(0x00, 0xcc, 0x66), background, "");
    sees_role(session, "removed", Idx(1), background, "");
}

#[test]
fn every_built_in_theme_opens_the_console() {
    for entry in entries("theme") {
        demo(&["--theme", entry[0]], &[]).types("q").gets_its_terminal_back();
    }
}
