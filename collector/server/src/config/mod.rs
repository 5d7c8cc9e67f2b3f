//! The config file. Every key is optional. Each part owns its settings, and this only gathers them.

mod check;
mod live;
mod project;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::anyhow;
use serde::Deserialize;
use spanwarden_core::detect::Judge;
use spanwarden_core::{detect, gate, mask, price};
use spanwarden_ingest::listen::Tls;
use spanwarden_ingest::tuning::{Limits, Runs, Tuning};
use spanwarden_runtime::caller::Role;
use spanwarden_runtime::project::Project;
use spanwarden_runtime::secret::Secret;
use spanwarden_runtime::yaml;
use spanwarden_store::Retention;

pub use live::{ProjectSettings, Reloadable};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub data_dir: Option<PathBuf>,
    /// Where people reach the console, for links in notifications.
    pub public_url: Option<String>,
    pub listen: Listen,
    pub tls: Option<Tls>,
    pub auth: crate::access::Settings,
    pub projects: BTreeMap<Project, project::Settings>,
    pub clickhouse: spanwarden_store::Settings,
    pub forward: Option<spanwarden_ingest::forward::Settings>,
    pub retention: Retention,
    pub limits: Limits,
    pub runs: Runs,
    pub prices: BTreeMap<String, price::Price>,
    pub inspection: spanwarden_services::learn::inspection::Settings,
    pub masking: mask::Settings,
    /// Keys the fingerprints of secrets. Collectors that share a ClickHouse should share it.
    pub fingerprint_key: Option<Secret>,
    pub detection: detect::settings::Settings,
    pub alerts: spanwarden_services::alert::settings::Settings,
    pub gate: gate::Settings,
    pub fix: spanwarden_services::fix::Settings,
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

impl Listen {
    /// The roles that can be asked for from the network.
    pub fn exposed(&self) -> Vec<Role> {
        let is_exposed = |address: SocketAddr| !address.ip().is_loopback();
        let ingest = [self.otlp_grpc, self.otlp_http, self.api].into_iter().any(is_exposed);
        let roles = [ingest.then_some(Role::Ingest), is_exposed(self.api).then_some(Role::Read)];
        roles.into_iter().flatten().collect()
    }
}

impl Config {
    /// The defaults if there is no file.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let mut config: Self = yaml::load(path)?;
        let own = config.projects.values_mut().map(|project| &mut project.alerts);
        own.chain([&mut config.alerts]).for_each(|it| it.anchor(path.parent().unwrap_or(path)));
        Ok(config)
    }

    pub fn data_dir(&self) -> anyhow::Result<PathBuf> {
        let Some(path) = &self.data_dir else {
            return spanwarden_runtime::data_dir::default_path();
        };
        Ok(match (path.strip_prefix("~"), dirs::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.clone(),
        })
    }

    /// Checks the whole config, and reports every problem of a project at once, a line each.
    pub fn tunings(&self, fingerprint_key: &str) -> anyhow::Result<BTreeMap<Project, Tuning>> {
        let tune = |project: Project| {
            // A fingerprint does not tell one project that another has the same secret.
            let tuning = self.of(&project).tuning(&project.identifier(fingerprint_key));
            let section = format!("in the project {project}");
            let named =
                |it: anyhow::Error| if project.is_default() { it } else { it.context(section) };
            Ok((project.clone(), tuning.map_err(named)?))
        };
        self.projects().into_iter().map(tune).collect()
    }

    /// That of the general settings.
    pub fn tuning(&self, fingerprint_key: &str) -> anyhow::Result<Tuning> {
        let key = blake3::derive_key("spanwarden secret fingerprints", fingerprint_key.as_bytes());
        let mut problems = self.problems();
        problems.extend(self.gate.problems(&self.detection));
        problems.extend(self.inspection.problems());
        let judge = Judge::new(self.detection.clone()).map_err(|found| problems.extend(found));
        let prices = price::Prices::new(&self.prices).map_err(|found| problems.extend(found));
        let masker = mask::Masker::new(key, &self.masking).map_err(|found| problems.extend(found));
        match (judge, prices, masker) {
            (Ok(judge), Ok(prices), Ok(masker)) if problems.is_empty() => Ok(Tuning {
                judge,
                prices: Arc::new(prices),
                masker: Arc::new(masker),
                gate: self.gate.clone(),
                limits: self.limits,
                runs: self.runs,
                forwarded: self.forward.iter().flat_map(|it| it.signals.clone()).collect(),
                demo_until: 0,
            }),
            _ => Err(anyhow!("{}", problems.join("\n"))),
        }
    }

    /// How a program on this machine reaches one of our listeners.
    pub fn url_of(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip(std::net::Ipv4Addr::LOCALHOST.into());
        }
        format!("{}://{address}", if self.tls.is_some() { "https" } else { "http" })
    }
}
