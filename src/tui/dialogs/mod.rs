//! What opens over a screen and takes the keyboard. A dialog is one file that implements [`dialog::Dialog`].
//!
//! | Module | Job |
//! |---|---|
//! | `dialog`, `popup` | What a dialog is, and the box that most are drawn in |
//! | `confirm` | The question before every write |
//! | `editor`, `params_draft`, `discard` | Editing `additionalParams` |
//! | `step_picker`, `context_picker` | Choosing a step, a context or a namespace |
//! | `trace` | Where a request goes |
//! | `help` | The keys |

mod confirm;
pub(crate) mod context_picker;
pub(crate) mod dialog;
mod discard;
mod editor;
pub(crate) mod help;
mod params_draft;
mod popup;
mod step_picker;
mod trace;

use self::dialog::{Dialog, DialogContext};
use crate::actions::action::{Refusal, refuse};
use crate::tui::keys::KeyCommand;

/// The dialog that a key opens on a release.
pub(crate) fn for_release(command: KeyCommand, context: &DialogContext) -> Result<Box<dyn Dialog>, Refusal> {
    match command {
        KeyCommand::Jump => Ok(Box::new(step_picker::StepPicker::open(context)?)),
        KeyCommand::Trace => Ok(Box::new(trace::TraceDialog::open(context)?)),
        KeyCommand::EditParams => Ok(Box::new(editor::ParamsEditor::open(context)?)),
        _ => {
            let snapshot = context.cluster.writable(context.release)?;
            let Some(action) = context.cluster.action(command, snapshot) else {
                return refuse("that key does nothing here");
            };
            Ok(Box::new(confirm::ConfirmDialog(action.propose(snapshot)?)))
        }
    }
}
