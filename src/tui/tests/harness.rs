//! A console with no terminal and no cluster, and a release to show on it.

use std::sync::Arc;

use crossterm::event::{KeyModifiers, MouseEvent, MouseEventKind};
use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Size;
use serde::Deserialize;
use serde_json::{Value, json};

use super::script;
use crate::actions::PendingWrite;
use crate::analysis::{Grade, Point, Rates, SideTraffic, Traffic, Verdict, VerdictScope};
use crate::api::{Kind, Rollout};
use crate::cluster::feed::FeedHealth;
use crate::cluster::{ReleaseList, ReleaseLookup, WatchHealth, WatchedRelease};
use crate::release::tests::fixture;
use crate::release::{ReleaseState, Share, Snapshot};
use crate::routing::{Revisions, RouteTarget, Split, preview};
use crate::tui::app::event::{ConsoleEvent, Effect};
use crate::tui::app::state::Console;
use crate::tui::app::{draw, update};
use crate::tui::cluster_info::ClusterInfo;
use crate::tui::release::ReleaseKey;
use crate::tui::theme::Theme;
use crate::tui::widgets::cells;
use crate::view::Row;

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub(super) const CONTEXT: &str = "prod-eu";

fn ago(seconds: i64) -> Timestamp {
    START - SignedDuration::from_secs(seconds)
}

pub(super) fn web() -> ReleaseKey {
    key("web")
}

pub(super) fn key(name: &str) -> ReleaseKey {
    ReleaseKey::new(CONTEXT, "shop", name)
}

pub(super) fn health(health: WatchHealth) -> FeedHealth {
    FeedHealth([(Kind::Rollout, health)].into())
}

pub(super) fn row(name: &str, state: ReleaseState, step: Option<usize>, routed: Option<f64>) -> Row {
    let share = Share { percent: routed, note: None };
    let (namespace, name, workload) = ("shop".into(), name.to_owned(), format!("Deployment/{name}"));
    let (planned, routed) = (share.clone(), share);
    let releasing = step.map(|_| Arc::new(releasing(&name)));
    Row {
        context: CONTEXT.into(),
        releasing,
        namespace,
        name,
        workload,
        state,
        since: Some(ago(240)),
        step,
        steps: 4,
        planned,
        routed,
        ..Row::default()
    }
}

/// Its uid is the name.
fn releasing(name: &str) -> Rollout {
    let mut rollout = Rollout::deserialize(rollout()).unwrap();
    rollout.metadata.uid = name.to_owned();
    rollout
}

pub(super) fn rows() -> Vec<Row> {
    vec![
        row("web", ReleaseState::WaitingForApproval, Some(2), Some(20.0)),
        Row {
            message: "pod search-7d-x: ImagePullBackOff".into(),
            ..row("search", ReleaseState::Stuck, Some(1), Some(0.0))
        },
        row("cart", ReleaseState::TimedPause(Some(ago(-42))), Some(3), Some(50.0)),
        row("ledger", ReleaseState::UpdatingPods, Some(1), None),
        row("mail", ReleaseState::Released, None, Some(0.0)),
        row("reviews", ReleaseState::Idle, None, Some(0.0)),
    ]
}

const HASHES: [&str; 2] = ["5d8f7c9b6", "7b4c6d5f8"];

/// The fixture under our controller, with a canary subset of another name.
fn rollout() -> Value {
    let sub = json!({"stableRevision": HASHES[0], "podTemplateHash": HASHES[1], "lastUpdateTime": ago(240)});
    let mut rollout =
        fixture::rollout(json!({"metadata": {"uid": "web"}, "status": {"rollscope": {}, "canaryStatus": sub}}));
    rollout["spec"]["strategy"]["canary"]["trafficRoutings"][0]["additionalParams"] =
        json!({"istio.destinationRule.canarySubsetName": "gray"});
    rollout
}

