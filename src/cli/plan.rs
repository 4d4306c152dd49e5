//! `rollscope plan`: the Istio objects as a step would leave them, with no cluster.

use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail, eyre};
use crossterm::style::Stylize;
use serde_json::{Value, json};

use super::output::json_lines;
use super::{Global, files};
use crate::api::controller_kind::ControllerKind;
use crate::api::keys;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::api::rollout::{IntOrPercent, Rollout, Step};
use crate::api::validate::{self, SubmittedRollout, ValidationContext};
use crate::release::pod_counts::PodCounts;
use crate::release::too_few_pods;
use crate::routing::diff::{self, DiffLineKind};
use crate::routing::preview::{self, ObjectChange, Revisions};
use crate::routing::{RouteTarget, Split, virtual_service};
use crate::text;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The Rollout to plan, if the files hold several
    name: Option<String>,
    /// Manifests with the Rollout and its Istio objects; - is standard input
    #[arg(short, long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// The step, counted from 1
    #[arg(long, value_name = "N")]
    step: u32,
    /// The revision label of stable pods
    #[arg(long, value_name = "HASH", default_value = Revisions::UNKNOWN.stable)]
    stable_hash: String,
    /// The revision label of canary pods
    #[arg(long, value_name = "HASH", default_value = Revisions::UNKNOWN.canary)]
    canary_hash: String,
    #[arg(short, long, value_enum, default_value_t = Output::Diff)]
    output: Output,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Diff,
    Yaml,
    Json,
}

