//! Finds and reads rule files, and lays them over the default rules.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use spanwarden_core::detect::tuning::glob;
use spanwarden_runtime::yaml;

use super::Rule;
use super::spec::Spec;
use crate::alert::settings::{Settings, period_problem};

const DEFAULT_RULES: &str = include_str!("../../../../../dashboards/alerts/default.yaml");
const DEFAULT_ORIGIN: &str = "default";
const MAX_RULES: usize = 1000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RuleFile {
    rules: Option<Vec<Spec>>,
    groups: Option<Vec<Group>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Group {
    /// For the reader of the file.
    #[serde(default, rename = "name")]
    _name: String,
    #[serde(default, with = "humantime_serde")]
    interval: Option<Duration>,
    rules: Option<Vec<Spec>>,
}

#[derive(Default)]
struct Gathered {
    rules: Vec<Rule>,
    /// Where each name that a user wrote stands.
    places: BTreeMap<String, String>,
    problems: Vec<String>,
}

impl Gathered {
    fn add(&mut self, file: RuleFile, origin: &str) {
        let loose = Group { _name: String::new(), interval: None, rules: file.rules };
        for group in [loose].into_iter().chain(file.groups.unwrap_or_default()) {
            let key = format!("{origin}: a group's interval");
            self.problems.extend(group.interval.and_then(|time| period_problem(&key, time)));
            for spec in group.rules.unwrap_or_default() {
                self.add_rule(spec, origin, group.interval);
            }
        }
    }

    fn add_rule(&mut self, spec: Spec, origin: &str, interval: Option<Duration>) {
        let name = spec.alert.value.trim().to_owned();
        let place = format!("{origin}: line {}", spec.alert.referenced.line());
        let mut problems = Vec::new();
        if origin != DEFAULT_ORIGIN
            && let Some(other) = self.places.insert(name.clone(), place.clone())
        {
            problems.push(format!("the name is also used at {other}"));
        }
        self.rules.retain(|rule| rule.name != name);
        if spec.enabled == Some(false) {
            if !spec.has_condition() && !is_default(&name) {
                problems.push("there is no default rule of this name to switch off".into());
            }
        } else {
            match spec.compile(origin, interval) {
                Ok(rule) if self.rules.len() < MAX_RULES => self.rules.push(rule),
                Ok(_) => problems.push(format!("there are more than {MAX_RULES} rules")),
                Err(found) => problems.extend(found),
            }
        }
        let name = name.escape_debug();
        self.problems.extend(problems.iter().map(|problem| format!("{place}: {name}: {problem}")));
    }

    fn finish(self) -> anyhow::Result<Vec<Rule>> {
        ensure!(self.problems.is_empty(), "{}", self.problems.join("\n"));
        Ok(self.rules)
    }
}

fn defaults() -> anyhow::Result<RuleFile> {
    yaml::parse(DEFAULT_RULES, &|_| None)
}

fn is_default(name: &str) -> bool {
    let specs = defaults().ok().and_then(|file| file.rules).unwrap_or_default();
    specs.iter().any(|spec| spec.alert.value == name)
}

/// The rules in force. The error holds every problem, a line each.
pub fn load(settings: &Settings) -> anyhow::Result<Vec<Rule>> {
    let mut all = Gathered::default();
    if settings.default_rules {
        all.add(defaults()?, DEFAULT_ORIGIN);
    }
    for path in paths(settings)? {
        match yaml::load(&path) {
            Ok(file) => all.add(file, &path.display().to_string()),
            Err(error) => all.problems.push(format!("{error:#}")),
        }
    }
    all.finish()
}

/// Rules that came over the API, which must not read this process's environment.
pub fn from_text(text: &str) -> anyhow::Result<Vec<Rule>> {
    let mut all = Gathered::default();
    all.add(yaml::parse(text, &|_| None)?, "rules");
    all.finish()
}

/// Changes whenever [`load`] could give something else for the same settings.
pub fn fingerprint_files(settings: &Settings) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for path in paths(settings).unwrap_or_default() {
        hasher.update(path.as_os_str().as_encoded_bytes());
        if let Ok(file) = std::fs::File::open(path) {
            let _ = hasher.update_reader(std::io::Read::take(file, 8 << 20));
        }
    }
    hasher.finalize()
}

fn paths(settings: &Settings) -> anyhow::Result<Vec<PathBuf>> {
    let mut all: Vec<PathBuf> = Vec::new();
    for pattern in &settings.rule_files {
        let found = expand(pattern).with_context(|| pattern.display().to_string())?;
        let new: Vec<PathBuf> = found.into_iter().filter(|path| !all.contains(path)).collect();
        all.extend(new);
    }
    Ok(all)
}

fn expand(pattern: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if pattern.is_dir() {
        bail!("this is a folder; name its files, as in {}", pattern.join("*.yaml").display());
    }
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    if !name.contains('*') {
        return Ok(vec![pattern.to_owned()]);
    }
    let folder = pattern.parent().filter(|folder| *folder != Path::new(""));
    let mut found = Vec::new();
    for entry in std::fs::read_dir(folder.unwrap_or(Path::new(".")))? {
        let entry = entry?.file_name();
        let text = entry.to_string_lossy();
        // Editors and Kubernetes keep their own files beside the real ones, under a dot.
        if !text.starts_with('.') && glob::matches(&name, &text) {
            found.push(pattern.with_file_name(entry));
        }
    }
    found.sort();
    Ok(found)
}
