//! Draws `screenshots/` from the demo in virtual time, and fails if a file differs from what it draws.
//! `UPDATE=1 cargo test --lib screenshots` writes them.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::demo::tests::virtual_time::VirtualTimeDemo;
use crate::release::Snapshot;
use crate::telemetry::Replay;
use crate::tui::tests::generated::assert_generated;
use crate::tui::tests::screenshot::ScreenshotConsole;

const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
const RELEASE: &str = "checkout";

/// The demo, the console on it, and what measures between them.
struct DemoRun {
    demo: VirtualTimeDemo,
    console: ScreenshotConsole,
    sidecars: Replay,
    now: Timestamp,
}

impl DemoRun {
    /// The sidecars are read every other second.
    fn advance(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.now += SignedDuration::from_secs(1);
            self.demo.play(RELEASE, self.now);
            let snapshot = self.demo.snapshot(RELEASE);
            if self.now.as_second() % 2 == 0 {
                self.console.measured(self.sidecars.round(&snapshot, self.now, |pod| self.demo.exposition(pod)));
            }
            self.console.watched(snapshot, self.now);
        }
    }
}

#[track_caller]
fn check(name: &str, picture: String) {
    assert_generated(&format!("screenshots/{name}.svg"), &picture);
}

/// One picture that shows each frame in turn, for two seconds.
fn recording(frames: &[String]) -> String {
    let (root, seconds) = (&frames[0][..=frames[0].find('>').unwrap()], 2 * frames.len());
    let turn = 100.0 / frames.len() as f64;
    let style = format!(
        "<style>.frame{{visibility:hidden;animation:turn {seconds}s step-end infinite}}\
         @keyframes turn{{0%{{visibility:visible}}{turn:.3}%{{visibility:hidden}}}}</style>"
    );
    let frame = |(index, svg)| format!("<g class=\"frame\" style=\"animation-delay:{}s\">{svg}</g>", 2 * index);
    // The first frame lies under the rest, for viewers that do not animate.
    format!("{root}{style}{}{}</svg>\n", frames[0], frames.iter().enumerate().skip(1).map(frame).collect::<String>())
}

#[test]
fn the_pictures_of_a_failing_canary_are_what_the_console_draws() {
    let mut demo = VirtualTimeDemo::open(START);
    let mut console = ScreenshotConsole::start("shop", demo.rows(), START);
    let snapshots: Vec<_> =
        demo.rows().iter().filter(|row| row.step.is_some()).map(|row| demo.snapshot(&row.name)).collect();
    let mut replays: Vec<_> = snapshots.iter().map(Replay::new).collect();
    let mut now = START;
    for _ in 0..4 {
        now += SignedDuration::from_secs(2);
        demo.play(RELEASE, now);
        let read = |(snapshot, replay): (&Snapshot, &mut Replay)| {
            (snapshot.rollout.metadata.uid.clone(), Arc::new(replay.round(snapshot, now, |pod| demo.exposition(pod))))
        };
        console.list_measured(snapshots.iter().zip(&mut replays).map(read).collect(), now);
    }
    check("list", console.picture(130, 26, "1 failing"));
    console.press("w");
    console.watched(demo.snapshot("recommender"), now);
    check("why", console.picture(80, 24, "Why recommender fails"));
}

#[test]
fn the_pictures_are_what_the_console_draws() {
    let demo = VirtualTimeDemo::open(START);
    let (console, sidecars) =
        (ScreenshotConsole::start("shop", demo.rows(), START), Replay::new(&demo.snapshot(RELEASE)));
    let mut run = DemoRun { demo, console, sidecars, now: START };

    run.console.press("<Enter>");
    run.advance(32);
    let mut frames = vec![run.console.picture(100, 30, "healthy")];
    run.console.press("a");
    frames.extend(vec![run.console.picture(100, 30, "y yes"); 2]);
    check("approve", run.console.picture(80, 24, "Approve step 2"));
    let approval = run.console.press("y").unwrap();
    run.console.stored(run.demo.send(approval));
    for seconds in [1, 3, 4, 4, 8, 10] {
        run.advance(seconds);
        frames.push(run.console.picture(100, 30, "step 3"));
    }
    check("recording", recording(&frames));
    check("release-large", run.console.picture(160, 45, "stable p95"));
    check("release", run.console.picture(100, 30, "healthy"));
    run.console.press("2");
    check("routes", run.console.picture(80, 24, "VirtualService"));
    run.console.press("e-2");
    check("editor", run.console.picture(80, 24, "Change to Istio"));
}

#[test]
fn the_pictures_of_a_rollout_between_releases_are_what_the_console_draws() {
    let demo = VirtualTimeDemo::open(START);
    let mut console = ScreenshotConsole::start("shop", demo.rows(), START);
    console.press("/inventory<Enter><Enter>");
    console.watched(demo.snapshot("inventory"), START);
    console.press("9z");
    check("history", console.picture(100, 30, "stock counts were off by one"));
    console.press("E");
    check("steps", console.picture(80, 24, "Pods and traffic at each step"));
}
