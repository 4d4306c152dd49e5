//! The feed of the open tab, for a tab that shows more than the snapshot has. It stops when the tab closes.

use futures::stream::{self, BoxStream, StreamExt};

use crate::cluster::{Feed, Logs, Timeline};

#[derive(Clone)]
pub(crate) enum FeedData {
    Events(Timeline),
    Logs(Logs),
}

#[derive(Default)]
pub(crate) struct TabFeed {
    stream: Option<BoxStream<'static, FeedData>>,
    pub(crate) latest: Option<FeedData>,
    /// What was there when the user scrolled back, so that the lines stand still.
    pub(crate) frozen: Option<FeedData>,
}

impl TabFeed {
    pub(super) fn new<T: Clone + Default + Send + Sync + 'static>(feed: Feed<T>, wrap: fn(T) -> FeedData) -> TabFeed {
        let stream = stream::unfold(feed, move |mut feed| async move { Some((wrap(feed.next().await), feed)) });
        TabFeed { stream: Some(stream.boxed()), ..TabFeed::default() }
    }

    /// Waits for a change, or returns `None` if there is no feed. Safe to cancel.
    pub(crate) async fn next(&mut self) -> Option<FeedData> {
        self.stream.as_mut()?.next().await
    }

    pub(super) fn shown(&self) -> Option<&FeedData> {
        self.frozen.as_ref().or(self.latest.as_ref())
    }
}
