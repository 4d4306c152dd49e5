//! The console's side of the network. Nothing here waits for the cluster: every request runs in a task.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::time::Duration;

use color_eyre::Result;
use futures::future::{BoxFuture, OptionFuture};
use futures::stream::{BoxStream, FuturesUnordered, SelectAll};
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use ratatui::layout::Size;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Interval, MissedTickBehavior, interval, sleep};

use super::bell::Bell;
use super::event::{ConsoleEvent, Effect};
use super::options::{Connecting, Connection, Connections, ConsoleOptions, Namespaces};
use super::state::Console;
use super::{context_feed, update};
use crate::api::Kind;
use crate::cluster::feed::FeedHealth;
use crate::cluster::{self, ReleaseList, ReleaseLookup, Rights, WatchHealth, access, local_username, write};
use crate::telemetry::{self, Detail, MeasureOptions, TrafficFeed};
use crate::tui::cluster_info::ClusterInfo;
use crate::tui::dialogs::SwitchTarget;
use crate::tui::keys::Focus;
use crate::tui::release::{OpenRelease, ReleaseKey};
use crate::tui::theme::Role;

const RIGHTS_RETRY_DELAY: Duration = Duration::from_secs(5);

pub(super) struct Driver {
    pub(super) console: Console,
    options: ConsoleOptions,
    /// By the name of their context.
    connections: HashMap<String, Connection>,
    /// The contexts of the list that are still logging in.
    logins: FuturesUnordered<BoxFuture<'static, (String, Result<Connection>)>>,
    /// The connection to the context that the user is switching to.
    connecting: Option<Connecting>,
    /// The contexts and namespaces in which the user's rights have been asked for.
    reviewed: HashSet<(String, String)>,
    lists: SelectAll<BoxStream<'static, ConsoleEvent>>,
    clock: Interval,
    tasks: JoinSet<()>,
    watches: HashMap<ReleaseKey, AbortHandle>,
    sender: mpsc::Sender<ConsoleEvent>,
    events: mpsc::Receiver<ConsoleEvent>,
}

fn cluster_info(context: &str, options: &ConsoleOptions) -> ClusterInfo {
    ClusterInfo {
        context: context.to_owned(),
        operator: local_username(),
        simulated: options.demo_images.is_some(),
        demo_images: options.demo_images.clone().unwrap_or_default(),
        contexts: options.contexts.clone(),
        ..ClusterInfo::default()
    }
}

impl Driver {
    pub(super) fn start(connections: Connections, mut options: ConsoleOptions, size: Size) -> Driver {
        let clusters = connections.iter().map(|(context, _)| cluster_info(context, &options)).collect();
        let mut console = Console::new(clusters, options.theme.clone(), size, Timestamp::now());
        console.bell = options.bell.then(Bell::default);
        console.list.filter.text = mem::take(&mut options.filter);
        let mut clock = interval(Duration::from_secs(1));
        clock.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let (sender, events) = mpsc::channel(16);
        let open = options.open.take();
        let mut driver = Driver {
            console,
            options,
            connections: HashMap::new(),
            logins: FuturesUnordered::new(),
            connecting: None,
            reviewed: HashSet::new(),
            lists: SelectAll::new(),
            clock,
            tasks: JoinSet::new(),
            watches: HashMap::new(),
            sender,
            events,
        };
        for (context, connection) in connections {
            match (connection, &driver.options.connect) {
                (Some(connection), _) => driver.add(context, Ok(connection)),
                (None, Some(connect)) => driver.logins.push(connect(context.clone()).map(|it| (context, it)).boxed()),
                (None, None) => {}
            }
        }
        if let Some(key) = open {
            driver.apply(ConsoleEvent::Open(key));
        }
        driver
    }

    /// Starts the list of a context, or says why it has none.
    fn add(&mut self, context: String, connection: Result<Connection>) {
        let connection = match connection {
            Ok(connection) => connection,
            Err(why) => {
                let health = FeedHealth([(Kind::Rollout, WatchHealth::Forbidden(format!("{why:#}")))].into());
                return self.apply(ConsoleEvent::Listed(context, ReleaseList { rows: Vec::new(), health }));
            }
        };
        self.lists.push(context_feed::start(&connection, &self.options));
        let info = ClusterInfo {
            is_connected: true,
            namespace: self.options.namespaces.in_cluster(&connection.cluster).map(str::to_owned),
            read_only: connection.cluster.is_read_only(),
            ..cluster_info(&context, &self.options)
        };
        self.connections.insert(context, connection);
        self.apply(ConsoleEvent::Connected(Box::new(info)));
    }

    /// Keeps nothing that was read: no task, no event on its way, no screen.
    fn restart(&mut self, connections: Connections, namespaces: Namespaces) {
        *self = Driver::start(connections, ConsoleOptions { namespaces, ..self.options.clone() }, self.console.size);
    }

