//! The one key table. Dispatch, the footer, the help and `docs/reference/keys.md` all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Command {
    Quit,
    Suspend,
    Context,
    Namespace,
    Help,
    Back,
    Open,
    Filter,
    Move(Motion),
    NextTab,
    PreviousTab,
    /// The tab whose number was pressed.
    NumberedTab,
    Approve,
    ToggleCut,
    Rollback,
    Jump,
    TogglePause,
    EditParams,
    Trace,
    NextGateway,
    NewRelease,
    Accept,
    Complete,
    /// To the other side, or the next object.
    Switch,
    Copy,
    Zoom,
}

impl Command {
    /// Whether it is of no use where nothing may be written.
    pub(super) fn is_write(self) -> bool {
        matches!(self, Command::Approve | Command::ToggleCut | Command::Rollback | Command::Jump | Command::TogglePause)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Motion {
    Up,
    Down,
    PageUp,
    PageDown,
    Top,
    Bottom,
    /// A position that was clicked.
    To(usize),
}

impl Motion {
    /// Where this leads from `at`, among the positions from 0 to `last`.
    pub(super) fn apply(self, at: usize, last: usize, page: usize) -> usize {
        let at = at.min(last);
        match self {
            Motion::Up => at.saturating_sub(1),
            Motion::Down => (at + 1).min(last),
            Motion::PageUp => at.saturating_sub(page),
            Motion::PageDown => (at + page).min(last),
            Motion::Top => 0,
            Motion::Bottom => last,
            Motion::To(position) => position.min(last),
        }
    }
}

/// What has the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Focus {
    List,
    Filter,
    Release,
    Editor,
    Trace,
    Steps,
    Places,
    Question,
    Help,
}

impl Focus {
    /// Whether it is a dialog in which moving chooses, and does not scroll.
    pub(super) fn is_picker(self) -> bool {
        matches!(self, Focus::Steps | Focus::Places)
    }
}

pub(super) struct Binding {
    pub(super) keys: &'static [&'static str],
    pub(super) command: Command,
    /// Its word in the footer; empty keeps it out.
    pub(super) hint: &'static str,
    pub(super) help: &'static str,
}

pub(super) struct Group {
    pub(super) title: &'static str,
    pub(super) focus: &'static [Focus],
    pub(super) bindings: &'static [Binding],
}

const fn bind(keys: &'static [&'static str], command: Command, hint: &'static str, help: &'static str) -> Binding {
    Binding { keys, command, hint, help }
}

/// In the order of the footer.
pub(super) const TABLE: &[Group] = {
    use Command::*;
    use Focus::{Editor, List, Question, Release, Steps};
    &[
        Group {
            title: "The list",
            focus: &[List],
            bindings: &[
                bind(&["Enter"], Open, "open", "Open the release"),
                bind(&["/"], Filter, "filter", "Filter by name or state"),
                bind(&["Esc"], Back, "", "Clear the filter"),
            ],
        },
        Group {
            title: "Driving a release",
            focus: &[List, Release],
            bindings: &[
                bind(&["a"], Approve, "approve", "Approve the step"),
                bind(&["x"], ToggleCut, "cut", "Cut traffic, or uncut"),
                bind(&["u"], Rollback, "rollback", "Roll back"),
                bind(&["J"], Jump, "jump", "Jump to a step"),
                bind(&["p"], TogglePause, "pause", "Pause, or resume"),
                bind(&["e"], EditParams, "params", "Edit additionalParams"),
                bind(&["n"], NewRelease, "new", "Start a release (demo)"),
                bind(&["t"], Trace, "trace", "Trace a request"),
            ],
        },
        Group {
            title: "An open release",
            focus: &[Release],
            bindings: &[
                bind(&["Tab", "Right", "l"], NextTab, "", "Next tab"),
                bind(&["Shift-Tab", "Left", "h"], PreviousTab, "", "Previous tab"),
                bind(&["1", "2", "3", "4", "5", "6", "7", "8"], NumberedTab, "", "That tab"),
                bind(&["s"], Switch, "", "Next side/object"),
                bind(&["/"], Filter, "", "Search the text"),
                bind(&["c"], Copy, "", "Copy (OSC 52)"),
                bind(&["z"], Zoom, "", "Zoom the tab"),
                bind(&["Esc"], Back, "back", "Back to the list"),
            ],
        },
        Group {
            title: "Moving",
            focus: &[List, Release, Steps, Question, Focus::Help],
            bindings: &[
                bind(&["j", "Down"], Move(Motion::Down), "", "Down"),
                bind(&["k", "Up"], Move(Motion::Up), "", "Up"),
                bind(&["PgDn"], Move(Motion::PageDown), "", "A page down"),
                bind(&["PgUp"], Move(Motion::PageUp), "", "A page up"),
                bind(&["g", "Home"], Move(Motion::Top), "", "To the top"),
                bind(&["G", "End"], Move(Motion::Bottom), "", "To the bottom"),
            ],
        },
        Group {
            title: "The editor",
            focus: &[Editor],
            bindings: &[
                bind(&["Ctrl-S"], Accept, "save", "Save, after asking"),
                bind(&["Tab"], Complete, "complete key", "Complete or add a key"),
                bind(&["PgDn"], Move(Motion::PageDown), "scroll preview", "Preview: a page down"),
                bind(&["PgUp"], Move(Motion::PageUp), "", "Preview: a page up"),
                bind(&["Esc"], Back, "close", "Close; asks if unsaved"),
            ],
        },
        Group {
            title: "Tracing a request",
            focus: &[Focus::Trace],
            bindings: &[
                bind(&["Tab"], NextGateway, "gateway", "Enter by the next gateway"),
                bind(&["PgDn"], Move(Motion::PageDown), "scroll", "A page down"),
                bind(&["PgUp"], Move(Motion::PageUp), "", "A page up"),
                bind(&["Esc"], Back, "close", "Close"),
            ],
        },
        Group {
            title: "Choosing a step",
            focus: &[Steps],
            bindings: &[
                bind(&["Enter"], Accept, "choose", "Jump there, after asking; a digit moves to that step"),
                bind(&["Esc", "q"], Back, "close", "Close"),
            ],
        },
        Group {
            title: "Choosing a context or namespace",
            focus: &[Focus::Places],
            bindings: &[
                bind(&["Enter"], Accept, "switch", "Switch to it; typing narrows the list, or names a namespace"),
                bind(&["Down"], Move(Motion::Down), "", "Down"),
                bind(&["Up"], Move(Motion::Up), "", "Up"),
                bind(&["Esc"], Back, "close", "Close"),
            ],
        },
        Group {
            title: "A question",
            focus: &[Question],
            bindings: &[bind(&["y"], Accept, "yes", "Yes"), bind(&["n", "Esc", "q"], Back, "no", "No")],
        },
        Group {
            title: "Typing a filter or a search",
            focus: &[Focus::Filter],
            bindings: &[
                bind(&["Enter"], Accept, "keep", "Keep it"),
                bind(&["Esc"], Back, "clear", "Clear it"),
                bind(&["Down"], Move(Motion::Down), "", "Down"),
                bind(&["Up"], Move(Motion::Up), "", "Up"),
            ],
        },
        Group {
            title: "The help",
            focus: &[Focus::Help],
            bindings: &[bind(&["Esc", "?", "q"], Back, "close", "Close")],
        },
        Group {
            title: "Help and leaving",
            focus: &[List, Release],
            bindings: &[
                bind(&["N"], Namespace, "namespace", "Switch namespace"),
                bind(&["C"], Context, "context", "Switch context"),
                bind(&["?"], Help, "help", "Show the keys"),
                bind(&["q"], Quit, "quit", "Quit"),
            ],
        },
        Group {
            title: "Anywhere",
            focus: &[List, Focus::Filter, Release, Editor, Focus::Trace, Steps, Focus::Places, Question, Focus::Help],
            bindings: &[
                bind(&["Ctrl-C"], Quit, "", "Quit at once"),
                bind(&["Ctrl-Z"], Suspend, "", "Suspend; fg resumes"),
            ],
        },
    ]
};

