//! Draws `screenshots/` from the demo: `cargo test --lib screenshots -- --ignored`.

use std::fs;
use std::path::Path;
use std::time::Duration;

use futures::FutureExt;

use crate::cluster::Cluster;
use crate::controller;
use crate::demo::Demo;
use crate::telemetry::Metrics;
use crate::tui::testing::Session;
use crate::tui::{Options, Theme};

/// Changes with whatever shapes a picture: the recorded screens, the default theme and the demo's releases.
///
/// The pictures themselves cannot be compared, since the traffic in them follows the clock.
fn sources() -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let screens = fs::read_dir(root.join("src/tui/tests/snapshots")).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = screens.filter(|path| path.extension().is_some_and(|it| it == "snap")).collect();
    files.sort();
    files.extend(["themes/default.toml", "src/demo/scenarios.yaml"].map(|path| root.join(path)));
    let text: String = files.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
    format!("<!-- drawn from {:016x} -->\n", crate::api::hash::hash(&text))
}

#[test]
fn the_pictures_are_as_new_as_the_screens() {
    for name in ["list", "approve", "release", "release-large", "routes", "editor", "recording"] {
        let picture = fs::read_to_string(format!("{}/screenshots/{name}.svg", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert!(picture.ends_with(&sources()), "{name}.svg is stale; run `cargo test --lib screenshots -- --ignored`");
    }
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

#[tokio::test(flavor = "multi_thread")]
#[ignore = "rewrites screenshots/, and lets traffic run for a minute"]
async fn draw() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("screenshots");
    fs::create_dir_all(&folder).unwrap();
    let save =
        |name: &str, picture: String| fs::write(folder.join(name).with_extension("svg"), picture + &sources()).unwrap();
    let demo = Demo::open().unwrap();
    tokio::spawn(demo.clone().run());
    tokio::spawn(controller::runtime::run(demo.client(), Metrics::Sidecars));
    let options = Options {
        open: None,
        namespace: Some("shop".into()),
        theme: Theme::load(None).unwrap(),
        metrics: Metrics::Sidecars,
        window: Duration::from_secs(60),
        bell: false,
        simulated: Some(Box::new(|_, _| std::future::pending().boxed())),
        contexts: None,
    };
    let mut console = Session::start(Cluster::new(demo.client(), "demo"), options);

    console.press("", "need you").await;
    console.linger(1).await;
    save("list", console.picture(110, 14));
    console.press("<Enter>", "sidecars, last").await;
    console.linger(18).await;
    let mut frames = vec![console.picture(100, 30)];
    console.press("a", "y yes").await;
    frames.extend([console.picture(100, 30), console.picture(100, 30)]);
    save("approve", console.picture(80, 24));
    console.press("y", "approved step").await;
    for seconds in [1, 3, 4, 4, 8, 16] {
        console.linger(seconds).await;
        frames.push(console.picture(100, 30));
    }
    save("recording", recording(&frames));
    save("release-large", console.picture(160, 45));
    save("release", console.picture(100, 30));
    console.press("2", "VirtualService").await;
    save("routes", console.picture(80, 24));
    console.press("e-2", "Change to Istio").await;
    save("editor", console.picture(80, 24));
}
