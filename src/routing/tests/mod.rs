mod examples;
mod properties;

use serde_json::{Value, json};

use super::target::{RouteTarget, Split, SubsetNames};
use crate::api::Retries;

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
        retries: Retries::Keep,
    }
}

fn object(spec: Value) -> Value {
    json!({"metadata": {"name": "web"}, "spec": spec})
}

fn matching(entry: Value) -> Split {
    Split::Matches { matches: vec![serde_json::from_value(entry).unwrap()], modifier: None }
}

fn tester() -> Split {
    matching(json!({"headers": [{"name": "x-tester", "value": "anna"}]}))
}
