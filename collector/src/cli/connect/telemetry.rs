//! The settings that make each host export its log events, which hold tokens and cost.

use std::path::PathBuf;

use serde_json::{Value, json};
use spanwarden_server::api::OTLP_PATH;

use super::document::value_at;
use crate::cli::hook::{Host, install};

pub struct Setting {
    pub key: &'static str,
    /// Null for a key that must be absent.
    pub value: Value,
    /// A value that the user has chosen is left as it is.
    pub is_default: bool,
}

/// Where a host's settings, or the environment that it is started in, send telemetry.
pub enum Destination {
    Nowhere,
    /// To a collector that `connect` has named.
    Ours,
    Other(String),
}

pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// `None` for a host whose hook is all there is.
pub fn file(host: Host) -> anyhow::Result<Option<PathBuf>> {
    let name = match host {
        Host::ClaudeCode | Host::GeminiCli => "settings.json",
        Host::Codex => "config.toml",
        Host::Cursor | Host::Opencode => return Ok(None),
    };
    Ok(Some(install::settings_folder(host)?.join(name)))
}

/// `agent` is a name other than the host's, if the user gave one.
pub fn settings(host: Host, api: &str, agent: Option<&str>) -> Vec<Setting> {
    let needed = |key, value: Value| Setting { key, value, is_default: false };
    let default = |key, value: Value| Setting { key, value, is_default: true };
    let (base, logs) = (format!("{api}{OTLP_PATH}"), format!("{api}{OTLP_PATH}/v1/logs"));
    match host {
        // These name logs alone, so that metrics go on going where they went.
        Host::ClaudeCode => [
            needed("env.CLAUDE_CODE_ENABLE_TELEMETRY", json!("1")),
            needed("env.OTEL_LOGS_EXPORTER", json!("otlp")),
            needed("env.OTEL_EXPORTER_OTLP_LOGS_PROTOCOL", json!("http/protobuf")),
            needed("env.OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", json!(logs)),
            default("env.OTEL_LOGS_EXPORT_INTERVAL", json!("1000")),
            default("env.OTEL_LOG_USER_PROMPTS", json!("1")),
            default("env.OTEL_LOG_TOOL_DETAILS", json!("1")),
        ]
        .into_iter()
        .chain(agent.map(|name| needed("env.OTEL_SERVICE_NAME", json!(name))))
        .collect(),
        Host::Codex => vec![
            needed("otel.exporter", json!({"otlp-http": {"endpoint": logs, "protocol": "binary"}})),
            default("otel.log_user_prompt", json!(true)),
        ],
        Host::GeminiCli => vec![
            needed("telemetry.enabled", json!(true)),
            needed("telemetry.target", json!("local")),
            needed("telemetry.otlpProtocol", json!("http")),
            needed("telemetry.otlpEndpoint", json!(base)),
            needed("telemetry.outfile", Value::Null),
            default("telemetry.logPrompts", json!(true)),
        ],
        Host::Cursor | Host::Opencode => Vec::new(),
    }
}

pub fn destination(host: Host, settings: &Value, environment: Environment<'_>) -> Destination {
    let text = |key: &str| value_at(settings, key).as_str().map(String::from);
    let address = match host {
        Host::ClaudeCode => claude_code_address(&|name| {
            let set = &settings["env"][name];
            let set = set.as_str().map(String::from).or_else(|| Some(set.as_i64()?.to_string()));
            set.or_else(|| environment(name)).filter(|it| !it.is_empty())
        }),
        Host::Codex => {
            let exporters = settings["otel"]["exporter"].as_object().into_iter().flatten();
            exporters.into_iter().find_map(|(_, it)| it["endpoint"].as_str().map(String::from))
        }
        // Here the environment wins over the file.
        Host::GeminiCli => environment("GEMINI_TELEMETRY_OUTFILE")
            .or_else(|| text("telemetry.outfile"))
            .or_else(|| environment("GEMINI_TELEMETRY_OTLP_ENDPOINT"))
            .or_else(|| environment("OTEL_EXPORTER_OTLP_ENDPOINT"))
            .or_else(|| {
                let target = environment("GEMINI_TELEMETRY_TARGET").or(text("telemetry.target"));
                (target? == "gcp").then(|| "Google Cloud".into())
            })
            .or_else(|| text("telemetry.otlpEndpoint"))
            .or_else(|| {
                (settings["telemetry"]["enabled"] == true).then(|| "localhost:4317".into())
            }),
        Host::Cursor | Host::Opencode => None,
    };
    match address {
        None => Destination::Nowhere,
        Some(address) if address.contains(OTLP_PATH) => Destination::Ours,
        Some(address) => Destination::Other(address),
    }
}

/// Traces count too, since the settings that add prompts and commands to logs add them there.
fn claude_code_address(variable: Environment<'_>) -> Option<String> {
    variable("CLAUDE_CODE_ENABLE_TELEMETRY").filter(|it| !matches!(&**it, "0" | "false"))?;
    ["LOGS", "TRACES"].into_iter().find_map(|signal| {
        let exporter = variable(&format!("OTEL_{signal}_EXPORTER")).filter(|it| it != "none")?;
        let endpoint = variable(&format!("OTEL_EXPORTER_OTLP_{signal}_ENDPOINT"))
            .or_else(|| variable("OTEL_EXPORTER_OTLP_ENDPOINT"))
            .filter(|_| exporter.contains("otlp"));
        Some(endpoint.unwrap_or_else(|| format!("the {exporter} exporter's default address")))
    })
}
