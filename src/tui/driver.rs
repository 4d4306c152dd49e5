//! The console's side of the network. Nothing here waits for the cluster: every request runs in a task.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Size;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Interval, MissedTickBehavior, interval};

use super::console::{Console, Effect, Event, Setting};
use super::panes::Feeds;
use super::subject::Key;
use super::{NewRelease, Options};
use crate::cluster::Cluster;
use crate::cluster::feed::{Feed, Listing, Release};
use crate::telemetry::{self, Metrics};

pub(super) struct Driver {
    pub(super) console: Console,
    cluster: Cluster,
    metrics: Metrics,
    window: Duration,
    simulated: Option<NewRelease>,
    list: Feed<Listing>,
    feeds: Feeds,
    clock: Interval,
    tasks: JoinSet<()>,
    watches: HashMap<Key, AbortHandle>,
    sender: mpsc::Sender<Event>,
    events: mpsc::Receiver<Event>,
}

impl Driver {
    pub(super) fn start(cluster: Cluster, options: Options, size: Size) -> Driver {
        let Options { open, namespace, theme, metrics, window, bell, simulated } = options;
        let list = cluster.watch_list(namespace.as_deref());
        let setting = Setting {
            context: cluster.context().to_owned(),
            operator: Cluster::operator(),
            namespace,
            read_only: cluster.is_read_only(),
            simulated: simulated.is_some(),
        };
        let mut console = Console::new(setting, theme, size, Timestamp::now());
        console.bell = bell.then(Default::default);
        let mut clock = interval(Duration::from_secs(1));
        clock.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (sender, events) = mpsc::channel(16);
        let (tasks, watches, feeds) = Default::default();
        let mut driver =
            Driver { console, cluster, metrics, window, simulated, list, feeds, clock, tasks, watches, sender, events };
        if let Some((namespace, name)) = open {
            driver.apply(Event::Open(Key { namespace, name }));
        }
        driver
    }

    /// Waits for news from the cluster or the clock, and applies it. Safe to cancel.
    pub(super) async fn advance(&mut self) {
        let event = tokio::select! {
            listing = self.list.next() => Event::Listed(listing),
            Some(event) = self.events.recv() => event,
            heard = self.feeds.next() => Event::Heard(heard),
            _ = self.clock.tick() => Event::Tick,
            Some(_) = self.tasks.join_next() => return,
        };
        self.apply(event);
    }

    pub(super) fn apply(&mut self, event: Event) {
        for effect in self.console.update(event, Timestamp::now()) {
            self.carry_out(effect);
        }
        self.feeds.suit(&self.cluster, &mut self.console);
    }

    fn carry_out(&mut self, effect: Effect) {
        let cluster = self.cluster.clone();
        match effect {
            Effect::Watch(key) => {
                let task = self.tasks.spawn(watch(
                    cluster,
                    key.clone(),
                    self.metrics.clone(),
                    self.window,
                    self.sender.clone(),
                ));
                self.watches.insert(key, task);
            }
            Effect::Unwatch(key) => self.watches.remove(&key).iter().for_each(AbortHandle::abort),
            Effect::Send(proposal) => self.report(async move {
                let key = Key::new(&proposal.namespace, &proposal.name);
                Event::Written(key, cluster.send(*proposal).await.map(Box::new).map_err(|error| error.to_string()))
            }),
            Effect::NewRelease(Key { namespace, name }) => {
                if let Some(started) = self.simulated.as_ref().map(|start| start(namespace, name)) {
                    self.report(async { Event::Told(started.await) });
                }
            }
        }
    }

    fn report(&mut self, outcome: impl Future<Output = Event> + Send + 'static) {
        let events = self.sender.clone();
        self.tasks.spawn(async move { drop(events.send(outcome.await).await) });
    }
}

/// Watches one release, and measures its traffic for as long as it exists.
async fn watch(cluster: Cluster, key: Key, metrics: Metrics, window: Duration, events: mpsc::Sender<Event>) {
    let mut feed = cluster.watch_release(&key.namespace, &key.name);
    let mut meter: Option<telemetry::Feed> = None;
    loop {
        let watched = feed.next().await;
        match (&watched.release, &meter) {
            (Release::Found(snapshot), Some(meter)) => meter.follow(snapshot),
            (Release::Found(snapshot), None) => {
                let (events, key) = (events.clone(), key.clone());
                // A reading that finds the queue full is dropped: the next one holds all that it did.
                let publish = move |traffic| drop(events.try_send(Event::Measured(key.clone(), Box::new(traffic))));
                meter =
                    Some(telemetry::Feed::start(cluster.client().clone(), metrics.clone(), snapshot, window, publish));
            }
            _ => meter = None,
        }
        if events.send(Event::Watched(key.clone(), watched)).await.is_err() {
            return;
        }
    }
}
