//! The one key table. Dispatch, the footer, the help and `docs/reference/keys.md` all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyCommand {
    Quit,
    Suspend,
    SwitchContext,
    SwitchNamespace,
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
    Cut,
    Uncut,
    Rollback,
    Jump,
    Pause,
    Resume,
    /// Why the canary fails.
    Why,
    EditParams,
    EditSteps,
    Trace,
    NextGateway,
    NewRelease,
    Undo,
    /// Type a reason for the write that is asked about.
    Reason,
    Accept,
    Complete,
    /// To the other side, or the next object.
    Switch,
    Copy,
    Zoom,
}

impl KeyCommand {
    /// Whether all that it does is write to the cluster. The editors also preview, so they do not count.
    pub(crate) fn is_write(self) -> bool {
        matches!(
            self,
            KeyCommand::Approve
                | KeyCommand::Cut
                | KeyCommand::Uncut
                | KeyCommand::Rollback
                | KeyCommand::Jump
                | KeyCommand::Pause
                | KeyCommand::Resume
                | KeyCommand::NewRelease
                | KeyCommand::Undo
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Motion {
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
    pub(crate) fn apply(self, at: usize, last: usize, page: usize) -> usize {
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

/// Input that is not a command.
#[derive(Clone, Copy)]
pub(crate) enum TextInput<'a> {
    Key(KeyEvent),
    Paste(&'a str),
}

/// What has the keyboard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Focus {
    List,
    Filter,
    Release,
    Editor,
    StepsEditor,
    Images,
    Trace,
    Failures,
    StepPicker,
    ContextPicker,
    Confirm,
    Reason,
    Question,
    Help,
}

impl Focus {
    /// Whether it is a dialog in which moving chooses, and does not scroll.
    pub(crate) fn is_picker(self) -> bool {
        matches!(self, Focus::StepPicker | Focus::ContextPicker | Focus::Failures | Focus::Images)
    }
}

pub(crate) struct KeyBinding {
    pub(crate) keys: &'static [&'static str],
    pub(crate) command: KeyCommand,
    /// Its word in the footer. If this is empty, the footer leaves the key out.
    pub(crate) hint: &'static str,
    pub(crate) help: &'static str,
}

pub(crate) struct KeyGroup {
    pub(crate) title: &'static str,
    /// Where the keys work. An empty list is everywhere.
    pub(crate) focus: &'static [Focus],
    pub(crate) bindings: &'static [KeyBinding],
}

impl KeyGroup {
    pub(crate) fn works_in(&self, focus: Focus) -> bool {
        self.focus.is_empty() || self.focus.contains(&focus)
    }
}

const fn bind(
    keys: &'static [&'static str],
    command: KeyCommand,
    hint: &'static str,
    help: &'static str,
) -> KeyBinding {
    KeyBinding { keys, command, hint, help }
}

/// In the order of the footer.
pub(crate) const KEY_TABLE: &[KeyGroup] = {
    use Focus::{Editor, List, Question, Release, StepPicker};
    use KeyCommand::*;
    &[
        KeyGroup {
            title: "The list",
            focus: &[List],
            bindings: &[
                bind(&["Enter"], Open, "open", "Open the release"),
                bind(&["/"], Filter, "filter", "Filter, such as \"failing\""),
                bind(&["Esc"], Back, "", "Clear the filter"),
            ],
        },
        KeyGroup {
            title: "Driving a release",
            focus: &[List, Release],
            bindings: &[
                bind(&["w"], Why, "why", "Why the canary fails"),
                bind(&["a"], Approve, "approve", "Approve the step"),
                bind(&["x"], Cut, "cut", "Cut the canary's traffic"),
                bind(&["X"], Uncut, "uncut", "Lift the cut"),
                bind(&["u"], Rollback, "rollback", "Roll back"),
                bind(&["J"], Jump, "jump", "Jump to a step"),
                bind(&["p"], Pause, "pause", "Pause"),
                bind(&["P"], Resume, "resume", "Resume"),
                bind(&["e"], EditParams, "params", "Edit additionalParams"),
                bind(&["n"], NewRelease, "new", "Start a release"),
                bind(&["U"], Undo, "undo", "Undo the last promotion"),
                bind(&["E"], EditSteps, "steps", "Edit the steps"),
                bind(&["t"], Trace, "trace", "Trace a request"),
            ],
        },
        KeyGroup {
            title: "An open release",
            focus: &[Release],
            bindings: &[
                bind(&["Tab", "Right", "l"], NextTab, "", "Next tab"),
                bind(&["Shift-Tab", "Left", "h"], PreviousTab, "", "Previous tab"),
                bind(&["1", "2", "3", "4", "5", "6", "7", "8", "9"], NumberedTab, "", "Go to that tab"),
                bind(&["s"], Switch, "", "Next side/object"),
                bind(&["/"], Filter, "", "Search the text"),
                bind(&["c"], Copy, "", "Copy to clipboard"),
                bind(&["z"], Zoom, "", "Zoom the tab"),
                bind(&["Esc"], Back, "back", "Back to the list"),
            ],
        },
        KeyGroup {
            title: "Moving",
            focus: &[List, Release, StepPicker, Focus::Failures, Focus::Confirm, Question, Focus::Help],
            bindings: &[
                bind(&["j", "Down"], Move(Motion::Down), "", "Down"),
                bind(&["k", "Up"], Move(Motion::Up), "", "Up"),
                bind(&["PgDn"], Move(Motion::PageDown), "", "A page down"),
                bind(&["PgUp"], Move(Motion::PageUp), "", "A page up"),
                bind(&["g", "Home"], Move(Motion::Top), "", "To the top"),
                bind(&["G", "End"], Move(Motion::Bottom), "", "To the bottom"),
            ],
        },
        KeyGroup {
            title: "The editor of additionalParams",
            focus: &[Editor],
            bindings: &[
                bind(&["Ctrl-S"], Accept, "save", "Save, after asking"),
                bind(&["Tab"], Complete, "complete key", "Complete or add a key"),
                bind(&["PgDn"], Move(Motion::PageDown), "scroll preview", "Scroll the preview down"),
                bind(&["PgUp"], Move(Motion::PageUp), "", "Scroll the preview up"),
                bind(&["Esc"], Back, "close", "Close. It asks first if there are unsaved changes"),
            ],
        },
        KeyGroup {
            title: "The editor of the steps",
            focus: &[Focus::StepsEditor],
            bindings: &[
                bind(&["Ctrl-S"], Accept, "save", "Save, after asking"),
                bind(&["PgDn"], Move(Motion::PageDown), "scroll preview", "Scroll the preview down"),
                bind(&["PgUp"], Move(Motion::PageUp), "", "Scroll the preview up"),
                bind(&["Esc"], Back, "close", "Close. It asks first if there are unsaved changes"),
            ],
        },
        KeyGroup {
            title: "Typing the images of a new release",
            focus: &[Focus::Images],
            bindings: &[
                bind(&["Enter"], Accept, "review", "Show the change, and ask"),
                bind(&["Down", "Tab"], Move(Motion::Down), "", "Next container"),
                bind(&["Up", "Shift-Tab"], Move(Motion::Up), "", "Previous container"),
                bind(&["Esc"], Back, "close", "Close"),
            ],
        },
        KeyGroup {
            title: "Tracing a request",
            focus: &[Focus::Trace],
            bindings: &[
                bind(&["Tab"], NextGateway, "gateway", "Send it through the next gateway"),
                bind(&["PgDn"], Move(Motion::PageDown), "scroll", "A page down"),
                bind(&["PgUp"], Move(Motion::PageUp), "", "A page up"),
                bind(&["Esc"], Back, "close", "Close"),
            ],
        },
        KeyGroup {
            title: "Why the canary fails",
            focus: &[Focus::Failures],
            bindings: &[
                bind(
                    &["Enter", "l"],
                    Accept,
                    "logs",
                    "Show the selected pod's logs, with those of its previous container",
                ),
                bind(&["Esc", "q", "w"], Back, "close", "Close"),
            ],
        },
        KeyGroup {
            title: "Choosing a step",
            focus: &[StepPicker],
            bindings: &[
                bind(
                    &["Enter"],
                    Accept,
                    "choose",
                    "Jump to the selected step, after asking. A digit selects that step",
                ),
                bind(&["Esc", "q"], Back, "close", "Close"),
            ],
        },
        KeyGroup {
            title: "Choosing a context or namespace",
            focus: &[Focus::ContextPicker],
            bindings: &[
                bind(
                    &["Enter"],
                    Accept,
                    "switch",
                    "Switch to the selected one. Type to narrow the list, or to name a namespace",
                ),
                bind(&["Down"], Move(Motion::Down), "", "Down"),
                bind(&["Up"], Move(Motion::Up), "", "Up"),
                bind(&["Esc"], Back, "close", "Close"),
            ],
        },
        KeyGroup {
            title: "The question before a write",
            focus: &[Focus::Confirm],
            bindings: &[
                bind(&["y"], Accept, "yes", "Yes"),
                bind(&["r"], Reason, "reason", "Give a reason, for the history and your colleagues"),
                bind(&["n", "Esc", "q"], Back, "no", "No"),
            ],
        },
        KeyGroup {
            title: "Typing a reason",
            focus: &[Focus::Reason],
            bindings: &[
                bind(&["Enter"], Accept, "keep", "Keep it, and go back to the question"),
                bind(&["Esc"], Back, "clear", "Clear it, and go back to the question"),
            ],
        },
        KeyGroup {
            title: "Any other question",
            focus: &[Question],
            bindings: &[bind(&["y"], Accept, "yes", "Yes"), bind(&["n", "Esc", "q"], Back, "no", "No")],
        },
        KeyGroup {
            title: "Typing a filter or a search",
            focus: &[Focus::Filter],
            bindings: &[
                bind(&["Enter"], Accept, "keep", "Keep it"),
                bind(&["Esc"], Back, "clear", "Clear it"),
                bind(&["Down"], Move(Motion::Down), "", "Down"),
                bind(&["Up"], Move(Motion::Up), "", "Up"),
            ],
        },
        KeyGroup {
            title: "The help",
            focus: &[Focus::Help],
            bindings: &[bind(&["Esc", "?", "q"], Back, "close", "Close")],
        },
        KeyGroup {
            title: "Help and leaving",
            focus: &[List, Release],
            bindings: &[
                bind(&["N"], SwitchNamespace, "namespace", "Switch namespace"),
                bind(&["C"], SwitchContext, "context", "Switch context"),
                bind(&["?"], Help, "help", "Show the keys"),
                bind(&["q"], Quit, "quit", "Quit"),
            ],
        },
        KeyGroup {
            title: "Anywhere",
            focus: &[],
            bindings: &[
                bind(&["Ctrl-C"], Quit, "", "Quit at once"),
                bind(&["Ctrl-Z"], Suspend, "", "Suspend; fg resumes"),
            ],
        },
    ]
};

pub(crate) fn bindings(focus: Focus) -> impl Iterator<Item = &'static KeyBinding> {
    KEY_TABLE.iter().filter(move |group| group.works_in(focus)).flat_map(|group| group.bindings)
}

pub(crate) fn command(focus: Focus, key: KeyEvent) -> Option<KeyCommand> {
    let name = name(key)?;
    let binding = bindings(focus).find(|binding| binding.keys.contains(&name.as_str()))?;
    Some(binding.command)
}

/// 0 for the key `1`, and so on.
pub(crate) fn digit_index(key: KeyEvent) -> Option<usize> {
    (key.code.as_char()?.to_digit(10)? as usize).checked_sub(1)
}

/// Keys with a name, as the table spells it.
pub(crate) const KEY_NAMES: [(KeyCode, &str); 13] = [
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
        (code, KeyModifiers::NONE) => {
            KEY_NAMES.iter().find(|(named, _)| *named == code).map(|(_, name)| (*name).into())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::tui::release::tabs::TABS;
    use crate::tui::tests::generated::assert_generated;

    #[test]
    fn no_key_has_two_meanings() {
        for focus in KEY_TABLE.iter().flat_map(|group| group.focus) {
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
        for group in KEY_TABLE {
            page += &format!("\n## {}\n\n| Key | Does |\n|---|---|\n", group.title);
            for binding in group.bindings {
                let count = if binding.command == KeyCommand::NumberedTab { TABS.len() } else { binding.keys.len() };
                page += &format!("| `{}` | {} |\n", binding.keys[..count].join("` `"), binding.help);
            }
        }
        assert_generated("docs/reference/keys.md", &page);
    }
}
