//! `--contexts`, with contexts that answer, refuse, are down and stay silent.

use std::fs;
use std::net::TcpListener;

use portable_pty::CommandBuilder;
use serde_json::{Value, json};

use crate::harness::{Outcome, Session, free_port, items, text};
use crate::operator::{UNCONTROLLED, staged};

#[test]
#[ignore = "needs a control plane"]
fn each_context_keeps_its_own_rows_settings_and_trouble() {
    let (home, silent) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let [one, two] = [(); 2].map(|()| staged(&UNCONTROLLED));
    let mut config: Value = serde_json::from_slice(&fs::read(UNCONTROLLED.kubeconfig()).unwrap()).unwrap();
    let real = config["clusters"][0].clone();
    for (name, port) in [("down", free_port()), ("silent", silent.local_addr().unwrap().port())] {
        let mut cluster = real.clone();
        (cluster["name"], cluster["cluster"]["server"]) = (json!(name), json!(format!("https://127.0.0.1:{port}")));
        config["clusters"].as_array_mut().unwrap().push(cluster);
    }
    let real = text(&real["name"]);
    let contexts = [
        ("eu", real, "admin", &one.name),
        ("us", real, "admin", &two.name),
        ("forbidden", real, "viewer", &one.name),
        ("down", "down", "admin", &one.name),
        ("silent", "silent", "admin", &one.name),
    ];
    let entry = |(name, cluster, user, namespace)| json!({"name": name, "context": {"cluster": cluster, "user": user, "namespace": namespace}});
    config["contexts"] = contexts.into_iter().map(entry).collect();
    let (kubeconfig, settings) = (home.path().join("kubeconfig"), home.path().join("config.toml"));
    fs::write(&kubeconfig, config.to_string()).unwrap();
    fs::write(&settings, "[contexts.us]\nread-only = true\n").unwrap();
    let all = "silent,down,eu,forbidden,us,misspelt";

    let get = |contexts| {
        let mut command = UNCONTROLLED.command();
        Outcome::of(
            command.env("KUBECONFIG", &kubeconfig).args(["get", "--sidecars", "-o", "json", "--contexts", contexts]),
            "",
        )
    };
    let listed = |stdout: &str| -> Vec<Value> {
        let report: Value = serde_json::from_str(stdout).unwrap();
        items(&report["items"]).iter().map(|item| json!([item["context"], item["namespace"]])).collect()
    };
    let (rows, outcome) = ([json!(["eu", one.name]), json!(["us", two.name])], get(all));
    assert_eq!(listed(&outcome.stdout), rows);
    let named: Vec<_> = outcome.refused().lines().map(|line| line.split(' ').nth(2).unwrap().to_owned()).collect();
    assert_eq!(named, ["silent", "down", "forbidden", "misspelt"]);
    assert_eq!(listed(&get("eu,us,eu").ok()), rows);

    let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_rollscope"));
    command.args(["--contexts", all]);
    command.env_clear();
    command.env("KUBECONFIG", &kubeconfig);
    command.env("ROLLSCOPE_CONFIG", &settings);
    let mut console = Session::of(command);
    console.sees("2 of 6 live").sees("silent: ").sees("down: ").sees("forbidden: ").sees("misspelt: ");
    console.types("Gp").sees("the console is read-only").types("\x1b").sees("6 contexts");
    console.types("gp").sees("context  eu").types("rto look\r").sees("y yes").types("y");
    let paused =
        one.wait("Rollout", "web", "the reason", |it| it["metadata"]["annotations"].to_string().contains("to look"));
    assert_eq!(paused["spec"]["strategy"]["paused"], true);
    assert_ne!(two.get("Rollout", "web")["spec"]["strategy"]["paused"], true);
}
