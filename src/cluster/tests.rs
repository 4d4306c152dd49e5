//! The watches and writes against a scripted server, on a paused clock.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, stream};
use http_body::Frame;
use http_body_util::StreamBody;
use serde_json::{Value, json};

use super::client::{Cluster, path};
use super::error::ClusterError;
use super::feed::{Feed, ReleaseList, ReleaseLookup, WatchHealth};
use super::list_feed::watch_list;
use super::list_index::{ListEntry, ListIndex};
use super::list_stream::NamespacedName;
use super::release_feed::watch_release;
use super::watch::WatchUpdate;
use super::write;
use crate::actions::Action;
use crate::api::{Kind, Object, Write};
use crate::release::ReleaseState;
use crate::release::tests::fixture::{rollout, snapshot, virtual_service};

type RequestLog = Arc<Mutex<Vec<String>>>;

/// `answer` gets `METHOD uri` and how often that came before. A watch stays open after its lines.
fn serve(answer: impl Fn(&str, usize) -> (u16, Vec<Value>) + Send + 'static) -> (Cluster, RequestLog) {
    let log = RequestLog::default();
    let seen = log.clone();
    let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
        let line = format!("{} {}", request.method(), request.uri());
        let mut seen = seen.lock().unwrap();
        let (code, lines) = answer(&line, seen.iter().filter(|earlier| **earlier == line).count());
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        // Small parts, so that lines are split across them.
        let parts: Vec<_> = text.as_bytes().chunks(100).map(|part| Frame::data(Bytes::copy_from_slice(part))).collect();
        let rest = stream::pending().take(usize::from(code == 200 && line.contains("watch=true")));
        let body = StreamBody::new(stream::iter(parts).chain(rest).map(Ok::<_, Infallible>));
        seen.push(line);
        std::future::ready(http::Response::builder().status(code).body(body))
    });
    (Cluster::new(kube::Client::new(service, "shop"), "test"), log)
}

fn list(items: &[Value]) -> (u16, Vec<Value>) {
    (200, vec![json!({"metadata": {"resourceVersion": "7"}, "items": items})])
}

fn named(name: &str) -> Value {
    rollout(json!({"metadata": {"name": name}}))
}

