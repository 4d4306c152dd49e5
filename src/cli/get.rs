//! `rollscope get`: what the console shows, once.

use std::process::ExitCode;
use std::sync::Arc;

use color_eyre::Result;
use jiff::Timestamp;
use serde_json::json;

use super::global::Global;
use super::output::{Format, finding_lines, json_lines, print, table};
use crate::analysis::{Rates, checks};
use crate::api::ControllerKind;
use crate::cluster::{Cluster, list_feed, snapshot, write};
use crate::release::{Share, Snapshot, percent_text};
use crate::view::{ReleaseView, Row, SideView, StepProgress, history, json, with_readings};
use crate::{telemetry, text};

#[derive(clap::Args)]
pub(super) struct GetArgs {
    /// The Rollout. Without it, the list is printed
    pub(super) name: Option<String>,
    /// Print in this format, for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    pub(super) output: Option<Format>,
}

pub(super) async fn run(global: &Global, args: GetArgs) -> Result<ExitCode> {
    let cluster = global.connect().await?;
    let lines = match &args.name {
        Some(name) => one_release(global, &cluster, name, args.output).await?,
        None => list(global, &cluster, args.output).await?,
    };
    print(&lines)?;
    Ok(ExitCode::SUCCESS)
}

async fn one_release(global: &Global, cluster: &Cluster, name: &str, output: Option<Format>) -> Result<Vec<String>> {
    let snapshot = snapshot::with_neighbours(cluster, global.one_namespace(cluster)?, name).await?;
    let (view, is_responding) = tokio::join!(
        measured_view(global, cluster, &snapshot),
        write::is_controller_responding(cluster, &snapshot.rollout)
    );
    let mut view = view?;
    view.context = cluster.context().into();
    if output.is_some() {
        let mut report = json::of_view(&view, Timestamp::now());
        report["controllerResponding"] = json!(is_responding);
        return Ok(json_lines(&report));
    }
    let mut lines = facts_table(&view, is_responding);
    lines.push(String::new());
    lines.extend(sides_table(&view));
    let findings = view.findings(Timestamp::now());
    if !findings.is_empty() {
        lines.push(String::new());
        lines.extend(findings.iter().flat_map(finding_lines));
    }
    Ok(lines)
}

/// The release with its traffic, measured once.
pub(super) async fn measured_view(global: &Global, cluster: &Cluster, snapshot: &Snapshot) -> Result<ReleaseView> {
    let metrics = global.source.metrics(cluster)?;
    let traffic = telemetry::measure(cluster.client(), &metrics, snapshot, global.measure_options()).await;
    Ok(ReleaseView { traffic, ..ReleaseView::of(snapshot) })
}

/// The list, with every release under way measured once.
pub(super) async fn measured_rows(global: &Global, cluster: &Cluster) -> Result<Vec<Arc<Row>>> {
    measure_rows(global, cluster, &list_feed::read_list(cluster, global.scope(cluster)).await?.rows).await
}

pub(super) async fn measure_rows(global: &Global, cluster: &Cluster, rows: &[Arc<Row>]) -> Result<Vec<Arc<Row>>> {
    let (namespace, metrics) = (global.scope(cluster), global.source.metrics(cluster)?);
    let traffic = telemetry::measure_list(cluster, namespace, &metrics, rows, global.measure_options()).await;
    Ok(with_readings(rows, &traffic, Timestamp::now()))
}

async fn list(global: &Global, cluster: &Cluster, output: Option<Format>) -> Result<Vec<String>> {
    let (namespace, rows) = (global.scope(cluster), measured_rows(global, cluster).await?);
    if rows.is_empty() && output.is_none() {
        match namespace {
            Some(namespace) => eprintln!("No Rollouts in namespace {}; -A looks in all.", text::line(namespace)),
            None => eprintln!("No Rollouts in any namespace."),
        }
        eprintln!("`rollscope init deployment/NAME` prints the manifests for a first one.");
    }
    // As in kubectl, the namespace is shown only for a list of all namespaces.
    Ok(list_lines(&rows, output, if namespace.is_some() { &["CONTEXT", "NAMESPACE"] } else { &["CONTEXT"] }))
}

