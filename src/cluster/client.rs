//! Single requests for objects as JSON, so that unknown fields survive. Each has a time limit, and none is repeated.

use std::sync::Arc;
use std::time::Duration;

use kube::api::{
    ApiResource, DeleteParams, DynamicObject, GetParams, GroupVersionKind, ListParams, ObjectList, Patch, PatchParams,
    PostParams, Preconditions,
};
use kube::core::{Request, Status, request};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::connection::Session;
use super::error::ClusterError;
use super::versions;
use crate::api::{Kind, Object};
use crate::release::Query;

/// Longer than the ten seconds that an admission webhook gets, so that its failure is what the user reads.
pub(super) const TIMEOUT: Duration = Duration::from_secs(12);
pub(crate) const FIELD_MANAGER: &str = "rollscope";

type HttpRequest = http::Request<Vec<u8>>;

/// A client pinned to one context. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Cluster {
    client: kube::Client,
    context: Arc<str>,
    read_only: bool,
    /// The demo and the controller have none.
    pub(super) session: Option<Arc<Session>>,
}

impl Cluster {
    pub(crate) fn new(client: kube::Client, context: &str) -> Cluster {
        Cluster { client, context: context.into(), read_only: false, session: None }
    }

    /// Once set, every write is refused before it is sent.
    pub(crate) fn read_only(self, read_only: bool) -> Cluster {
        Cluster { read_only: self.read_only || read_only, ..self }
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub(crate) fn check_writable(&self) -> Result<(), ClusterError> {
        if self.read_only {
            let why = format!("context {} is read-only, by --read-only or the config file", self.context);
            return Err(ClusterError::Refused(why));
        }
        Ok(())
    }

    pub(crate) fn context(&self) -> &str {
        &self.context
    }

    /// The context's namespace.
    pub(crate) fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// What is sent through it bypasses `read_only`, and needs [`with_timeout`].
    pub(crate) fn client(&self) -> &kube::Client {
        &self.client
    }

    /// An `Api` for `K` in all namespaces, on [`Cluster::client`]. It keeps the fields that `K` does not know.
    pub(crate) fn dynamic_api<K: Resource<DynamicType = ()>>(&self) -> Api<DynamicObject> {
        Api::all_with(self.client.clone(), &ApiResource::erase::<K>(&()))
    }

    pub(crate) async fn get(&self, kind: Kind, namespace: &str, name: &str) -> Result<Value, ClusterError> {
        let build = |api: Request| api.get(name, &GetParams::default());
        with_timeout(self.read(kind, namespace, build, |request| self.client.request(request))).await
    }

    /// A consistent list, never the server's cache. An empty namespace is every namespace.
    pub(crate) async fn list(&self, kind: Kind, namespace: &str, query: &Query) -> Result<Vec<Value>, ClusterError> {
        let mut objects = self.list_as(kind, namespace, query).await?;
        for object in &mut objects {
            set_type_meta(object, kind);
        }
        Ok(objects)
    }

    pub(crate) async fn list_as<T: DeserializeOwned + Clone>(
        &self,
        kind: Kind,
        namespace: &str,
        query: &Query,
    ) -> Result<Vec<T>, ClusterError> {
        let build = |api: Request| api.list(&list_params(query));
        let list = self.read(kind, namespace, build, |request| self.client.request::<ObjectList<T>>(request));
        Ok(with_timeout(list).await?.items)
    }

    /// Builds and sends a read in each version of the kind, until one is served.
    pub(super) async fn read<T, Reply: Future<Output = kube::Result<T>>>(
        &self,
        kind: Kind,
        namespace: &str,
        build: impl Fn(Request) -> Result<HttpRequest, request::Error>,
        send: impl Fn(HttpRequest) -> Reply,
    ) -> Result<T, ClusterError> {
        for version in versions::candidates(kind) {
            let request = build(collection(kind, version, namespace)?)?;
            match send(request).await {
                Err(kube::Error::Api(status)) if is_missing_api(&status) => {}
                reply => return Ok(reply?),
            }
        }
        Err(ClusterError::NotServed(kind))
    }

    pub(crate) async fn create(&self, object: &Value) -> Result<Value, ClusterError> {
        self.write(collection_of(object)?.create(&post_params(), object.to_string().into())?).await
    }

    /// Guarded by the object's `resourceVersion`.
    pub(crate) async fn replace(&self, object: &Value) -> Result<Value, ClusterError> {
        self.write(collection_of(object)?.replace(object.name(), &post_params(), object.to_string().into())?).await
    }

    pub(crate) async fn replace_status(&self, object: &Value) -> Result<Value, ClusterError> {
        let body = object.to_string().into();
        self.write(collection_of(object)?.replace_subresource("status", object.name(), &post_params(), body)?).await
    }

    /// A merge patch or, if it is a list, a JSON patch. A field that the schema would drop is refused, not lost.
    pub(super) async fn patch(
        &self,
        object: &Value,
        subresource: Option<&str>,
        patch: &Value,
        dry_run: bool,
    ) -> Result<Value, ClusterError> {
        let params = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER).validation_strict() };
        let patch =
            if patch.is_array() { Patch::Json(serde_json::from_value(patch.clone())?) } else { Patch::Merge(patch) };
        let api = collection_of(object)?;
        let request = match subresource {
            Some(subresource) => api.patch_subresource(subresource, object.name(), &params, &patch)?,
            None => api.patch(object.name(), &params, &patch)?,
        };
        self.write(request).await
    }

    /// Guarded by the object's `uid` and `resourceVersion`. Dependents go in the background.
    pub(crate) async fn delete(&self, object: &Value) -> Result<Value, ClusterError> {
        let field = |name: &str| object["metadata"][name].as_str().map(str::to_owned);
        let preconditions = Preconditions { uid: field("uid"), resource_version: field("resourceVersion") };
        let params = DeleteParams::background().preconditions(preconditions);
        self.write(collection_of(object)?.delete(object.name(), &params)?).await
    }

    async fn write(&self, request: HttpRequest) -> Result<Value, ClusterError> {
        self.check_writable()?;
        with_timeout(self.client.request(request)).await
    }
}