async fn until<T: Clone + Default>(feed: &mut Feed<T>, holds: impl Fn(&T) -> bool) -> T {
    loop {
        let state = tokio::time::timeout(Duration::from_secs(60), feed.next()).await.expect("the feed went quiet");
        if holds(&state) {
            return state;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_odd_rollout_and_a_forbidden_kind_spoil_only_their_part() {
    let odd = rollout(json!({"metadata": {"name": "odd"}, "spec": {"disabled": "maybe"}}));
    let (cluster, log) = serve(move |line, _| match line {
        _ if line.contains("virtualservices") => {
            (403, vec![json!({"code": 403, "message": "cannot list virtualservices"})])
        }
        _ if line.contains("watch=true") => (200, Vec::new()),
        _ => list(&[odd.clone(), named("web")]),
    });
    let listing = until(&mut watch_list(&cluster, Some("shop")), |listing| listing.health.0.len() == 2).await;
    assert_eq!(
        listing.rows.iter().map(|row| row.state).collect::<Vec<_>>(),
        [ReleaseState::WaitingForApproval, ReleaseState::Unreadable]
    );
    assert_eq!(listing.rows[0].routed.note.as_deref(), Some("cannot list virtualservices"));
    assert_eq!(listing.health.overall(), &WatchHealth::Live);
    assert!(log.lock().unwrap().iter().all(|line| line.contains("/namespaces/shop/")));
}

#[tokio::test(start_paused = true)]
async fn the_list_finds_the_served_versions_and_watches_only_the_routes_in_use() {
    let routings = json!([{"service": "web", "gateway": {"httpRouteName": "web"}}]);
    let release = rollout(json!({"spec": {"strategy": {"canary": {"trafficRoutings": routings}}}}));
    let alpha = crate::api::convert::to(&release, crate::api::convert::V1ALPHA1).unwrap();
    let rules = json!([{"backendRefs": [{"name": "web", "weight": 4}, {"name": "web-canary"}]}]);
    let route = json!({"metadata": {"namespace": "shop", "name": "web"}, "spec": {"rules": rules}});
    let (cluster, log) = serve(move |line, _| match line {
        _ if !line.contains("kruise.io/v1alpha1/") && !line.contains("gateway.networking.k8s.io/v1/") => {
            (404, Vec::new())
        }
        _ if line.contains("watch=true") => (200, Vec::new()),
        _ => list(std::slice::from_ref(if line.contains("httproutes") { &route } else { &alpha })),
    });
    let is_routed = |listing: &ReleaseList| listing.rows.iter().any(|row| row.routed.percent.is_some());
    let row = until(&mut watch_list(&cluster, Some("shop")), is_routed).await.rows.remove(0);
    assert_eq!(
        (row.workload.as_str(), row.planned.percent, row.routed.percent),
        ("Deployment/web", Some(20.0), Some(20.0))
    );
    assert!(log.lock().unwrap().iter().all(|line| !line.contains("ingresses")));
}

#[tokio::test(start_paused = true)]
async fn an_outage_and_an_expired_watch_are_shown_and_overcome() {
    let (cluster, _) = serve(|line, before| match (line.contains("watch=true"), before) {
        (true, _) if line.contains("virtualservices") => (200, Vec::new()),
        (false, _) if line.contains("virtualservices") => list(&[virtual_service(20)]),
        (true, ..3) => (503, Vec::new()),
        (true, 3) => (200, vec![json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}})]),
        (true, _) => (200, vec![json!({"type": "ADDED", "object": named("third")})]),
        (false, _) if line.ends_with('?') => list(&[named("second")]),
        (false, _) => list(&[named("first")]),
    });
    let mut feed = watch_list(&cluster, None);
    let stale = until(&mut feed, |listing| matches!(listing.health.overall(), WatchHealth::Stale { .. })).await;
    assert_eq!(stale.rows[0].name, "first");
    let live = until(&mut feed, |listing| listing.rows.len() == 2).await;
    let rows: Vec<_> = live.rows.iter().map(|row| (row.name.as_str(), row.routed.percent)).collect();
    assert_eq!(
        (rows, live.health.overall()),
        (vec![("second", Some(20.0)), ("third", Some(20.0))], &WatchHealth::Live)
    );
}

