//! The commands of `docs/starting/first-release.md`, read from that page and typed at a terminal.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use portable_pty::{CommandBuilder, PtySize};
use serde_json::{Value, json};

use crate::harness::pty::Program;
use crate::harness::{Namespace, Session, items, program, text};

const PAGE: &str = include_str!("../../docs/starting/first-release.md");
const SIZE: PtySize = PtySize { rows: 100, cols: 200, pixel_width: 0, pixel_height: 0 };

/// Runs a line with `home` as its folder, says yes if it asks, and gives the screen.
fn type_line(home: &Path, line: &str) -> String {
    let kubectl = program("kubectl");
    let folders = [kubectl.get_program(), env!("CARGO_BIN_EXE_rollscope").as_ref()].map(|p| Path::new(p).parent());
    let mut shell = CommandBuilder::new("/bin/sh");
    shell.args(["-c", &format!("{line}\necho \"exit code $?.\"")]);
    shell.env_clear();
    shell.env("PATH", std::env::join_paths(folders.into_iter().flatten()).unwrap());
    shell.env("HOME", home);
    shell.env("KUBECONFIG", home.join("kubeconfig"));
    shell.cwd(home);
    let (program, pty) = Program::start_sized(shell, true, SIZE);
    let (mut session, mut has_asked) = (Session::attach(program, pty), false);
    let deadline = Instant::now() + Duration::from_mins(5);
    while session.read(deadline).is_some() {
        if !has_asked && session.screen().contents().contains("Go ahead? [y/N]") {
            has_asked = true;
            session.types("y\r");
        }
    }
    let screen = session.screen().contents();
    let code = line.split_once("# exits with ").map_or("0", |(_, rest)| &rest[..1]);
    assert!(screen.contains(&format!("exit code {code}.")), "$ {line}\n{screen}");
    let is_write =
        ["set-image", "rollback", "approve", "undo"].iter().any(|verb| line.starts_with(&format!("rollscope {verb}")));
    assert_eq!(has_asked, is_write, "$ {line}\n{screen}");
    screen
}

fn json_of(namespace: &Namespace, command: &str) -> Value {
    serde_json::from_str(&namespace.rollscope(&[command, "web", "-o", "json"]).ok()).unwrap()
}

/// Each release as its new image, its outcome, and what people did in it.
fn releases(namespace: &Namespace) -> Value {
    let told = |release: &Value| {
        let by_people = items(&release["timeline"]).iter().filter(|entry| entry["by"].is_string());
        let actions: Vec<_> =
            by_people.map(|entry| format!("{} {}", text(&entry["action"]), text(&entry["reason"]))).collect();
        json!([release["images"][0]["to"], release["outcome"], actions.iter().map(|it| it.trim()).collect::<Vec<_>>()])
    };
    items(&json_of(namespace, "history")["items"]).iter().map(told).collect()
}

/// `controller` is its name as `init` says it.
pub(crate) fn follow_the_page(namespace: &Namespace, controller: &str) {
    let home = tempfile::tempdir().unwrap();
    fs::copy(namespace.cluster.kubeconfig(), home.path().join("kubeconfig")).unwrap();
    type_line(home.path(), &format!("kubectl config set-context --current --namespace {}", namespace.name));
    let blocks = PAGE.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix("sh"));
    let both = json!([
        ["nginx:1.28", "released", ["start mends the login page", "approve", "approve"]],
        ["nginx:1.27", "rolled-back", ["start", "rollback the login page is blank"]],
    ]);
    let mut checked = 0;
    for line in blocks.flat_map(str::lines).filter(|line| !line.is_empty()) {
        let screen = type_line(home.path(), line);
        println!("$ {line}\n{screen}");
        let shows = |words: &str| assert!(screen.contains(words), "{words:?} is not in\n$ {line}\n{screen}");
        if line.starts_with("rollscope init") {
            shows(&format!("run by {controller}."));
        } else if line.starts_with("rollscope get") {
            let report = json_of(namespace, "get");
            assert_eq!([&report["canaryPercent"]["routed"], &report["outcome"]], [&json!(10), &Value::Null]);
        } else if line.contains("# exits with 3") {
            assert_eq!(json_of(namespace, "get")["outcome"], "rolled-back");
            assert!(namespace.events().iter().any(|event| event.ends_with("at step 1: the login page is blank")));
            assert!(namespace.rollscope(&["get"]).ok().contains("the login page is blank"));
            namespace.wait_for_pods(&[("nginx:1.26", 4)]);
        } else if line.starts_with("rollscope history") {
            assert_eq!((namespace.events(), releases(namespace)), (Vec::new(), both.clone()));
            shows("rolled back at step 1 by admin: the login page is blank");
            let report = namespace.rollscope(&["history", "web", "-o", "markdown"]).ok();
            assert!(report.contains("| started | admin | mends the login page |"), "{report}");
        } else {
            continue;
        }
        checked += 1;
    }
    assert_eq!((checked, &json_of(namespace, "get")["outcome"]), (4, &json!("released")));
    namespace.wait_for_pods(&[("nginx:1.26", 4)]);
    assert_eq!(releases(namespace)[0], json!(["nginx:1.26", "released", ["start", "jump undo --fast"]]));
}
