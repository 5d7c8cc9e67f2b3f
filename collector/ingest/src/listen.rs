//! Serves a router on a port: HTTP/1 and HTTP/2, with TLS if it is configured.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Context;
use axum::http::StatusCode;
use axum::{Json, Router};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use spanwarden_runtime::status::Status;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// The `tls` section of the config.
#[derive(Clone, Debug, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub cert_file: std::path::PathBuf,
    pub key_file: std::path::PathBuf,
}

const MAX_CONNECTIONS: usize = 4096;
/// The first byte from a TLS client. No HTTP request begins with it.
const TLS_HANDSHAKE: u8 = 0x16;
/// For a TLS handshake or a request's headers. It also ends an idle HTTP/1 connection, so it is
/// longer than the minute between an SDK's metric exports.
const HEADER_TIMEOUT: Duration = Duration::from_secs(75);

pub struct Listener {
    socket: TcpListener,
    tls: Option<Certificate>,
    refusals: Option<Arc<Status>>,
}

impl Listener {
    /// `flag` is the command-line flag that sets this address.
    pub async fn bind(address: SocketAddr, flag: &str, tls: Option<&Tls>) -> anyhow::Result<Self> {
        let socket = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; choose another address with {flag}")
        })?;
        Ok(Self { socket, tls: tls.map(Certificate::read).transpose()?, refusals: None })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    /// An exporter seldom shows why it cannot connect, so `doctor` is told of mistakes about TLS.
    pub fn reporting_to(self, status: &Arc<Status>) -> Self {
        Self { refusals: Some(status.clone()), ..self }
    }

    /// Returns once `stop` is cancelled and the requests under way are answered.
    pub async fn serve(self, router: Router, stop: CancellationToken) {
        let port =
            Arc::new(Port { tls: self.tls, router, refusals: self.refusals, stop: stop.clone() });
        let connections = TaskTracker::new();
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let accept = || async { (slots.clone().acquire_owned().await, self.socket.accept().await) };
        while let Some((slot, accepted)) = stop.run_until_cancelled(accept()).await {
            match accepted {
                Ok((stream, _)) => {
                    let port = port.clone();
                    connections.spawn(async move { (port.connect(stream).await, slot) });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            }
        }
        drop(self.socket);
        connections.close();
        connections.wait().await;
    }
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange; the alternative needs a far larger C build"
)]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub fn acceptor(tls: &Tls) -> anyhow::Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(&tls.cert_file)
        .and_then(Iterator::collect)
        .with_context(|| format!("tls.cert_file: cannot read {}", tls.cert_file.display()))?;
    let key = PrivateKeyDer::from_pem_file(&tls.key_file)
        .with_context(|| format!("tls.key_file: cannot read {}", tls.key_file.display()))?;
    let mut config = rustls::ServerConfig::builder_with_provider(crypto().into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)
        .context("tls: the certificate and key cannot be used together")?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// Read again when its files change, so that a renewal needs no restart.
struct Certificate {
    files: Tls,
    latest: Mutex<([Option<SystemTime>; 2], TlsAcceptor)>,
}

impl Certificate {
    fn read(files: &Tls) -> anyhow::Result<Self> {
        let latest = Mutex::new((Self::changed_at(files), acceptor(files)?));
        Ok(Self { files: files.clone(), latest })
    }

    fn changed_at(files: &Tls) -> [Option<SystemTime>; 2] {
        [&files.cert_file, &files.key_file].map(|path| path.metadata().ok()?.modified().ok())
    }

    fn current(&self) -> TlsAcceptor {
        let changed_at = Self::changed_at(&self.files);
        let (read_at, latest) = &mut *self.latest.lock();
        if std::mem::replace(read_at, changed_at) != changed_at {
            match acceptor(&self.files) {
                Ok(renewed) => *latest = renewed,
                // Perhaps only one of the two files is written yet.
                Err(error) => tracing::warn!("the old certificate is still in use: {error:#}"),
            }
        }
        latest.clone()
    }
}

/// What all of a port's connections share.
struct Port {
    tls: Option<Certificate>,
    router: Router,
    refusals: Option<Arc<Status>>,
    stop: CancellationToken,
}

impl Port {
    async fn connect(&self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let mut first = [0];
        let peek = timeout(HEADER_TIMEOUT, stream.peek(&mut first));
        let Some(Ok(Ok(1))) = self.stop.run_until_cancelled(peek).await else { return };
        match (&self.tls, first == [TLS_HANDSHAKE]) {
            (None, false) => converse(stream, self.router.clone(), &self.stop).await,
            (None, true) => self.refuse(
                "a sender speaks TLS, and this port has none: begin its endpoint with http://, \
                 which gRPC exporters need too",
            ),
            (Some(_), false) => {
                const WHY: &str = "this port speaks only TLS: begin the address with https://";
                self.refuse(WHY);
                let explain = Router::new().fallback(async || {
                    (StatusCode::BAD_REQUEST, Json(serde_json::json!({"error": WHY})))
                });
                converse(stream, explain, &self.stop).await;
            }
            (Some(tls), true) => {
                match timeout(HEADER_TIMEOUT, tls.current().accept(stream)).await {
                    Ok(Ok(stream)) => converse(stream, self.router.clone(), &self.stop).await,
                    Ok(Err(error)) => self.refuse(&format!(
                        "a TLS handshake failed ({error}); does the sender trust the certificate? \
                     OTEL_EXPORTER_OTLP_CERTIFICATE names one"
                    )),
                    Err(_) => {}
                }
            }
        }
    }

    fn refuse(&self, why: &str) {
        if let Some(status) = &self.refusals {
            status.refused("tls", why, 1);
        }
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    router: Router,
    stop: &CancellationToken,
) {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT);
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(HEADER_TIMEOUT);
    let connection =
        builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router));
    let mut connection = std::pin::pin!(connection);
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
