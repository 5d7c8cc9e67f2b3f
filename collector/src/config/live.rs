//! The part of the config that changes without a restart.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use spanwarden_ingest::tuning::{Live, Tuning};
use spanwarden_runtime::status::Status;
use spanwarden_runtime::yaml;
use spanwarden_services::alert;
use spanwarden_services::learn::inspection;
use tokio::sync::watch;

use super::Config;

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

/// Hands each part its settings, anew after every reload.
#[derive(Clone)]
pub struct Reloadable {
    pub tuning: Live,
    pub alerts: watch::Sender<alert::settings::Settings>,
    pub inspection: watch::Sender<inspection::Settings>,
}

impl Reloadable {
    pub fn new(config: Config, tuning: Tuning) -> Self {
        Self {
            tuning: Live::new(tuning),
            alerts: watch::Sender::new(config.alerts),
            inspection: watch::Sender::new(config.inspection),
        }
    }

    fn replace(&self, config: Config, tuning: &Tuning) {
        self.tuning.replace(tuning);
        self.alerts.send_replace(config.alerts);
        self.inspection.send_replace(config.inspection);
    }

    /// Reloads whenever the file's bytes change, which also catches the swapped links of a
    /// Kubernetes volume. A broken file leaves the old settings running.
    pub async fn follow(
        self,
        path: PathBuf,
        load: impl Fn() -> anyhow::Result<(Config, Tuning)>,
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
                let outcome = load().map(|(config, tuning)| self.replace(config, &tuning));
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
