//! What `get -o json` prints. Scripts rely on it: a field may be added, but never changed. Unknown is `null`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::release::ReleaseView;
use super::row::Row;
use super::sides::SideView;
use crate::analysis::{Rates, checks};
use crate::api::{CheckValue, Phase};
use crate::kruise::Batch;
use crate::problem::Problem;
use crate::release::ReleaseState;

/// To two decimals, and without them when it is whole.
pub(super) fn number(value: Option<f64>) -> Value {
    match value.map(|value| (value * 100.0).round() / 100.0) {
        Some(whole) if whole.fract() == 0.0 => json!(whole as i64),
        other => json!(other),
    }
}

/// An item of the list.
pub(crate) fn of_row(row: &Row) -> Value {
    let readable = row.state != ReleaseState::Unreadable;
    let reading = row.reading.as_deref();
    let verdict = reading.map(|reading| &reading.verdict);
    json!({
        "context": row.context,
        "namespace": row.namespace,
        "name": row.name,
        "controller": row.controller,
        "controllerResponding": null,
        "phase": (row.phase != Phase::Unknown).then_some(row.phase),
        "outcome": row.outcome,
        "step": row.step,
        "steps": readable.then_some(row.steps),
        "waitingForApproval": readable.then_some(row.state == ReleaseState::WaitingForApproval),
        "needsPerson": readable.then_some(row.state.needs_person()),
        "message": (!row.message.is_empty()).then_some(&row.message),
        "canaryPercent": {
            "planned": number(row.planned.percent),
            "routed": number(row.routed.percent),
            "measured": number(reading.and_then(|reading| reading.canary_percent)),
        },
        "verdict": verdict.map(|verdict| verdict.grade),
        "verdictReason": verdict.map(|verdict| &verdict.reason),
        "verdictFromController": reading.map(|reading| reading.is_from_controller),
        "canaryErrorPercent": number(reading.and_then(|reading| reading.error_percent)),
        "checks": verdict.map(|verdict| verdict.checks.iter().map(of_check).collect::<Vec<_>>()),
        "findings": null,
    })
}

fn of_check(check: &CheckValue) -> Value {
    let CheckValue { name, value, min, max, reason } = check;
    json!({"name": name, "verdict": checks::grade(check), "value": value, "min": min, "max": max, "reason": reason})
}

pub(crate) fn of_finding(finding: &Problem) -> Value {
    json!({
        "id": finding.id.name(),
        "severity": finding.id.severity().to_string(),
        "object": finding.object.to_string(),
        "message": finding.message(),
        "fix": finding.remedy,
    })
}

fn side(side: &SideView, rates: &Rates) -> Value {
    json!({
        "subset": side.subset,
        "selector": side.selector,
        "revision": side.revision,
        "readyPods": side.ready,
        "wantedPods": side.wanted,
        "perSecond": number(rates.per_second),
        "errorPercent": number(rates.error_percent),
        "p95Millis": number(rates.p95_millis),
    })
}

/// One release: its item of the list, and what only its pods can tell.
pub(crate) fn of_view(view: &ReleaseView, now: Timestamp) -> Value {
    let mut report = of_row(&Row { reading: view.reading(now).map(Box::new), ..view.row.clone() });
    report["stable"] = side(&view.stable, &view.traffic.stable.rates);
    report["canary"] = json!(view.canary.as_ref().map(|canary| side(canary, &view.traffic.canary.rates)));
    report["findings"] = view.findings(now).iter().map(of_finding).collect();
    report["strategy"] = json!(if view.blue_green { "blueGreen" } else { "canary" });
    let batches = view.steps.iter().filter_map(|step| {
        let Batch { state, ready, wanted } = step.batch?;
        Some(json!({"step": step.index, "state": state, "readyPods": ready, "wantedPods": wanted}))
    });
    report["batches"] = json!(Some(batches.collect::<Vec<_>>()).filter(|batches| !batches.is_empty()));
    report["additionalParams"] = json!(view.params);
    report
}
