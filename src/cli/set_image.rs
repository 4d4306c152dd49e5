//! `rollscope set-image`: starts a release.

use std::process::ExitCode;

use color_eyre::Result;

use super::change::{self, ChangeArgs};
use super::global::Global;
use super::output::print;
use crate::actions::Action;
use crate::api::{Image, Labels, template};

#[derive(clap::Args)]
pub(super) struct SetImageArgs {
    #[command(flatten)]
    change: ChangeArgs,
    /// A container's name and its new image
    #[arg(required = true, value_name = "CONTAINER=IMAGE", value_parser = parse_image)]
    images: Vec<(String, String)>,
    /// Show the change and ask the API server whether it would accept it, but start nothing
    #[arg(long)]
    dry_run: bool,
}

fn parse_image(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(container, image)| !container.is_empty() && !image.is_empty());
    pair.map(|(container, image)| (container.into(), image.into())).ok_or("write CONTAINER=IMAGE, such as web=web:2")
}

pub(super) async fn run(global: &Global, args: SetImageArgs) -> Result<ExitCode> {
    let (cluster, snapshot) = change::read_with_neighbours(global, &args.change).await?;
    let images: Labels = args.images.into_iter().collect();
    let current = Image::all(&snapshot.workload.as_ref().map(template).unwrap_or_default());
    // A script that is run twice must not fail the second time.
    if images.iter().all(|(container, image)| current.iter().any(|it| it.container == *container && it.to == *image)) {
        print(&["The images are already as given; nothing to start"])?;
        return Ok(ExitCode::SUCCESS);
    }
    let proposal = change::propose(Action::SetImages(images), &snapshot)?;
    if args.dry_run {
        return change::dry_run(&cluster, &proposal).await;
    }
    change::confirm_and_send(&cluster, &snapshot, proposal, &args.change).await
}
