//! `rollscope trace`: where one request would go, now and after the next step.

use std::process::ExitCode;

use color_eyre::Result;
use color_eyre::eyre::eyre;
use serde_json::json;

use super::global::Global;
use super::output::{Format, json_lines, print};
use crate::cluster::snapshot;
use crate::release::percent_text;
use crate::trace::{self, Trace, TraceLine, TraceLineKind, TraceRequest};

#[derive(clap::Args)]
pub(super) struct TraceArgs {
    /// The Rollout
    name: String,
    /// The request's path, with its query if it has one
    #[arg(long, default_value = "/", value_parser = |path: &str| check("GET", path, "", path))]
    path: String,
    /// The request's method
    #[arg(long, default_value = "GET", value_parser = |method: &str| check(method, "/", "", method))]
    method: String,
    /// A header of the request. Give the authority as the Host header
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = |line: &str| check("GET", "/", line, line))]
    headers: Vec<String>,
    /// The Gateway that the request enters by, or mesh. By default, mesh if a VirtualService applies to it, and otherwise its first Gateway
    #[arg(long)]
    gateway: Option<String>,
    /// Print in this format, for a program to read
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

/// Makes a malformed part of the request a usage error.
fn check(method: &str, path: &str, header: &str, part: &str) -> Result<String, String> {
    TraceRequest::parse(method, path, &[header.to_owned()]).map(|_| part.to_owned())
}

pub(super) async fn run(global: &Global, args: TraceArgs) -> Result<ExitCode> {
    let request = TraceRequest::parse(&args.method, &args.path, &args.headers).map_err(|why| eyre!(why))?;
    let request = TraceRequest { gateway: args.gateway, ..request };
    let cluster = global.connect().await?;
    let namespace = global.one_namespace(&cluster)?;
    let snapshot = snapshot::with_neighbours(&cluster, namespace, &args.name).await?;
    let now = Trace::of(&snapshot, &request).map_err(|why| eyre!("{namespace}/{}: {why}", args.name))?;
    let (moment, after) = trace::next(&snapshot);
    let next = match &after {
        Ok(after) => Trace::of(after, &request),
        Err(why) => Err(why.clone()),
    };
    print(&match args.output {
        Some(Format::Json) => json_lines(&json!({
            "namespace": namespace, "name": args.name, "now": now.json(),
            "next": next.as_ref().ok().map(Trace::json), "nextUnknown": next.as_ref().err(),
        })),
        None => {
            let next = match next {
                Ok(next) => lines(&next),
                Err(why) => vec![format!("  {why}")],
            };
            [vec!["Now".into()], lines(&now), vec![String::new(), moment], next].concat()
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

fn lines(trace: &Trace) -> Vec<String> {
    let line = |TraceLine { tone, text }| match tone {
        TraceLineKind::Heading => format!("  {text}"),
        TraceLineKind::Skipped => format!("    - {text}"),
        TraceLineKind::Depends => format!("    ? {text}"),
        TraceLineKind::Taken => format!("    > {text}"),
        TraceLineKind::Share(percent, _) | TraceLineKind::Lost(percent) => {
            format!("      {:>4} {text}", percent_text(percent))
        }
        TraceLineKind::Pods | TraceLineKind::Remark => format!("           {text}"),
    };
    trace.rows().into_iter().map(line).collect()
}
