//! The Events and Logs tabs. The logs pass through the real API server, from a stand-in for a kubelet's endpoint.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::{fs, thread};

use portable_pty::CommandBuilder;
use serde_json::{Value, json};
use tokio_rustls::rustls::pki_types::PrivateKeyDer;
use tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::harness::{Cluster, Namespace, Session, eventually, example, name};

pub(crate) fn console(namespace: &Namespace, user: Option<&str>) -> Session {
    let mut config: Value = serde_json::from_slice(&fs::read(namespace.cluster.kubeconfig()).unwrap()).unwrap();
    if let Some(user) = user {
        config["users"][0]["user"]["as"] = json!(user);
    }
    let file = namespace.cluster.kubeconfig().with_extension(&namespace.name);
    fs::write(&file, config.to_string()).unwrap();
    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_rollscope"));
    command.args(["web", "-n", &namespace.name]);
    command.env_clear();
    command.env("HOME", file.parent().unwrap());
    command.env("KUBECONFIG", file);
    let mut session = Session::of(command);
    session.sees("1 Traffic");
    session
}

fn deployed() -> Namespace<'static> {
    let namespace = Cluster::shared().namespace();
    example().values().for_each(|object| drop(namespace.create(object)));
    namespace.wait_until_idle("Deployment");
    namespace
}

#[test]
#[ignore = "needs a control plane"]
fn events_of_both_apis_share_a_timeline_with_kubernetes_own() {
    let namespace = deployed();
    let pod = name(&namespace.list("Pod")[0]).to_owned();
    let about = |name: &str| json!({"kind": "Pod", "namespace": namespace.name, "name": name});
    let old = |name: &str, about: Value, message: &str| {
        namespace.create(&json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "involvedObject": about,
            "type": "Warning", "reason": "BackOff", "message": message, "count": 2,
        }))
    };
    old("other", about("web-admin-0"), "a neighbour");
    let mut console = console(&namespace, None);
    console.types("5z").sees("ScalingReplicaSet").sees("SuccessfulCreate");
    old("own", about(&pod), "wipes\x1b[2J");
    console.sees(r"BackOff (2 times)  wipes\u{1b}[2J");
    namespace.patch("Event", "own", &json!({"count": 3}));
    let now = jiff::Timestamp::now().strftime("%FT%T%.6fZ").to_string();
    let new = json!({
        "metadata": {"name": "new"}, "regarding": about(&pod), "type": "Normal", "reason": "Pulled", "note": "here",
        "action": "Pull", "reportingController": "example.com/test", "reportingInstance": "test",
        "eventTime": now, "series": {"count": 5, "lastObservedTime": now},
    });
    let path = format!("/apis/events.k8s.io/v1/namespaces/{}/events", namespace.name);
    namespace.cluster.request("POST", &path, &new).unwrap();
    console.sees("BackOff (3 times)").sees("Pulled (5 times)");
    console.types("/neighbour").sees("No line holds that");
}

#[test]
#[ignore = "needs a control plane"]
fn a_forbidden_tab_names_the_permission_and_the_rest_works() {
    let namespace = deployed();
    let kubectl = |line: &str| {
        let args: Vec<_> = ["-n", &namespace.name].into_iter().chain(line.split(' ')).collect();
        namespace.cluster.kubectl(&args, "").ok()
    };
    kubectl(
        "create role few --verb=get,list,watch --resource=rollouts.rollouts.kruise.io,deployments,replicasets,pods",
    );
    kubectl("create rolebinding few --role=few --user=few");
    let access = json!({"verb": "list", "resource": "pods", "namespace": namespace.name});
    let review = json!({"spec": {"user": "few", "resourceAttributes": access}});
    eventually("the role", || {
        let answer = namespace.cluster.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        answer.as_ref().is_ok_and(|answer| answer["status"]["allowed"] == true).then_some(()).ok_or(answer)
    });
    let mut console = console(&namespace, Some("few"));
    console.types("5z").sees("needs list and watch on events");
    console.types("6").sees("needs get on pods/log");
    console.types("8s").sees("kind: Deployment").sees("object 2 of");
    console.types("/managedFields").sees("No line holds that");
}

/// Answers each request with the same two lines and, if it asks for what came since, a third. Returns its port.
fn serve_logs() -> u16 {
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = PrivateKeyDer::try_from(identity.signing_key.serialize_der()).unwrap();
    #[expect(deprecated, reason = "ring is the provider that kube uses")]
    let config = ServerConfig::builder_with_provider(tokio_rustls::rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for tcp in listener.incoming().flatten() {
            let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), tcp);
            let head = BufReader::new(&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let request: String = head.collect();
            let container = request.split('?').next().unwrap().rsplit('/').next().unwrap();
            let mut log =
                format!("2026-01-01T10:00:00.1Z hello from {container}\n2026-01-01T10:00:00.2Z \x1b[31mred\n");
            if request.contains("sinceTime=2026-01-01T10%3A00%3A00Z") {
                log += "2026-01-01T10:00:00.3Z resumed";
            }
            let reply = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{log}", log.len());
            stream.write_all(reply.as_bytes()).and_then(|()| stream.flush()).ok();
        }
    });
    port
}

#[test]
#[ignore = "needs a control plane"]
fn a_new_pod_joins_the_logs_and_a_broken_stream_repeats_nothing() {
    let namespace = deployed();
    let mut console = console(&namespace, None);
    console.types("6z").sees("No output yet");
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": serve_logs()}},
    });
    let node = json!({"metadata": {"name": namespace.name}, "status": status});
    namespace.cluster.request("POST", "/api/v1/nodes", &node).unwrap();
    let before = namespace.list("Pod");
    namespace.patch("Deployment", "web/scale", &json!({"spec": {"replicas": before.len() + 1}}));
    let is_new = |pod: &Value| before.iter().all(|old| name(old) != name(pod));
    let pod = eventually("a new pod", || namespace.list("Pod").into_iter().find(is_new).ok_or(()));
    let binding = json!({"metadata": {"name": name(&pod)}, "target": {"name": namespace.name}});
    namespace.request("POST", "Pod", &format!("{}/binding", name(&pod)), &binding).unwrap();
    console.sees("hello from app").sees(r"\u{1b}[31mred").sees("resumed");
    console.until("each line once", |screen| screen.contents().matches("hello from").count() == 1);
}
