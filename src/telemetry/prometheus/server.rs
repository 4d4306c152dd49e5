//! Where a Prometheus is, and one query to it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderName, HeaderValue, Request, Uri, header};
use http_body_util::{BodyExt, Limited};
use kube::Client;
use kube::client::Body;
use serde_json::Value;

use crate::analysis::traffic::NoData;
use crate::api::kind::Kind;
use crate::api::object::Object;
use crate::{cluster, text};

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_REPLY_MIB: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PrometheusAddress {
    Url(Uri),
    /// Reached through the API server's service proxy.
    Service {
        namespace: String,
        name: String,
        port: String,
    },
}

impl FromStr for PrometheusAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<PrometheusAddress, Self::Err> {
        const FORMS: &str = "give a URL such as https://metrics.example/prometheus, or NAMESPACE/SERVICE:PORT";
        if text.starts_with("http://") || text.starts_with("https://") {
            let url: Uri = text.parse().map_err(|_| FORMS)?;
            return match url.authority() {
                Some(host) if host.as_str().contains('@') => Err("give a password with --prometheus-header"),
                Some(_) if url.query().is_none() => Ok(PrometheusAddress::Url(url)),
                _ => Err("give the URL that comes before /api/v1, with no query"),
            };
        }
        let (namespace, (name, port)) =
            text.split_once('/').and_then(|(namespace, rest)| Some((namespace, rest.split_once(':')?))).ok_or(FORMS)?;
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        let address =
            || PrometheusAddress::Service { namespace: namespace.into(), name: name.into(), port: port.into() };
        [namespace, name, port].into_iter().all(is_name).then(address).ok_or(FORMS)
    }
}

impl fmt::Display for PrometheusAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            PrometheusAddress::Url(url) => url.fmt(f),
            PrometheusAddress::Service { namespace, name, port } => write!(f, "{namespace}/{name}:{port}"),
        }
    }
}

/// What a Prometheus asks of its clients.
#[derive(Clone, Debug, Default)]
pub(crate) struct PrometheusAccess {
    pub(crate) token_file: Option<PathBuf>,
    pub(crate) headers: Vec<(HeaderName, HeaderValue)>,
    pub(crate) ca: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct PrometheusServer {
    pub(super) address: PrometheusAddress,
    client: Client,
    access: PrometheusAccess,
}

impl PrometheusServer {
    /// Sends nothing. A URL gets a client of its own, so that it never sees the cluster's credentials.
    pub(crate) fn new(
        address: PrometheusAddress,
        access: PrometheusAccess,
        cluster: &Client,
    ) -> Result<PrometheusServer, String> {
        access.token_file.as_deref().map(bearer).transpose()?;
        let client = match &address {
            PrometheusAddress::Service { .. } => cluster.clone(),
            PrometheusAddress::Url(url) => {
                let mut config = kube::Config::new(url.clone());
                config.default_retry = false;
                config.root_cert_file.clone_from(&access.ca);
                // Without a list the system's CAs are loaded, and a container may have none.
                config.root_cert = (access.ca.is_some() || url.scheme_str() == Some("http")).then(Vec::new);
                cluster::dial(config).map_err(|error| match &access.ca {
                    Some(ca) => format!("cannot use {} as --prometheus-ca, a PEM file: {error}", ca.display()),
                    None => format!("cannot make a client for {url}: {error}; try --prometheus-ca"),
                })?
            }
        };
        Ok(PrometheusServer { address, client, access })
    }

    /// The body of a successful reply.
    pub(super) async fn query(&self, promql: &str) -> Result<Bytes, NoData> {
        let reply = tokio::time::timeout(PATIENCE, self.send(promql)).await;
        reply.unwrap_or_else(|_| Err(self.unreachable(format!("no answer in {PATIENCE:?}"))))
    }

    async fn send(&self, promql: &str) -> Result<Bytes, NoData> {
        let response = self.client.send(self.request(promql).map_err(|cause| self.unreachable(cause))?).await;
        let response = response.map_err(|error| self.unreachable(cluster::ClusterError::root_cause(&error)))?;
        let status = response.status();
        let body = Limited::new(response.into_body(), MAX_REPLY_MIB << 20).collect().await;
        let body = body.map_err(|error| self.unreachable(format!("{error}; a reply may have {MAX_REPLY_MIB} MiB")))?;
        let body = body.to_bytes();
        if status.is_success() {
            return Ok(body);
        }
        // Prometheus says `error`, and the API server `message`.
        let said: Value = serde_json::from_slice(&body).unwrap_or_default();
        let words = [&said["error"], &said["message"]].map(Value::text).concat();
        let cause = if words.is_empty() { format!("HTTP {status}") } else { words };
        Err(match &self.address {
            PrometheusAddress::Service { namespace, .. }
                if said["kind"] == "Status" && status == http::StatusCode::FORBIDDEN =>
            {
                self.refused(format!("you need get on services/proxy in namespace {namespace}"))
            }
            _ if said["kind"] != "Status" && (status.is_client_error() || said["error"].is_string()) => {
                self.refused(cause)
            }
            _ => self.unreachable(cause),
        })
    }

    fn request(&self, promql: &str) -> Result<Request<Body>, String> {
        let prefix = match &self.address {
            PrometheusAddress::Url(_) => String::new(),
            PrometheusAddress::Service { namespace, name, port } => {
                let service = cluster::path(Kind::Service, namespace, name).map_err(|error| error.to_string())?;
                format!("{service}:{port}/proxy")
            }
        };
        let query = form_urlencoded::Serializer::new(String::new()).append_pair("query", promql).finish();
        let mut request = Request::get(format!("{prefix}/api/v1/query?{query}"));
        for (name, value) in &self.access.headers {
            request = request.header(name, value);
        }
        if let Some(file) = &self.access.token_file {
            request = request.header(header::AUTHORIZATION, bearer(file)?);
        }
        request.body(Body::empty()).map_err(|error| error.to_string())
    }

    pub(super) fn unreachable(&self, cause: impl fmt::Display) -> NoData {
        NoData::PrometheusDown { server: self.address.to_string(), cause: text::clipped(cause) }
    }

    pub(super) fn refused(&self, cause: impl fmt::Display) -> NoData {
        NoData::QueryRefused { server: self.address.to_string(), cause: text::clipped(cause) }
    }
}

/// Read for each request, since tokens rotate.
fn bearer(file: &Path) -> Result<HeaderValue, String> {
    let fault = |cause: &dyn fmt::Display| format!("cannot use {} as --prometheus-token-file: {cause}", file.display());
    let token = std::fs::read_to_string(file).map_err(|error| fault(&error))?;
    let token = Some(token.trim_start_matches('\u{feff}').trim()).filter(|token| !token.is_empty());
    let value = token.and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let mut value = value.ok_or_else(|| fault(&"it must hold one line, the token"))?;
    value.set_sensitive(true);
    Ok(value)
}
