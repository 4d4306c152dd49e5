//! `rollscope pause`: starts no further step.

use std::process::ExitCode;

use color_eyre::Result;

use super::Global;
use super::change::Target;
use crate::release::action::Action;

pub(super) async fn run(global: &Global, target: &Target) -> Result<ExitCode> {
    target.act(global, Action::Pause).await
}