    /// Waits for news from a cluster or the clock, and applies it. Safe to cancel.
    pub(super) async fn advance(&mut self) {
        let event = tokio::select! {
            Some(event) = self.lists.next() => event,
            Some((context, connection)) = self.logins.next() => return self.add(context, connection),
            Some(event) = self.events.recv() => event,
            Some(data) = self.console.tabs.feed.next() => ConsoleEvent::TabData(data),
            Some(connected) = OptionFuture::from(self.connecting.as_mut()) => {
                self.connecting = None;
                match connected {
                    Ok(it) => return self.restart(vec![(it.cluster.context().into(), Some(it))], Namespaces::OfContext),
                    Err(why) => ConsoleEvent::Notice(Role::Bad, format!("{why:#}")),
                }
            }
            _ = self.clock.tick() => ConsoleEvent::Tick,
            Some(_) = self.tasks.join_next() => return,
        };
        self.apply(event);
    }

    pub(super) fn apply(&mut self, event: ConsoleEvent) {
        for effect in update::update(&mut self.console, event, Timestamp::now()) {
            self.carry_out(effect);
        }
        if let Some(key) = &self.console.open
            && let Some(snapshot) = self.console.releases.get(key).and_then(OpenRelease::snapshot)
            && let Some(connection) = self.connections.get(&key.context)
        {
            self.console.tabs.sync_feed(&connection.cluster, snapshot);
        }
        // Closing the dialog cancels a switch.
        if self.console.focus() != Focus::ContextPicker {
            self.connecting = None;
        }
        if let Some(key) = self.console.target()
            && self.reviewed.insert((key.context.clone(), key.namespace.clone()))
        {
            self.carry_out(Effect::ReviewRights(key));
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        let context = match &effect {
            Effect::Switch(target) => return self.switch(target.clone()),
            Effect::Watch(key) | Effect::Unwatch(key) | Effect::Send(key, _) | Effect::ReviewRights(key) => {
                &key.context
            }
            Effect::ListNamespaces(context) => context,
            Effect::TryChecks(_) => &self.console.cluster().context,
        };
        let Some(connection) = self.connections.get(context).cloned() else { return };
        let cluster = connection.cluster.clone();
        match effect {
            Effect::Watch(key) => {
                let watch = watch_release(connection, key.clone(), self.options.window, self.sender.clone());
                self.watches.insert(key, self.tasks.spawn(watch));
            }
            Effect::Unwatch(key) => {
                if let Some(watch) = self.watches.remove(&key) {
                    watch.abort();
                }
            }
            Effect::Send(key, proposal) => {
                self.spawn(
                    async move { ConsoleEvent::Written(key, write::send(&cluster, *proposal).await.map(Box::new)) },
                );
            }
            Effect::TryChecks(snapshot) => self.spawn(async move {
                let values = telemetry::try_checks(cluster.client(), &connection.metrics, &snapshot).await;
                ConsoleEvent::ChecksTried(snapshot.rollout.additional_params(), values)
            }),
            Effect::ReviewRights(_) if self.options.demo_images.is_some() || cluster.is_read_only() => {}
            Effect::ReviewRights(key) => self.spawn(async move {
                loop {
                    match Rights::read(&cluster, &key.namespace).await {
                        Err(error) if let Some(delay) = error.retry_delay(RIGHTS_RETRY_DELAY) => sleep(delay).await,
                        rights => return ConsoleEvent::RightsReviewed(key, rights.unwrap_or_default()),
                    }
                }
            }),
            Effect::ListNamespaces(context) => {
                self.spawn(async move { ConsoleEvent::NamespacesListed(context, access::namespaces(&cluster).await) });
            }
            Effect::Switch(_) => {}
        }
    }

    fn switch(&mut self, target: SwitchTarget) {
        match target {
            SwitchTarget::Namespace(namespace) => {
                let names = self.console.clusters.iter().map(|cluster| cluster.context.clone());
                let connections = names.map(|name| (name.clone(), self.connections.get(&name).cloned())).collect();
                self.restart(connections, namespace.map_or(Namespaces::All, Namespaces::Named));
            }
            SwitchTarget::Context(name) => self.connecting = self.options.connect.as_ref().map(|connect| connect(name)),
        }
    }

    /// Runs a request in a task. Its result comes back as an event.
    fn spawn(&mut self, request: impl Future<Output = ConsoleEvent> + Send + 'static) {
        let events = self.sender.clone();
        self.tasks.spawn(async move { drop(events.send(request.await).await) });
    }
}

/// Watches one release, and measures its traffic for as long as it exists.
async fn watch_release(connection: Connection, key: ReleaseKey, window: Duration, events: mpsc::Sender<ConsoleEvent>) {
    let Connection { cluster, metrics } = connection;
    let mut feed = cluster::watch_release(&cluster, &key.namespace, &key.name);
    let mut traffic_feed: Option<TrafficFeed> = None;
    loop {
        let watched = feed.next().await;
        match (&watched.release, &traffic_feed) {
            (ReleaseLookup::Found(snapshot), Some(running)) => running.follow(snapshot),
            (ReleaseLookup::Found(snapshot), None) => {
                let (events, key) = (events.clone(), key.clone());
                // A reading that finds the queue full is dropped, since the next one has all its history.
                let publish =
                    move |traffic| drop(events.try_send(ConsoleEvent::Measured(key.clone(), Box::new(traffic))));
                let (client, options) = (cluster.client().clone(), MeasureOptions::new(window, Detail::Full));
                traffic_feed = Some(TrafficFeed::start(client, metrics.clone(), snapshot, options, publish));
            }
            _ => traffic_feed = None,
        }
        if events.send(ConsoleEvent::Watched(key.clone(), watched)).await.is_err() {
            return;
        }
    }
}
