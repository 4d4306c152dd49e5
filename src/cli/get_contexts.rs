//! `rollscope get --contexts`: one list across several contexts.

use std::io::{IsTerminal, stderr, stdin};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use color_eyre::Result;
use color_eyre::eyre::bail;
use futures::future::join_all;
use itertools::Itertools;
use tokio::sync::watch;
use tokio::time::sleep;

use super::get::{GetArgs, list_lines, measure_rows};
use super::global::Global;
use super::output::{print, write_lines};
use crate::cluster::list_feed;
use crate::view::{self, Row};

/// How long a context is waited for, once another has given its list.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) async fn run(global: &Global, args: &GetArgs) -> Result<ExitCode> {
    global.config()?;
    let (contexts, has_answer) = (global.distinct_contexts(), watch::Sender::new(false));
    let outcomes = join_all(contexts.iter().map(|context| read(global, args, context, &has_answer))).await;
    let (mut lists, mut failures) = (Vec::new(), Vec::new());
    for (context, outcome) in contexts.iter().zip(outcomes) {
        match outcome {
            Ok(rows) => lists.push(rows),
            Err(why) => failures.push(format!("rollscope: context {context} is missing from the list: {why:#}")),
        }
    }
    let rows = view::merged(&lists);
    let has_one_namespace = !global.all_namespaces && rows.iter().map(|row| &row.namespace).all_equal();
    print(&list_lines(&rows, args.output, if has_one_namespace { &["NAMESPACE"] } else { &[] }))?;
    if rows.is_empty() && failures.is_empty() {
        match &args.name {
            Some(name) => {
                failures.push(format!("rollscope: no context has a Rollout {name:?}; -A looks in all namespaces"))
            }
            None if args.output.is_none() => eprintln!("No Rollouts in any of these contexts."),
            None => {}
        }
    }
    write_lines(stderr().lock(), &failures)?;
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn read(
    global: &Global,
    args: &GetArgs,
    context: &str,
    has_answer: &watch::Sender<bool>,
) -> Result<Vec<Arc<Row>>> {
    let connecting = global.connect_to(Some(context));
    // At a terminal, a login may be waiting for the user.
    let cluster = if stdin().is_terminal() { connecting.await? } else { unless_slow(connecting, has_answer).await?? };
    let mut rows = unless_slow(list_feed::read_list(&cluster, global.scope(&cluster)), has_answer).await??.rows;
    has_answer.send_replace(true);
    rows.retain(|row| args.name.as_ref().is_none_or(|name| row.name == *name));
    measure_rows(global, &cluster, &rows).await
}

async fn unless_slow<T>(work: impl Future<Output = T>, has_answer: &watch::Sender<bool>) -> Result<T> {
    let too_late = async {
        has_answer.subscribe().wait_for(|has_answer| *has_answer).await.ok();
        sleep(PATIENCE).await;
    };
    tokio::select! {
        done = work => Ok(done),
        () = too_late => bail!("it did not answer within {PATIENCE:?} of the first; ask it alone, with --context"),
    }
}
