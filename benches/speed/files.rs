//! `plan` and `check` on large files, on files ten times as large, and on files that they must refuse.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use serde_json::{Value, json};

use crate::fleet::named;
use crate::harness::Outcome;
use crate::measure::{median, millis};

const RULES: usize = 2000;
const DOCUMENTS: usize = 5000;
const PLAN_MATCH: &[&str] = &["plan", "app-0", "--step", "1"];
const PLAN_WEIGHT: &[&str] = &["plan", "app-0", "--step", "2"];
const CHECK: &[&str] = &["check"];

/// Gives the objects of a file that is so many times the large size.
type Shape = fn(usize) -> Vec<Value>;

const SHAPES: [(&str, Shape); 4] = [
    ("2,000 rules by path", |times| one_release(times, |number| rule(by_path(number), 0))),
    ("2,000 rules by header, each with its own weights", weighted),
    ("5,000 documents in one namespace", |times| (0..times * DOCUMENTS / 5).flat_map(application).collect()),
    ("5,000 documents that share 2,000 rules", sharing_rules),
];

pub(crate) fn run() {
    let folder = tempfile::tempdir().unwrap();
    println!("| Input | Command | ms | Ten times the input, ms | Growth |\n|---|---|--:|--:|--:|");
    for (input, shape) in SHAPES {
        let files = [1, 10].map(|times| {
            let documents: Vec<_> =
                shape(times).iter().map(|object| serde_saphyr::to_string(object).unwrap()).collect();
            let file = folder.path().join(format!("{times}.yaml"));
            fs::write(&file, documents.join("---\n")).unwrap();
            file
        });
        for (command, args) in [("`plan`, match", PLAN_MATCH), ("`plan`, weight", PLAN_WEIGHT), ("`check`", CHECK)] {
            let [large, tenfold] = files.each_ref().map(|file| time(args, file, answered).0);
            println!("| {input} | {command} | {large:.0} | {tenfold:.0} | {:.1} |", tenfold / large);
        }
    }

    println!("\n| Refused | ms | It says |\n|---|--:|---|");
    let level = |n: usize| format!("l{}: &l{} [{}]\n", n + 1, n + 1, vec![format!("*l{n}"); 10].join(","));
    let (bomb, deep) = (folder.path().join("bomb.yaml"), folder.path().join("deep.yaml"));
    fs::write(&bomb, format!("l0: &l0 x\n{}", (0..12).map(level).collect::<String>())).unwrap();
    fs::write(&deep, format!("a: {}", "[".repeat(1_000_000))).unwrap();
    for (input, file) in [("Alias bomb", &*bomb), ("A million levels", &deep), ("Endless", Path::new("/dev/zero"))] {
        let (taken, refusal) = time(CHECK, file, Outcome::refused);
        println!("| {input} | {taken:.0} | {} |", refusal.trim());
    }
}

/// `check` may find that so many rules do not fit a cluster, but must not have refused the file.
fn answered(outcome: Outcome) -> String {
    assert!(matches!(outcome.code, Some(0 | 1)) && !outcome.stdout.is_empty(), "{}", outcome.stderr);
    outcome.stdout
}

/// The median of three runs, and what `judge` makes of their outcome.
fn time(args: &[&str], file: &Path, judge: fn(Outcome) -> String) -> (f64, String) {
    let mut said = String::new();
    let runs = [(); 3].map(|()| {
        let (mut command, began) = (Command::new(env!("CARGO_BIN_EXE_rollscope")), Instant::now());
        let outcome = Outcome::of(command.env_clear().args(args).arg("-f").arg(file), "");
        let taken = millis(began.elapsed());
        said = judge(outcome);
        taken
    });
    (median(&runs), said)
}

/// Five objects, of which the VirtualService is the last. Step 1 matches a header, and step 2 has a weight.
fn application(number: usize) -> Vec<Value> {
    let mut manifests = named(&format!("app-{number}"));
    let tester = json!({"headers": [{"type": "Exact", "name": "x-tester", "value": "yes"}]});
    manifests.get_mut("Rollout").unwrap()["spec"]["strategy"]["canary"]["steps"][0] =
        json!({"replicas": 1, "matches": [tester]});
    manifests.into_values().collect()
}

fn by_path(number: usize) -> Value {
    json!({"uri": {"prefix": format!("/api/{number}/")}})
}

fn weighted(times: usize) -> Vec<Value> {
    one_release(times, |number| {
        let mut rule = rule(json!({"headers": {"x-tenant": {"exact": number.to_string()}}}), 0);
        rule["route"][0]["weight"] = json!(number + 1);
        rule["route"].as_array_mut().unwrap().push(json!({"destination": {"host": "other"}, "weight": 7}));
        rule
    })
}

fn rule(condition: Value, application: usize) -> Value {
    json!({"match": [condition], "route": [{"destination": {"host": format!("app-{application}"), "subset": "stable"}}]})
}

fn one_release(times: usize, rule: fn(usize) -> Value) -> Vec<Value> {
    let mut objects = application(0);
    objects[4]["spec"]["http"] = (0..times * RULES).map(rule).collect();
    objects
}

/// Every Rollout names one VirtualService, as behind a gateway.
fn sharing_rules(times: usize) -> Vec<Value> {
    let (count, mut shared) = (times * DOCUMENTS / 4, application(0).remove(4));
    shared["spec"]["hosts"] = (0..count).map(|number| format!("app-{number}")).collect();
    shared["spec"]["http"] = (0..times * RULES).map(|number| rule(by_path(number), number % count)).collect();
    let mut objects: Vec<_> = (0..count).flat_map(|number| application(number).into_iter().take(4)).collect();
    for rollout in objects.iter_mut().filter(|object| object["kind"] == "Rollout") {
        rollout["spec"]["strategy"]["canary"]["trafficRoutings"][0]["customNetworkRefs"][0]["name"] = json!("app-0");
    }
    objects.push(shared);
    objects
}
