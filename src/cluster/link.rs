//! What lies under a real cluster's client: credentials that are renewed, and connections that can be given up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Request, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use kube::client::Body;
use kube::config::ExecConfig;
use tokio::sync::Mutex;
use tower::BoxError;

use super::dial::dial;
use super::plugin;

/// After a login that led nowhere, the operator has the console back for this long.
const RESPITE: SignedDuration = SignedDuration::from_secs(30);

pub(super) struct Link {
    context: String,
    plugin: Option<ExecConfig>,
    /// Held during a login, so that all requests wait for the same one.
    session: Mutex<Session>,
    suspect: AtomicBool,
}

struct Session {
    config: kube::Config,
    client: Result<kube::Client, String>,
    /// When the plugin last ended. It tells one credential from the next.
    began: Timestamp,
    /// When to run the plugin again.
    ends: Timestamp,
    accepted: bool,
}

impl Session {
    fn dial(&mut self) {
        self.client = dial(self.config.clone()).map_err(|error| error.to_string());
    }

    async fn log_in(&mut self, plugin: &ExecConfig, context: &str) {
        let credential = plugin::run(plugin, context).await;
        (self.began, self.accepted) = (Timestamp::now(), false);
        match credential {
            Ok(credential) => {
                // An expiry in the past is a wrong clock, and would prompt without end. A 401 will tell instead.
                self.ends = credential.expiration_timestamp.filter(|end| *end > self.began).unwrap_or(Timestamp::MAX);
                credential.put_into(&mut self.config.auth_info);
                self.dial();
            }
            Err(why) => (self.client, self.ends) = (Err(why), self.began + RESPITE),
        }
    }
}

impl Link {
    /// Runs the credential plugin, if there is one, and sends nothing.
    pub(super) async fn open(mut config: kube::Config, context: &str) -> Result<Arc<Link>, String> {
        let user = &mut config.auth_info;
        let plugin = user.exec.take().filter(|_| user.token.is_none() && user.token_file.is_none());
        let mut session = Session {
            config,
            client: Err(String::new()),
            began: Timestamp::now(),
            ends: Timestamp::MAX,
            accepted: false,
        };
        match &plugin {
            Some(plugin) => session.log_in(plugin, context).await,
            None => session.dial(),
        }
        session.client.as_ref().map_err(String::clone)?;
        Ok(Arc::new(Link { context: context.to_owned(), plugin, session: session.into(), suspect: false.into() }))
    }

    pub(super) fn client(self: Arc<Link>, namespace: String) -> kube::Client {
        kube::Client::new(tower::service_fn(move |request| self.clone().send(request)), namespace)
    }

    /// No later request goes over a connection that is open now.
    pub(super) fn hang_up(&self) {
        self.suspect.store(true, Ordering::Relaxed);
    }

    async fn current(self: Arc<Link>) -> Result<(kube::Client, Timestamp), String> {
        let mut session = self.session.lock().await;
        // An auth provider's client is kept, since it alone holds the latest refresh token.
        let may_redial = session.client.is_ok() && session.config.auth_info.auth_provider.is_none();
        match &self.plugin {
            Some(plugin) if Timestamp::now() >= session.ends => session.log_in(plugin, &self.context).await,
            _ if self.suspect.swap(false, Ordering::Relaxed) && may_redial => session.dial(),
            _ => {}
        }
        Ok((session.client.clone()?, session.began))
    }

    async fn send(self: Arc<Link>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
        // A task of its own, because a login outlasts the time limit of the request that set it off.
        let (client, began) = tokio::spawn(self.clone().current()).await??;
        let reply = client.send(request).await?;
        // A login that holds the lock is about to replace the credential that this reply judges.
        if let Ok(mut session) = self.session.try_lock()
            && session.began == began
        {
            match reply.status() {
                StatusCode::UNAUTHORIZED if session.accepted => session.ends = began,
                StatusCode::UNAUTHORIZED => session.ends = began + RESPITE,
                _ => session.accepted = true,
            }
        }
        Ok(reply)
    }
}
