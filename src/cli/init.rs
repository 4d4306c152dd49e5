//! `rollscope init`: prints the manifests that a workload lacks for a first canary.

use std::io::stderr;
use std::process::ExitCode;

use color_eyre::Result;
use color_eyre::eyre::{WrapErr, bail};
use futures::future::join_all;

use super::global::Global;
use super::output::{finding_lines, print_manifests, write_lines};
use crate::api::{ControllerKind, Kind, Object};
use crate::cluster::{ClusterError, installed};
use crate::init::{self, InitInput};
use crate::problem::ObjectName;
use crate::release::Query;

#[derive(clap::Args)]
pub(super) struct InitArgs {
    /// deployment/NAME or statefulset/NAME
    #[arg(value_name = "KIND/NAME", value_parser = parse_workload)]
    workload: (Kind, String),
    /// The Service to route, where several select the pods
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// The controller to write for. By default, the one that is installed
    #[arg(long, value_enum)]
    controller: Option<ControllerKind>,
}

/// With the spellings that kubectl takes.
fn parse_workload(text: &str) -> Result<(Kind, String), &'static str> {
    const FORM: &str = "write deployment/NAME or statefulset/NAME";
    let (kind, name) = text.split_once('/').filter(|(_, name)| !name.is_empty()).ok_or(FORM)?;
    match kind.to_lowercase().trim_end_matches(".apps") {
        "deployment" | "deployments" | "deploy" => Ok((Kind::Deployment, name.to_owned())),
        "statefulset" | "statefulsets" | "sts" => Ok((Kind::StatefulSet, name.to_owned())),
        _ => Err(FORM),
    }
}

pub(super) async fn run(global: &Global, args: &InitArgs) -> Result<ExitCode> {
    use Kind::{Deployment, DestinationRule, IstioRouting, Rollout, Service, StatefulSet, VirtualService};
    let cluster = global.connect().await?;
    let (namespace, (kind, name)) = (global.one_namespace(&cluster)?, &args.workload);
    let workload = cluster.get(*kind, namespace, name).await.wrap_err_with(|| format!("in namespace {namespace}"))?;

    let kinds = [Rollout, Service, VirtualService, DestinationRule, IstioRouting, Deployment, StatefulSet];
    let lists = join_all(kinds.map(|kind| cluster.list(kind, namespace, &Query::All))).await;
    let (mut objects, mut has_istio) = (Vec::new(), true);
    for (kind, list) in kinds.into_iter().zip(lists) {
        match (kind, list) {
            (_, Ok(found)) => objects.extend(found),
            (VirtualService | DestinationRule, Err(ClusterError::NotServed(_))) => has_istio = false,
            (Rollout, Err(ClusterError::NotServed(_))) if args.controller.is_some() => {}
            (IstioRouting | Deployment | StatefulSet, Err(ClusterError::NotServed(_) | ClusterError::Forbidden(_))) => {
            }
            (_, Err(error)) => return Err(error.into()),
        }
    }
    let controller = match args.controller {
        Some(controller) => controller,
        None => {
            let rollouts: Vec<_> = objects.iter().filter(|object| object.kind() == Some(Rollout)).cloned().collect();
            let installed = installed::controller(&cluster, namespace, &rollouts).await;
            installed.wrap_err("cannot tell which controller is installed; give --controller")?
        }
    };

    let (object, service) = (ObjectName::new(kind, name), args.service.as_deref());
    let input = InitInput { workload: &workload, objects: &objects, controller, has_istio, service };
    let missing = init::manifests(&input).wrap_err(object.to_string())?;
    let mut told = vec![format!("For {object} in namespace {namespace}, run by {controller}.")];
    told.extend_from_slice(&missing.notes);
    told.extend(missing.findings.iter().flat_map(finding_lines));
    write_lines(stderr().lock(), &told)?;
    if missing.first_error().is_some() {
        bail!("nothing was printed, since a release would go wrong; mend the errors above, then run this again");
    }
    print_manifests(&missing.manifests)?;
    let next = match missing.manifests.len() {
        0 => "Nothing is missing. To start a release:",
        _ => "Nothing was applied. Apply these with kubectl, then start a release:",
    };
    write_lines(stderr().lock(), &[format!("{next} rollscope set-image {} CONTAINER=IMAGE", missing.rollout)])?;
    Ok(ExitCode::SUCCESS)
}
