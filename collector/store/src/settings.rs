//! The `clickhouse` and `retention` sections of the config.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use spanwarden_runtime::secret::Secret;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A server's HTTP address, which may hold credentials. Without it the engine is embedded.
    pub url: Option<Secret>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// Runs users' own SQL on a server. Without it, that is refused.
    pub reader_user: Option<String>,
    pub reader_password: Option<Secret>,
    pub cluster: Option<crate::Cluster>,
    /// A local copy of `libchdb.so`.
    pub library: Option<PathBuf>,
    /// A further address on which the embedded engine answers its read-only user.
    pub reader_host: Option<std::net::IpAddr>,
    /// Whether each day's texts are indexed for search once it is over. They are unless this is false.
    pub search_index: Option<bool>,
}

/// Counted from arrival. What is not set stays as the database has it, so that a start without the
/// config deletes nothing.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(with = "humantime_serde")]
    pub runs: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub spans: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub logs: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub metrics: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub content: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub media: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub audit: Option<Duration>,
}
