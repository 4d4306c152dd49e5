//! `rollscope cut`: writes at once, and then waits until requests have left the canary.

use std::process::ExitCode;
use std::time::Duration;

use color_eyre::Result;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use super::change::{self, ChangeArgs};
use super::global::Global;
use super::output::print;
use crate::actions::Action;
use crate::analysis::Traffic;
use crate::api::Side;
use crate::cluster::{local_username, snapshot};
use crate::release::Drain;
use crate::telemetry::{Detail, MeasureOptions, TrafficFeed};

const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub(super) async fn run(global: &Global, args: &ChangeArgs) -> Result<ExitCode> {
    let (cluster, before) = change::read(global, args).await?;
    let proposal = change::propose(Action::Cut { by: local_username() }, &before)?;
    change::confirm_and_send(&cluster, &before, proposal, args).await?;
    let deadline = Instant::now() + LONGEST_WAIT;
    let (namespace, name) = (&before.rollout.metadata.namespace, &before.rollout.metadata.name);
    let say = |line: &str| print(&[format!("{namespace}/{name}: {line}")]);

    // The cut is in effect, so nothing that goes wrong from here on makes the command fail.
    let read = snapshot::for_user(&cluster, namespace, name).await;
    let (Ok(after), Ok(metrics)) = (read, global.source.metrics(&cluster)) else {
        say(&Drain::Unmeasured.describe(Side::Canary))?;
        return Ok(ExitCode::SUCCESS);
    };
    let (sender, mut readings) = watch::channel(Traffic::default());
    let publish = move |traffic| drop(sender.send_replace(traffic));
    let options = MeasureOptions::new(LONGEST_WAIT, Detail::Verdict);
    let _feed = TrafficFeed::start(cluster.client().clone(), metrics, &after, options, publish);
    let mut has_told_of_requests = false;
    loop {
        let is_overdue = !matches!(timeout_at(deadline, readings.changed()).await, Ok(Ok(())));
        let Some(drain) = Drain::after_cut(&after, &readings.borrow(), Timestamp::now()) else { break };
        let text = drain.describe(Side::Canary);
        let line = match drain {
            Drain::Drained => text,
            Drain::TooQuiet | Drain::Unmeasured => format!("{text}; proxies can take some seconds to follow a cut"),
            Drain::Requests(_) if is_overdue => {
                format!("after {LONGEST_WAIT:?} {text}; proxies may be late, or some callers bypass the routes")
            }
            Drain::Measuring if is_overdue => {
                format!("after {LONGEST_WAIT:?} no reading has shown that requests have left the canary pods")
            }
            Drain::Requests(_) if !has_told_of_requests => {
                has_told_of_requests = true;
                say(&format!("{text}; waiting for the proxies to follow"))?;
                continue;
            }
            Drain::Requests(_) | Drain::Measuring => continue,
        };
        say(&line)?;
        break;
    }
    Ok(ExitCode::SUCCESS)
}