/// kube sets no time limit on a request.
pub(crate) async fn with_timeout<T, E: Into<ClusterError>>(
    request: impl Future<Output = Result<T, E>>,
) -> Result<T, ClusterError> {
    within(TIMEOUT, request).await
}

pub(crate) async fn within<T, E: Into<ClusterError>>(
    limit: Duration,
    request: impl Future<Output = Result<T, E>>,
) -> Result<T, ClusterError> {
    match tokio::time::timeout(limit, request).await {
        Ok(reply) => reply.map_err(Into::into),
        Err(_) => {
            Err(ClusterError::Unreachable(format!("the API server did not answer in {} seconds", limit.as_secs())))
        }
    }
}

/// The 404 for a missing object names the object. The 404 for a missing API names nothing.
fn is_missing_api(status: &Status) -> bool {
    status.code == 404 && status.details.as_ref().is_none_or(|details| details.name.is_empty())
}

/// The builder of requests for a kind's objects. An empty namespace is every namespace.
fn collection(kind: Kind, version: &str, namespace: &str) -> Result<Request, ClusterError> {
    // kube checks names but only escapes namespaces, and the server decodes a path before it routes.
    if matches!(namespace, "." | "..") || namespace.contains(['/', '%']) {
        return Err(ClusterError::NotFound(format!("{namespace:?} cannot be the name of a namespace")));
    }
    let names = kind.names();
    let resource =
        ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(names.group, version, names.kind), names.plural);
    let namespace = if namespace.is_empty() { None } else { Some(namespace) };
    Ok(Request::new(DynamicObject::url_path(&resource, namespace)))
}

/// A write goes to the version in which the object was read, since it may mean something else in another.
fn collection_of(object: &Value) -> Result<Request, ClusterError> {
    let Some(kind) = object.kind() else {
        return Err(ClusterError::Refused(format!("rollscope does not write objects of kind {}", object["kind"])));
    };
    let version = object["apiVersion"].text().rsplit('/').next().unwrap_or_default();
    collection(kind, version, object.namespace())
}

/// The URL path of one object.
pub(crate) fn path(kind: Kind, namespace: &str, name: &str) -> Result<String, ClusterError> {
    let request = collection(kind, kind.names().version, namespace)?.get(name, &GetParams::default())?;
    Ok(request.uri().path().to_owned())
}

fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), dry_run: false }
}

pub(crate) fn list_params(query: &Query) -> ListParams {
    match query {
        Query::All => ListParams::default(),
        Query::Labels(selector) => ListParams::default().labels(selector),
        Query::Name(name) => {
            let escaped = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
            ListParams::default().fields(&format!("metadata.name={escaped}"))
        }
    }
}

/// The items of a built-in kind's list come without `apiVersion` and `kind`, and a write needs them.
pub(super) fn set_type_meta(object: &mut Value, kind: Kind) {
    if object["apiVersion"].is_null() {
        object.set(&["apiVersion"], kind.api_version());
    }
    object.set(&["kind"], kind.names().kind);
}
