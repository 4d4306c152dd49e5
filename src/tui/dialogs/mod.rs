//! What opens over a screen and takes the keyboard. A dialog is one file that implements [`dialog::Dialog`].
//!
//! | Module | Job |
//! |---|---|
//! | `dialog`, `popup` | What a dialog is, and the box that most are drawn in |
//! | `confirm` | The question before every write |
//! | `editor`, `params_draft`, `discard` | Editing `additionalParams` |
//! | `steps_editor` | Editing the steps |
//! | `images` | Typing the images of a new release |
//! | `step_picker`, `context_picker` | Choosing a step, a context or a namespace |
//! | `failures` | Why the canary fails |
//! | `trace` | Where a request goes |
//! | `help` | The keys |

mod confirm;
mod context_picker;
mod dialog;
mod discard;
mod editor;
mod failures;
mod help;
mod images;
mod params_draft;
mod popup;
mod step_picker;
mod steps_editor;
mod trace;

pub(crate) use self::context_picker::ContextPicker;
pub(crate) use self::dialog::{Dialog, DialogContext, DialogOutcome, SwitchTarget};
pub(crate) use self::help::HelpDialog;
use super::keys::KeyCommand;
use crate::actions::{Refusal, refuse};

/// The dialog that a key opens on a release.
pub(crate) fn for_release(command: KeyCommand, context: &DialogContext) -> Result<Box<dyn Dialog>, Refusal> {
    match command {
        KeyCommand::Jump => Ok(Box::new(step_picker::StepPicker::open(context)?)),
        KeyCommand::Why => Ok(Box::new(failures::FailuresDialog::open(context)?)),
        KeyCommand::Trace => Ok(Box::new(trace::TraceDialog::open(context)?)),
        KeyCommand::EditParams => Ok(Box::new(editor::ParamsEditor::open(context)?)),
        KeyCommand::EditSteps => Ok(Box::new(steps_editor::StepsEditor::open(context)?)),
        KeyCommand::NewRelease => Ok(Box::new(images::ImagesDialog::open(context)?)),
        _ => {
            let snapshot = context.cluster.writable(context.release)?;
            let Some(action) = context.cluster.action(command) else {
                return refuse("that key does nothing here");
            };
            Ok(confirm::ConfirmDialog::boxed(action.propose(snapshot)?))
        }
    }
}
