//! A stand-in for the network between a collector and its ClickHouse, which can be made to fail.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode, Uri};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

#[derive(Default)]
pub struct Faults {
    pub down: AtomicBool,
    pub slow: AtomicBool,
    /// How many more inserts are to lose their reply, after ClickHouse has committed them.
    pub replies_to_drop: AtomicUsize,
}

/// Returns `url` with the proxy's port in it.
pub fn start(url: &str) -> (String, Arc<Faults>) {
    let (login, upstream) = url.split_once('@').unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxied = format!("{login}@{}", listener.local_addr().unwrap());
    let faults = Arc::new(Faults::default());
    let (upstream, shared) = (upstream.to_owned(), faults.clone());
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(server) = TcpStream::connect(&upstream) else { continue };
            let inserting = Arc::new(AtomicBool::new(false));
            for (from, to, is_request) in [(&client, &server, true), (&server, &client, false)] {
                let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                let (faults, inserting) = (shared.clone(), inserting.clone());
                std::thread::spawn(move || relay(from, to, is_request, &faults, &inserting));
            }
        }
    });
    (proxied, faults)
}

fn relay(
    mut from: TcpStream,
    mut to: TcpStream,
    is_request: bool,
    faults: &Faults,
    inserting: &AtomicBool,
) {
    let mut buffer = vec![0; 1 << 16];
    let _ = to.set_nodelay(true);
    while let Ok(read @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..read];
        if is_request && bytes.starts_with(b"POST") {
            inserting.store(
                String::from_utf8_lossy(bytes).contains("insert_deduplication_token"),
                SeqCst,
            );
        }
        let use_one_drop =
            || faults.replies_to_drop.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1)).is_ok();
        if faults.slow.load(SeqCst) {
            std::thread::sleep(Duration::from_millis(150));
        }
        if faults.down.load(SeqCst)
            || (!is_request && inserting.load(SeqCst) && use_one_drop())
            || to.write_all(bytes).is_err()
        {
            break;
        }
    }
    let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
}

/// Returns `url` behind a proxy that ends TLS, as a ClickHouse server or its balancer would.
pub fn with_tls(url: &str, cert: &Path, key: &Path) -> String {
    let (login, upstream) = url.split_once('@').unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxied =
        format!("{}@{}", login.replace("http:", "https:"), listener.local_addr().unwrap());
    let config = rustls::ServerConfig::builder_with_provider(crate::harness::crypto().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![CertificateDer::from_pem_file(cert).unwrap()],
            PrivateKeyDer::from_pem_file(key).unwrap(),
        );
    let (acceptor, upstream) =
        (tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap())), upstream.to_owned());
    in_background(listener, async move |listener| {
        while let Ok((client, _)) = listener.accept().await {
            let (accepting, connecting) =
                (acceptor.accept(client), tokio::net::TcpStream::connect(upstream.clone()));
            tokio::spawn(async move {
                tokio::io::copy_bidirectional(&mut accepting.await?, &mut connecting.await?).await
            });
        }
    });
    proxied
}

/// Returns `url` behind a proxy that itself answers each `ALTER` of a table that holds a shard's rows.
pub fn without_local_alters(url: &str) -> String {
    let (login, upstream) = url.split_once('@').unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxied = format!("{login}@{}", listener.local_addr().unwrap());
    let upstream = upstream.to_owned();
    let _ = crate::harness::crypto().install_default();
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
    let pass_on = move |uri: Uri, headers: HeaderMap, sql: String| async move {
        let is_local = format!("{uri} {sql}").contains("spanwarden_local");
        if is_local && sql.lines().any(|line| line.starts_with("ALTER TABLE")) {
            return (StatusCode::OK, Bytes::new());
        }
        let request = client.post(format!("http://{upstream}{uri}")).headers(headers).body(sql);
        let reply = request.send().await.unwrap();
        (reply.status(), reply.bytes().await.unwrap())
    };
    in_background(listener, async |listener| {
        axum::serve(listener, axum::Router::new().fallback(pass_on)).await.unwrap();
    });
    proxied
}

fn in_background(
    listener: TcpListener,
    serve: impl AsyncFnOnce(tokio::net::TcpListener) + Send + 'static,
) {
    listener.set_nonblocking(true).unwrap();
    std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime
            .block_on(async { serve(tokio::net::TcpListener::from_std(listener).unwrap()).await });
    });
}
