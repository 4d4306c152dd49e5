//! The logs of several pods, merged by time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http_body_util::BodyExt;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::{sleep, timeout};

use super::error::ClusterError;
use super::feed::{BACKLOG, Feed, Task};
use super::request::{Cluster, TIMEOUT, path, within};
use crate::api::kind::Kind;
use crate::release::sources::Query;
use crate::view::logs::{self, LineSplitter, LogLine, LogSource, MOST_LINES, MOST_PODS};

const PACE: Duration = Duration::from_millis(100);
/// A quiet pod and a dead connection look alike, so after this long the stream is opened anew.
const SILENCE: Duration = Duration::from_secs(30);
const DELAY: Duration = Duration::from_secs(2);
/// A role is seldom added, and each attempt lands in the audit log.
const DENIAL_DELAY: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Default)]
pub(crate) struct Logs {
    /// The newest last.
    pub(crate) lines: VecDeque<Arc<LogLine>>,
    /// By pod, why it cannot be read just now.
    pub(crate) problems: BTreeMap<Arc<str>, ClusterError>,
}

enum News {
    Line(LogLine),
    Problem(Arc<str>, Option<ClusterError>),
}

struct Reader {
    cluster: Cluster,
    namespace: String,
    pod: Arc<str>,
    container: String,
    /// The time of the last line passed on.
    last: Option<Timestamp>,
    news: mpsc::Sender<News>,
}

impl Reader {
    async fn run(mut self, crashing: bool) {
        if crashing {
            // The kubelet may have removed that run already, which is no reason not to follow this one.
            self.read("previous").await.ok();
        }
        loop {
            let problem = self.read("follow").await.err();
            let delay = if matches!(problem, Some(ClusterError::Forbidden(_))) { DENIAL_DELAY } else { DELAY };
            self.news.send(News::Problem(self.pod.clone(), problem)).await.ok();
            sleep(delay).await;
        }
    }

    /// Reads one stream to its end.
    async fn read(&mut self, mode: &str) -> Result<(), ClusterError> {
        let seen = self.last;
        let since = seen.map(|at| at.strftime("%FT%TZ").to_string());
        let tail = if seen.is_some() { MOST_LINES } else { MOST_LINES / MOST_PODS }.to_string();
        let mut options = vec![("container", &*self.container), ("timestamps", "true"), ("tailLines", &tail)];
        options.extend([(mode, "true")].into_iter().chain(since.as_deref().map(|since| ("sinceTime", since))));
        let uri = format!("{}/log?{}", path(Kind::Pod, &self.namespace, &self.pod)?, Query::All.encode(&options));
        let mut body = within(TIMEOUT, self.cluster.open(Method::GET, &uri, None)).await?;
        self.news.send(News::Problem(self.pod.clone(), None)).await.ok();
        let mut splitter = LineSplitter::default();
        while let Ok(frame) = timeout(SILENCE, body.frame()).await {
            let frame = frame.transpose().map_err(|error| ClusterError::of_transport(&error))?;
            // The last words of a process may lack their line feed.
            let bytes = frame.as_ref().map_or(&b"\n"[..], |frame| frame.data_ref().map_or(&[], |data| data));
            for line in splitter.push(bytes, &self.pod) {
                let line = line.map_err(ClusterError::Unreadable)?;
                // `sinceTime` holds whole seconds, so some lines come again.
                if Some(line.at) > seen {
                    self.last = self.last.max(Some(line.at));
                    self.news.send(News::Line(line)).await.ok();
                }
            }
            if frame.is_none() {
                break;
            }
        }
        Ok(())
    }
}

async fn run(
    cluster: Cluster,
    namespace: String,
    mut wanted: watch::Receiver<Vec<LogSource>>,
    latest: watch::Sender<Logs>,
) {
    let (news, mut heard) = mpsc::channel(BACKLOG);
    let (mut logs, mut readers, mut burst) = (Logs::default(), BTreeMap::<LogSource, Task>::new(), Vec::new());
    loop {
        let sources = wanted.borrow_and_update().clone();
        readers.retain(|source, _| sources.contains(source));
        logs.problems.retain(|pod, _| sources.iter().any(|source| *source.pod == **pod));
        for source in sources {
            readers.entry(source).or_insert_with_key(|LogSource { pod, container, crashing }| {
                let reader = Reader {
                    cluster: cluster.clone(),
                    namespace: namespace.clone(),
                    pod: pod.as_str().into(),
                    container: container.clone(),
                    last: logs.lines.iter().rfind(|line| *line.pod == **pod).map(|line| line.at),
                    news: news.clone(),
                };
                Task::spawn(reader.run(*crashing))
            });
        }
        latest.send_replace(logs.clone());
        sleep(PACE).await;
        tokio::select! {
            _ = heard.recv_many(&mut burst, BACKLOG) => {}
            Ok(()) = wanted.changed() => {}
        }
        for news in burst.drain(..) {
            match news {
                News::Line(line) => logs::insert(&mut logs.lines, line),
                News::Problem(pod, Some(problem)) => drop(logs.problems.insert(pod, problem)),
                News::Problem(pod, None) => drop(logs.problems.remove(&pod)),
            }
        }
    }
}

impl Cluster {
    /// Follows whichever pods are `wanted`. The lines of one that leaves stay.
    pub(crate) fn follow_logs(&self, namespace: &str, wanted: watch::Receiver<Vec<LogSource>>) -> Feed<Logs> {
        Feed::spawn(|latest| run(self.clone(), namespace.to_owned(), wanted, latest))
    }
}
