//! `rollscope set-param`: edits `additionalParams`.

use std::process::ExitCode;

use color_eyre::Result;

use super::change::{self, ChangeArgs};
use super::global::Global;
use super::output::print;
use crate::actions::Action;
use crate::telemetry;

#[derive(clap::Args)]
pub(super) struct SetParamArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// KEY=VALUE sets a parameter, and KEY- removes it
    #[arg(required = true, value_name = "KEY=VALUE", value_parser = parse_edit)]
    edits: Vec<(String, Option<String>)>,
    /// Show the change and ask the API server whether it would accept it, but save nothing
    #[arg(long)]
    dry_run: bool,
}

fn parse_edit(text: &str) -> Result<(String, Option<String>), &'static str> {
    match (text.split_once('='), text.strip_suffix('-')) {
        (Some((key, value)), _) if !key.is_empty() => Ok((key.to_owned(), Some(value.to_owned()))),
        (None, Some(key)) if !key.is_empty() => Ok((key.to_owned(), None)),
        _ => Err("write KEY=VALUE to set a parameter, or KEY- to remove it"),
    }
}

pub(super) async fn run(global: &Global, args: SetParamArgs) -> Result<ExitCode> {
    let (cluster, snapshot) = change::read(global, &args.change).await?;
    let from = snapshot.rollout.additional_params();
    let mut to = from.clone();
    for (key, value) in args.edits {
        match value {
            Some(value) => to.insert(key, value),
            None => to.remove(&key),
        };
    }
    let unchanged = from == to;
    let action = Action::SetParams { from, to };
    // A script that is run twice must not fail the second time.
    if unchanged && action.check(&snapshot).is_ok() {
        print(&["additionalParams are already as given; nothing to save"])?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut proposal = change::propose(action, &snapshot)?;
    if let Some(changed) = proposal.with_new_checks(&snapshot) {
        let metrics = global.source.metrics(&cluster)?;
        proposal.add_tried_checks(&telemetry::try_checks(cluster.client(), &metrics, &changed).await);
    }
    if args.dry_run {
        return change::dry_run(&cluster, &proposal).await;
    }
    change::confirm_and_send(&cluster, &snapshot, proposal, &args.change).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_hold_an_equals_sign_or_end_in_a_hyphen() {
        assert_eq!(parse_edit("a=b=c-"), Ok(("a".into(), Some("b=c-".into()))));
        assert_eq!(parse_edit("a-"), Ok(("a".into(), None)));
        assert!(["a", "=b", "-", ""].into_iter().all(|text| parse_edit(text).is_err()));
    }
}
