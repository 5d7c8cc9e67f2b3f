//! The `alerts:` section of the config.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{HeaderName, HeaderValue};
use serde::Deserialize;
use spanwarden_runtime::secret::Secret;
use spanwarden_store::matcher::{Matchers, Texts, is_label_name};

use super::model::Labels;

const MAX_RECEIVERS: usize = 100;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A file's name may hold `*`.
    pub rule_files: Vec<PathBuf>,
    pub default_rules: bool,
    #[serde(with = "humantime_serde")]
    pub evaluation_interval: Duration,
    pub receivers: Vec<Receiver>,
    pub routes: Vec<Route>,
    pub group_by: Vec<String>,
    #[serde(with = "humantime_serde")]
    pub group_interval: Duration,
    #[serde(with = "humantime_serde")]
    pub repeat_interval: Duration,
    pub heartbeat: Option<Heartbeat>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            rule_files: Vec::new(),
            default_rules: true,
            evaluation_interval: Duration::from_mins(1),
            receivers: Vec::new(),
            routes: Vec::new(),
            group_by: vec!["alertname".into(), "agent".into()],
            group_interval: Duration::from_secs(30),
            repeat_interval: Duration::from_hours(4),
            heartbeat: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReceiverKind {
    Webhook,
    Slack,
    Alertmanager,
}

impl ReceiverKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Webhook => "webhook",
            Self::Slack => "slack",
            Self::Alertmanager => "alertmanager",
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Receiver {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: ReceiverKind,
    pub url: Secret,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    #[serde(default = "yes")]
    pub send_resolved: bool,
    #[serde(skip)]
    pub client: OnceLock<reqwest::Client>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Route {
    #[serde(default, rename = "match", alias = "matchers")]
    matchers: Matchers,
    /// An empty list keeps the alerts from later routes.
    #[serde(rename = "receiver", alias = "receivers")]
    receivers: Texts,
    #[serde(default, rename = "continue")]
    go_on: bool,
    group_by: Option<Vec<String>>,
    #[serde(default, with = "humantime_serde")]
    group_interval: Option<Duration>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Heartbeat {
    pub url: Secret,
    #[serde(default = "a_minute", with = "humantime_serde")]
    pub interval: Duration,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    #[serde(skip)]
    pub client: OnceLock<reqwest::Client>,
}

fn yes() -> bool {
    true
}

fn a_minute() -> Duration {
    Duration::from_mins(1)
}

/// Where an alert goes, and with which others.
pub struct Destination<'a> {
    pub receiver: &'a Receiver,
    pub group: Labels,
    pub group_interval: Duration,
}

impl Settings {
    /// Makes the rule files' paths relative to the config file's folder.
    pub fn anchor(&mut self, folder: &Path) {
        self.rule_files.iter_mut().for_each(|path| *path = folder.join(&*path));
    }

    pub fn receiver(&self, name: &str) -> Option<&Receiver> {
        self.receivers.iter().find(|receiver| receiver.name == name)
    }

    /// Those of the first route that matches, or every receiver if there are no routes.
    pub fn destinations(&self, labels: &Labels) -> Vec<Destination<'_>> {
        let destination = |receiver, route: Option<&Route>| {
            let by = route.and_then(|it| it.group_by.as_ref()).unwrap_or(&self.group_by);
            let group = labels.iter().filter(|(name, _)| by.contains(name));
            Destination {
                receiver,
                group: group.map(|(name, value)| (name.clone(), value.clone())).collect(),
                group_interval: route
                    .and_then(|it| it.group_interval)
                    .unwrap_or(self.group_interval),
            }
        };
        if self.routes.is_empty() {
            return self.receivers.iter().map(|receiver| destination(receiver, None)).collect();
        }
        let mut found: Vec<Destination> = Vec::new();
        for route in self.routes.iter().filter(|route| route.matchers.hold(labels)) {
            for receiver in route.receivers.0.iter().filter_map(|name| self.receiver(name)) {
                if found.iter().all(|known| known.receiver.name != receiver.name) {
                    found.push(destination(receiver, Some(route)));
                }
            }
            if !route.go_on {
                break;
            }
        }
        found
    }

    /// What the types alone do not catch. No message quotes a URL or a header's value.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let mut names = BTreeSet::new();
        if self.receivers.len() > MAX_RECEIVERS {
            return vec![format!("alerts.receivers: more than {MAX_RECEIVERS}")];
        }
        for Receiver { name, url, headers, .. } in &self.receivers {
            if name.trim().is_empty() || !names.insert(name) {
                problems.push(format!("receivers: the name {name:?} is empty or used twice"));
            }
            let found = address_problems(url, headers);
            problems.extend(found.iter().map(|it| format!("receivers: {name}: {it}")));
        }
        for name in self.routes.iter().flat_map(|route| &route.receivers.0) {
            if !names.contains(name) {
                problems.push(format!("routes: there is no receiver named {name:?}"));
            }
        }
        let hopeless = self.routes.iter().flat_map(|route| route.matchers.problems());
        problems.extend(hopeless.map(|problem| format!("routes: {problem}")));
        let of_routes = self.routes.iter().flat_map(|route| route.group_by.iter().flatten());
        for name in self.group_by.iter().chain(of_routes).filter(|name| !is_label_name(name)) {
            problems.push(format!("group_by: {name:?} is not a label's name"));
        }
        let mut periods = vec![
            ("evaluation_interval", self.evaluation_interval),
            ("repeat_interval", self.repeat_interval),
        ];
        if let Some(Heartbeat { url, headers, interval, .. }) = &self.heartbeat {
            periods.push(("heartbeat.interval", *interval));
            let found = address_problems(url, headers);
            problems.extend(found.iter().map(|it| format!("heartbeat: {it}")));
        }
        problems.extend(periods.into_iter().filter_map(|(key, time)| period_problem(key, time)));
        let mut waits =
            self.routes.iter().filter_map(|it| it.group_interval).chain([self.group_interval]);
        if waits.any(|wait| wait > Duration::from_hours(12)) {
            problems.push("group_interval: must be at most 12h".into());
        }
        problems.into_iter().map(|problem| format!("alerts.{problem}")).collect()
    }
}

/// A month is just over the limit, which catches `5M` written for five minutes.
pub fn period_problem(key: &str, period: Duration) -> Option<String> {
    let is_sensible = (Duration::from_secs(1)..=Duration::from_hours(30 * 24)).contains(&period);
    (!is_sensible)
        .then(|| format!("{key}: must be between 1s and 30d (a month is `M`, a minute `m`)"))
}

pub fn is_web_url(text: &str) -> bool {
    url::Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
}

fn address_problems(url: &Secret, headers: &BTreeMap<String, Secret>) -> Vec<String> {
    let mut problems = Vec::new();
    if !is_web_url(url.expose()) {
        problems.push("url: expected an http:// or https:// URL".to_owned());
    }
    for (name, value) in headers {
        if HeaderName::try_from(name).is_err() || HeaderValue::try_from(value.expose()).is_err() {
            problems.push(format!("headers: {name:?} or its value cannot be sent as a header"));
        }
    }
    problems
}
