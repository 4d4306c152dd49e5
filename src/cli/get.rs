//! `rollscope get`: what the console shows, once.

use std::process::ExitCode;

use color_eyre::Result;
use jiff::Timestamp;
use serde_json::json;

use super::Global;
use super::output::{Format, finding_lines, json_lines, print, table};
use crate::analysis::traffic::Rates;
use crate::cluster::Cluster;
use crate::release::share::Share;
use crate::release::snapshot::Snapshot;
use crate::release::step::StepProgress;
use crate::release::unresponsive::NOT_RESPONDING;
use crate::view::json;
use crate::view::release::{ReleaseView, SideView};
use crate::view::row::Row;
use crate::{telemetry, text};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The Rollout; without it, the list
    name: Option<String>,
    /// Print for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

impl Args {
    pub(super) fn plain(name: Option<String>) -> Args {
        Args { name, output: None }
    }
}

pub(super) async fn run(global: &Global, args: Args) -> Result<ExitCode> {
    let cluster = global.connect().await?;
    let lines = match &args.name {
        Some(name) => {
            let snapshot = cluster.surveyed_snapshot(global.one_namespace(&cluster)?, name).await?;
            let (view, unattended) =
                tokio::join!(measured_view(global, &cluster, &snapshot), cluster.is_unattended(&snapshot.rollout));
            let view = view?;
            match args.output {
                Some(Format::Json) => {
                    let mut report = json::of_view(&view, Timestamp::now());
                    report["controllerResponding"] = json!(!unattended);
                    json_lines(&report)
                }
                None => release(&view, unattended),
            }
        }
        None => list(&cluster, global.scope(&cluster), args.output).await?,
    };
    print(&lines)?;
    Ok(ExitCode::SUCCESS)
}

/// The release with its traffic, measured once.
pub(super) async fn measured_view(global: &Global, cluster: &Cluster, snapshot: &Snapshot) -> Result<ReleaseView> {
    Ok(ReleaseView {
        traffic: telemetry::measure(cluster.client(), &global.source.metrics(cluster)?, snapshot, global.window).await,
        ..ReleaseView::of(snapshot)
    })
}

async fn list(cluster: &Cluster, namespace: Option<&str>, output: Option<Format>) -> Result<Vec<String>> {
    let rows = cluster.listing(namespace).await?.rows;
    if output.is_some() {
        return Ok(json_lines(&json!({"items": rows.iter().map(|row| json::of_row(row)).collect::<Vec<_>>()})));
    }
    if rows.is_empty() {
        let place = namespace.map_or("any namespace".into(), |name| format!("namespace {name}; -A looks in all"));
        eprintln!("No Rollouts in {}.", text::line(&place));
        return Ok(Vec::new());
    }
    let cells = |row: &Row| {
        let step = format!("{}/{}", or_dash(row.step), row.steps);
        let Row { namespace, name, state, planned, routed, message, .. } = row;
        let shown: [&dyn ToString; 7] = [namespace, name, state, &step, planned, routed, message];
        shown.map(ToString::to_string)
    };
    let heading = ["NAMESPACE", "NAME", "STATE", "STEP", "PLANNED", "ROUTED", "MESSAGE"].map(String::from);
    let all = std::iter::once(heading).chain(rows.iter().map(|row| cells(row)));
    Ok(table(all.map(|cells| cells.into_iter().skip(usize::from(namespace.is_some())).collect()).collect()))
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

fn release(view: &ReleaseView, unattended: bool) -> Vec<String> {
    let mut facts = vec![
        vec!["rollout".into(), format!("{}/{}", view.namespace, view.name)],
        vec!["workload".into(), format!("{} {}", view.workload.kind_label(), view.workload.name)],
    ];
    let mut fact = |name: &str, value: String| facts.push(vec![name.to_owned(), value]);
    for image in &view.images {
        fact("image", image.from.iter().chain([&image.to]).cloned().collect::<Vec<_>>().join(" -> "));
    }
    if view.blue_green {
        fact("strategy", "blue-green".into());
    }
    fact(
        "controller",
        match view.controller {
            Some(controller) if unattended => format!("{NOT_RESPONDING}; the last was {controller}"),
            Some(controller) => controller.to_string(),
            None => NOT_RESPONDING.into(),
        },
    );
    fact("state", view.state.to_string());
    if !view.message.is_empty() {
        fact("message", view.message.clone());
    }
    let steps = view.steps.iter().map(|step| match step.stage {
        StepProgress::Current => format!("[{}: {}]", step.index, step.label),
        StepProgress::Done | StepProgress::Ahead => format!("{}: {}", step.index, step.label),
    });
    fact("steps", steps.collect::<Vec<_>>().join("   "));
    for (index, batch) in view.steps.iter().filter_map(|step| Some((step.index, step.batch?))) {
        fact(&format!("batch {index}"), batch.to_string());
    }
    let traffic = &view.traffic;
    let basis = traffic.no_data.as_ref().map_or_else(|| traffic.basis(), ToString::to_string);
    let measured = Share { percent: traffic.canary_percent, note: Some(basis) };
    for (name, share) in [("planned", &view.planned), ("routed", &view.routed), ("measured", &measured)] {
        fact(name, format!("{share:<5} {}", share.note.as_deref().unwrap_or_default()));
    }
    view.verdict(Timestamp::now()).into_iter().for_each(|verdict| fact("verdict", verdict.to_string()));
    view.notices
        .iter()
        .cloned()
        .chain(traffic.lost_requests())
        .chain(traffic.caveat())
        .for_each(|notice| fact("note", notice));

    let heading = ["SIDE", "SUBSET", "SELECTS", "PODS", &traffic.unit.per_second().to_uppercase(), "ERRORS", "P95"];
    let mut sides = vec![heading.map(String::from).into(), side("stable", &view.stable, &traffic.stable.rates)];
    sides.extend(view.canary.iter().map(|canary| side("canary", canary, &traffic.canary.rates)));
    let findings: Vec<_> = view.findings().iter().flat_map(finding_lines).collect();
    let parts = [table(facts), table(sides), findings];
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&String::new())
}

fn side(name: &str, side: &SideView, rates: &Rates) -> Vec<String> {
    vec![
        name.to_owned(),
        or_dash(side.subset.as_ref()),
        or_dash(side.selects.as_ref()),
        format!("{}/{}", or_dash(side.ready), or_dash(side.wanted)),
        or_dash(rates.per_second.map(|rate| format!("{rate:.1}"))),
        or_dash(rates.error_percent.map(|percent| format!("{percent:.1}%"))),
        or_dash(rates.p95_millis.map(|millis| format!("{millis:.0} ms"))),
    ]
}
