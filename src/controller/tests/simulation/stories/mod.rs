//! Particular releases, and what must be seen in each.

mod analysis;
mod late_proxies;
mod routes;
mod steering;
mod steps;
mod survival;

use serde_json::{Value, json};

use super::app::{App, CRASHING, GRACE, MOST_LATENESS, NAME, NAMESPACE, percent_steps};
use super::runner::Simulation;
use crate::analysis::Grade;
use crate::api::{CANARY_SUBSET, DRAIN_TIMEOUT, Kind, Object, Phase, Progress, RETRIES, STABLE_SUBSET, keys};
use crate::sim::MeshRequest;

fn web() -> App {
    App::new(Kind::Deployment, 10, true, percent_steps(&[20, 50, 100]))
}

fn every_kind() -> impl Iterator<Item = App> {
    [true, false].into_iter().flat_map(|subsets| {
        let app = |kind| App::new(kind, 10, subsets, percent_steps(&[20, 50, 70, 100]));
        let no_surge = app(Kind::Deployment).with_limits(json!(0), json!(1));
        [app(Kind::Deployment), no_surge, app(Kind::Deployment).with_extra_workload(), app(Kind::StatefulSet)]
    })
}

impl Simulation {
    /// A release of `image` that has gone as far as it does by itself.
    pub(super) fn releasing(app: App, image: &str) -> Simulation {
        let mut sim = Simulation::new(app, 1);
        sim.release(image);
        sim.wait(300);
        sim
    }

    fn end(&mut self) {
        self.finish().unwrap_or_else(|violation| panic!("{violation}\n{}", self.log));
    }

    /// The Ready pods of an image, and their percentage of plain requests.
    fn share(&self, image: &str) -> (usize, u32) {
        let split = self.cluster.request_shares(NAMESPACE, NAME, &MeshRequest::default());
        let pods = self.cluster.pods(NAMESPACE).filter(|pod| pod.is_ready() && pod.spec.containers[0].image == image);
        let shares: Vec<f64> = pods.map(|pod| split.pods.get(&pod.metadata.name).copied().unwrap_or(0.0)).collect();
        (shares.len(), (100.0 * shares.iter().sum::<f64>()).round() as u32)
    }

    #[track_caller]
    pub(super) fn expect(&self, image: &str, pods: usize, percent: u32) {
        assert_eq!(self.share(image), (pods, percent), "{}", self.log);
    }

    #[track_caller]
    fn expect_stuck(&self, words: &str) {
        assert!(self.status().message.contains(words), "{}", self.log);
        assert!(self.events.iter().any(|event| event.warning && event.message.contains(words)), "{:?}", self.events);
    }

    fn subsets(&self) -> Vec<&str> {
        self.get(Kind::DestinationRule).unwrap()["spec"]["subsets"].items().iter().map(|s| s["name"].text()).collect()
    }
}
