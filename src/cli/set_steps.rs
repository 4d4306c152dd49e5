//! `rollscope set-steps`: replaces a Rollout's steps.

use std::process::ExitCode;

use color_eyre::Result;
use serde_json::Value;

use super::change::{self, ChangeArgs};
use super::global::Global;
use super::output::{print, table};
use crate::actions::{Action, StepsEdit, stored_steps};
use crate::api::steps_text::{self, StepsSyntaxError};
use crate::release::Snapshot;
use crate::view::{ReleaseView, StepWait};

#[derive(clap::Args)]
pub(super) struct SetStepsArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// Every step, in order, as YAML: '{replicas: 1, traffic: 10%}' '{replicas: 100%}'
    #[arg(required = true, value_name = "STEP", value_parser = parse_steps)]
    steps: Vec<Value>,
    /// Show the change and ask the API server whether it would accept it, but save nothing
    #[arg(long)]
    dry_run: bool,
}

fn parse_steps(text: &str) -> Result<Value, StepsSyntaxError> {
    steps_text::parse(text).map(Value::Array)
}

pub(super) async fn run(global: &Global, args: SetStepsArgs) -> Result<ExitCode> {
    let (cluster, snapshot) = change::read_with_neighbours(global, &args.change).await?;
    let from = stored_steps(&snapshot).to_vec();
    let to: Vec<Value> = args.steps.iter().filter_map(Value::as_array).flatten().cloned().collect();
    // A script that is run twice must not fail the second time.
    if from == to {
        print(&["The steps are already as given; nothing to save"])?;
        return Ok(ExitCode::SUCCESS);
    }
    let preview = StepsEdit::of(&snapshot, &to).after.as_ref().map(preview_lines).unwrap_or_default();
    let mut proposal = change::propose(Action::SetSteps { from, to }, &snapshot)?;
    proposal.notes.extend(preview);
    if args.dry_run {
        return change::dry_run(&cluster, &proposal).await;
    }
    change::confirm_and_send(&cluster, &snapshot, proposal, &args.change).await
}

fn preview_lines(after: &Snapshot) -> Vec<String> {
    let mut rows = vec![["STEP", "TO", "CANARY PODS", "STABLE PODS", "TRAFFIC", "THEN"].map(String::from).to_vec()];
    for step in ReleaseView::of(after).steps {
        let [canary, stable] = [step.pods, step.stable_pods].map(|pods| pods.map_or("-".into(), |n| n.to_string()));
        let then = match step.gate {
            StepWait::Approval => "approval".to_owned(),
            StepWait::Timer(time) => format!("wait {time:?}"),
            StepWait::Nothing => String::new(),
        };
        rows.push(vec![step.index.to_string(), step.label, canary, stable, step.planned.to_string(), then]);
    }
    table(rows)
}
