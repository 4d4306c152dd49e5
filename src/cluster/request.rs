//! Single requests for JSON. Each has a time limit, and none is repeated.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::Method;
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::discovery::Served;
use super::error::ClusterError;
use super::link::Link;
use crate::api::kind::Kind;
use crate::api::object::{Object, nullable};
use crate::release::sources::Query;

/// Longer than the ten seconds that an admission webhook gets, so that its failure is what the user reads.
pub(super) const TIMEOUT: Duration = Duration::from_secs(12);

const JSON: &str = "application/json";
const WRITE_OPTIONS: &str = "fieldManager=rollscope";

/// A client pinned to one context. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Cluster {
    client: kube::Client,
    context: Arc<str>,
    pub(super) served: Served,
    read_only: bool,
    /// Absent where there is no network to lose.
    pub(super) link: Option<Arc<Link>>,
}

impl Query {
    /// A query string of this and `options`.
    pub(super) fn encode(&self, options: &[(&str, &str)]) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        match self {
            Query::All => &mut query,
            Query::Name(name) => {
                let name = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
                query.append_pair("fieldSelector", &format!("metadata.name={name}"))
            }
            Query::Labels(selector) => query.append_pair("labelSelector", selector),
        };
        query.extend_pairs(options).finish()
    }
}

/// The server decodes a path before it routes, so escaping alone would not keep `a/status` or `..` a name.
fn segment(name: &str) -> Result<String, ClusterError> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b':');
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(ClusterError::NotFound(format!("{name:?} cannot be the name of a Kubernetes object")));
    }
    Ok(utf8_percent_encode(name, ESCAPED).to_string())
}

/// The path of a kind's objects. An empty namespace is every namespace.
pub(super) fn collection(kind: Kind, namespace: &str) -> Result<String, ClusterError> {
    let root = if kind.names().group.is_empty() { "api" } else { "apis" };
    let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", segment(namespace)?) };
    Ok(format!("/{root}/{}{scope}/{}", kind.api_version(), kind.names().plural))
}

/// The path of one object.
pub(crate) fn path(kind: Kind, namespace: &str, name: &str) -> Result<String, ClusterError> {
    Ok(format!("{}/{}", collection(kind, namespace)?, segment(name)?))
}

fn kind_of(object: &Value) -> Result<Kind, ClusterError> {
    object
        .kind()
        .ok_or_else(|| ClusterError::Refused(format!("rollscope does not write objects of kind {}", object["kind"])))
}

fn path_of(object: &Value) -> Result<String, ClusterError> {
    path(kind_of(object)?, object.namespace(), object.name())
}

pub(super) fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T, ClusterError> {
    serde_json::from_slice(body)
        .map_err(|error| ClusterError::Unreadable(format!("cannot read the API server's reply: {error}")))
}