/// `hidden` are the headings of the columns to leave out.
pub(super) fn list_lines(rows: &[Arc<Row>], output: Option<Format>, hidden: &[&str]) -> Vec<String> {
    const HEADINGS: [&str; 11] = [
        "CONTEXT",
        "NAMESPACE",
        "NAME",
        "STATE",
        "STEP",
        "PLANNED",
        "ROUTED",
        "MEASURED",
        "ERRORS",
        "VERDICT",
        "MESSAGE",
    ];
    if output.is_some() {
        return json_lines(&json!({"items": rows.iter().map(|row| json::of_row(row)).collect::<Vec<_>>()}));
    }
    if rows.is_empty() {
        return Vec::new();
    }
    let mut cells = vec![HEADINGS.map(String::from)];
    for row in rows {
        let Row { context, namespace, name, state, planned, routed, reading, .. } = &**row;
        let step = format!("{}/{}", or_dash(row.step), row.steps);
        let measured = or_dash(reading.as_ref().and_then(|reading| reading.canary_percent).map(percent_text));
        let errors = error_cell(reading.as_ref().and_then(|reading| reading.error_percent));
        let cause = row.cause.as_deref().map(history::with_reason).filter(|_| row.message.is_empty());
        let message = cause.as_ref().unwrap_or(row.verdict_to_explain().map_or(&row.message, |it| &it.reason));
        let shown: [&dyn ToString; 11] = [
            context,
            namespace,
            name,
            state,
            &step,
            planned,
            routed,
            &measured,
            &errors,
            &or_dash(row.grade()),
            message,
        ];
        cells.push(shown.map(ToString::to_string));
    }
    let shown = |row: [String; 11]| {
        row.into_iter().zip(HEADINGS).filter(|(_, heading)| !hidden.contains(heading)).map(|(cell, _)| cell).collect()
    };
    table(cells.into_iter().map(shown).collect())
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

fn error_cell(percent: Option<f64>) -> String {
    or_dash(percent.map(|percent| format!("{percent:.1}%")))
}

fn facts_table(view: &ReleaseView, is_responding: bool) -> Vec<String> {
    let mut facts = vec![
        vec!["rollout".into(), format!("{}/{}", view.namespace, view.name)],
        vec!["workload".into(), format!("{} {}", view.workload.kind_label(), view.workload.name)],
    ];
    let mut fact = |name: &str, value: String| facts.push(vec![name.to_owned(), value]);
    for image in &view.images {
        fact("image", image.to_string());
    }
    if view.blue_green {
        fact("strategy", "blue-green".into());
    }
    match view.controller {
        Some(controller @ ControllerKind::Companion) if !is_responding => {
            fact("controller", format!("{controller}; {}", view.responder.not_responding()));
        }
        Some(controller) if !is_responding => {
            fact("controller", format!("{}; the last was {controller}", view.responder.not_responding()));
        }
        Some(controller) => fact("controller", controller.to_string()),
        None => fact("controller", view.responder.not_responding().into()),
    }
    fact("state", view.state.to_string());
    if !view.message.is_empty() {
        fact("message", view.message.clone());
    }
    if let Some(entry) = &view.last_reason {
        fact("reason", format!("{} UTC, {}", history::date_and_time(entry.at), history::with_reason(entry)));
    }
    let steps = view.steps.iter().map(|step| match step.stage {
        StepProgress::Current => format!("[{}: {}]", step.index, step.label),
        StepProgress::Done | StepProgress::Ahead => format!("{}: {}", step.index, step.label),
    });
    fact("steps", steps.collect::<Vec<_>>().join("   "));
    for step in &view.steps {
        if let Some(batch) = step.batch {
            fact(&format!("batch {}", step.index), batch.to_string());
        }
    }
    let traffic = &view.traffic;
    let percent = view.reading(Timestamp::now()).and_then(|reading| reading.canary_percent);
    let basis = match &traffic.no_data {
        Some(_) if percent.is_some() => "by the controller".to_owned(),
        Some(why) => why.to_string(),
        None => traffic.basis(),
    };
    let measured = Share { percent, note: Some(basis) };
    for (name, share) in [("planned", &view.planned), ("routed", &view.routed), ("measured", &measured)] {
        fact(name, format!("{share:<5} {}", share.note.as_deref().unwrap_or_default()));
    }
    if let Some(verdict) = view.verdict(Timestamp::now()) {
        fact("verdict", verdict.to_string());
        for check in &verdict.checks {
            fact("", checks::describe(check));
        }
    }
    for note in view.notices.iter().cloned().chain(traffic.lost_requests()).chain(traffic.caveat()) {
        fact("note", note);
    }
    table(facts)
}

fn sides_table(view: &ReleaseView) -> Vec<String> {
    let traffic = &view.traffic;
    let heading = ["SIDE", "SUBSET", "SELECTS", "PODS", &traffic.unit.per_second().to_uppercase(), "ERRORS", "P95"];
    let mut sides = vec![heading.map(String::from).into(), side("stable", &view.stable, &traffic.stable.rates)];
    if let Some(canary) = &view.canary {
        sides.push(side("canary", canary, &traffic.canary.rates));
    }
    table(sides)
}

fn side(name: &str, side: &SideView, rates: &Rates) -> Vec<String> {
    vec![
        name.to_owned(),
        or_dash(side.subset.as_ref()),
        or_dash(side.selects.as_ref()),
        format!("{}/{}", or_dash(side.ready), or_dash(side.wanted)),
        or_dash(rates.per_second.map(|rate| format!("{rate:.1}"))),
        error_cell(rates.error_percent),
        or_dash(rates.p95_millis.map(|millis| format!("{millis:.0} ms"))),
    ]
}
