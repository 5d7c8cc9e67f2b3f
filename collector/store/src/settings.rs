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
    /// Runs users' own SQL on a server, in place of `user` in read-only mode.
    pub reader_user: Option<String>,
    pub reader_password: Option<Secret>,
    pub cluster: Option<crate::Cluster>,
    /// A local copy of `libchdb.so`.
    pub library: Option<PathBuf>,
    /// A further address on which the embedded engine answers its read-only user.
    pub reader_host: Option<std::net::IpAddr>,
}

/// Counted from arrival.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    #[serde(with = "humantime_serde")]
    pub runs: Duration,
    #[serde(with = "humantime_serde")]
    pub spans: Duration,
    #[serde(with = "humantime_serde")]
    pub logs: Duration,
    #[serde(with = "humantime_serde")]
    pub metrics: Duration,
    #[serde(with = "humantime_serde")]
    pub content: Duration,
    #[serde(with = "humantime_serde")]
    pub media: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        let days = |n: u64| Duration::from_hours(24 * n);
        Self {
            runs: days(90),
            spans: days(30),
            logs: days(30),
            metrics: days(30),
            content: days(30),
            media: days(7),
        }
    }
}