pub(super) async fn within<T>(
    limit: Duration,
    work: impl Future<Output = Result<T, ClusterError>>,
) -> Result<T, ClusterError> {
    let late = |_| ClusterError::Unreachable(format!("the API server did not answer in {} seconds", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

/// The items of a built-in kind's list come without these, and a write needs them.
pub(super) fn name_kind(object: &mut Value, kind: Kind) {
    if object["apiVersion"].is_null() {
        object.set(&["apiVersion"], kind.api_version());
    }
    object.set(&["kind"], kind.names().kind);
}

impl Cluster {
    pub(crate) fn new(client: kube::Client, context: &str) -> Cluster {
        Cluster { client, context: context.into(), served: Served::default(), read_only: false, link: None }
    }

    /// Once set, every request but a GET is refused before it is sent.
    pub(crate) fn read_only(self, read_only: bool) -> Cluster {
        Cluster { read_only: self.read_only || read_only, ..self }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub(crate) fn context(&self) -> &str {
        &self.context
    }

    /// The context's namespace.
    pub(crate) fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// For kube's own runtime. What is sent through it bypasses `read_only`.
    pub(crate) fn client(&self) -> &kube::Client {
        &self.client
    }

    pub(crate) fn check_writable(&self) -> Result<(), ClusterError> {
        if self.read_only {
            let why = format!("context {} is read-only, by --read-only or the config file", self.context);
            return Err(ClusterError::Refused(why));
        }
        Ok(())
    }

    /// Every request goes through here. Returns the body of a successful reply, still to be read.
    pub(super) async fn open_exactly(
        &self,
        method: Method,
        uri: &str,
        body: Option<&Value>,
    ) -> Result<Body, ClusterError> {
        if method != Method::GET {
            self.check_writable()?;
        }
        let mut request = http::Request::builder().method(&method).uri(uri);
        if body.is_some() {
            let media = match method {
                Method::PATCH if body.is_some_and(Value::is_array) => "application/json-patch+json",
                Method::PATCH => "application/merge-patch+json",
                _ => JSON,
            };
            request = request.header(http::header::CONTENT_TYPE, media);
        }
        let body = body.map_or_else(Body::empty, |body| body.to_string().into_bytes().into());
        let request =
            request.body(body).map_err(|error| ClusterError::Refused(format!("cannot ask for {uri}: {error}")))?;
        let (head, body) =
            self.client.send(request).await.map_err(|error| ClusterError::of_transport(&error))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        Err(ClusterError::of_reply(head.status, &body.collect_bytes().await.unwrap_or_default()))
    }

    /// Any request, for what [`Kind`] does not name. A PATCH is a merge patch or, if it is a list, a JSON patch.
    pub(crate) async fn request(&self, method: Method, uri: &str, body: Option<&Value>) -> Result<Bytes, ClusterError> {
        within(TIMEOUT, async {
            self.open(method, uri, body)
                .await?
                .collect_bytes()
                .await
                .map_err(|error| ClusterError::of_transport(&error))
        })
        .await
    }

    /// What is at any path, if anything is.
    pub(crate) async fn find(&self, uri: &str) -> Result<Option<Value>, ClusterError> {
        match self.request(Method::GET, uri, None).await {
            Err(ClusterError::NotFound(_)) => Ok(None),
            reply => decode(&reply?).map(Some),
        }
    }

    pub(crate) async fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Value, ClusterError> {
        decode(&self.request(Method::GET, &path(kind, namespace, name)?, None).await?)
    }

    /// A consistent list, never the server's cache.
    pub(crate) async fn list(&self, kind: Kind, namespace: &str, query: &Query) -> Result<Vec<Value>, ClusterError> {
        let mut objects = self.list_as(kind, namespace, query).await?;
        objects.iter_mut().for_each(|object| name_kind(object, kind));
        Ok(objects)
    }

    pub(crate) async fn list_as<T: DeserializeOwned>(
        &self,
        kind: Kind,
        namespace: &str,
        query: &Query,
    ) -> Result<Vec<T>, ClusterError> {
        #[derive(Deserialize)]
        #[serde(bound = "T: DeserializeOwned")]
        struct List<T> {
            #[serde(deserialize_with = "nullable")]
            items: Vec<T>,
        }
        let uri = format!("{}?{}", collection(kind, namespace)?, query.encode(&[]));
        match self.request(Method::GET, &uri, None).await {
            Err(ClusterError::NotFound(_)) => Err(ClusterError::not_served(kind)),
            reply => Ok(decode::<List<T>>(&reply?)?.items),
        }
    }

    pub(crate) async fn create(&self, object: &Value) -> Result<Value, ClusterError> {
        let uri = format!("{}?{WRITE_OPTIONS}", collection(kind_of(object)?, object.namespace())?);
        decode(&self.request(Method::POST, &uri, Some(object)).await?)
    }

    /// Guarded by the object's `resourceVersion`.
    pub(crate) async fn replace(&self, object: &Value) -> Result<Value, ClusterError> {
        let uri = format!("{}?{WRITE_OPTIONS}", path_of(object)?);
        decode(&self.request(Method::PUT, &uri, Some(object)).await?)
    }

    pub(crate) async fn replace_status(&self, object: &Value) -> Result<Value, ClusterError> {
        let uri = format!("{}/status?{WRITE_OPTIONS}", path_of(object)?);
        decode(&self.request(Method::PUT, &uri, Some(object)).await?)
    }

    /// A patch to a [`path`]. A field that the schema would drop is refused, not lost.
    pub(crate) async fn patch(&self, path: &str, patch: &Value, dry_run: bool) -> Result<Value, ClusterError> {
        let uri = format!("{path}?{WRITE_OPTIONS}&fieldValidation=Strict{}", if dry_run { "&dryRun=All" } else { "" });
        decode(&self.request(Method::PATCH, &uri, Some(patch)).await?)
    }

    /// Guarded by the object's `uid` and `resourceVersion`. Dependents go in the background.
    pub(crate) async fn delete(&self, object: &Value) -> Result<(), ClusterError> {
        let metadata = &object["metadata"];
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "propagationPolicy": "Background",
            "preconditions": {"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]},
        });
        self.request(Method::DELETE, &path_of(object)?, Some(&options)).await.map(drop)
    }
}
