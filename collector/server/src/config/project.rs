//! The `projects` section of the config, and the config as one project sees it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use spanwarden_core::{detect, gate, mask, price};
use spanwarden_ingest::forward;
use spanwarden_ingest::tuning::{Limits, Runs};
use spanwarden_runtime::project::Project;
use spanwarden_runtime::secret::Secret;
use spanwarden_services::alert;
use spanwarden_services::learn::inspection;
use spanwarden_store::{DATABASE, Retention};

use super::Config;

/// Each has threads, tables and memory of its own.
const MAX_PROJECTS: usize = 50;

/// A section here replaces the general one whole.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    retention: Option<Retention>,
    limits: Option<Limits>,
    runs: Option<Runs>,
    prices: Option<BTreeMap<String, price::Price>>,
    masking: Option<mask::Settings>,
    detection: Option<detect::settings::Settings>,
    gate: Option<gate::Settings>,
    // The rest let telemetry out, so a project never takes them from the general ones.
    pub(super) alerts: alert::settings::Settings,
    inspection: inspection::Settings,
    forward: Option<forward::Settings>,
    reader_user: Option<String>,
    reader_password: Option<Secret>,
}

impl Config {
    /// The default one first, and then all that the config names anywhere.
    pub fn projects(&self) -> Vec<Project> {
        let named: BTreeSet<_> = self.projects.keys().chain(self.auth.projects()).collect();
        let others = named.into_iter().filter(|project| !project.is_default()).cloned();
        [Project::default()].into_iter().chain(others).collect()
    }

    pub fn of(&self, project: &Project) -> Self {
        let general = self.clone();
        if project.is_default() {
            return general;
        }
        let own = self.projects.get(project).cloned().unwrap_or_default();
        Self {
            retention: own.retention.unwrap_or(general.retention),
            limits: own.limits.unwrap_or(general.limits),
            runs: own.runs.unwrap_or(general.runs),
            prices: own.prices.unwrap_or(general.prices),
            masking: own.masking.unwrap_or(general.masking),
            detection: own.detection.unwrap_or(general.detection),
            gate: own.gate.unwrap_or(general.gate),
            alerts: own.alerts,
            projects: BTreeMap::new(),
            inspection: own.inspection,
            forward: own.forward,
            clickhouse: spanwarden_store::Settings {
                reader_user: own.reader_user,
                reader_password: own.reader_password,
                ..general.clickhouse
            },
            ..general
        }
    }

    /// What is wrong with them as a whole.
    pub(super) fn problems_of_projects(&self) -> Option<String> {
        let all = self.projects();
        let databases: BTreeSet<_> = all.iter().map(|it| it.identifier(DATABASE)).collect();
        let readers = self.projects.values().map(|own| &own.reader_user);
        let readers: Vec<_> = readers.chain([&self.clickhouse.reader_user]).flatten().collect();
        let mut forwards = self.projects.values().map(|own| &own.forward).chain([&self.forward]);
        let problem = if self.projects.contains_key(&Project::default()) {
            "projects.default: the default project has the general settings".into()
        } else if all.len() > MAX_PROJECTS {
            format!("projects: at most {MAX_PROJECTS}")
        } else if databases.len() < all.len() {
            "projects: two names differ only in `-` and `_`".into()
        } else if BTreeSet::from_iter(&readers).len() < readers.len() {
            "projects: two share a reader_user, who could then read both".into()
        } else if all.len() > 1 && forwards.any(|it| it.as_ref().is_some_and(|it| it.only)) {
            "forward.only: cannot be used with projects".into()
        } else {
            return None;
        };
        Some(problem)
    }
}