#[tokio::test(start_paused = true)]
async fn a_release_has_its_own_pods_and_those_of_its_canary_deployment() {
    let owned =
        |name: &str, owner: &str| json!({"metadata": {"name": name, "uid": name, "ownerReferences": [{"uid": owner}]}});
    let deployment = |name: &str| json!({"metadata": {"name": name, "uid": name}, "spec": {"selector": {"matchLabels": {"app": name}}}});
    let (cluster, _) = serve(move |line, _| {
        let has = |parts: [&str; 2]| parts.iter().all(|part| line.contains(part));
        match line {
            _ if line.contains("watch=true") => (200, Vec::new()),
            _ if line.contains("/rollouts?") => {
                list(&[rollout(json!({"spec": {"strategy": {"canary": {"enableExtraWorkloadForCanary": true}}}}))])
            }
            _ if has(["deployments", "fieldSelector"]) => list(&[deployment("web")]),
            _ if has(["deployments", "canary-deployment"]) => list(&[deployment("extra")]),
            _ if has(["replicasets", "web"]) => list(&[owned("web-1", "web"), owned("other-1", "other")]),
            _ if has(["replicasets", "extra"]) => list(&[owned("extra-1", "extra")]),
            _ if has(["pods", "web"]) => list(&[owned("web-1-a", "web-1"), owned("other-1-a", "other-1")]),
            _ if has(["pods", "extra"]) => list(&[owned("extra-1-a", "extra-1")]),
            _ => list(&[]),
        }
    });
    let ReleaseLookup::Found(release) = watch_release(&cluster, "shop", "web").next().await.release else { panic!() };
    assert_eq!(release.pods.iter().map(|pod| &pod.metadata.name).collect::<Vec<_>>(), ["extra-1-a", "web-1-a"]);
    assert!(release.unread.is_empty() && release.service.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_conflict_is_resent_only_while_the_release_has_not_moved() {
    for (state, patches) in [("StepPaused", 2), ("StepReady", 1)] {
        let (cluster, log) = serve(move |line, before| match (line.starts_with("PATCH"), before) {
            (true, 0) => (409, Vec::new()),
            (false, 0) => (200, vec![named("web")]),
            _ => (200, vec![rollout(json!({"status": {"canaryStatus": {"currentStepState": state}}}))]),
        });
        let sent = write::send(&cluster, Action::Approve.propose(&snapshot(json!({}))).unwrap()).await;
        assert_eq!(sent.is_ok(), state == "StepPaused");
        assert_eq!(log.lock().unwrap().iter().filter(|line| line.contains("/web/status?")).count(), patches);
    }
}

#[tokio::test]
async fn a_missing_object_is_told_from_a_missing_api() {
    let (cluster, _) = serve(|line, _| {
        let details = if line.contains("/v1alpha3/") { json!({"name": "web"}) } else { json!({}) };
        (404, vec![json!({"code": 404, "message": "not found", "details": details})])
    });
    assert_eq!(cluster.get(Kind::VirtualService, "shop", "web").await, Err(ClusterError::NotFound("not found".into())));
    assert_eq!(cluster.get(Kind::HttpRoute, "shop", "web").await, Err(ClusterError::NotServed(Kind::HttpRoute)));
}

#[tokio::test]
async fn read_only_sends_no_write() {
    let (cluster, log) = serve(|_, _| (200, vec![json!({})]));
    assert!(matches!(
        cluster.read_only(true).write(&Write::Replace(virtual_service(0))).await,
        Err(ClusterError::Refused(_))
    ));
    assert_eq!(*log.lock().unwrap(), [""; 0]);
}

#[test]
fn a_name_cannot_leave_its_place_in_a_path() {
    assert_eq!(path(Kind::Pod, "a b", "c?d#e").unwrap(), "/api/v1/namespaces/a%20b/pods/c%3Fd%23e");
    assert!(["", "..", "web/status"].iter().all(|name| path(Kind::Pod, "shop", name).is_err()));
    assert!(["..", "shop/pods"].iter().all(|namespace| path(Kind::Pod, namespace, "web").is_err()));
}

#[test]
fn single_changes_give_the_rows_that_a_fresh_list_would() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut stored = std::collections::BTreeMap::new();
    let (mut index, mut listing) = (ListIndex::default(), ReleaseList::default());
    index.apply(Kind::VirtualService, WatchUpdate::Listed(Vec::new()), &mut listing);
    for _ in 0..300 {
        let (kind, object) = if random.bool() {
            (Kind::VirtualService, virtual_service(random.u32(..2) * 50))
        } else {
            let phase = ["Healthy", "Progressing"][random.usize(..2)];
            (
                Kind::Rollout,
                rollout(json!({"metadata": {"name": random.u8(..3).to_string()}, "status": {"phase": phase}})),
            )
        };
        let key = NamespacedName { namespace: random.u8(..2).to_string(), name: object.name().to_owned() };
        let mut object = object;
        object["metadata"]["namespace"] = json!(key.namespace);
        let change = if random.u8(..4) == 0 {
            stored.remove(&(kind, key.clone()));
            WatchUpdate::Deleted(key.clone(), ListEntry::parse(kind, &key, &object.to_string()))
        } else {
            stored.insert((kind, key.clone()), object.to_string());
            WatchUpdate::Applied(key.clone(), ListEntry::parse(kind, &key, &object.to_string()))
        };
        let before = listing.rows.clone();
        assert_eq!(index.apply(kind, change, &mut listing), listing.rows != before);

        let (mut fresh, mut expected) = (ListIndex::default(), ReleaseList::default());
        for kind in [Kind::Rollout, Kind::VirtualService] {
            let all = stored.iter().filter(|((of, _), _)| *of == kind);
            let all = all.map(|((_, key), json)| (key.clone(), ListEntry::parse(kind, key, json))).collect();
            fresh.apply(kind, WatchUpdate::Listed(all), &mut expected);
        }
        assert_eq!(listing.rows, expected.rows);
    }
}
