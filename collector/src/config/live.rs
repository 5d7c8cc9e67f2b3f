//! The part of the config that changes without a restart.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use spanwarden_core::detect::Judge;
use spanwarden_core::detect::settings::Settings;
use spanwarden_core::detect::tuning::Ignore;
use spanwarden_core::mask::Masker;
use spanwarden_core::price::Prices;
use tokio::sync::watch;

use super::{Config, yaml};
use crate::status::Status;

/// The sections that are read only at a start.
const FIXED: [&str; 10] = [
    "data_dir",
    "public_url",
    "listen",
    "tls",
    "auth",
    "clickhouse",
    "forward",
    "retention",
    "limits",
    "fingerprint_key",
];
const POLL: Duration = Duration::from_millis(500);

/// A config that is known to be good, compiled.
pub struct Tuning {
    pub config: Config,
    pub judge: Judge,
    pub prices: Arc<Prices>,
    pub masker: Arc<Masker>,
    /// A run that says it is demo data is believed if it arrived before this second.
    pub demo_until: u32,
}

impl Tuning {
    /// Reports every problem at once, a line each.
    pub fn new(config: Config, fingerprint_key: &str) -> anyhow::Result<Self> {
        let key = blake3::derive_key("spanwarden secret fingerprints", fingerprint_key.as_bytes());
        let mut problems = config.problems();
        problems.extend(config.gate.problems(&config.detection));
        problems.extend(config.inspection.problems());
        let judge = Judge::new(config.detection.clone()).map_err(|found| problems.extend(found));
        let prices = Prices::new(&config.prices).map_err(|found| problems.extend(found));
        let masker = Masker::new(key, &config.masking).map_err(|found| problems.extend(found));
        match (judge, prices, masker) {
            (Ok(judge), Ok(prices), Ok(masker)) if problems.is_empty() => {
                let (prices, masker) = (Arc::new(prices), Arc::new(masker));
                Ok(Self { config, judge, prices, masker, demo_until: 0 })
            }
            _ => Err(anyhow!("{}", problems.join("\n"))),
        }
    }

    fn with_ignores(&self, ignores: Vec<Ignore>) -> Self {
        let settings = Settings { ignores, ..self.judge.settings().clone() };
        Self {
            config: self.config.clone(),
            judge: Judge::new(settings).expect("the same settings compiled before"),
            prices: self.prices.clone(),
            masker: self.masker.clone(),
            demo_until: self.demo_until,
        }
    }
}

#[derive(Clone)]
pub struct Live(watch::Sender<Arc<Tuning>>);

impl Live {
    pub fn new(tuning: Tuning) -> Self {
        Self(watch::Sender::new(Arc::new(tuning)))
    }

    pub fn get(&self) -> Arc<Tuning> {
        self.0.borrow().clone()
    }

    /// They are no part of the file, and outlast its reloading.
    pub fn set_ignores(&self, ignores: Vec<Ignore>) {
        if self.get().judge.settings().ignores != ignores {
            self.0.send_modify(|tuning| *tuning = Arc::new(tuning.with_ignores(ignores)));
        }
    }

    fn replace(&self, new: &Tuning) {
        self.0.send_modify(|old| {
            *old = Arc::new(new.with_ignores(old.judge.settings().ignores.clone()));
        });
    }

    /// Reloads whenever the file's bytes change, which also catches the swapped links of a
    /// Kubernetes volume. A broken file leaves the old settings running.
    pub async fn follow(
        self,
        path: PathBuf,
        load: impl Fn() -> anyhow::Result<Tuning>,
        status: Arc<Status>,
    ) {
        let read = || std::fs::read(&path).ok();
        let at_start = fixed_sections(&path);
        let mut applied = read();
        let mut previous = applied.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let current = read();
            // An editor may be half-way through writing, so the file must first hold still.
            if current == previous && current != applied {
                applied.clone_from(&current);
                let outcome = load().map(|tuning| self.replace(&tuning));
                let problem = match outcome {
                    Ok(()) => {
                        tracing::info!("reloaded {}", path.display());
                        awaiting_restart(&at_start, &fixed_sections(&path))
                    }
                    Err(error) => Some(format!("the old settings still apply: {error:#}")),
                };
                status.report("config", problem);
            }
            previous = current;
        }
    }
}

type Sections = BTreeMap<String, serde_json::Value>;

fn fixed_sections(path: &Path) -> Sections {
    let mut sections: Sections = yaml::load(path).unwrap_or_default();
    sections.retain(|name, _| FIXED.contains(&name.as_str()));
    sections
}

/// Whoever has just added a token must not take the API for locked.
fn awaiting_restart(at_start: &Sections, now: &Sections) -> Option<String> {
    let changed: Vec<&str> =
        FIXED.into_iter().filter(|it| at_start.get(*it) != now.get(*it)).collect();
    (!changed.is_empty()).then(|| format!("the change to {} takes a restart", changed.join(", ")))
}
