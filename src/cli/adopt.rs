//! `rollscope adopt`: hands a Rollout's Istio routing to the companion, or back to Kruise.

use std::io::stderr;
use std::path::PathBuf;
use std::process::ExitCode;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail, ensure};
use jiff::Timestamp;
use serde_json::Value;

use super::change::{WriteFlags, confirm};
use super::files;
use super::global::Global;
use super::output::{print, print_manifests, write_lines};
use crate::analysis::Traffic;
use crate::api::{Kind, Object, Write, is_held, keys, with_field};
use crate::cluster::{self, Cluster, ClusterError, access, operator_record, write};
use crate::findings::Findings;
use crate::history::{EntryKind, OperatorAction, TimelineEntry, TimelinePosition};
use crate::kruise::adoption::{self, Adoption};
use crate::kruise::companion;
use crate::problem::Problem;
use crate::release::{Query, Responder, Snapshot, sources};
use crate::routing::diff;

#[derive(clap::Args)]
pub(super) struct AdoptArgs {
    /// The Rollout. With -f and no name, every Rollout in the files
    #[arg(required_unless_present = "files")]
    name: Option<String>,
    /// Move the routing back into the Rollout, and delete the IstioRouting
    #[arg(long)]
    undo: bool,
    /// Print the manifests, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the manifests for these files, with no cluster; - is standard input
    #[arg(short, long = "filename", value_name = "FILE", num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    flags: WriteFlags,
}

