mod examples;
mod match_steps;
mod properties;
mod subsets;

use serde_json::{Value, json};

use super::target::{RouteTarget, Split, SubsetNames};
use crate::api::{Retries, with_field};
use crate::problem::Problem;

fn names(stable: &str, canary: &str) -> SubsetNames {
    SubsetNames { stable: stable.into(), canary: canary.into() }
}

fn target() -> RouteTarget {
    RouteTarget {
        namespace: "shop".into(),
        service: "web".into(),
        label: "hash",
        subsets: true,
        names: names("base", "gray"),
        original_names: names("base", "gray"),
        extra_subsets: Default::default(),
        retries: Retries::Keep,
    }
}

fn object(spec: Value) -> Value {
    json!({"metadata": {"name": "web"}, "spec": spec})
}

/// A VirtualService that is no delegate.
fn with_host(spec: Value) -> Value {
    with_field(&object(spec), &["spec", "hosts"], ["web"].as_slice())
}

/// With no other VirtualService in sight.
fn write(vs: &Value, target: &RouteTarget, split: &Split) -> Result<Value, Problem> {
    super::virtual_service::write(vs, &[], target, split)
}

fn matching(entry: Value) -> Split {
    Split::Matches { matches: vec![serde_json::from_value(entry).unwrap()], modifier: None }
}

fn tester() -> Split {
    matching(json!({"headers": [{"name": "x-tester", "value": "anna"}]}))
}
