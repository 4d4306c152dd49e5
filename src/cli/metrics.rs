//! The flags that say where traffic is measured.

use std::path::PathBuf;

use color_eyre::Result;
use color_eyre::eyre::{ensure, eyre};
use http::{HeaderName, HeaderValue};

use crate::cluster::Cluster;
use crate::telemetry::{MetricsConfig, PrometheusAccess, PrometheusAddress, PrometheusServer};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Flags {
    /// The Prometheus to measure with; by default one in a usual place, or else the sidecars
    #[arg(long, global = true, value_name = "URL|NAMESPACE/SERVICE:PORT")]
    pub(super) prometheus: Option<PrometheusAddress>,
    /// A file with a bearer token for that URL, read again for each query
    #[arg(long, global = true, value_name = "FILE")]
    prometheus_token_file: Option<PathBuf>,
    /// A header for that Prometheus, such as a tenant's; may be repeated
    #[arg(long, global = true, value_name = "NAME: VALUE", value_parser = header)]
    prometheus_header: Vec<(HeaderName, HeaderValue)>,
    /// A PEM file with the CA of that URL
    #[arg(long, global = true, value_name = "FILE")]
    prometheus_ca: Option<PathBuf>,
    /// Read the pods' sidecars, and look for no Prometheus
    #[arg(long, global = true)]
    pub(super) sidecars: bool,
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    let parse = |(name, value): (&str, &str)| Some((name.trim().parse().ok()?, value.trim().parse().ok()?));
    text.split_once(':').and_then(parse).ok_or("give a header such as 'X-Scope-OrgID: shop'")
}

impl Flags {
    /// clap does not relate global flags that stand on either side of a subcommand.
    fn check(&self) -> Result<()> {
        let is_named = self.prometheus.is_some();
        ensure!(!(is_named && self.sidecars), "give --prometheus or --sidecars, not both");
        ensure!(is_named || self.prometheus_header.is_empty(), "--prometheus-header needs --prometheus");
        ensure!(
            matches!(self.prometheus, Some(PrometheusAddress::Url(_)))
                || self.prometheus_token_file.is_none() && self.prometheus_ca.is_none(),
            "--prometheus-token-file and --prometheus-ca need a URL in --prometheus"
        );
        Ok(())
    }

    pub(super) fn metrics(&self, cluster: &Cluster) -> Result<MetricsConfig> {
        self.check()?;
        let Some(address) = self.prometheus.clone() else {
            return Ok(if self.sidecars { MetricsConfig::Sidecars } else { MetricsConfig::Find });
        };
        let access = PrometheusAccess {
            token_file: self.prometheus_token_file.clone(),
            headers: self.prometheus_header.clone(),
            ca: self.prometheus_ca.clone(),
        };
        Ok(MetricsConfig::Prometheus(Box::new(
            PrometheusServer::new(address, access, cluster.client()).map_err(|why| eyre!(why))?,
        )))
    }

    /// The same flags, for the controller's pod.
    pub(super) fn arguments(&self) -> Result<Vec<String>> {
        self.check()?;
        let mut all = Vec::from_iter(self.sidecars.then(|| "--sidecars".to_owned()));
        all.extend(self.prometheus.iter().map(|address| format!("--prometheus={address}")));
        all.extend(self.prometheus_token_file.iter().map(|it| format!("--prometheus-token-file={}", it.display())));
        all.extend(self.prometheus_ca.iter().map(|file| format!("--prometheus-ca={}", file.display())));
        for (name, value) in &self.prometheus_header {
            all.push(format!("--prometheus-header={name}: {}", String::from_utf8_lossy(value.as_bytes())));
        }
        Ok(all)
    }
}
