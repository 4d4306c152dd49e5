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
    const FORM: &str = "give a header such as 'X-Scope-OrgID: shop'";
    let (name, value) = text.split_once(':').ok_or(FORM)?;
    Ok((name.trim().parse().map_err(|_| FORM)?, value.trim().parse().map_err(|_| FORM)?))
}

impl Flags {
    /// clap does not relate global flags that stand on either side of a subcommand.
    fn check(&self) -> Result<()> {
        let is_named = self.prometheus.is_some();
        ensure!(!(is_named && self.sidecars), "give --prometheus or --sidecars, not both");
        ensure!(is_named || self.prometheus_header.is_empty(), "--prometheus-header needs --prometheus");
        let needs_url = self.prometheus_token_file.is_some() || self.prometheus_ca.is_some();
        ensure!(self.is_url() || !needs_url, "--prometheus-token-file and --prometheus-ca need a URL in --prometheus");
        Ok(())
    }

    pub(super) fn is_url(&self) -> bool {
        matches!(self.prometheus, Some(PrometheusAddress::Url(_)))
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
        let server = PrometheusServer::new(address, access, cluster.client()).map_err(|why| eyre!(why))?;
        Ok(MetricsConfig::Prometheus(Box::new(server)))
    }

    /// The same flags, for the controller's pod.
    pub(super) fn arguments(&self) -> Result<Vec<String>> {
        self.check()?;
        let mut all = Vec::new();
        if self.sidecars {
            all.push("--sidecars".to_owned());
        }
        if let Some(address) = &self.prometheus {
            all.push(format!("--prometheus={address}"));
        }
        if let Some(file) = &self.prometheus_token_file {
            all.push(format!("--prometheus-token-file={}", file.display()));
        }
        if let Some(file) = &self.prometheus_ca {
            all.push(format!("--prometheus-ca={}", file.display()));
        }
        for (name, value) in &self.prometheus_header {
            all.push(format!("--prometheus-header={name}: {}", String::from_utf8_lossy(value.as_bytes())));
        }
        Ok(all)
    }
}
