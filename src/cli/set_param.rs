//! `rollscope set-param`: edits `additionalParams`.

use std::process::ExitCode;

use color_eyre::Result;

use super::Global;
use super::change::{self, Target};
use super::output::print;
use crate::actions::action::Action;

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    target: Target,
    /// KEY=VALUE sets a parameter, and KEY- removes it
    #[arg(required = true, value_name = "KEY=VALUE", value_parser = edit)]
    edits: Vec<(String, Option<String>)>,
    /// Show the change and ask the API server whether it would take it, but save nothing
    #[arg(long)]
    dry_run: bool,
}

fn edit(text: &str) -> Result<(String, Option<String>), &'static str> {
    let set = text.split_once('=').map(|(key, value)| (key, Some(value.to_owned())));
    let edit = set.or_else(|| Some((text.strip_suffix('-')?, None))).filter(|(key, _)| !key.is_empty());
    edit.map(|(key, value)| (key.to_owned(), value)).ok_or("write KEY=VALUE to set a parameter, or KEY- to remove it")
}

pub(super) async fn run(global: &Global, args: Args) -> Result<ExitCode> {
    let (cluster, snapshot) = args.target.read(global).await?;
    let from = snapshot.rollout.traffic_routing().map(|routing| routing.additional_params.clone()).unwrap_or_default();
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
        print(&["additionalParams are already as given; nothing to save".to_owned()])?;
        return Ok(ExitCode::SUCCESS);
    }
    let proposal = change::propose(action, &snapshot)?;
    if !args.dry_run {
        return args.target.carry_out(&cluster, &snapshot, proposal).await;
    }
    change::print_proposal(&cluster, &proposal)?;
    if cluster.is_read_only() {
        print(&["Dry run: nothing was saved. With --read-only, the API server was not asked.".to_owned()])?;
    } else {
        cluster.rehearse(&proposal).await?;
        print(&["Dry run: the API server would take this. Nothing was saved.".to_owned()])?;
    }
    Ok(ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_hold_an_equals_sign_or_end_in_a_hyphen() {
        assert_eq!(edit("a=b=c-"), Ok(("a".into(), Some("b=c-".into()))));
        assert_eq!(edit("a-"), Ok(("a".into(), None)));
        assert!(["a", "=b", "-", ""].into_iter().all(|text| edit(text).is_err()));
    }
}