/// Routed by the routing code itself, whose records the editor's preview needs.
fn snapshot(stored: &Value) -> Snapshot {
    let mut routes = fixture::virtual_service(0);
    routes["spec"]["http"] = json!([
        {
            "name": "assets", "match": [{"uri": {"prefix": "/static"}}], "retries": {"attempts": 2},
            "route": [{"destination": {"host": "cdn"}}],
        },
        {"route": [{"destination": {"host": "web", "subset": "stable"}}]},
    ]);
    let routed = preview::step(
        &[routes],
        &[fixture::destination_rule(json!([{"name": "stable", "labels": {"app": "web"}}]))],
        &[],
        &RouteTarget::of(&Rollout::deserialize(rollout()).unwrap()).unwrap(),
        &Split::Weight(20),
        Revisions { stable: HASHES[0], canary: HASHES[1] },
    )
    .unwrap();
    Snapshot {
        destination_rules: vec![routed[0].after.clone()],
        virtual_services: vec![routed[1].after.clone()],
        ..fixture::unrouted(stored.clone(), HASHES, 10, ago(600))
    }
}

/// Five minutes, in the last four of which a poor canary has had a fifth of the requests.
fn traffic() -> Traffic {
    let point = |age: i32| {
        let (ripple, share) = (1.0 + f64::from(age * 7 % 23 - 11) / 200.0, if age < 120 { 0.194 } else { 0.0 });
        let rates = |share: f64, errors: f64, p95: f64| Rates {
            per_second: Some(1000.0 * share * ripple),
            error_percent: (share > 0.0).then_some(errors / ripple),
            p95_millis: (share > 0.0).then_some(p95 * ripple),
        };
        let (stable, canary) = (rates(1.0 - share, 0.1, 48.0), rates(share, 6.4, 212.0));
        Point { at: ago(i64::from(age) * 2), stable, canary, canary_percent: Some(share * 100.0) }
    };
    let (now, side) = (point(0), |rates| SideTraffic { rates, ..SideTraffic::default() });
    Traffic {
        at: Some(START),
        window: SignedDuration::from_mins(1),
        stable: side(now.stable),
        canary: side(now.canary),
        canary_percent: now.canary_percent,
        no_data: None,
        history: (0..150).rev().map(point).collect(),
        ..Traffic::default()
    }
}

pub(super) struct TestConsole {
    pub(super) console: Console,
    pub(super) effects: Vec<Effect>,
    rollout: Value,
}

impl TestConsole {
    pub(super) fn list(width: u16, height: u16) -> TestConsole {
        TestConsole::of_contexts(&[CONTEXT], width, height)
    }

    /// Only the first has given its list.
    pub(super) fn of_contexts(contexts: &[&str], width: u16, height: u16) -> TestConsole {
        let cluster = |context: &&str| ClusterInfo {
            context: (*context).into(),
            is_connected: true,
            namespace: Some("shop".into()),
            ..ClusterInfo::default()
        };
        let console = Console::new(
            contexts.iter().map(cluster).collect(),
            Theme::load(None).unwrap(),
            Size::new(width, height),
            START,
        );
        let mut ui = TestConsole { console, effects: Vec::new(), rollout: rollout() };
        ui.listed(rows());
        ui
    }

    pub(super) fn release(width: u16, height: u16) -> TestConsole {
        let mut ui = TestConsole::list(width, height);
        ui.press("<Enter>").watched(WatchHealth::Live).event(ConsoleEvent::Measured(web(), Box::new(traffic())));
        ui.effects.clear();
        ui
    }

    pub(super) fn event(&mut self, event: ConsoleEvent) -> &mut TestConsole {
        let now = self.console.now;
        self.effects.extend(update::update(&mut self.console, event, now));
        draw::frame(&mut self.console);
        self
    }

    pub(super) fn press(&mut self, script: &str) -> &mut TestConsole {
        script::keys(script).into_iter().fold(self, TestConsole::event)
    }

    pub(super) fn judged(&mut self, grade: Grade) -> &mut TestConsole {
        self.measured(Verdict { grade, reason: "as counted".into(), ..Verdict::default() })
    }

