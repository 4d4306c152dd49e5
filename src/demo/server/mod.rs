//! The part of the Kubernetes API that rollscope uses, served from the world.

mod log;
mod read;
mod selector;

use std::collections::BTreeMap;
use std::convert::Infallible;

use bytes::Bytes;
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};

use self::read::Reader;
use super::Demo;
use crate::api::{Kind, Object, Write};
use crate::sim::{Key, Refusal, World};

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// A `Status` that says no.
struct Failure {
    code: StatusCode,
    reason: &'static str,
    message: String,
    /// The object that was not found. Clients tell a missing object from a missing API by it.
    missing: Option<String>,
}

impl Failure {
    fn bad_request(message: impl ToString) -> Failure {
        Failure { code: StatusCode::BAD_REQUEST, reason: "BadRequest", message: message.to_string(), missing: None }
    }

    fn not_served(call: &Call) -> Failure {
        let message = format!("the simulated cluster does not serve {} {}", call.method, call.path);
        Failure { code: StatusCode::NOT_FOUND, reason: "NotFound", message, missing: None }
    }

    fn status(&self) -> Value {
        json!({
            "apiVersion": "v1", "kind": "Status", "status": "Failure",
            "code": self.code.as_u16(), "reason": self.reason, "message": self.message,
            "details": {"name": self.missing.as_deref().unwrap_or_default()},
        })
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        let (code, reason) = match refusal {
            Refusal::NotFound(_) => (StatusCode::NOT_FOUND, "NotFound"),
            Refusal::AlreadyExists(_) => (StatusCode::CONFLICT, "AlreadyExists"),
            Refusal::Conflict(_) => (StatusCode::CONFLICT, "Conflict"),
            Refusal::Invalid(_) => (StatusCode::UNPROCESSABLE_ENTITY, "Invalid"),
        };
        let missing = if let Refusal::NotFound(key) = &refusal { Some(key.name.clone()) } else { None };
        Failure { code, reason, message: refusal.to_string(), missing }
    }
}

struct Call {
    method: Method,
    path: String,
    query: BTreeMap<String, String>,
    wants_metadata: bool,
    body: Value,
}

impl Call {
    /// A query parameter; empty if it is absent.
    fn option(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }
}

fn reply(body: impl ToString) -> Reply {
    Response::new(Full::from(body.to_string()).boxed_unsync())
}

pub(super) async fn serve(demo: Demo, request: Request<kube::client::Body>) -> Reply {
    let outcome = parse(request).await.and_then(|call| route(&demo, &call));
    outcome.unwrap_or_else(|failure| {
        let mut reply = reply(failure.status());
        *reply.status_mut() = failure.code;
        reply
    })
}

async fn parse(request: Request<kube::client::Body>) -> Result<Call, Failure> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await.map_err(Failure::bad_request)?;
    let accept = head.headers.get(header::ACCEPT).and_then(|accept| accept.to_str().ok());
    Ok(Call {
        method: head.method,
        path: head.uri.path().to_owned(),
        query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        wants_metadata: accept.is_some_and(|accept| accept.contains("as=PartialObjectMetadata")),
        body: if body.is_empty() {
            Value::Null
        } else {
            serde_json::from_slice(&body).map_err(Failure::bad_request)?
        },
    })
}

fn route(demo: &Demo, call: &Call) -> Result<Reply, Failure> {
    let segments: Vec<_> = call.path.split('/').filter(|segment| !segment.is_empty()).collect();
    let (api_version, rest) = match segments.as_slice() {
        ["api", version, rest @ ..] => ((*version).to_owned(), rest),
        ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
        _ => return Err(Failure::not_served(call)),
    };
    let mut served = Kind::ALL.iter().copied().filter(|kind| kind.api_version() == api_version);
    let (namespace, plural, rest) = match rest {
        ["namespaces", namespace, plural, rest @ ..] => (Some(*namespace), *plural, rest),
        [plural] => (None, *plural, &[][..]),
        _ => return Err(Failure::not_served(call)),
    };
    let kind = served.find(|kind| kind.names().plural == plural).ok_or_else(|| Failure::not_served(call))?;
    let key = |name| Key::new(kind, namespace.unwrap_or_default(), name);
    let reader = || Reader::new(kind, namespace, call);
    match (&call.method, rest) {
        (&Method::GET, []) if matches!(call.option("watch"), "true" | "1") => Ok(reader()?.watch(demo, call)),
        (&Method::GET, []) => Ok(reply(reader()?.list(&demo.lock().world, call))),
        (&Method::GET, [name] | [name, "status"]) => Ok(reply(reader()?.show(find(&demo.lock().world, &key(name))?))),
        (&Method::GET, [pod, "proxy", "stats", "prometheus"]) if kind == Kind::Pod => {
            scrape(demo, key(pod.strip_suffix(":15090").ok_or_else(|| Failure::not_served(call))?))
        }
        (&Method::GET, [pod, "log"]) if kind == Kind::Pod => log::serve(demo, call, key(pod)),
        (&Method::POST, []) => demo.change(|stage| write(&mut stage.world, call, &key(call.body.name()), false)),
        (&Method::PUT | &Method::PATCH, [name] | [name, "status"]) | (&Method::DELETE, [name]) => {
            demo.change(|stage| write(&mut stage.world, call, &key(name), rest.len() == 2))
        }
        _ => Err(Failure::not_served(call)),
    }
}

fn find<'a>(world: &'a World, key: &Key) -> Result<&'a Value, Refusal> {
    world.get(key.kind, &key.namespace, &key.name).ok_or_else(|| Refusal::NotFound(key.clone()))
}

fn scrape(demo: &Demo, key: Key) -> Result<Reply, Failure> {
    demo.change(|stage| {
        let pod = stage.world.pods(&key.namespace).find(|pod| pod.metadata.name == key.name);
        Ok(reply(stage.sidecars.exposition(pod.ok_or_else(|| Refusal::NotFound(key.clone()))?)))
    })
}

fn write(world: &mut World, call: &Call, key: &Key, to_status: bool) -> Result<Reply, Failure> {
    let mut object = match call.method {
        Method::PATCH => patched(find(world, key)?.clone(), &call.body)?,
        Method::DELETE => json!({"metadata": call.body["preconditions"]}),
        _ => call.body.clone(),
    };
    // The path says which object is meant.
    object.set(&["apiVersion"], key.kind.api_version());
    object.set(&["kind"], key.kind.names().kind);
    object.set(&["metadata", "namespace"], &*key.namespace);
    object.set(&["metadata", "name"], &*key.name);
    let write = match call.method {
        Method::POST => Write::Create(object),
        Method::DELETE => Write::Delete(object),
        _ if to_status => Write::Status(object),
        _ => Write::Replace(object),
    };
    let dry = !call.option("dryRun").is_empty() || !call.body["dryRun"].items().is_empty();
    Ok(if dry { reply(world.dry_run(write)?) } else { reply(world.write(write)?) })
}

/// A JSON patch is a list, and a merge patch is an object.
fn patched(mut object: Value, patch: &Value) -> Result<Value, Failure> {
    if patch.is_array() {
        let patch: json_patch::Patch = serde_json::from_value(patch.clone()).map_err(Failure::bad_request)?;
        json_patch::patch(&mut object, &patch).map_err(|error| Refusal::Invalid(error.to_string()))?;
    } else {
        json_patch::merge(&mut object, patch);
    }
    Ok(object)
}
