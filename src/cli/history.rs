//! `rollscope history`: past releases, the newest first.

use std::io::stderr;
use std::process::ExitCode;

use color_eyre::Result;
use color_eyre::eyre::ensure;

use super::global::Global;
use super::output::{json_lines, print, write_lines};
use crate::cluster::{read_rollout_events, snapshot};
use crate::history::{HistorySource, ReleaseHistory, ReleaseRecord};
use crate::view::{history, history_json, history_markdown};

#[derive(Clone, Copy, clap::ValueEnum)]
enum HistoryFormat {
    Json,
    /// The latest release's timeline, for an incident report
    Markdown,
}

#[derive(clap::Args)]
pub(super) struct HistoryArgs {
    /// The Rollout
    name: String,
    /// Print only the release of this number
    #[arg(long, value_name = "NUMBER")]
    release: Option<u64>,
    /// Print in this format
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<HistoryFormat>,
}

pub(super) async fn run(global: &Global, args: &HistoryArgs) -> Result<ExitCode> {
    let cluster = global.connect().await?;
    let (namespace, name) = (global.one_namespace(&cluster)?, &args.name);
    let (object, snapshot) = (format!("{namespace}/{name}"), snapshot::for_user(&cluster, namespace, name).await?);
    let mut all = ReleaseHistory::of(&snapshot);
    let mut caveat = history::caveat(&all, &snapshot);
    if all.source == HistorySource::Revisions {
        match read_rollout_events(&cluster, namespace, name).await {
            Ok(events) => all = history::with_events(all, &events),
            Err(why) => caveat = caveat.map(|caveat| format!("{caveat} The Events cannot be read: {why}")),
        }
    }
    if let Some(number) = args.release {
        all.releases.retain(|release| release.number == number);
        ensure!(
            !all.releases.is_empty(),
            "{object}: its history has no release {number}; leave out --release to see all"
        );
    }
    let lines = match (args.output, all.releases.first()) {
        (Some(HistoryFormat::Json), _) => json_lines(&history_json::of_history(&all, caveat)),
        (Some(HistoryFormat::Markdown), Some(latest)) => {
            history_markdown::of_release(latest, &object, cluster.context(), caveat)
        }
        (None, Some(_)) => {
            let blocks = caveat.map(|caveat| vec![caveat]).into_iter().chain(all.releases.iter().map(release_lines));
            blocks.collect::<Vec<_>>().join(&String::new())
        }
        (_, None) => {
            write_lines(
                stderr().lock(),
                &Vec::from_iter(caveat.into_iter().chain([format!("{object} has had no release.")])),
            )?;
            Vec::new()
        }
    };
    print(&lines)?;
    Ok(ExitCode::SUCCESS)
}

fn release_lines(release: &ReleaseRecord) -> Vec<String> {
    let mut details = vec![history::times_and_revision(release)];
    if let Some(last) = &release.verdict {
        details.push(format!("verdict {}", history::verdict(last)));
        details.extend(history::counts(last));
    }
    details.extend(history::omitted(release));
    for entry in &release.timeline {
        details.push(format!("{}  {}", history::time_in(release, entry.at), history::with_reason(entry)));
    }
    let heading = format!("Release {}   {}   {}", release.number, release.outcome, history::images(release));
    [heading].into_iter().chain(details.iter().map(|detail| format!("  {detail}"))).collect()
}
