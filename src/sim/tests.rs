use super::mesh::Request;
use super::store::Refusal;
use super::*;

const CRASHING: Image = Image { start_seconds: 1, crashes: true };

fn object(kind: Kind, spec: Value) -> Value {
    let metadata = json!({"name": "web", "namespace": "shop"});
    json!({"apiVersion": kind.api_version(), "kind": kind.names().kind, "metadata": metadata, "spec": spec})
}

fn rest(world: &mut World) {
    world.settle();
    while let Some(at) = world.next_alarm() {
        world.set_time(at);
        world.settle();
    }
}

fn running(kind: Kind) -> World {
    let mut world = World::new(Timestamp::UNIX_EPOCH, |_, _, _| None);
    let template = json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"image": "v1"}]}});
    let spec = json!({"replicas": 4, "selector": {"matchLabels": {"app": "web"}}, "template": template});
    world.write(Write::Create(object(kind, spec))).unwrap();
    rest(&mut world);
    world
}

fn edit(world: &mut World, kind: Kind, name: &str, patch: Value) {
    let mut object = world.get(kind, "shop", name).unwrap().clone();
    json_patch::merge(&mut object, &patch);
    world.write(Write::Replace(object)).unwrap();
}

fn image(name: &str) -> Value {
    json!({"spec": {"template": {"spec": {"containers": [{"image": name}]}}}})
}

fn ready(world: &World, image: &str) -> usize {
    world.pods("shop").filter(|pod| pod.is_ready() && pod.spec.containers[0].image == image).count()
}

fn set_of(world: &World, image: &str) -> String {
    let mut sets = world.list(Kind::ReplicaSet, None);
    sets.find(|set| set["spec"]["template"]["spec"]["containers"][0]["image"] == image).unwrap().name().to_owned()
}

#[test]
fn stale_writes_conflict_and_empty_ones_change_nothing() {
    let mut world = running(Kind::Deployment);
    let (read, version) = (world.get(Kind::Deployment, "shop", "web").unwrap().clone(), world.version());
    world.write(Write::Replace(with(&read, &["status", "replicas"], 9))).unwrap();
    world.write(Write::Status(with(&read, &["spec", "replicas"], 9))).unwrap();
    world.write(Write::Replace(with(&read, &["spec", "paused"], Value::Null))).unwrap();
    assert_eq!(world.version(), version);
    let scaled = world.write(Write::Replace(with(&read, &["spec", "replicas"], 9))).unwrap();
    assert_eq!(scaled["metadata"]["generation"], 2);
    assert!(matches!(world.write(Write::Replace(read)), Err(Refusal::Conflict(_))));
    assert_eq!(world.changes_since(version).unwrap().count(), 1);
}

#[test]
fn a_finalizer_delays_a_deletion_and_dependents_follow_it() {
    let mut world = running(Kind::Deployment);
    edit(&mut world, Kind::Deployment, "web", json!({"metadata": {"finalizers": ["a/b"]}}));
    world.write(Write::Delete(object(Kind::Deployment, Value::Null))).unwrap();
    rest(&mut world);
    assert_eq!(ready(&world, "v1"), 4);
    edit(&mut world, Kind::Deployment, "web", json!({"metadata": {"finalizers": []}}));
    rest(&mut world);
    assert!(world.objects.is_empty());
}

#[test]
fn a_rolling_update_keeps_its_limits_in_any_order() {
    for seed in 0..20 {
        let (mut world, mut random) = (running(Kind::Deployment), fastrand::Rng::with_seed(seed));
        edit(&mut world, Kind::Deployment, "web", image("v2"));
        while world.step(random.usize(..)) || world.next_alarm().map(|at| world.set_time(at)).is_some() {
            assert!(ready(&world, "v1") + ready(&world, "v2") >= 3);
            assert!(world.list(Kind::ReplicaSet, None).map(crate::api::workload::replicas).sum::<u32>() <= 5);
        }
        assert_eq!((ready(&world, "v1"), ready(&world, "v2")), (0, 4));
    }
}

#[test]
fn a_paused_deployment_still_scales_its_sets() {
    let mut world = running(Kind::Deployment);
    edit(
        &mut world,
        Kind::Deployment,
        "web",
        json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}),
    );
    edit(&mut world, Kind::Deployment, "web", image("v2"));
    rest(&mut world);
    edit(&mut world, Kind::Deployment, "web", json!({"spec": {"paused": true}}));
    let (old, new) = (set_of(&world, "v1"), set_of(&world, "v2"));
    let mut scale = |sizes: [u32; 2]| {
        for (name, size) in [&old, &new].into_iter().zip(sizes) {
            edit(&mut world, Kind::ReplicaSet, name, json!({"spec": {"replicas": size}}));
        }
        rest(&mut world);
        [ready(&world, "v1"), ready(&world, "v2")]
    };
    assert_eq!(scale([0, 2]), [0, 4], "the only active set is filled");
    assert_eq!(scale([2, 1]), [2, 1], "two active sets are left alone");
    assert_eq!(scale([2, 4]), [0, 4], "a saturated new set empties the old one");
}

#[test]
fn a_paused_rolling_update_scales_in_proportion() {
    let mut world = running(Kind::Deployment);
    world.set_image("v2", CRASHING);
    edit(&mut world, Kind::Deployment, "web", image("v2"));
    rest(&mut world);
    edit(&mut world, Kind::Deployment, "web", json!({"spec": {"paused": true, "replicas": 8}}));
    rest(&mut world);
    assert_eq!((ready(&world, "v1"), world.pods("shop").count()), (6, 10));
}

#[test]
fn a_stateful_set_stops_at_its_partition_and_then_moves_its_current_revision() {
    let mut world = running(Kind::StatefulSet);
    edit(&mut world, Kind::StatefulSet, "web", image("v2"));
    for (partition, updated) in [(4, 0), (3, 1), (0, 4)] {
        let patch = json!({"spec": {"updateStrategy": {"rollingUpdate": {"partition": partition}}}});
        edit(&mut world, Kind::StatefulSet, "web", patch);
        rest(&mut world);
        let status = &world.get(Kind::StatefulSet, "shop", "web").unwrap()["status"];
        assert_eq!((ready(&world, "v1"), ready(&world, "v2")), (4 - updated, updated));
        assert_eq!(status["currentRevision"] == status["updateRevision"], partition == 0);
    }
}

#[test]
fn an_ordered_stateful_set_keeps_a_broken_pod_until_it_is_deleted() {
    let mut world = running(Kind::StatefulSet);
    world.set_image("v2", CRASHING);
    for name in ["v2", "v1"] {
        edit(&mut world, Kind::StatefulSet, "web", image(name));
        rest(&mut world);
        assert_eq!(ready(&world, "v1"), 3);
    }
    world.write(Write::Delete(world.get(Kind::Pod, "shop", "web-3").unwrap().clone())).unwrap();
    rest(&mut world);
    assert_eq!(ready(&world, "v1"), 4);
}

#[test]
fn weight_on_a_subset_without_pods_is_lost() {
    let mut world = running(Kind::Deployment);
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
        world.write(Write::Create(object(kind, spec))).unwrap();
    }
    let plain = world.landing("shop", "web", &Request::default());
    assert_eq!((plain.lost, plain.pods.into_values().collect()), (0.25, vec![0.1875; 4]));
    let tester = Request { headers: [("x-tester".into(), "anna".into())].into(), ..Request::default() };
    assert_eq!(world.landing("shop", "web", &tester).lost, 1.0);
}