pub(super) async fn run(global: &Global, args: &AdoptArgs) -> Result<ExitCode> {
    match &args.name {
        Some(name) if args.files.is_empty() => in_cluster(global, args, name).await?,
        _ => in_files(global, args)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn in_files(global: &Global, args: &AdoptArgs) -> Result<()> {
    let ((objects, _), namespace) = (files::read(&args.files)?, global.namespace.as_deref());
    let mut adoptions = Vec::new();
    for rollout in objects.iter().filter(|object| files::is_rollout(object, namespace, args.name.as_deref())) {
        if !args.undo {
            let is_route =
                |object: &&Value| object.kind() == Some(Kind::VirtualService) && files::are_together(object, rollout);
            adoptions.push(adoption::adopt(rollout, &objects.iter().filter(is_route).cloned().collect::<Vec<_>>())?);
            continue;
        }
        let Some(routing) = files::istio_routing(&objects, rollout) else {
            bail!("the files have no IstioRouting {}; add its manifest with -f", rollout.name());
        };
        adoptions.push(adoption::undo(rollout, routing)?);
    }
    ensure!(!adoptions.is_empty(), files::no_rollout(namespace, args.name.as_deref()));
    print_adoptions(adoptions)
}

fn print_adoptions(adoptions: Vec<Adoption>) -> Result<()> {
    let mut manifests = Vec::new();
    for Adoption { rollout, routing, mut warnings } in adoptions {
        if routing.is_none() {
            warnings.push(format!("Once this is applied, delete IstioRouting {}.", rollout.name()));
        }
        write_lines(
            stderr().lock(),
            &warnings.iter().map(|warning| format!("Warning: {warning}")).collect::<Vec<_>>(),
        )?;
        // The IstioRouting comes first, so that no release starts with neither routing.
        manifests.extend(routing);
        manifests.push(as_manifest(rollout));
    }
    print_manifests(&manifests)
}

/// Without what the API server and the controllers have added.
fn as_manifest(mut object: Value) -> Value {
    object.unset(&["status"]);
    for field in ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "finalizers"] {
        object.unset(&["metadata", field]);
    }
    for key in
        ["kubectl.kubernetes.io/last-applied-configuration", "rollouts.kruise.io/hash", keys::RETRIED_AT, keys::ACTIONS]
    {
        object.annotate(key, None);
    }
    object
}

async fn in_cluster(global: &Global, args: &AdoptArgs, name: &str) -> Result<()> {
    let cluster = global.connect().await?;
    let namespace = global.one_namespace(&cluster)?;
    let snapshot = cluster::snapshot::with_neighbours(&cluster, namespace, name).await?;
    let object = format!("{namespace}/{name}");
    let mut adoption = match (&snapshot.istio_routing, args.undo) {
        (Some(routing), true) => adoption::undo(&snapshot.stored, routing)?,
        (None, true) => {
            ensure!(
                snapshot.unread.is_empty() || snapshot.rollout.traffic_routing().is_some(),
                "{object}: cannot read its IstioRouting"
            );
            return print(&[format!("{object}: it has no IstioRouting; nothing to undo")]);
        }
        (Some(_), false) if snapshot.rollout.companion.is_some() => {
            return print(&[format!("{object}: it has an IstioRouting already; nothing to adopt")]);
        }
        (_, false) => adoption::adopt(&snapshot.stored, &snapshot.virtual_services)?,
    };
    if args.dry_run {
        return print_adoptions(vec![adoption]);
    }
    cluster.check_writable()?;
    let is_releasing = snapshot.rollout.is_releasing() || snapshot.workload.as_ref().is_some_and(is_held);
    ensure!(!is_releasing, "{object}: a release is under way; let it end or roll it back, then try again");
    if let Some(routing) = &adoption.routing {
        check_installed(&cluster, namespace).await?;
        adoption.warnings.extend(errors_after(&snapshot, &adoption.rollout, routing).iter().map(|it| format!("{it}.")));
    }
    write_lines(stderr().lock(), &describe(&cluster, &snapshot, &adoption))?;
    if !args.flags.yes {
        confirm().await?;
    }
    let outcome = match &adoption.routing {
        Some(routing) => send_adoption(&cluster, &snapshot, &adoption.rollout, routing).await,
        None => send_undo(&cluster, &snapshot, &adoption.rollout).await,
    };
    let outcome = outcome.wrap_err(object.clone())?;
    record(&cluster, &snapshot, args).await;
    print(&[format!("{object}: {outcome}")])
}

/// The change has been made, so nothing that goes wrong here makes the command fail.
async fn record(cluster: &Cluster, before: &Snapshot, args: &AdoptArgs) {
    let Ok(after) = cluster::snapshot::for_user(cluster, before.stored.namespace(), before.stored.name()).await else {
        return;
    };
    let (by, reason) = (access::operator(cluster).await, args.flags.reason.clone().unwrap_or_default());
    let detail = if args.undo { "back to Kruise" } else { "to the companion" }.to_owned();
    let event = ("OperatorAdopted", format!("{by} moved the routing {detail}"));
    let entry =
        TimelineEntry { at: Timestamp::now(), action: EntryKind::Adopt, detail, by, reason, ..Default::default() };
    let action =
        OperatorAction { entry, position: TimelinePosition::of(&after, EntryKind::Adopt), template: String::new() };
    operator_record::record(cluster, &after.stored, event, &action).await;
}

async fn check_installed(cluster: &Cluster, namespace: &str) -> Result<()> {
    if let Err(ClusterError::NotServed(kind)) = cluster.list(Kind::IstioRouting, namespace, &Query::All).await {
        return Err(kind.not_served().into());
    }
    // Few users may read the gate. Without it, the companion says so in the IstioRouting's status.
    match cluster::gate::read(cluster).await.ok().and_then(companion::missing_gate) {
        Some(problem) => Err(problem.into()),
        None => Ok(()),
    }
}

/// What `check` will find wrong afterwards.
fn errors_after(snapshot: &Snapshot, rollout: &Value, routing: &Value) -> Vec<Problem> {
    let Ok(unrouted) = sources::rollout(rollout) else { return Vec::new() };
    let mut after = Snapshot { rollout: unrouted, stored: rollout.clone(), ..snapshot.clone() };
    sources::join(&mut after, Ok(vec![routing.clone()]));
    let mut findings = Findings::of(&after).with(&Traffic::default(), None);
    findings.retain(Problem::is_error);
    findings
}

fn describe(cluster: &Cluster, snapshot: &Snapshot, adoption: &Adoption) -> Vec<String> {
    let (namespace, name) = (snapshot.stored.namespace(), snapshot.stored.name());
    let (title, effect) = match adoption.routing {
        Some(_) => ("Adopt", "The companion routes its next release, and Kruise still moves the pods."),
        None => ("Undo the adoption", "Kruise routes its next release, and the IstioRouting is deleted."),
    };
    let mut lines =
        vec![format!("{title}: Rollout {namespace}/{name}, context {}", cluster.context()), format!("  {effect}")];
    let spec = |object: Option<&Value>| object.map(|object| object["spec"].clone()).unwrap_or_default();
    for (kind, before, after) in [
        (Kind::Rollout, spec(Some(&snapshot.stored)), spec(Some(&adoption.rollout))),
        (Kind::IstioRouting, spec(snapshot.istio_routing.as_ref()), spec(adoption.routing.as_ref())),
    ] {
        lines.extend([String::new(), format!("{kind} {name}")]);
        // An object that does not exist reads as `null`.
        let changes = diff::between(&before, &after).into_iter().filter(|line| line.text != "null");
        lines.extend(changes.map(|line| format!("{}{}", line.kind.sign(), line.text)));
    }
    lines.extend(adoption.warnings.iter().map(|warning| format!("Warning: {warning}")));
    lines.push(
        "Warning: If you deploy from git, commit what --dry-run prints, or the next sync undoes this.".to_owned(),
    );
    lines
}

/// The IstioRouting comes first. It has no effect until the Rollout has lost its own routing.
async fn send_adoption(cluster: &Cluster, snapshot: &Snapshot, rollout: &Value, routing: &Value) -> Result<String> {
    let first = match &snapshot.istio_routing {
        Some(stored) => Write::Replace(with_field(stored, &["spec"], routing["spec"].clone())),
        None => Write::Create(routing.clone()),
    };
    cluster.write(&first).await.wrap_err("nothing was changed")?;
    let remedy = "its IstioRouting is there, but has no effect yet; run this again, or with --undo";
    cluster.write(&Write::Replace(rollout.clone())).await.wrap_err(remedy)?;
    let adopted = cluster::snapshot::for_user(cluster, rollout.namespace(), rollout.name()).await?.rollout;
    if write::is_controller_responding(cluster, &adopted).await {
        return Ok("adopted; the companion routes its next release".to_owned());
    }
    Ok(format!("adopted, but {}, so its next release would wait", Responder::Companion.not_responding()))
}

/// The Rollout comes first, so that no release starts with neither routing.
async fn send_undo(cluster: &Cluster, snapshot: &Snapshot, rollout: &Value) -> Result<String> {
    cluster.write(&Write::Replace(rollout.clone())).await.wrap_err("nothing was changed")?;
    let remedy = "the Rollout has its routing back, but the IstioRouting is still there; run this again";
    write::delete_idle_routing(cluster, snapshot.stored.namespace(), snapshot.stored.name()).await.wrap_err(remedy)?;
    Ok("the routing is back in the Rollout, and Kruise routes its next release".to_owned())
}