    pub(super) fn measured(&mut self, verdict: Verdict) -> &mut TestConsole {
        let scope = VerdictScope::of(&Rollout::deserialize(&self.rollout).unwrap());
        self.event(ConsoleEvent::Measured(web(), Box::new(Traffic { verdict: Some(verdict), scope, ..traffic() })))
    }

    /// The list's own readings, each for the Rollout of a name.
    pub(super) fn list_measured(&mut self, verdicts: &[(&str, Verdict)]) -> &mut TestConsole {
        let scope = VerdictScope::of(&releasing(""));
        let reading = |(name, verdict): &(&str, Verdict)| {
            let traffic = Traffic { verdict: Some(verdict.clone()), scope: scope.clone(), ..traffic() };
            ((*name).to_owned(), Arc::new(traffic))
        };
        self.event(ConsoleEvent::ListMeasured(CONTEXT.into(), verdicts.iter().map(reading).collect()))
    }

    pub(super) fn paste(&mut self, text: &str) -> &mut TestConsole {
        self.event(ConsoleEvent::Terminal(crossterm::event::Event::Paste(text.into())))
    }

    /// On the first cell of `text`, wherever that is.
    #[track_caller]
    pub(super) fn mouse(&mut self, kind: MouseEventKind, text: &str) -> &mut TestConsole {
        let screen = self.shows(text).screen();
        let place = |(line, row): (&str, u16)| Some((cells(line.split_once(text)?.0.chars().count()), row));
        let (column, row) = screen.lines().zip(0..).find_map(place).unwrap();
        let mouse = MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE };
        self.event(ConsoleEvent::Terminal(crossterm::event::Event::Mouse(mouse)))
    }

    pub(super) fn wait(&mut self, seconds: i64) -> &mut TestConsole {
        self.console.now += SignedDuration::from_secs(seconds);
        self.event(ConsoleEvent::Tick)
    }

    pub(super) fn listed(&mut self, rows: Vec<Row>) -> &mut TestConsole {
        self.event(ConsoleEvent::Listed(
            CONTEXT.into(),
            ReleaseList { rows: rows.into_iter().map(Arc::new).collect(), health: health(WatchHealth::Live) },
        ))
    }

    pub(super) fn watched(&mut self, state: WatchHealth) -> &mut TestConsole {
        let release = ReleaseLookup::Found(Arc::new(snapshot(&self.rollout)));
        self.event(ConsoleEvent::Watched(web(), WatchedRelease { release, health: health(state) }))
    }

    /// The watch shows a new value in the Rollout.
    pub(super) fn changed(&mut self, pointer: &str, value: Value) -> &mut TestConsole {
        *self.rollout.pointer_mut(pointer).unwrap() = value;
        self.watched(WatchHealth::Live)
    }

    /// The watch shows the Rollout with this merge patch applied.
    pub(super) fn merged(&mut self, patch: Value) -> &mut TestConsole {
        json_patch::merge(&mut self.rollout, &patch);
        self.watched(WatchHealth::Live)
    }

    /// The API server stores the last write.
    pub(super) fn stored(&mut self) -> &mut TestConsole {
        let Some(Effect::Send(_, proposal)) = self.effects.pop() else { panic!("nothing was sent") };
        self.event(ConsoleEvent::Written(
            web(),
            Ok(Box::new(PendingWrite {
                proposal: *proposal,
                generation: 1,
                version: "7".into(),
                wrote_routing: false,
                is_reason_lost: false,
            })),
        ))
    }

    pub(super) fn screen(&mut self) -> String {
        script::text(&draw::frame(&mut self.console))
    }

    #[track_caller]
    pub(super) fn shows(&mut self, wanted: &str) -> &mut TestConsole {
        let screen = self.screen();
        assert!(screen.contains(wanted), "{wanted:?} is not in\n{screen}");
        self
    }

    #[track_caller]
    pub(super) fn hides(&mut self, unwanted: &str) -> &mut TestConsole {
        let screen = self.screen();
        assert!(!screen.contains(unwanted), "{unwanted:?} is in\n{screen}");
        self
    }
}
