//! The part of the config that changes without a restart.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use spanwarden_ingest::tuning::{Live, Tuning};
use spanwarden_runtime::project::Project;
use spanwarden_runtime::status::Status;
use spanwarden_runtime::yaml;
use spanwarden_services::alert;
use spanwarden_services::learn::inspection;
use tokio::sync::watch;

use super::Config;

/// The sections that are read only at a start, in general and in a project.
const FIXED: [&str; 11] = [
    "data_dir",
    "public_url",
    "listen",
    "tls",
    "clickhouse",
    "forward",
    "retention",
    "limits",
    "fingerprint_key",
    "reader_user",
    "reader_password",
];
const POLL: Duration = Duration::from_millis(500);

/// What hands one project's parts their settings.
#[derive(Clone)]
pub struct ProjectSettings {
    pub tuning: Live,
    pub alerts: watch::Sender<alert::settings::Settings>,
    pub inspection: watch::Sender<inspection::Settings>,
    pub status: Arc<Status>,
}

/// Hands each part its settings, anew after every reload.
#[derive(Clone)]
pub struct Reloadable {
    pub auth: watch::Sender<crate::access::Settings>,
    pub projects: BTreeMap<Project, ProjectSettings>,
}

pub type Loaded = (Config, BTreeMap<Project, Tuning>);

impl Reloadable {
    pub fn new((config, tunings): Loaded) -> Self {
        let of_project = |(project, tuning): (Project, Tuning)| {
            let own = config.of(&project);
            let settings = ProjectSettings {
                tuning: Live::new(tuning),
                alerts: watch::Sender::new(own.alerts),
                inspection: watch::Sender::new(own.inspection),
                status: Arc::new(Status::new()),
            };
            (project, settings)
        };
        let projects = tunings.into_iter().map(of_project).collect();
        Self { auth: watch::Sender::new(config.auth), projects }
    }

    /// Returns whether it has the same projects as before.
    fn replace(&self, (config, tunings): Loaded) -> bool {
        for (project, settings) in &self.projects {
            let (own, Some(tuning)) = (config.of(project), tunings.get(project)) else { continue };
            settings.tuning.replace(tuning);
            settings.alerts.send_replace(own.alerts);
            settings.inspection.send_replace(own.inspection);
        }
        self.auth.send_replace(config.auth);
        self.projects.keys().eq(tunings.keys())
    }

    /// An error may quote one project's settings, which another's readers must not see.
    fn describe(&self, error: &anyhow::Error) -> String {
        if self.projects.len() == 1 {
            return format!("the old settings still apply: {error:#}");
        }
        tracing::warn!("config: {error:#}");
        "a change to the file is not in force; the collector's log says why".into()
    }

    /// Reloads whenever the file's bytes change, which also catches the swapped links of a
    /// Kubernetes volume. A broken file leaves the old settings running.
    pub async fn follow(self, path: PathBuf, load: impl Fn() -> anyhow::Result<Loaded>) {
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
                let problem = match load().map(|loaded| self.replace(loaded)) {
                    Ok(false) => Some("the change to projects takes a restart".into()),
                    Ok(true) => {
                        tracing::info!("reloaded {}", path.display());
                        awaiting_restart(&at_start, &fixed_sections(&path))
                    }
                    Err(error) => Some(self.describe(&error)),
                };
                self.projects.values().for_each(|it| it.status.report("config", problem.clone()));
            }
            previous = current;
        }
    }
}

/// By name, each with its value in general and in every project.
type Sections = BTreeMap<&'static str, Vec<(String, Value)>>;

fn fixed_sections(path: &Path) -> Sections {
    let file: Value = yaml::load(path).unwrap_or_default();
    let projects = file["projects"].as_object().into_iter().flatten();
    let layers: Vec<_> = projects.map(|(name, own)| (&**name, own)).chain([("", &file)]).collect();
    let values = |section: &str| {
        let value =
            |(name, layer): &(&str, &Value)| Some(((*name).into(), layer.get(section)?.clone()));
        layers.iter().filter_map(value).collect()
    };
    FIXED.into_iter().map(|section| (section, values(section))).collect()
}

/// Whoever has just set a limit must not take it for being in force.
fn awaiting_restart(at_start: &Sections, now: &Sections) -> Option<String> {
    let changed: Vec<&str> = FIXED.into_iter().filter(|it| at_start[it] != now[it]).collect();
    (!changed.is_empty()).then(|| format!("the change to {} takes a restart", changed.join(", ")))
}
