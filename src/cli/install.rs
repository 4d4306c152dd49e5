//! `rollscope install`: prints manifests, and touches no cluster.

use std::io::Write;
use std::process::ExitCode;

use color_eyre::Result;

use crate::api::crd;

/// A CRD's versions are one field, so taking them over from Helm or `kubectl create` needs force.
pub(super) const APPLY: &str = "kubectl apply --server-side --force-conflicts -f -";

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print only the Rollout CRD
    #[arg(long, required = true)]
    crds: bool,
}

pub(super) fn run(_: &Args) -> Result<ExitCode> {
    let manifest = serde_saphyr::to_string(&crd::definition())?;
    write!(std::io::stdout(), "# Apply with: {APPLY}\n{manifest}")?;
    Ok(ExitCode::SUCCESS)
}
