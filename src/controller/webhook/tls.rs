//! HTTPS with a certificate that can change while it is served.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::routing::get;
use axum::serve::Listener;
use color_eyre::Result;
use color_eyre::eyre::eyre;
use futures::FutureExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{oneshot, watch};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::server::TlsStream;

use super::certificates::Identity;
use super::review;
use crate::cluster::Cluster;

pub(crate) const HEALTH_PATH: &str = "/healthz";
const DRAIN_LIMIT: Duration = Duration::from_secs(5);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);

/// Serves the webhooks until it is stopped or dropped.
pub(crate) struct Server {
    acceptor: watch::Sender<Option<TlsAcceptor>>,
    stop: oneshot::Sender<()>,
    task: JoinSet<io::Result<()>>,
}

impl Server {
    /// It hangs up on every client, the readiness probe too, until it has a certificate to [`Server::present`].
    pub(crate) async fn listen(address: SocketAddr, cluster: Cluster) -> Result<Server> {
        let tcp = TcpListener::bind(address).await;
        let tcp = tcp.map_err(|error| eyre!("cannot listen on {address}: {error}; choose another port"))?;
        let (acceptor, (stop, stopped)) = (watch::Sender::new(None), oneshot::channel());
        let listener = TlsListener { tcp, acceptor: acceptor.subscribe(), handshakes: JoinSet::new() };
        let router = review::router(cluster).route(HEALTH_PATH, get(async || "ok"));
        let mut task = JoinSet::new();
        task.spawn(axum::serve(listener, router).with_graceful_shutdown(stopped.map(drop)).into_future());
        Ok(Server { acceptor, stop, task })
    }

    /// Shows this certificate in every handshake from now on.
    pub(super) fn present(&self, identity: &Identity) -> Result<()> {
        let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes())?;
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is the provider that kube uses")]
        let config = ServerConfig::builder_with_provider(ring::default_provider().into());
        let config =
            config.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key)?;
        self.acceptor.send_replace(Some(Arc::new(config).into()));
        Ok(())
    }

    /// Answers the reviews that it has begun.
    pub(crate) async fn stop(mut self) {
        drop(self.stop);
        timeout(DRAIN_LIMIT, self.task.join_next()).await.ok();
    }
}

struct TlsListener {
    tcp: TcpListener,
    acceptor: watch::Receiver<Option<TlsAcceptor>>,
    /// Apart from accepting, so that a client that says nothing holds up no other.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => {
                    let Some(acceptor) = self.acceptor.borrow().clone() else { continue };
                    // Nagle's algorithm would add 40 ms to a write of a workload.
                    stream.set_nodelay(true).ok();
                    let handshake = timeout(HANDSHAKE_LIMIT, acceptor.accept(stream));
                    self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
                }
                Some(done) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = done {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.tcp.local_addr()
    }
}
