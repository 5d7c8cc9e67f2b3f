//! The config file. Every key is optional.

mod check;
mod live;
mod secret;
pub mod yaml;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::ByteSize;
use serde::Deserialize;
use spanwarden_core::{detect, gate, mask, price};

pub use live::{Live, Tuning};
pub use secret::Secret;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub data_dir: Option<PathBuf>,
    /// Where people reach the console, for links in notifications.
    pub public_url: Option<String>,
    pub listen: Listen,
    pub tls: Option<Tls>,
    pub auth: Auth,
    pub clickhouse: ClickHouse,
    pub forward: Option<crate::forward::Settings>,
    pub retention: Retention,
    pub limits: Limits,
    pub runs: Runs,
    pub prices: BTreeMap<String, price::Price>,
    pub inspection: crate::learn::inspection::Settings,
    pub masking: mask::Settings,
    /// Keys the fingerprints of secrets. Collectors that share a ClickHouse should share it.
    pub fingerprint_key: Option<Secret>,
    pub detection: detect::settings::Settings,
    pub alerts: crate::alert::settings::Settings,
    pub gate: gate::Settings,
    pub fix: crate::fix::Settings,
}

#[derive(Clone, Copy, Debug, Deserialize, serde::Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Listen {
    pub otlp_grpc: SocketAddr,
    pub otlp_http: SocketAddr,
    pub api: SocketAddr,
}

impl Default for Listen {
    fn default() -> Self {
        let loopback = |port| SocketAddr::from(([127, 0, 0, 1], port));
        Self { otlp_grpc: loopback(4317), otlp_http: loopback(4318), api: loopback(4320) }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub cert_file: PathBuf,
    pub key_file: PathBuf,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Auth {
    pub ingest_token: Option<Secret>,
    pub read_token: Option<Secret>,
    pub operate_token_sha256: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClickHouse {
    /// A server's HTTP address, which may hold credentials. Without it the engine is embedded.
    pub url: Option<Secret>,
    pub user: Option<String>,
    pub password: Option<Secret>,
    /// Runs users' own SQL on a server, in place of `user` in read-only mode.
    pub reader_user: Option<String>,
    pub reader_password: Option<Secret>,
    pub cluster: Option<crate::store::Cluster>,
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

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// One export, after decompression.
    pub request_size: ByteSize,
    pub journal_size: ByteSize,
    /// All open runs together. One run may take half of it.
    pub open_runs_memory: ByteSize,
}

impl Limits {
    /// The most of one run that is judged.
    pub fn run_memory(&self) -> u64 {
        self.open_runs_memory.0 / 2
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_size: ByteSize::mib(64),
            journal_size: ByteSize::gib(2),
            open_runs_memory: ByteSize::mib(384),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runs {
    /// The wait for stragglers once the root has arrived.
    #[serde(with = "humantime_serde")]
    pub close_after: Duration,
    /// The silence after which a run without a root is `incomplete`.
    #[serde(with = "humantime_serde")]
    pub idle_timeout: Duration,
}

impl Default for Runs {
    fn default() -> Self {
        Self { close_after: Duration::from_secs(5), idle_timeout: Duration::from_mins(10) }
    }
}

impl Config {
    /// The defaults if there is no file.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let mut config: Self = yaml::load(path)?;
        config.alerts.anchor(path.parent().unwrap_or(path));
        Ok(config)
    }

    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        let Some(path) = &self.data_dir else { return crate::data_dir::default_path() };
        Ok(match (path.strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.clone(),
        })
    }

    /// The signals that are passed on.
    pub fn forwarded(&self) -> &[crate::wire::Signal] {
        self.forward.as_ref().map_or(&[], |forward| &forward.signals)
    }

    /// How a program on this machine reaches one of our listeners.
    pub fn url_of(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
        }
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }
}
