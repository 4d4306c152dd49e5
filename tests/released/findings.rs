//! The ids of findings, and the keys of `additionalParams`, which `check` tells from unknown ones.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::list::entries;
use crate::run::{WEB, json_for};

/// The cells of every table row in the pages under a folder.
fn table_rows(folder: &Path) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            rows.extend(table_rows(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            for line in fs::read_to_string(path).unwrap().lines().filter(|line| line.starts_with('|')) {
                rows.push(line.split('|').map(|cell| cell.trim_matches([' ', '`']).to_owned()).collect());
            }
        }
    }
    rows
}

/// Many findings need a cluster in a certain state. But the manual's table of them is generated from the code, and a
/// unit test keeps it current.
#[test]
fn every_finding_keeps_its_id_and_severity() {
    let rows = table_rows(&Path::new(env!("CARGO_MANIFEST_DIR")).join("docs"));
    let binary = fs::read(env!("CARGO_BIN_EXE_rollscope")).unwrap();
    let binary = String::from_utf8_lossy(&binary);
    for entry in entries("finding") {
        let is_its_row = |row: &Vec<String>| entry.iter().all(|word| row.iter().any(|cell| cell == word));
        assert!(rows.iter().any(is_its_row), "no table in docs/ has a row for {entry:?}");
        assert!(binary.contains(entry[0]), "the binary does not hold the id {}", entry[0]);
    }
}

/// The ids of the findings about parameters, for the example with one parameter set.
fn parameter_findings(key: &str, value: &str) -> Vec<String> {
    let routing = format!("- service: web\n        additionalParams: {}", json!({key: value}));
    let report = json_for(&WEB.replace("- service: web", &routing), &["check"]);
    let ids = report["findings"].as_array().unwrap().iter().map(|finding| finding["id"].as_str().unwrap());
    ids.filter(|id| id.ends_with("-parameter")).map(str::to_owned).collect()
}

#[test]
fn every_parameter_is_read_and_takes_its_values() {
    assert_eq!(parameter_findings("no.such.key", "1"), ["unknown-parameter"]);
    for entry in entries("param") {
        let key = entry[0];
        assert_eq!(parameter_findings(key, "?"), ["bad-parameter"], "{key}");
        for value in &entry[1..] {
            assert_eq!(parameter_findings(key, value), [""; 0], "{key}={value}");
        }
    }
}
