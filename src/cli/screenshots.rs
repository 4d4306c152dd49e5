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

#[tokio::test(flavor = "multi_thread")]
#[ignore = "rewrites screenshots/, and lets traffic run for a minute"]
async fn draw() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("screenshots");
    fs::create_dir_all(&folder).unwrap();
    let save = |name: &str, picture: String| fs::write(folder.join(name).with_extension("svg"), picture).unwrap();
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
    console.press("a", "y yes").await;
    save("approve", console.picture(80, 24));
    console.press("y", "approved step").await;
    console.linger(36).await;
    save("release-large", console.picture(160, 45));
    save("release", console.picture(100, 30));
    console.press("2", "VirtualService").await;
    save("routes", console.picture(80, 24));
    console.press("e-2", "Change to Istio").await;
    save("editor", console.picture(80, 24));
}
