//! The CRD that `install --crds` prints. The API server drops from stored Rollouts any field that it loses.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::list::{assert_has_key, entries};
use crate::run::rollscope;

fn crd() -> Value {
    let documents: Vec<Value> = serde_saphyr::from_slice_multiple(&rollscope(&["install", "--crds"]).stdout).unwrap();
    documents.into_iter().find(|crd| crd["metadata"]["name"] == "rollouts.rollouts.kruise.io").unwrap()
}

/// Adds a line for each thing that a schema accepts, as the list writes it: the path, then a type or an allowed value.
fn describe(schema: &Value, path: &str, lines: &mut BTreeSet<String>) {
    if let Some(kind) = schema["type"].as_str() {
        lines.insert(format!("{path} {kind}"));
    }
    for extension in ["int-or-string", "preserve-unknown-fields"] {
        if schema[format!("x-kubernetes-{extension}")] == true {
            lines.insert(format!("{path} {extension}"));
        }
    }
    for value in schema["enum"].as_array().into_iter().flatten() {
        lines.insert(format!("{path} {value}"));
    }
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        describe(field, &format!("{path}.{key}"), lines);
    }
    for (key, suffix) in [("items", "[]"), ("additionalProperties", ".*")] {
        if let Some(inner) = schema.get(key) {
            describe(inner, &format!("{path}{suffix}"), lines);
        }
    }
}

#[test]
fn the_crd_keeps_its_names_and_columns() {
    let crd = [crd()];
    for entry in entries("crd") {
        assert_has_key("the CRD", &crd, entry[0], entry[1]);
    }
}

#[test]
fn every_version_is_served_with_every_field() {
    let (crd, mut today) = (crd(), BTreeSet::new());
    for version in crd["spec"]["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true) {
        let name = version["name"].as_str().unwrap();
        describe(&version["schema"]["openAPIV3Schema"], &format!("{name} "), &mut today);
    }
    let mut lost: Vec<_> = entries("crd-field").iter().map(|entry| entry.join(" ")).collect();
    lost.retain(|entry| !today.contains(entry));
    assert!(lost.is_empty(), "the CRD has lost {lost:#?}");
}
