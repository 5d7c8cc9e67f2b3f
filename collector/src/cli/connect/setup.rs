//! How a host is set up on this machine, and what still keeps it from reporting.

use std::path::PathBuf;

use serde_json::Value;

use super::document::value_at;
use super::telemetry::{self, Destination};
use super::{PLUGIN_MARK, edit, hooks};
use crate::cli::hook::{Host, install};

pub struct Setup {
    pub host: Host,
    pub has_hook: bool,
    /// The events at which the settings run our hook.
    events: Vec<String>,
    /// The file that holds the host's telemetry settings, and much else.
    settings: Value,
}

pub fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn value_of(file: Option<PathBuf>) -> anyhow::Result<Value> {
    let Some(file) = file else { return Ok(Value::Null) };
    Ok(edit::parse(&file, edit::read(&file)?.as_deref())?.value())
}

impl Setup {
    pub fn read(host: Host) -> anyhow::Result<Self> {
        let file = install::hooks_file(host)?;
        if host == Host::Opencode {
            let has_hook = edit::read(&file)?.is_some_and(|text| text.starts_with(PLUGIN_MARK));
            return Ok(Self { host, has_hook, events: Vec::new(), settings: Value::Null });
        }
        let hooks = value_of(Some(file))?;
        let events: Vec<String> = hooks::events_in(&hooks).into_iter().map(String::from).collect();
        let settings = value_of(telemetry::file(host)?)?;
        Ok(Self { host, has_hook: !events.is_empty(), events, settings })
    }

    pub fn destination(&self) -> Destination {
        telemetry::destination(self.host, &self.settings, &environment)
    }

    /// Whether the hook is installed at every event, and not for calls alone.
    pub fn has_whole_hook(&self) -> bool {
        let is_installed = |event: &&str| self.events.iter().any(|it| it == event);
        self.has_hook && install::events(self.host).iter().all(is_installed)
    }

    /// The names of the telemetry settings that are on, and of the needed ones that are not.
    pub fn switches(&self) -> (Vec<&'static str>, Vec<&'static str>) {
        let (mut on, mut off) = (Vec::new(), Vec::new());
        for setting in telemetry::settings(self.host, "", None) {
            let (name, set) =
                (setting.key.rsplit('.').next(), value_at(&self.settings, setting.key));
            let is_address = setting.value.to_string().contains(spanwarden_server::api::OTLP_PATH);
            if *set == setting.value || is_address && !set.is_null() {
                on.extend(name);
            } else if !setting.is_default {
                off.extend(name);
            }
        }
        (on, off)
    }

    /// What only the user can do before the host runs the hook.
    pub fn obstacles(&self) -> Vec<String> {
        let is = |key, value: bool| *value_at(&self.settings, key) == value;
        let found: &[(bool, &str)] = match self.host {
            Host::ClaudeCode => &[(
                is("disableAllHooks", true),
                "Take `disableAllHooks` out of settings.json: no hook runs while it is true.",
            )],
            Host::Codex => &[
                (
                    is("features.hooks", false),
                    "Take `hooks = false` out of [features] in config.toml: no hook runs while it is there.",
                ),
                (!self.is_trusted_by_codex(), super::TRUST_IN_CODEX),
            ],
            Host::GeminiCli => &[(
                is("hooksConfig.enabled", false),
                "Take `hooksConfig.enabled` out of settings.json: no hook runs while it is false.",
            )],
            Host::Cursor | Host::Opencode => &[],
        };
        found.iter().filter(|(holds, _)| *holds).map(|(_, step)| (*step).to_owned()).collect()
    }

    /// Codex records trust under keys such as `PATH/hooks.json:pre_tool_use:0:0`.
    fn is_trusted_by_codex(&self) -> bool {
        let states = self.settings["hooks"]["state"].as_object().into_iter().flatten();
        let trusted: Vec<String> = states
            .filter(|(_, state)| state["trusted_hash"].is_string())
            .map(|(key, _)| key.replace('_', ""))
            .collect();
        self.events.iter().all(|event| {
            let part = format!("hooks.json:{}:", event.to_ascii_lowercase());
            trusted.iter().any(|key| key.contains(&part))
        })
    }
}