pub(super) fn bindings(focus: Focus) -> impl Iterator<Item = &'static Binding> {
    TABLE.iter().filter(move |group| group.focus.contains(&focus)).flat_map(|group| group.bindings)
}

pub(super) fn command(focus: Focus, key: KeyEvent) -> Option<Command> {
    let name = name(key)?;
    bindings(focus).find(|binding| binding.keys.contains(&name.as_str())).map(|binding| binding.command)
}

/// Keys with a name, as the table spells it.
pub(super) const NAMED: [(KeyCode, &str); 13] = [
    (KeyCode::Enter, "Enter"),
    (KeyCode::Esc, "Esc"),
    (KeyCode::Tab, "Tab"),
    (KeyCode::BackTab, "Shift-Tab"),
    (KeyCode::Backspace, "Backspace"),
    (KeyCode::Up, "Up"),
    (KeyCode::Down, "Down"),
    (KeyCode::Left, "Left"),
    (KeyCode::Right, "Right"),
    (KeyCode::PageUp, "PgUp"),
    (KeyCode::PageDown, "PgDn"),
    (KeyCode::Home, "Home"),
    (KeyCode::End, "End"),
];

fn name(key: KeyEvent) -> Option<String> {
    match (key.code, key.modifiers - KeyModifiers::SHIFT) {
        (KeyCode::Char(c), KeyModifiers::CONTROL) => Some(format!("Ctrl-{}", c.to_ascii_uppercase())),
        (KeyCode::Char(c), KeyModifiers::NONE) => Some(c.to_string()),
        (code, KeyModifiers::NONE) => NAMED.iter().find(|(named, _)| *named == code).map(|(_, name)| (*name).into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::tui::testing::assert_generated;

    #[test]
    fn no_key_has_two_meanings() {
        for focus in TABLE.iter().flat_map(|group| group.focus) {
            let mut seen = HashSet::new();
            for key in bindings(*focus).flat_map(|binding| binding.keys) {
                assert!(seen.insert(key), "{key} is bound twice in {focus:?}");
            }
        }
    }

    #[test]
    fn the_manual_lists_the_table() {
        let mut page = String::from(
            "# Keys\n\n<!-- Generated from src/tui/keys.rs by `UPDATE=1 cargo test --lib tui::keys`. -->\n\n\
             `?` shows these in the console. Every write asks first, and only `y` sends it. \
             Pasted text never acts as keys, and [the mouse](../on-call/console.md#the-mouse) never writes.\n",
        );
        for group in TABLE {
            page += &format!("\n## {}\n\n| Key | Does |\n|---|---|\n", group.title);
            for binding in group.bindings {
                page += &format!("| `{}` | {} |\n", binding.keys.join("` `"), binding.help);
            }
        }
        assert_generated("docs/reference/keys.md", &page);
    }
}
