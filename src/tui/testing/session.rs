//! The whole console on a cluster, with no terminal.

use std::time::Duration;

use ratatui::layout::Size;
use tokio::time::timeout;

use super::{keys, svg, text};
use crate::cluster::Cluster;
use crate::tui::Options;
use crate::tui::driver::Driver;

pub(crate) struct Session(Driver);

impl Session {
    pub(crate) fn start(cluster: Cluster, options: Options) -> Session {
        Session(Driver::start(cluster, options, Size::new(80, 24)))
    }

    /// Presses the keys of a script, then runs until the screen holds `wanted`.
    pub(crate) async fn press(&mut self, script: &str, wanted: &str) {
        keys(script).into_iter().for_each(|key| self.0.apply(key));
        let shown = async {
            while !text(&self.0.console.frame()).contains(wanted) {
                self.0.advance().await;
            }
        };
        let outcome = timeout(Duration::from_secs(60), shown).await;
        assert!(outcome.is_ok(), "{wanted:?} never came to\n{}", text(&self.0.console.frame()));
    }

    pub(crate) async fn linger(&mut self, seconds: u64) {
        let run = async {
            loop {
                self.0.advance().await;
            }
        };
        let _: Result<(), _> = timeout(Duration::from_secs(seconds), run).await;
    }

    pub(crate) fn picture(&mut self, width: u16, height: u16) -> String {
        self.0.console.size = Size::new(width, height);
        svg::svg(&self.0.console.frame())
    }
}
