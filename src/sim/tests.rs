use jiff::Timestamp;
use serde_json::{Value, json};

use super::json::with;
use super::*;
use crate::api::{Kind, Object, Write};

const CRASHING: PodBehaviour = PodBehaviour { start_seconds: 1, crashes: true };

fn object(kind: Kind, spec: Value) -> Value {
    let metadata = json!({"name": "web", "namespace": "shop"});
    json!({"apiVersion": kind.api_version(), "kind": kind.names().kind, "metadata": metadata, "spec": spec})
}

fn rest(cluster: &mut SimCluster) {
    cluster.settle();
    while let Some(at) = cluster.next_timer() {
        cluster.set_time(at);
        cluster.settle();
    }
}

fn running(kind: Kind) -> SimCluster {
    let mut cluster = SimCluster::new(Timestamp::UNIX_EPOCH, |_, _, _| None);
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"image": "v1"}]}});
    let spec = json!({"replicas": 4, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    cluster.write(Write::Create(object(kind, spec))).unwrap();
    rest(&mut cluster);
    cluster
}

fn edit(cluster: &mut SimCluster, kind: Kind, name: &str, patch: Value) {
    let mut object = cluster.get(kind, "shop", name).unwrap().clone();
    json_patch::merge(&mut object, &patch);
    cluster.write(Write::Replace(object)).unwrap();
}

fn image(name: &str) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"image": name}]}}}})
}

fn ready(cluster: &SimCluster, image: &str) -> usize {
    cluster.pods("shop").filter(|pod| pod.is_ready() && pod.spec.containers[0].image == image).count()
}

fn set_of(cluster: &SimCluster, image: &str) -> String {
    let mut sets = cluster.list(Kind::ReplicaSet, None);
    sets.find(|set| set["spec"]["template"]["spec"]["containers"][0]["image"] == image).unwrap().name().to_owned()
}

#[test]
fn stale_writes_conflict_and_empty_ones_change_nothing() {
    let mut cluster = running(Kind::Deployment);
    let (read, version) = (cluster.get(Kind::Deployment, "shop", "web").unwrap().clone(), cluster.version());
    cluster.write(Write::Replace(with(&read, &["status", "replicas"], 9))).unwrap();
    cluster.write(Write::Status(with(&read, &["spec", "replicas"], 9))).unwrap();
    cluster.write(Write::Replace(with(&read, &["spec", "paused"], Value::Null))).unwrap();
    assert_eq!(cluster.version(), version);
    let scaled = cluster.write(Write::Replace(with(&read, &["spec", "replicas"], 9))).unwrap();
    assert_eq!(scaled["metadata"]["generation"], 2);
    assert!(matches!(cluster.write(Write::Replace(read)), Err(StoreError::Conflict(_))));
    assert_eq!(cluster.changes_since(version).unwrap().count(), 1);
}

#[test]
fn a_finalizer_delays_a_deletion_and_dependents_follow_it() {
    let mut cluster = running(Kind::Deployment);
    edit(&mut cluster, Kind::Deployment, "web", json!({"metadata": {"finalizers": ["a/b"]}}));
    cluster.write(Write::Delete(object(Kind::Deployment, Value::Null))).unwrap();
    rest(&mut cluster);
    assert_eq!(ready(&cluster, "v1"), 4);
    edit(&mut cluster, Kind::Deployment, "web", json!({"metadata": {"finalizers": []}}));
    rest(&mut cluster);
    assert!(cluster.objects.is_empty());
}

#[test]
fn a_rolling_update_keeps_its_limits_in_any_order() {
    for seed in 0..20 {
        let (mut cluster, mut random) = (running(Kind::Deployment), fastrand::Rng::with_seed(seed));
        edit(&mut cluster, Kind::Deployment, "web", image("v2"));
        while cluster.step(random.usize(..)) || cluster.next_timer().map(|at| cluster.set_time(at)).is_some() {
            assert!(ready(&cluster, "v1") + ready(&cluster, "v2") >= 3);
            assert!(cluster.list(Kind::ReplicaSet, None).map(crate::api::workload::replicas).sum::<u32>() <= 5);
        }
        assert_eq!((ready(&cluster, "v1"), ready(&cluster, "v2")), (0, 4));
    }
}

