//! The console's side of the network. Nothing here waits for the cluster: every request runs in a task.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use futures::future::{BoxFuture, OptionFuture};
use jiff::Timestamp;
use ratatui::layout::Size;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Interval, MissedTickBehavior, interval, sleep};

use super::console::{Console, Effect, Event};
use super::dialogs::Place;
use super::keys::Focus;
use super::panes::Feeds;
use super::setting::Setting;
use super::subject::Key;
use super::{Connect, Connection, NewRelease, Options};
use crate::cluster::feed::{Feed, ReleaseList, ReleaseLookup};
use crate::cluster::{Cluster, ClusterError};
use crate::telemetry::{self, MetricsConfig};

const REVIEW_AGAIN: Duration = Duration::from_secs(5);

pub(super) struct Driver {
    pub(super) console: Console,
    cluster: Cluster,
    metrics: MetricsConfig,
    window: Duration,
    simulated: Option<NewRelease>,
    connect: Option<Connect>,
    connecting: Option<BoxFuture<'static, Result<Connection, String>>>,
    /// The namespaces in which the user's rights have been asked for.
    reviewed: HashSet<String>,
    /// Ctrl-Z was pressed, which is for whoever holds the terminal to carry out.
    pub(super) suspending: bool,
    list: Feed<ReleaseList>,
    feeds: Feeds,
    clock: Interval,
    tasks: JoinSet<()>,
    watches: HashMap<Key, AbortHandle>,
    sender: mpsc::Sender<Event>,
    events: mpsc::Receiver<Event>,
}

impl Driver {
    pub(super) fn start(cluster: Cluster, options: Options, size: Size) -> Driver {
        let Options { open, namespace, theme, metrics, window, bell, simulated, contexts } = options;
        let (contexts, connect) = contexts.unzip();
        let list = cluster.watch_list(namespace.as_deref());
        let setting = Setting {
            context: cluster.context().to_owned(),
            operator: Cluster::operator(),
            namespace,
            read_only: cluster.is_read_only(),
            simulated: simulated.is_some(),
            contexts: contexts.unwrap_or_default(),
            ..Setting::default()
        };
        let mut console = Console::new(setting, theme, size, Timestamp::now());
        console.bell = bell.then(Default::default);
        let mut clock = interval(Duration::from_secs(1));
        clock.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (sender, events) = mpsc::channel(16);
        let (tasks, watches, feeds, connecting, reviewed, suspending) = Default::default();
        let mut driver = Driver {
            console,
            cluster,
            metrics,
            window,
            simulated,
            connect,
            connecting,
            reviewed,
            suspending,
            list,
            feeds,
            clock,
            tasks,
            watches,
            sender,
            events,
        };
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
            Some(connected) = OptionFuture::from(self.connecting.as_mut()) => {
                self.connecting = None;
                match connected {
                    Ok(connection) => return self.switch(connection),
                    Err(why) => Event::Told(Err(why)),
                }
            }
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
        // Closing the dialog calls a switch off.
        self.connecting.take_if(|_| self.console.focus() != Focus::Places);
        if let Some(key) = self.console.target().filter(|key| !self.reviewed.contains(&key.namespace)) {
            self.review(key.namespace);
        }
    }

    fn review(&mut self, namespace: String) {
        self.reviewed.insert(namespace.clone());
        if self.simulated.is_some() || self.cluster.is_read_only() {
            return;
        }
        let cluster = self.cluster.clone();
        self.report(async move {
            loop {
                match cluster.rights(&namespace).await {
                    Err(ClusterError::Unreachable(_)) => sleep(REVIEW_AGAIN).await,
                    rights => return Event::Reviewed(namespace, rights.unwrap_or_default()),
                }
            }
        });
    }

    fn switch(&mut self, (cluster, metrics): Connection) {
        let namespace = cluster.namespace().to_owned();
        (self.cluster, self.metrics) = (cluster, metrics);
        self.start_afresh(Some(namespace));
    }

    /// Keeps nothing that was read: no task, no event on its way, no screen.
    fn start_afresh(&mut self, namespace: Option<String>) {
        (self.tasks, self.watches, self.feeds, self.reviewed) = Default::default();
        (self.sender, self.events) = mpsc::channel(16);
        self.list = self.cluster.watch_list(namespace.as_deref());
        let Console { setting, theme, size, now, .. } = &self.console;
        let (context, read_only) = (self.cluster.context().to_owned(), self.cluster.is_read_only());
        let (namespaces, rights) = Default::default();
        let setting = Setting { context, namespace, read_only, namespaces, rights, ..setting.clone() };
        let bell = self.console.bell.as_ref().map(|_| Default::default());
        self.console = Console::new(setting, theme.clone(), *size, *now);
        self.console.bell = bell;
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
            Effect::Review(namespace) => self.review(namespace),
            Effect::ListNamespaces => {
                self.report(
                    async move { Event::Namespaces(cluster.namespaces().await.map_err(|why| why.to_string())) },
                );
            }
            Effect::Go(Place::Namespace(namespace)) => self.start_afresh(namespace),
            Effect::Go(Place::Context(name)) => self.connecting = self.connect.as_ref().map(|connect| connect(name)),
            Effect::Suspend => self.suspending = true,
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
async fn watch(cluster: Cluster, key: Key, metrics: MetricsConfig, window: Duration, events: mpsc::Sender<Event>) {
    let mut feed = cluster.watch_release(&key.namespace, &key.name);
    let mut meter: Option<telemetry::TrafficFeed> = None;
    loop {
        let watched = feed.next().await;
        match (&watched.release, &meter) {
            (ReleaseLookup::Found(snapshot), Some(meter)) => meter.follow(snapshot),
            (ReleaseLookup::Found(snapshot), None) => {
                let (events, key) = (events.clone(), key.clone());
                // A reading that finds the queue full is dropped: the next one holds all that it did.
                let publish = move |traffic| drop(events.try_send(Event::Measured(key.clone(), Box::new(traffic))));
                meter = Some(telemetry::TrafficFeed::start(
                    cluster.client().clone(),
                    metrics.clone(),
                    snapshot,
                    window,
                    publish,
                ));
            }
            _ => meter = None,
        }
        if events.send(Event::Watched(key.clone(), watched)).await.is_err() {
            return;
        }
    }
}