pub(super) fn run(global: &Global, args: &Args) -> Result<ExitCode> {
    let objects = files::read(&args.files)?;
    let rollout = choose(&objects, global.namespace.as_deref(), args.name.as_deref())?;
    let (name, steps) = (&rollout.metadata.name, rollout.steps().len());
    let step = rollout.step(args.step.into());
    let step = step.ok_or_else(|| eyre!("Rollout {name} has no step {}; it has {steps}, counted from 1", args.step))?;
    let target = RouteTarget::of(&rollout)?;
    if [&args.canary_hash, ""].contains(&args.stable_hash.as_str()) || args.canary_hash.is_empty() {
        bail!("--stable-hash and --canary-hash must name two different revisions");
    }
    let here = objects.iter().filter(|object| ["", &target.namespace].contains(&object.namespace()));
    // Of an object that is given twice, the last counts, as with kubectl apply.
    let here: HashMap<_, _> = here.filter_map(|object| Some(((object.kind()?, object.name()), object))).collect();
    let routing = rollout.traffic_routing().cloned().unwrap_or_default();
    let named = |kind| -> Result<Vec<Value>> {
        let missing = |it| {
            eyre!(
                "Rollout {name} names {kind} {it}, but no file has it in namespace {}; add it with -f",
                target.namespace
            )
        };
        routing.names(kind).map(|it| here.get(&(kind, it)).copied().cloned().ok_or_else(|| missing(it))).collect()
    };
    let workload = &rollout.spec.workload_ref;
    let workload = workload.known_kind().and_then(|kind| here.get(&(kind, workload.name.as_str())));
    let replicas = workload.and_then(|workload| u32::try_from(workload["spec"]["replicas"].as_u64()?).ok());
    // Without `replicas`, an autoscaler decides.
    if replicas.is_some()
        && let Some(problem) = workload.and_then(|it| too_few_pods::at_step(&rollout, it, args.step as usize))
    {
        bail!("the release would be stuck at step {}. {problem}", args.step);
    }
    let split = split(&rollout, step, replicas).wrap_err_with(|| format!("Rollout {name}, step {}", args.step))?;
    let revisions = Revisions { stable: &args.stable_hash, canary: &args.canary_hash };
    let changes =
        preview::draft(&named(Kind::VirtualService)?, &named(Kind::DestinationRule)?, &target, &split, revisions)?;
    for ObjectChange { after, .. } in &changes {
        match virtual_service::too_many_rules(after) {
            Some(refusal) => warn(&format!("the controller would refuse {refusal}")),
            None => virtual_service::fits(after)?,
        }
    }
    let text = match args.output {
        Output::Diff => format!(
            "Rollout {}, step {} of {steps}: {}\n{}",
            text::line(name),
            args.step,
            words(&split),
            draw(&changes)
        ),
        Output::Yaml => serde_saphyr::to_string_multiple(&manifests(changes))?,
        Output::Json => {
            json_lines(&json!({"apiVersion": "v1", "kind": "List", "items": manifests(changes)})).join("\n") + "\n"
        }
    };
    // YAML leaves marks that reorder a line as they are, and a program must get them so.
    let text = if matches!(args.output, Output::Yaml) && io::stdout().is_terminal() {
        text::lines(&text)
    } else {
        text.into()
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn warn(warning: &str) {
    eprintln!("rollscope: warning: {}", text::line(warning));
}

fn choose(objects: &[Value], namespace: Option<&str>, name: Option<&str>) -> Result<Rollout> {
    let wanted = |object: &&Value| {
        object.kind() == Some(Kind::Rollout)
            && name.is_none_or(|name| object.name() == name)
            && namespace.is_none_or(|namespace| ["", namespace].contains(&object.namespace()))
    };
    let found: Vec<_> = objects.iter().filter(wanted).collect();
    let Some(last) = found.last() else { bail!(files::no_rollout(namespace, name)) };
    let id = |object: &Value| format!("{}/{}", object.namespace(), object.name()).trim_start_matches('/').to_owned();
    if let Some(other) = found.iter().find(|other| id(other) != id(last)) {
        bail!("the files hold several Rollouts, such as {} and {}; choose with `plan NAME` or -n", id(other), id(last));
    }
    let context = || format!("Rollout {}", last.name());
    let written = SubmittedRollout::read(last)?;
    let faults = validate::create(&written, &ValidationContext::default());
    faults.warnings.iter().for_each(|warning| warn(&warning.without_object()));
    if let Some(refusal) = faults.refusal() {
        bail!("{}: {refusal}", context());
    }
    let mut rollout = written.rollout;
    rollout.assumed_controller = Some(ControllerKind::Rollscope);
    if rollout.metadata.namespace.is_empty() {
        rollout.metadata.namespace = namespace.unwrap_or("default").to_owned();
    }
    Ok(rollout)
}

/// A step that follows the pods is planned with all of them Ready.
fn split(rollout: &Rollout, step: &Step, replicas: Option<u32>) -> Result<Split> {
    let follows_pods = step.traffic.is_none() && step.matches.is_empty();
    if follows_pods && replicas.is_none() && step.replicas.as_ref().and_then(IntOrPercent::percent).is_none() {
        bail!("its weights follow the number of pods; add the workload, with its replicas, with -f");
    }
    let total = replicas.unwrap_or(100);
    let pods = PodCounts::at_step(rollout, step, total);
    Ok(Split::of_step(step, pods.stable, pods.canary))
}

fn words(split: &Split) -> String {
    match split {
        Split::Weight(percent) => format!("{percent}% to the canary"),
        Split::Matches { .. } => "requests that match go to the canary, all others to stable".into(),
    }
}

/// The objects without the controller's records.
fn manifests(changes: Vec<ObjectChange>) -> Vec<Value> {
    let plain = |ObjectChange { mut after, .. }| {
        [keys::ROUTES, keys::SUBSETS, keys::WRITTEN_AT].into_iter().for_each(|key| after.annotate(key, None));
        after
    };
    changes.into_iter().map(plain).collect()
}

fn draw(changes: &[ObjectChange]) -> String {
    let colour = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let line = |diff::DiffLine { kind, text }| {
        let text = format!("{}{text}", kind.sign());
        let text = match kind {
            DiffLineKind::Object if colour => text.bold().to_string(),
            DiffLineKind::Added if colour => text.green().to_string(),
            DiffLineKind::Removed if colour => text.red().to_string(),
            _ => text,
        };
        format!("{}{text}\n", if kind == DiffLineKind::Object { "\n" } else { "" })
    };
    let lines: String = diff::lines(changes).into_iter().map(line).collect();
    if lines.is_empty() { "The Istio objects are already as the step would leave them.\n".into() } else { lines }
}
