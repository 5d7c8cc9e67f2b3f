//! HTTP clients for calls that the collector and its commands make.

use std::time::Duration;

use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A client for calls to `url`. It trusts the system's certificates, or those in `SSL_CERT_FILE`.
pub fn client_for(url: &str) -> reqwest::Result<reqwest::Client> {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("spanwarden/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none());
    if !url.to_ascii_lowercase().starts_with("https://") {
        // Loading the system's certificates is slow, and fails in an image that has none.
        builder = builder.tls_certs_only([]);
    }
    if is_on_this_machine(url) {
        // A proxy in the environment cannot reach our loopback, and would be shown the token.
        builder = builder.no_proxy();
    }
    builder.build()
}

pub fn is_on_this_machine(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    })
}
