//! `rollscope set-param`: edits `additionalParams`.

use std::process::ExitCode;

use color_eyre::Result;

use super::change::{self, ChangeArgs};
use super::global::Global;
use super::output::print;
use crate::actions::Action;
use crate::cluster::write;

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
    if let Some((key, value)) = text.split_once('=') {
        if !key.is_empty() {
            return Ok((key.to_owned(), Some(value.to_owned())));
        }
    } else if let Some(key) = text.strip_suffix('-')
        && !key.is_empty()
    {
        return Ok((key.to_owned(), None));
    }
    Err("write KEY=VALUE to set a parameter, or KEY- to remove it")
}

pub(super) async fn run(global: &Global, args: SetParamArgs) -> Result<ExitCode> {
    let (cluster, snapshot) = change::read(global, &args.change).await?;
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
        print(&["additionalParams are already as given; nothing to save"])?;
        return Ok(ExitCode::SUCCESS);
    }
    let proposal = change::propose(action, &snapshot)?;
    if !args.dry_run {
        return change::confirm_and_send(&cluster, &args.change, &snapshot, proposal).await;
    }
    print(&change::describe(&cluster, &proposal))?;
    if cluster.is_read_only() {
        print(&["Dry run: nothing was saved. With --read-only, the API server was not asked."])?;
    } else {
        write::dry_run(&cluster, &proposal).await?;
        print(&["Dry run: the API server would accept this. Nothing was saved."])?;
    }
    Ok(ExitCode::SUCCESS)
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