#[test]
fn a_paused_deployment_still_scales_its_sets() {
    let mut cluster = running(Kind::Deployment);
    edit(
        &mut cluster,
        Kind::Deployment,
        "web",
        json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}),
    );
    edit(&mut cluster, Kind::Deployment, "web", image("v2"));
    rest(&mut cluster);
    edit(&mut cluster, Kind::Deployment, "web", json!({"spec": {"paused": true}}));
    let (old, new) = (set_of(&cluster, "v1"), set_of(&cluster, "v2"));
    let mut scale = |sizes: [u32; 2]| {
        for (name, size) in [&old, &new].into_iter().zip(sizes) {
            edit(&mut cluster, Kind::ReplicaSet, name, json!({"spec": {"replicas": size}}));
        }
        rest(&mut cluster);
        [ready(&cluster, "v1"), ready(&cluster, "v2")]
    };
    assert_eq!(scale([0, 2]), [0, 4], "the only active set is filled");
    assert_eq!(scale([2, 1]), [2, 1], "two active sets are left alone");
    assert_eq!(scale([2, 4]), [0, 4], "a saturated new set empties the old one");
}

#[test]
fn a_paused_rolling_update_scales_in_proportion() {
    let mut cluster = running(Kind::Deployment);
    cluster.set_image("v2", CRASHING);
    edit(&mut cluster, Kind::Deployment, "web", image("v2"));
    rest(&mut cluster);
    edit(&mut cluster, Kind::Deployment, "web", json!({"spec": {"paused": true, "replicas": 8}}));
    rest(&mut cluster);
    assert_eq!((ready(&cluster, "v1"), cluster.pods("shop").count()), (6, 10));
}

#[test]
fn a_stateful_set_stops_at_its_partition_and_then_moves_its_current_revision() {
    let mut cluster = running(Kind::StatefulSet);
    edit(&mut cluster, Kind::StatefulSet, "web", image("v2"));
    for (partition, updated) in [(4, 0), (3, 1), (0, 4)] {
        let patch = json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": partition}}}});
        edit(&mut cluster, Kind::StatefulSet, "web", patch);
        rest(&mut cluster);
        let status = &cluster.get(Kind::StatefulSet, "shop", "web").unwrap()["status"];
        assert_eq!((ready(&cluster, "v1"), ready(&cluster, "v2")), (4 - updated, updated));
        assert_eq!(status["currentRevision"] == status["updateRevision"], partition == 0);
    }
}

#[test]
fn an_ordered_stateful_set_keeps_a_broken_pod_until_it_is_deleted() {
    let mut cluster = running(Kind::StatefulSet);
    cluster.set_image("v2", CRASHING);
    for name in ["v2", "v1"] {
        edit(&mut cluster, Kind::StatefulSet, "web", image(name));
        rest(&mut cluster);
        assert_eq!(ready(&cluster, "v1"), 3);
    }
    cluster.write(Write::Delete(cluster.get(Kind::Pod, "shop", "web-3").unwrap().clone())).unwrap();
    rest(&mut cluster);
    assert_eq!(ready(&cluster, "v1"), 4);
}

#[test]
fn weight_on_a_subset_without_pods_is_lost() {
    let mut cluster = running(Kind::Deployment);
    let to = |subset, weight| json!({"destination": {"host": "web", "subset": subset}, "weight": weight});
    let subsets = json!([{"name": "all"}, {"name": "none", "labels": {"app": "other"}}]);
    let http = json!([
        {"match": [{"headers": {"x-tester": {"regex": "an+a"}}}], "route": [to("undefined", 0)]},
        {"route": [to("all", 3), to("none", 1)]},
    ]);
    for (kind, spec) in [
        (Kind::Service, json!({"selector": {"app": "web"}})),
        (Kind::DestinationRule, json!({"host": "web.shop.svc.cluster.local", "subsets": subsets})),
        (Kind::VirtualService, json!({"hosts": ["web"], "http": http})),
    ] {
        cluster.write(Write::Create(object(kind, spec))).unwrap();
    }
    let plain = cluster.request_shares("shop", "web", &MeshRequest::default());
    assert_eq!((plain.lost, plain.pods.into_values().collect()), (0.25, vec![0.1875; 4]));
    let tester = MeshRequest { headers: [("x-tester".into(), "anna".into())].into(), ..MeshRequest::default() };
    assert_eq!(cluster.request_shares("shop", "web", &tester).lost, 1.0);
}
