//! `rollscope approve`: lets a release go past the step that it waits at.

use std::process::ExitCode;

use color_eyre::Result;

use super::Global;
use super::change::Target;
use crate::release::action::Action;

pub(super) async fn run(global: &Global, target: &Target) -> Result<ExitCode> {
    target.act(global, Action::Approve).await
}
