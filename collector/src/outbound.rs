//! HTTP clients for calls that the collector and its commands make.

use std::time::Duration;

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
    builder.build()
}
